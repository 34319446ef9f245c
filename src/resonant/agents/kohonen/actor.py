"""The actor: recalling an action from a state's areas, and choosing between it and a random one (Osana, 3.2.1).

All neurons of an area hold the same pattern, so an exact cue needs only each area's neuron count. A state's areas are
a row of the table of pairs, and recall costs the same however large the map is.
"""

import numpy as np

from resonant.agents.kohonen.advice import ruling
from resonant.agents.kohonen.quantiser import locate
from resonant.agents.kohonen.tables import inner, outer
from resonant.compiled import pick, uniform
from resonant.networks.kohonen.areas import MAX_RADIUS, growth_order

# The few radii at which an area gains neurons, and how many it gains.
RADII, GAINS = np.unique(growth_order(MAX_RADIUS)[1].round(11), return_counts=True)
COUNTS = np.cumsum([0, *GAINS])

NOVELTY = 1.7  # tries after which a random action is taken one time in eight
DESPAIR = 0.7  # further exploration once hardly any episode beats the worst
SETTLING = 3000.0  # experience that halves a state's exploration


@inner
def neurons(radius: float) -> int:
    count = 0
    for step in range(len(RADII)):
        count += GAINS[step] * (radius >= RADII[step])
    return count


def sizes(areas: np.ndarray) -> np.ndarray:
    """`neurons` for each of many areas."""
    return COUNTS[np.searchsorted(RADII, areas["radius"], "right")]


@inner
def recall(areas: np.ndarray, allowed: np.ndarray, draw: float) -> int:
    """The action of one of the allowed areas' neurons (equation 5); -1 if they have none."""
    total = 0
    for action in range(len(allowed)):
        total += allowed[action] * neurons(areas[action]["radius"])
    winner = int(draw * total)
    for action in range(len(allowed)):
        winner -= allowed[action] * neurons(areas[action]["radius"])
        if winner < 0:
            return action
    return -1


@outer
def favourite(areas: np.ndarray, allowed: np.ndarray) -> int:
    """The allowed action with the largest area; of equals, one that was tried and is worth most."""
    best, best_rank = -1, (-1.0, False, 0.0)
    for action in range(len(allowed)):
        rank = (float(areas[action]["radius"]), areas[action]["tries"] > 0, float(areas[action]["worth"]))
        if allowed[action] and rank > best_rank:
            best, best_rank = action, rank
    return best


@outer
def decide(
    grid: np.ndarray,
    roots: np.ndarray,
    cells: np.ndarray,
    pairs: np.ndarray,
    table: np.ndarray,
    trust: np.ndarray,
    state: np.ndarray,
    allowed: np.ndarray,
    draw: float,
) -> int:
    """The action outside training: advice that stands, else the favourite (for a negative draw) or a recall."""
    rule = ruling(table, trust, state, allowed)
    if rule >= 0:
        return trust[rule]["action"]
    areas = pairs[locate(grid, roots, cells, state)]
    if draw < 0:
        return favourite(areas, allowed)
    recalled = recall(areas, allowed, draw)
    return recalled if recalled >= 0 else pick(allowed, draw)


@outer
def decide_many(
    grid: np.ndarray,
    roots: np.ndarray,
    cells: np.ndarray,
    pairs: np.ndarray,
    table: np.ndarray,
    trust: np.ndarray,
    states: np.ndarray,
    allowed: np.ndarray,
    draws: np.ndarray,
    actions: np.ndarray,
) -> None:
    for row in range(len(states)):
        actions[row] = decide(grid, roots, cells, pairs, table, trust, states[row], allowed[row], draws[row])


@outer
def choose(
    grid: np.ndarray,
    roots: np.ndarray,
    cells: np.ndarray,
    pairs: np.ndarray,
    table: np.ndarray,
    trust: np.ndarray,
    runs: np.ndarray,
    stream: np.ndarray,
    states: np.ndarray,
    masks: np.ndarray,
    rules: np.ndarray,
    step: int,
    state: np.ndarray,
    allowed: np.ndarray,
) -> int:
    """The action in training. The state, its mask and the rule that applies are noted at that step of the stretch."""
    run, rule = runs[0], ruling(table, trust, state, allowed)
    rules[step] = rule
    for i in range(len(state)):
        states[step, i] = state[i]
    for action in range(len(allowed)):
        masks[step, action] = allowed[action]
    if rule >= 0 and not run["unaided"]:
        return trust[rule]["action"]
    cell = locate(grid, roots, cells, state)
    areas = pairs[cell]
    recalled, random = recall(areas, allowed, uniform(stream)), pick(allowed, uniform(stream))
    if recalled < 0:
        return random
    if run["published"]:  # the paper takes "the more desirable"
        return random if areas[random]["worth"] > areas[recalled]["worth"] else recalled
    novelty = (NOVELTY / (NOVELTY + areas[random]["tries"])) ** 3
    unrest = run["exploration"] * run["shortfall"] ** 2 / (1 + cells[cell]["experience"] / SETTLING)
    unrest += DESPAIR * run["shortfall"] ** 32
    return random if uniform(stream) < novelty + unrest else recalled
