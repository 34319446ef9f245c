"""Playing seeded episodes within a budget of steps."""

from collections.abc import Callable
from typing import NamedTuple

import gymnasium
import numpy as np

from resonant.compaction.candidate import Candidate
from resonant.compaction.grid import Grid
from resonant.evaluation import Evaluation
from resonant.experience.runner import Actor, Episode, Runner
from resonant.rules.policy import Policy

RESET_COST = 4  # in steps, so that very short episodes do not make a search slow


class BudgetSpent(Exception):
    """The limit was reached in the middle of an episode."""


class Rollout(NamedTuple):
    seed: int
    total: float
    states: np.ndarray
    allowed: np.ndarray


class Evaluator:
    """Its steps never pass `limit`. `spent` also charges for resets and computing, and so paces the search."""

    def __init__(self, agent: Policy, env: gymnasium.Env, limit: float, rng: np.random.Generator) -> None:
        self.agent, self.limit, self.rng, self._runner = agent, limit, rng, Runner(agent.task, env)
        self.spent, self.stage = 0.0, "imitating the agent"
        self.on_episode: Callable[[], None] = lambda: None

    def new_seed(self) -> int:
        return int(self.rng.integers(2**30))

    def watch(self) -> Rollout:
        return self._play(self.agent.decide, self.new_seed())

    def play(self, grid: Grid, candidate: Candidate, seed: int) -> Rollout:
        """One seed gives every candidate the same start and the same luck."""
        return self._play(lambda state, flags: candidate.decide(grid.cells(state[None]), flags[None])[1, 0], seed)

    def score(self, new_actor: Callable[[], Actor], first_seed: int, steps: float, most: int = 2000) -> Evaluation:
        """As many episodes as so many further steps finish; failing that, the start of one, which counts as capped."""
        runner, end = self._runner, self._runner.steps + int(steps)
        episodes: list[Episode] = []
        while runner.steps < end and len(episodes) < most:
            episodes.append(runner.play(new_actor(), first_seed + len(episodes), end - runner.steps))
        is_cut = runner.steps == end and episodes[-1].last.capped
        return Evaluation.of(episodes[:-1] or episodes if is_cut else episodes)

    def _play(self, decide: Actor, seed: int) -> Rollout:
        runner, limit, allowed = self._runner, int(min(self.limit, 2**62)), []

        def actor(state: np.ndarray, mask: np.ndarray | None) -> int:
            allowed.append(self.agent.allowed(state, mask))
            return decide(state, allowed[-1])

        episode = runner.play(actor, seed, limit - runner.steps)
        if episode.last.capped and runner.steps >= limit:
            raise BudgetSpent
        self.spent += len(allowed) + RESET_COST
        self.on_episode()
        return Rollout(seed, episode.total, np.array(episode.states), np.array(allowed))
