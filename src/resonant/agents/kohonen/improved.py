"""The default method: TD(lambda) over a rollout, and a table of areas that follow their actions' advantages."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from resonant.agents.kohonen.actor import recall, set_radius
from resonant.agents.kohonen.quantiser import LARGEST, admit, locate
from resonant.agents.kohonen.settings import KohonenSettings
from resonant.agents.kohonen.splitting import refine
from resonant.agents.kohonen.tables import CELLS, Tree, inner, outer
from resonant.compiled import Pinned, pick, uniform
from resonant.experience.history import History
from resonant.experience.transitions import Transition
from resonant.networks.kohonen.areas import MAX_RADIUS
from resonant.spaces.features import MAX_MAGNITUDE
from resonant.storage.arrays import Arrays, Saved, columns

ROLLOUT = 256  # steps between updates, unless an episode ends first: long enough for any trace to fade
LONGEST_HORIZON = 1000.0  # in place of 1 / (1 - gamma), which may be infinite
CROWDING_POWER = 0.7  # n visits in one rollout share their luck, so each counts as n ** -0.7; else loops swamp the rest
CROWDING_RATE = (
    0.3  # n is a mean over rollouts, or a long and bad one would weigh hardly more than a short and good one
)
CRITIC_POWER = 0.18  # the critic's rate falls as this power of experience: high at first, and slowly as values drift
AVERAGING_RATE = 0.015  # of advantages and variances: slow, so that one unlucky step does not cost an action its area
SETTLING = 1500.0  # experience that halves the areas' steps, so that noise stops moving them
MOST_EXPERIENCE = 20 * SETTLING  # so that no step vanishes, and a task that changes is learnt again
STAY = 4.0  # how much sooner areas settle for each step that stays in the state, as a mixed policy needs fine steps
RELAXATION = 0.03  # the areas' drift to equal sizes at the greatest shortfall, which brings released actions back
INHERITED_SHARE = 0.5  # of advantages at a split, or an early slight on an action would shut it out of every later cell
NOVELTY = 1.7  # tries after which a random action is taken one time in eight, so that each is tried a few times
SHORTFALL_POWER = 5  # so that exploring is rare until nearly every episode is among the worst, as after a change
RECENT_RATE = 0.1  # recent returns are those of about ten episodes

# What the method knows of the whole run: the value of a state never met, the variance of all errors, and the returns.
RUN = np.dtype([(name, float) for name in ("first_value", "variance", "returns", "best", "worst", "recent")])


class Rollout(NamedTuple):
    """The steps since the last update, a row each. `states` and `cells` have one more, for where they led."""

    states: np.ndarray
    allowed: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    cells: np.ndarray
    errors: np.ndarray


@inner
def _shortfall(run: np.void) -> float:
    """Where recent returns lie, from the best so far (0) to the worst (1): how much exploring may still gain."""
    return (run["best"] - run["recent"]) / (run["best"] - run["worst"]) if run["best"] > run["worst"] else 1.0


@outer
def add_return(runs: np.ndarray, total: float) -> None:
    run = runs[0]
    if run["returns"] == 0:
        run["best"] = run["worst"] = total
    run["returns"] += 1
    run["best"], run["worst"] = max(run["best"], total), min(run["worst"], total)
    run["recent"] += max(RECENT_RATE, 1 / run["returns"]) * (total - run["recent"])


@outer
def choose(
    tree: Tree, runs: np.ndarray, stream: np.ndarray, exploration: float, state: np.ndarray, allowed: np.ndarray
) -> int:
    """A recalled action; or a random one if it has hardly been tried, or by chance while play falls short."""
    pairs, random = tree.pairs[locate(tree, state)], pick(allowed, uniform(stream))
    chance = (NOVELTY / (NOVELTY + pairs[random]["tries"])) ** 3 + exploration * _shortfall(runs[0]) ** SHORTFALL_POWER
    return random if uniform(stream) < chance else recall(pairs, allowed, uniform(stream))


@inner
def _resize(pairs: np.ndarray, allowed: np.ndarray, rate: float, relaxation: float) -> None:
    """Move the areas by their advantages, and then all alike, so that the largest is at full size."""
    largest = -math.inf
    for action in range(len(allowed)):
        pair = pairs[action]
        if allowed[action] and pair["tries"] > 0:
            growth = min(rate * pair["advantage"], MAX_RADIUS)  # the rate has no bound once all errors vanish
            pair["radius"] += growth - relaxation * pair["radius"]
            largest = max(largest, pair["radius"])
    for action in range(len(allowed)):
        pair = pairs[action]
        if allowed[action] and pair["tries"] > 0:
            set_radius(pair, max(0.0, pair["radius"] - largest + MAX_RADIUS))


@outer
def learn(tree: Tree, runs: np.ndarray, rollout: Rollout, rates: tuple, steps: int, terminated: bool) -> None:
    """Learn from a rollout, last step first.

    Summing the errors of equation 12 backwards gives each state what the traces of equation 13 would have brought it.
    """
    run, (states, allowed, actions, rewards, path, errors) = runs[0], rollout
    discount, trace_decay, critic_rate, actor_rate = rates
    if tree.counts[CELLS] == 1 and steps > terminated:
        # Where every step costs, start from the least cost for ever, so that only endings and other costs are news.
        run["first_value"] = min(0.0, max(rewards[: steps - terminated])) / max(1 - discount, 1 / LONGEST_HORIZON)
    for t in range(steps):
        path[t] = admit(tree, states[t], run["first_value"])
        tree.cells[path[t]]["new_visits"] += 1
    path[steps] = 0 if terminated else admit(tree, states[steps], run["first_value"])
    target = next_value = tree.cells[path[steps]]["value"]
    stay = 0
    for t in range(steps - 1, -1, -1):
        cell, pair = tree.cells[path[t]], tree.pairs[path[t], actions[t]]
        if cell["new_visits"]:
            cell["crowding"] += (CROWDING_RATE if cell["crowding"] else 1.0) * (cell["new_visits"] - cell["crowding"])
            cell["new_visits"] = 0
        weight = max(1.0, cell["crowding"]) ** -CROWDING_POWER
        cell["experience"] = experience = min(cell["experience"] + weight, MOST_EXPERIENCE)

        # A state's own value says nothing about a step that seems to lead back to it, so there the trace runs on.
        stay = stay + 1 if path[t] == path[t + 1] else 0
        target = rewards[t] + discount * (next_value + (1.0 if stay else trace_decay) * (target - next_value))
        errors[t] = error = target - cell["value"]  # equation 12
        cell["value"] += weight * max(critic_rate, (2 + experience) ** -CRITIC_POWER) * error  # equation 14
        cell["variance"] += weight * max(1 / experience, AVERAGING_RATE) * (error**2 - cell["variance"])
        run["variance"] += (weight * AVERAGING_RATE if run["variance"] else 1.0) * (error**2 - run["variance"])

        if pair["tries"] == 0:
            set_radius(pair, MAX_RADIUS)
        pair["tries"] += weight
        pair["advantage"] += weight * AVERAGING_RATE * (error - pair["advantage"])
        deviation = math.sqrt(cell["variance"] + run["variance"])
        if deviation > 0:
            step = weight / (1 + experience * (1 + STAY * stay) / SETTLING)
            _resize(tree.pairs[path[t]], allowed[t], step * actor_rate / deviation, step * RELAXATION * _shortfall(run))
        # A state that looks worse than one never met gets the benefit of the doubt, lest early bad luck shut it off.
        doubt = math.sqrt(cell["variance"] / (1 + experience))
        next_value = cell["value"] + min(doubt, max(0.0, run["first_value"] - cell["value"]))
    for t in range(steps):
        residual = errors[t] - tree.pairs[path[t], actions[t]]["advantage"]
        refine(tree, path[t], states[t], actions[t], residual, INHERITED_SHARE)


_add_return, _choose, _learn = map(Pinned, (add_return, choose, learn))


class Improved:
    def __init__(self, tree: Tree, settings: KohonenSettings, stream: np.ndarray, history: History) -> None:
        self._tree, self._stream, self._history, self._exploration = tree, stream, history, settings.exploration
        self._rates = settings.discount, settings.trace_decay, settings.critic_rate, settings.actor_rate
        states, allowed = np.zeros((ROLLOUT + 1, tree.grid.shape[1])), np.zeros((ROLLOUT, tree.pairs.shape[1]), bool)
        actions, cells = np.zeros((2, ROLLOUT + 1), np.int64)
        self._rollout = Rollout(states, allowed, actions, np.zeros(ROLLOUT), cells, np.zeros(ROLLOUT))
        self._columns: tuple = states, allowed, actions.data, self._rollout.rewards.data  # a memoryview is quick to set
        self._runs, self._episodes = np.zeros(1, RUN), 0
        self._steps, self._is_restored = 0, False

    def refresh(self, cells: Iterable[int]) -> None:
        """The table of pairs is this method's actor, so it is always up to date."""

    def choose(self, state: np.ndarray, allowed: np.ndarray) -> int:
        return _choose.call(self._tree, self._runs, self._stream, self._exploration, state, allowed)

    def update(self, transition: Transition) -> None:
        if self._is_restored:
            self._learn(terminated=False)
        state, flags, action, reward, next_state, _, terminated, truncated, _ = transition
        (states, allowed, actions, rewards), t = self._columns, self._steps
        if t == 0:
            states[0] = state
        allowed[t], actions[t], rewards[t], states[t + 1] = flags, action, reward, next_state
        self._steps = t + 1
        if terminated or truncated or t + 1 == ROLLOUT:
            self._learn(terminated)

    def cut(self) -> None:
        if self._steps and not self._is_restored:  # a loaded model decides as it did when saved, until it learns again
            self._learn(terminated=False)

    def _learn(self, terminated: bool) -> None:
        returns = self._history.returns
        if not returns:  # until an episode ends, which it may never do, rollouts stand in for episodes
            _add_return.call(self._runs, self._rollout.rewards[: self._steps].sum())
        elif not self._episodes:
            self._runs["returns"] = 0
        for total in returns[self._episodes :]:
            _add_return.call(self._runs, total)
        _learn.call(self._tree, self._runs, self._rollout, self._rates, self._steps, terminated)
        self._episodes, self._steps, self._is_restored = len(returns), 0, False

    def saved(self) -> dict[str, Saved]:
        (states, allowed, actions, rewards, _, _), steps = self._rollout, self._steps
        return {
            **columns("run", self._runs, first_value=(-LARGEST, LARGEST), variance=(0, LARGEST), returns=(0, LARGEST)),
            "run.episodes": Saved(np.array([self._episodes], np.int64), 0),
            "rollout.states": Saved(states[: steps and steps + 1], -MAX_MAGNITUDE, MAX_MAGNITUDE),
            "rollout.allowed": Saved(allowed[:steps]),
            "rollout.actions": Saved(actions[:steps], 0, allowed.shape[1] - 1),
            "rollout.rewards": Saved(rewards[:steps], -MAX_MAGNITUDE, MAX_MAGNITUDE),
        }

    def restore(self, arrays: Arrays) -> None:
        self._steps = min(arrays.rows("rollout.actions"), ROLLOUT - 1)
        arrays.fill(saved := self.saved())
        self._episodes, self._is_restored = saved["run.episodes"].array.item(), self._steps > 0
