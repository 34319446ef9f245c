"""A stretch of steps, and what follows it: learning, judging advice, refining the quantiser and taking stock."""

from typing import NamedTuple, Self

import numpy as np

from resonant.agents.kohonen.advice import judge, review
from resonant.agents.kohonen.improved import learn_stretch
from resonant.agents.kohonen.quantiser import admit
from resonant.agents.kohonen.splitting import refine
from resonant.agents.kohonen.tables import outer

STRETCH = 256  # steps after which the agent learns, unless the episode ends first
LONGEST_HORIZON = 1000.0
RECENT_RATE = 0.1


class Stretch(NamedTuple):
    """The steps that are not yet digested, a row each. `states` and `path` have one more, for where they led."""

    states: np.ndarray
    allowed: np.ndarray
    actions: np.ndarray
    rules: np.ndarray  # the one that applied, followed or not; or -1
    rewards: np.ndarray
    errors: np.ndarray
    path: np.ndarray  # the states' cells

    @classmethod
    def blank(cls, features: int, actions: int) -> Self:
        states, allowed = np.zeros((STRETCH + 1, features)), np.zeros((STRETCH, actions), bool)
        chosen, rules, path = (np.zeros(STRETCH + 1, np.int64) for _ in range(3))
        return cls(states, allowed, chosen, rules, np.zeros(STRETCH), np.zeros(STRETCH), path)


@outer
def digest(
    grid: np.ndarray,
    roots: np.ndarray,
    cells: np.ndarray,
    pairs: np.ndarray,
    statistics: np.ndarray,
    trust: np.ndarray,
    contests: np.ndarray,
    runs: np.ndarray,
    states: np.ndarray,
    allowed: np.ndarray,
    actions: np.ndarray,
    rules: np.ndarray,
    rewards: np.ndarray,
    errors: np.ndarray,
    path: np.ndarray,
    steps: int,
    next_state: np.ndarray,
    terminated: bool,
) -> int:
    """Take in a stretch, and return the number of cells.

    The published method has learnt from these steps already, and brings its errors; the improved one fills them in.
    """
    run, actions, path = runs[0], actions[:steps], path[: steps + 1]
    for i in range(len(next_state)):
        states[steps, i] = next_state[i]
    if run["cells"] == 1:
        # Start from the value of the mildest reward for ever, so that only endings and other rewards come as news.
        mildest = rewards[0] if steps > terminated else 0.0
        for t in range(steps - terminated):
            mildest = rewards[t] if abs(rewards[t]) < abs(mildest) else mildest
        run["first_value"] = mildest * min(1 / (1 - run["discount"]), LONGEST_HORIZON)
    path[steps] = 0
    for t in range(steps + 1 - terminated):
        path[t] = admit(grid, roots, cells, run, states[t])
    if not run["published"]:
        learn_stretch(cells, pairs, run, path, allowed, actions, rewards, errors)
    for t in range(steps):
        cell = cells[path[t]]
        cell["visits"] += 1
        if rules[t] >= 0:
            judge(trust, contests, run, rules[t], actions[t], errors[t])
        # What the action does not explain, a feature may. A published worth is a whole Q, so it includes the value.
        errors[t] -= pairs[path[t], actions[t]]["worth"] - run["published"] * cell["value"]
    if run["splits"] < run["max_splits"]:
        refine(cells, pairs, statistics, run, states, path, actions, errors)
    return run["cells"]


@outer
def take_stock(trust: np.ndarray, contests: np.ndarray, runs: np.ndarray, episode_return: float) -> None:
    """Update the shortfall, which says how much there is still to gain by exploring, and review the advice."""
    run = runs[0]
    if run["episodes"] == 0:
        run["best"] = run["worst"] = episode_return
    run["episodes"] += 1
    run["best"], run["worst"] = max(run["best"], episode_return), min(run["worst"], episode_return)
    run["recent"] += max(RECENT_RATE, 1 / run["episodes"]) * (episode_return - run["recent"])
    if run["best"] > run["worst"]:
        run["shortfall"] = min(1.0, max(0.0, (run["best"] - run["recent"]) / (run["best"] - run["worst"])))
    if len(trust):
        review(trust, contests[-1], run, episode_return)
