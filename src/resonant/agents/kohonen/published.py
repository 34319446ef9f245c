"""Learning as published: one step at a time, with areas that follow the sign of the TD error (Osana, 3.2.2 and 3.3)."""

import numpy as np

from resonant.agents.kohonen.quantiser import admit
from resonant.agents.kohonen.tables import outer
from resonant.networks.kohonen.areas import FIRST_RADIUS, MAX_RADIUS, MIN_RADIUS

FAINTEST_TRACE = 1e-6
LARGEST = 1e36  # long traces at a high rate can diverge, and a model must stay finite to be saved


@outer
def learn_step(
    grid: np.ndarray,
    roots: np.ndarray,
    cells: np.ndarray,
    pairs: np.ndarray,
    runs: np.ndarray,
    trail: np.ndarray,
    step: int,
    state: np.ndarray,
    action: int,
    reward: float,
    next_state: np.ndarray,
    terminated: bool,
) -> float:
    """Learn from an episode's step and return its TD error. `trail` is a ring of the cells of its latest steps."""
    run = runs[0]
    cell = trail[step % len(trail)] = admit(grid, roots, cells, run, state)
    following = 0 if terminated else admit(grid, roots, cells, run, next_state)
    target = reward + run["discount"] * cells[following]["value"]
    error = target - cells[cell]["value"]  # equation 12

    # Equations 13 and 14, visit by visit. The trace rises at s(t): at s(t + 1), as printed, nothing is learnt.
    trace = 1.0
    for back in range(min(step + 1, len(trail))):
        earlier = cells[trail[(step - back) % len(trail)]]
        earlier["value"] = min(LARGEST, max(-LARGEST, earlier["value"] + run["critic_rate"] * error * trace))
        trace *= run["discount"] * run["trace_decay"]
        if trace < FAINTEST_TRACE:
            break

    area = pairs[cell, action]
    area["tries"] += 1
    area["worth"] += run["critic_rate"] * (target - area["worth"])
    if area["radius"] >= MIN_RADIUS:
        radius = area["radius"] + (run["growth"] if error > 0 else -run["shrinkage"] if error < 0 else 0.0)
        area["radius"] = min(radius, MAX_RADIUS) if radius >= MIN_RADIUS else 0.0
    elif error > 0:
        area["radius"] = FIRST_RADIUS
    return error
