"""A rule list while it is being searched for: one box of grid cells and one action for each rule."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from resonant.compaction.grid import Grid
from resonant.compiled import kernel
from resonant.rules.rule import Rule


@kernel
def run(
    boxes: np.ndarray, actions: np.ndarray, cells: np.ndarray, allowed: np.ndarray, fired: np.ndarray, taken: np.ndarray
) -> None:
    """Fill in each state's rule and action. Past the last rule comes the first allowed action, as after ELSE."""
    for row in range(len(cells)):
        rule = 0
        while rule < len(actions):
            if allowed[row, actions[rule]]:
                feature = 0
                while feature < cells.shape[1] and boxes[rule, cells[row, feature]]:
                    feature += 1
                if feature == cells.shape[1]:
                    break
            rule += 1
        action = actions[rule] if rule < len(actions) else 0
        while not allowed[row, action] and action + 1 < allowed.shape[1]:
            action += 1
        fired[row], taken[row] = rule, action


class Draft(NamedTuple):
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

    def decide(self, cells: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rule that fires and the action taken in each state."""
        fired, taken = np.empty(len(cells), np.int64), np.empty(len(cells), np.int64)
        run(self.boxes, self.actions, cells, allowed, fired, taken)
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
        return [Rule(grid.conditions(box), int(action)) for box, action in zip(*self.trimmed(grid), strict=True)]
