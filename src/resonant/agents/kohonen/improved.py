"""The default way of learning: TD(lambda) over a whole stretch of steps, and areas that follow their advantage."""

import math

import numpy as np

from resonant.agents.kohonen.actor import neurons
from resonant.compiled import kernel
from resonant.networks.kohonen.areas import MAX_RADIUS, MIN_RADIUS

LONGEST_TRACE = 0.9  # lambda, once play is as good as it has ever been
TRACE_POWER = 4.0
CROWDING = 0.73  # n visits in one stretch share their luck, so each counts as n ** -CROWDING
PACE_RATE = 0.2
CRITIC_POWER = 0.26
WORTH_PRIOR = 36.0
WORTH_POWER = 0.935
LEAST_WORTH_RATE = 0.0044
VARIANCE_RATE = 0.033
SHARED_VARIANCE = 0.25
ACTOR_SETTLING = 1470.0  # experience that halves the actor's steps
MOST_EXPERIENCE = 30_000.0  # so that no step size ever vanishes
LONGEST_STEP = 2.3
RELAXATION = 0.0126
CUT = 0.64
VX = 0.126
CV = 0.4
OPT = 0.4


@kernel
def _expected_worth(areas: np.ndarray, allowed: np.ndarray) -> tuple[float, float]:
    """The mean worth of a recall, and the highest."""
    total, count, most = 0.0, 0, -np.inf
    for action in range(len(allowed)):
        size = allowed[action] * neurons(areas[action]["radius"])
        total, count = total + size * areas[action]["worth"], count + size
        if size:
            most = max(most, areas[action]["worth"])
    return (total / count, most) if count else (0.0, 0.0)


@kernel
def _resize(areas: np.ndarray, allowed: np.ndarray, usual: float, scale: float, rate: float, relaxation: float) -> None:
    """Grow the areas that are worth more than usual and shrink the rest, keeping the largest at full size."""
    largest = 0.0
    for action in range(len(allowed)):
        area = areas[action]
        if allowed[action] and area["tries"] > 0:
            advantage = min(LONGEST_STEP, max(-LONGEST_STEP, (area["worth"] - usual) / scale))
            area["radius"] += rate * advantage - relaxation * area["radius"]
            largest = max(largest, area["radius"])
    for action in range(len(allowed)):
        area = areas[action]
        if allowed[action] and area["tries"] > 0:
            area["radius"] = min(MAX_RADIUS, max(0.0, area["radius"] - largest + MAX_RADIUS))


@kernel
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
    trace += max(0.0, LONGEST_TRACE - trace) * (1 - run["shortfall"]) ** TRACE_POWER
    target = next_value = cells[path[-1]]["value"]
    strayed, gap = False, 0.0
    for t in range(len(actions) - 1, -1, -1):
        cell, areas = cells[path[t]], pairs[path[t]]
        area = areas[actions[t]]
        if cell["fresh_visits"]:
            cell["pace"] += (PACE_RATE if cell["pace"] else 1.0) * (cell["fresh_visits"] - cell["pace"])
            cell["fresh_visits"] = 0
        weight = max(1.0, cell["pace"]) ** -CROWDING
        cell["experience"] = experience = min(cell["experience"] + weight, MOST_EXPERIENCE)

        # A state's own value says nothing about a step that seems to lead back to it, so there the trace runs on.
        decay = 1.0 if path[t] == path[t + 1] else trace * (CUT if strayed else 1.0)
        target = rewards[t] + run["discount"] * (next_value + decay * (target - next_value) + OPT * (1 - decay) * gap)
        error = target - cell["value"]  # equation 12
        cell["variance"] += weight * max(1 / experience, VARIANCE_RATE) * (error**2 - cell["variance"])
        run["variance"] += (weight * VARIANCE_RATE if run["variance"] else 1.0) * (error**2 - run["variance"])
        if area["tries"] == 0:
            area["radius"] = MAX_RADIUS
        strayed = area["radius"] < MIN_RADIUS
        rate = max(run["critic_rate"], (2 + experience) ** -CRITIC_POWER) * (VX if strayed and error < 0 else 1.0)
        cell["value"] += weight * rate * error  # equation 14

        worth = area["worth"]
        area["tries"] += weight
        area["worth"] += weight * max(LEAST_WORTH_RATE, (area["tries"] + WORTH_PRIOR) ** -WORTH_POWER) * (error - worth)
        usual, most = _expected_worth(areas, allowed[t])
        scale = math.sqrt(cell["variance"] + SHARED_VARIANCE * run["variance"])
        if scale > 0:
            step = weight / (1 + experience / ACTOR_SETTLING)
            _resize(areas, allowed[t], usual, scale, step * run["actor_rate"], step * RELAXATION * run["shortfall"])
        errors[t], next_value, gap = error, cell["value"], most - usual
        target -= CV * (worth - usual)
