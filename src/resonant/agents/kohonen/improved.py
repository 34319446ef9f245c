"""The default way of learning: TD(lambda) over a whole stretch of steps, and areas that follow their advantage."""

import math

import numpy as np

from resonant.agents.kohonen.actor import neurons
from resonant.agents.kohonen.tables import inner
from resonant.networks.kohonen.areas import MAX_RADIUS

# The critic
LONGEST_TRACE = 0.9  # lambda once play is as good as it has ever been: look-alike states' values would now mislead
CROWDING = 0.7  # n visits in one stretch share their luck, so each counts as n ** -CROWDING
PACE_RATE = 0.3
CRITIC_POWER = 0.18  # its rate falls as this power of a state's experience
MOST_EXPERIENCE = 30_000.0  # so that no step size ever vanishes
# An action's worth
WORTH_PRIOR = 100.0  # it starts as if this many tries had shown no advantage
WORTH_POWER = 0.9
LEAST_WORTH_RATE = 0.005
VARIANCE_RATE = 0.015
# The areas
ACTOR_SETTLING = 1500.0  # experience that halves their steps
STAY = 4.0  # how much faster they settle for each step that stays in the state, as a mixed policy needs fine steps
RELAXATION = 0.03  # how fast they drift to equal sizes at the greatest shortfall


@inner
def _expected_worth(areas: np.ndarray, allowed: np.ndarray) -> float:
    """The mean worth of a recall."""
    total, count = 0.0, 0
    for action in range(len(allowed)):
        size = allowed[action] * neurons(areas[action]["radius"])
        total, count = total + size * areas[action]["worth"], count + size
    return total / count if count else 0.0


@inner
def _resize(areas: np.ndarray, allowed: np.ndarray, usual: float, scale: float, rate: float, relaxation: float) -> None:
    """Grow the areas that are worth more than usual and shrink the rest, keeping the largest at full size."""
    largest = 0.0
    for action in range(len(allowed)):
        area = areas[action]
        if allowed[action] and area["tries"] > 0:
            advantage = min(1.0, max(-1.0, (area["worth"] - usual) / scale))
            area["radius"] += rate * advantage - relaxation * area["radius"]
            largest = max(largest, area["radius"])
    for action in range(len(allowed)):
        area = areas[action]
        if allowed[action] and area["tries"] > 0:
            area["radius"] = min(MAX_RADIUS, max(0.0, area["radius"] - largest + MAX_RADIUS))


@inner
def learn_stretch(
    cells: np.ndarray,
    pairs: np.ndarray,
    run: np.void,
    path: np.ndarray,
    allowed: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Learn from a stretch, last step first, and fill in each step's error. After an ending, `path` ends in cell 0.

    Summing the errors of equation 12 backwards gives each state what the traces of equation 13 would have brought it.
    """
    for t in range(len(actions)):
        cells[path[t]]["fresh_visits"] += 1
    trace = run["trace_decay"]
    trace += max(0.0, LONGEST_TRACE - trace) * (1 - run["shortfall"]) ** 3
    target = next_value = cells[path[-1]]["value"]
    stay = 0
    for t in range(len(actions) - 1, -1, -1):
        cell, areas = cells[path[t]], pairs[path[t]]
        area = areas[actions[t]]
        if cell["fresh_visits"]:
            cell["pace"] += (PACE_RATE if cell["pace"] else 1.0) * (cell["fresh_visits"] - cell["pace"])
            cell["fresh_visits"] = 0
        weight = max(1.0, cell["pace"]) ** -CROWDING
        cell["experience"] = experience = min(cell["experience"] + weight, MOST_EXPERIENCE)

        # A state's own value says nothing about a step that seems to lead back to it, so there the trace runs on.
        stay = stay + 1 if path[t] == path[t + 1] else 0
        decay = 1.0 if stay else trace
        target = rewards[t] + run["discount"] * (next_value + decay * (target - next_value))
        error = target - cell["value"]  # equation 12
        cell["variance"] += weight * max(1 / experience, VARIANCE_RATE) * (error**2 - cell["variance"])
        run["variance"] += (weight * VARIANCE_RATE if run["variance"] else 1.0) * (error**2 - run["variance"])
        if area["tries"] == 0:
            area["radius"] = MAX_RADIUS
        rate = max(run["critic_rate"], (2 + experience) ** -CRITIC_POWER)
        cell["value"] += weight * rate * error  # equation 14

        worth = area["worth"]
        area["tries"] += weight
        area["worth"] += weight * max(LEAST_WORTH_RATE, (area["tries"] + WORTH_PRIOR) ** -WORTH_POWER) * (error - worth)
        usual = _expected_worth(areas, allowed[t])
        scale = math.sqrt(cell["variance"] + run["variance"])
        if scale > 0:
            step = weight / (1 + experience * (1 + STAY * stay) / ACTOR_SETTLING)
            _resize(areas, allowed[t], usual, scale, step * run["actor_rate"], step * RELAXATION * run["shortfall"])
        errors[t] = error
        # A state that looks worse than one never met gets the benefit of the doubt, lest early bad luck shut it off.
        doubt = math.sqrt(cell["variance"] / (1 + experience))
        next_value = cell["value"] + min(doubt, max(0.0, run["first_value"] - cell["value"]))
