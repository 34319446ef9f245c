"""Playing candidates on seeded episodes, and keeping what they met."""

from typing import NamedTuple

import numpy as np

from resonant.experience.runner import Actor
from resonant.rules.rule_list import RuleList
from resonant.search.arena import Arena
from resonant.synthesis.boxes.candidate import Candidate
from resonant.synthesis.boxes.grid import Grid

RESET_COST = 4  # in steps, so that very short episodes do not make a search slow


class Rollout(NamedTuple):
    seed: int
    total: float
    states: np.ndarray  # of all the task's variables
    allowed: np.ndarray


class Evaluator:
    """`spent` counts the steps played here and also charges for resets and computing, and so paces the search."""

    stays_here = True  # each race goes on or not by its last episode, so there is nothing to share out

    def __init__(self, arena: Arena, limits: RuleList, grid: Grid) -> None:
        """`limits` has the LET and NEVER lines."""
        self._arena, self._limits, self.grid, self.rng = arena, limits, grid, arena.rng
        self.spent = 0.0

    def new_seed(self) -> int:
        return self._arena.seeds(1)[0]

    def play(self, candidate: Candidate, seed: int) -> Rollout:
        """One seed gives every candidate the same start and the same luck."""
        self._candidate = candidate
        self._met: list[tuple[np.ndarray, np.ndarray]] = []
        (episode,) = self._arena.play([(self, seed)])
        self.spent += len(self._met) + RESET_COST
        return Rollout(seed, episode.total, *map(np.array, zip(*self._met, strict=True)))

    def actor(self) -> Actor:
        frame, decide, cells = self._limits.frame(), self._candidate.decide, self.grid.cells

        def act(state: np.ndarray, flags: np.ndarray | None) -> int:
            variables, allowed = frame.sense(state, flags)
            self._met.append((variables, allowed))
            frame.remember(action := decide(cells(variables[None]), allowed[None])[1, 0])
            return action

        return act
