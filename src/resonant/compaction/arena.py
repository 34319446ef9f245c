"""Playing drafts on seeded episodes, within a budget of steps."""

from collections.abc import Callable
from typing import NamedTuple

import gymnasium
import numpy as np

from resonant.compaction.draft import Draft, run
from resonant.compaction.grid import Grid, locate
from resonant.experience.runner import Runner
from resonant.rules.policy import Policy

RESET_COST = 4  # in steps


class Episode(NamedTuple):
    seed: int
    total: float
    states: np.ndarray
    allowed: np.ndarray
    actions: np.ndarray

    @property
    def cost(self) -> int:
        return len(self.actions) + RESET_COST


class Arena:
    """The only way from the search to the environment. One seed gives every draft the same start and the same luck."""

    def __init__(self, agent: Policy, env: gymnasium.Env, rng: np.random.Generator) -> None:
        self._agent, self._runner, self._rng = agent, Runner(agent.task, env), rng
        self.spent = 0.0
        self.on_episode: Callable[[], None] = lambda: None

    def new_seed(self) -> int:
        return int(self._rng.integers(2**31))

    def watch_agent(self, seed: int) -> Episode:
        return self._play(self._agent.decide, seed)

    def play(self, grid: Grid, draft: Draft, seed: int) -> Episode:
        floors, starts, holders, actions = grid.floors, grid.starts, draft.holders, draft.actions
        cells, fired, taken = np.empty((1, len(grid.ordered)), np.int32), np.empty(1, np.int64), np.empty(1, np.int64)

        def decide(state: np.ndarray, allowed: np.ndarray) -> int:
            locate(floors, starts, state[None], cells)
            run(holders, actions, cells, allowed[None], fired, taken)
            return taken.item()

        return self._play(decide, seed)

    def _play(self, decide: Callable[[np.ndarray, np.ndarray], int], seed: int) -> Episode:
        masks = []

        def actor(state: np.ndarray, mask: object) -> int:
            masks.append(self._agent.allowed(state, mask))
            return decide(state, masks[-1])

        played = self._runner.play(actor, seed)
        episode = Episode(seed, played.total, *map(np.array, (played.states, masks, played.actions)))
        self.spent += episode.cost
        self.on_episode()
        return episode
