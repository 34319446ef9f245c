"""A rule list while it is being searched for: one box of grid cells and one action for each rule."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from resonant.compaction.grid import Grid
from resonant.compiled import kernel
from resonant.rules.rule import Rule

MOST_RULES = 64  # one bit each


@kernel
def run(
    holders: np.ndarray,
    actions: np.ndarray,
    cells: np.ndarray,
    allowed: np.ndarray,
    fired: np.ndarray,
    taken: np.ndarray,
) -> None:
    """Fill in each state's rule and action. Past the last rule comes the first allowed action, as after ELSE."""
    for row in range(len(cells)):
        matching = -1
        for feature in range(cells.shape[1]):
            matching &= holders[cells[row, feature]]
        rule, action = len(actions), 0
        while matching:
            first = trailing_zeros(matching)  # type: ignore[call-arg, var-annotated]
            if allowed[row, actions[first]]:
                rule, action = first, actions[first]
                break
            matching &= matching - 1
        while not allowed[row, action] and action + 1 < allowed.shape[1]:
            action += 1
        fired[row], taken[row] = rule, action


@dataclass(frozen=True, eq=False)
class Draft:
    """The last rule is ELSE. A draft is never changed in place."""

    boxes: np.ndarray
    actions: np.ndarray

    @classmethod
    def always(cls, grid: Grid, action: int) -> Draft:
        return cls(np.ones((1, len(grid)), bool), np.array([action]))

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

    def decide(self, cells: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rule that fires and the action taken in each state."""
        fired, taken = np.empty(len(cells), np.int64), np.empty(len(cells), np.int64)
        run(self.holders, self.actions, cells, allowed, fired, taken)
        return fired, taken

    def without(self, rule: int) -> Draft:
        kept = np.arange(self.size) != rule
        return Draft(self.boxes[kept], self.actions[kept])

    def inserted(self, place: int, box: np.ndarray, action: int) -> Draft:
        boxes = np.concatenate([self.boxes[:place], box[None], self.boxes[place:]])
        return Draft(boxes, np.concatenate([self.actions[:place], [action], self.actions[place:]]))

    def with_action(self, rule: int, action: int) -> Draft:
        actions = self.actions.copy()
        actions[rule] = action
        return Draft(self.boxes, actions)

    def with_cells(self, rule: int, cells: slice, flags: np.ndarray | bool) -> Draft:
        boxes = self.boxes.copy()
        boxes[rule, cells] = flags
        return Draft(boxes, self.actions)

    def trimmed(self, grid: Grid) -> Draft:
        """Without the rules whose boxes are empty."""
        kept = np.logical_or.reduceat(self.boxes, grid.starts[:-1], axis=1).all(axis=1)
        return Draft(self.boxes[kept], self.actions[kept])

    def rules(self, grid: Grid) -> list[Rule]:
        kept = self.trimmed(grid)
        return [Rule(grid.conditions(box), int(action)) for box, action in zip(kept.boxes, kept.actions, strict=True)]
