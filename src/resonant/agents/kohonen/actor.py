"""Deciding from a state's areas. All neurons of an area hold one pattern, so an exact cue needs only their number."""

import numpy as np

from resonant.agents.kohonen.tables import inner, outer
from resonant.compiled import pick
from resonant.networks.kohonen.areas import MAX_RADIUS, growth_order

# The few radii at which an area gains neurons, and how many it gains.
RADII, GAINS = np.unique(np.round(growth_order(MAX_RADIUS)[1], 11), return_counts=True)
NEURONS = np.cumsum([0, *GAINS])


@inner
def set_radius(pair: np.void, radius: float) -> None:
    pair["radius"], pair["neurons"] = radius, 0
    for step in range(len(RADII)):
        pair["neurons"] += GAINS[step] * (pair["radius"] >= RADII[step])


@inner
def recall(pairs: np.ndarray, allowed: np.ndarray, draw: float) -> int:
    """The action of one of the allowed areas' neurons (equation 5), or any allowed action if they have none."""
    total = 0
    for action in range(len(allowed)):
        total += allowed[action] * pairs[action]["neurons"]
    winner = int(draw * total)
    for action in range(len(allowed)):
        winner -= allowed[action] * pairs[action]["neurons"]
        if winner < 0:
            return action
    return pick(allowed, draw)


@outer
def decide(pairs: np.ndarray, allowed: np.ndarray, draw: float) -> int:
    """A recall; or for a negative draw the largest allowed area, and of equals a tried action with the highest Q."""
    if draw >= 0:
        return recall(pairs, allowed, draw)
    best, best_rank = -1, (-1.0, 0.0, False, 0.0)
    for action in range(len(allowed)):
        pair = pairs[action]
        rank = (1.0 * pair["neurons"], float(pair["radius"]), pair["tries"] > 0, float(pair["advantage"]))
        if allowed[action] and rank > best_rank:
            best, best_rank = action, rank
    return best


@outer
def decide_many(pairs: np.ndarray, cells: np.ndarray, allowed: np.ndarray, draws: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(cells)):
        out[row] = decide(pairs[cells[row]], allowed[row], draws[row])
