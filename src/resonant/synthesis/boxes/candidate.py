"""A rule list while it is being searched for: one box of grid cells and one action for each rule."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from resonant.compiled import kernel
from resonant.rules.rule import Rule
from resonant.synthesis.boxes.grid import Grid

MOST_RULES = 64  # one bit each, so that all are matched at once


@kernel
def first_matches(holders: np.ndarray, actions: np.ndarray, cells: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Each state's rule and action. Past the last rule comes the first allowed action, as after ELSE."""
    decisions = np.empty((2, len(cells)), np.int64)
    for row in range(len(cells)):
        matching, rule = -1, 0
        for feature in range(cells.shape[1]):
            matching &= holders[cells[row, feature]]
        while rule < len(actions) and not (matching >> rule & 1 and allowed[row, actions[rule]]):
            rule += 1
        action = actions[rule] if rule < len(actions) else 0
        while not allowed[row, action] and action + 1 < allowed.shape[1]:
            action += 1
        decisions[0, row], decisions[1, row] = rule, action
    return decisions


@dataclass(frozen=True, eq=False)
class Candidate:
    """The last rule is ELSE. A candidate is never changed in place."""

    boxes: np.ndarray
    actions: np.ndarray

    @property
    def size(self) -> int:
        return len(self.actions)

    @property
    def key(self) -> bytes:
        return np.packbits(self.boxes).tobytes() + self.actions.tobytes()

    @cached_property
    def holders(self) -> np.ndarray:
        """For each cell, one bit for each rule whose box holds it."""
        return (self.boxes * (1 << np.arange(self.size))[:, None]).sum(axis=0)

    def decide(self, cells: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """Two rows: the rule that fires and the action taken in each state."""
        return first_matches(self.holders, self.actions, cells, allowed)

    def without(self, rule: int) -> Candidate:
        return Candidate(np.delete(self.boxes, rule, axis=0), np.delete(self.actions, rule))

    def inserted(self, place: int, box: np.ndarray, action: int) -> Candidate:
        return Candidate(np.insert(self.boxes, place, box, axis=0), np.insert(self.actions, place, action))

    def with_action(self, rule: int, action: int) -> Candidate:
        return Candidate(self.boxes, np.where(np.arange(self.size) == rule, action, self.actions))

    def with_cells(self, rule: int, cells: slice, flags: np.ndarray | bool) -> Candidate:
        boxes = self.boxes.copy()
        boxes[rule, cells] = flags
        return Candidate(boxes, self.actions)

    def threshold_move(self, rule: int, cell: int, target: int) -> tuple[int, slice, bool]:
        """What `with_cells` takes to move the threshold just below this cell to just below the target."""
        return rule, slice(min(cell, target), max(cell, target)), self.boxes[rule, cell if target < cell else cell - 1]

    def trimmed(self, grid: Grid) -> Candidate:
        """Without the rules whose boxes are empty."""
        kept = np.logical_or.reduceat(self.boxes, grid.starts[:-1], axis=1).all(axis=1)
        return Candidate(self.boxes[kept], self.actions[kept])

    def rules(self, grid: Grid) -> list[Rule]:
        kept = self.trimmed(grid)
        return [Rule(grid.conditions(box), int(action)) for box, action in zip(kept.boxes, kept.actions, strict=True)]
