"""Observations as cells: exact for discrete features, and a tree that grows by itself for the rest.

Each combination of discrete values has a root cell. Where there are other features, cells are cut in two as they are
visited (see `splitting`). So cells are boxes in the task's own units, and no bounds or scales are needed.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from resonant.agents.kohonen.actor import NEURONS, RADII
from resonant.agents.kohonen.splitting import ACTION_GROUPS, MOMENT
from resonant.agents.kohonen.tables import CELL, CELLS, HIGH, LOW, PAIR, SPLITS_LEFT, STRIDE, Tree, inner, outer
from resonant.networks.kohonen.areas import MAX_RADIUS
from resonant.rules.rule import Condition
from resonant.rules.spans import Span, above, tidy
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays, Saved, columns

MAX_ROOTS = 2**17  # more would seldom be visited twice, and learn sooner through the cuts
MAX_MIXED_ROOTS = 256  # beside continuous features, where every root needs a tree of its own
MAX_INTEGER_VALUES = 32  # an integer with more is treated as continuous, so that neighbouring values learn together
MAX_NUMBERS = 14_000_000  # in the table of pairs (224 MB), and again in that of the statistics
LARGEST = 1e100  # of saved numbers, so that their squares are finite


@inner
def _root_key(grid: np.ndarray, state: np.ndarray) -> int:
    key = 0.0
    for i in range(len(state)):
        key += (min(max(state[i], grid[LOW, i]), grid[HIGH, i]) - grid[LOW, i]) * grid[STRIDE, i]
    return int(key)


@outer
def locate(tree: Tree, state: np.ndarray) -> int:
    """The cell that a state lies in."""
    cells = tree.cells
    cell: Any = np.int64(tree.roots[_root_key(tree.grid, state)])
    while cells[cell]["child"]:
        cell = cells[cell]["child"] + (state[cells[cell]["feature"]] > cells[cell]["threshold"])
    return cell


@outer
def locate_many(tree: Tree, states: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(states)):
        out[row] = locate(tree, states[row])


@inner
def admit(tree: Tree, state: np.ndarray, first_value: float) -> int:
    """`locate`, making a cell where there is none."""
    cell = locate(tree, state)
    if cell == 0:
        cell = tree.roots[_root_key(tree.grid, state)] = tree.counts[CELLS]
        tree.cells[cell]["value"] = first_value
        tree.counts[CELLS] += 1
    return cell


class Quantiser:
    """Holds the tree. Discrete features go to the cuts too, if they have more combinations than `max_roots`."""

    def __init__(self, task: Task, max_splits: int, max_roots: int = 0) -> None:
        self._features, count, actions = task.variables, len(task.variables), len(task.actions)
        sizes = {
            i: int(feature.high - feature.low + 1)
            for i, feature in enumerate(task.features)  # LET names go to the cuts, so that new ones leave the roots be
            if feature.kind == "category" or (not feature.is_real and feature.high - feature.low < MAX_INTEGER_VALUES)
        }
        usual_roots = MAX_ROOTS if len(sizes) == count else MAX_MIXED_ROOTS
        fits = math.prod(sizes.values()) <= min(max_roots or usual_roots, MAX_NUMBERS // actions)
        self._exact = sizes if fits else {}
        grid, stride = np.zeros((3, count)), 1
        for i, size in reversed(self._exact.items()):
            grid[:, i] = self._features[i].low, self._features[i].high, stride
            stride *= size
        can_split = len(self._exact) < count
        splits = min(max_splits, MAX_NUMBERS // actions // 2) if can_split else 0
        rows = 1 + stride + 2 * splits
        shape = (MOMENT + min(actions, ACTION_GROUPS), count + 1) if can_split else (0, 0)
        statistics = np.zeros((min(rows, MAX_NUMBERS // max(1, math.prod(shape))), *shape))
        cells, pairs = np.zeros(rows, CELL), np.zeros((rows, actions), PAIR)
        self.tree = Tree(grid, np.zeros(stride, np.int32), cells, pairs, statistics, np.array([1, splits], np.int64))

    @property
    def cells(self) -> np.ndarray:
        return self.tree.cells[: self.tree.counts[CELLS]]

    @property
    def pairs(self) -> np.ndarray:
        return self.tree.pairs[: self.tree.counts[CELLS]]

    def boxes(self, cells: Iterable[int]) -> Iterator[tuple[Condition, ...]]:
        """For each cell, the conditions that say exactly which states lie in it."""
        children, features, thresholds = (self.cells[name] for name in ("child", "feature", "threshold"))
        split, parents, keys = np.flatnonzero(children), np.zeros_like(children), np.zeros_like(children)
        parents[children[split]] = parents[children[split] + 1] = split
        keys[self.tree.roots] = np.arange(len(self.tree.roots))
        for cell in cells:
            box: dict[int, Span] = {}
            while parent := parents[cell]:
                i, threshold = int(features[parent]), float(thresholds[parent])
                low, high = box.get(i, (-math.inf, math.inf))
                upper = cell > children[parent]
                box[i] = (max(low, above(self._features[i], threshold)), high) if upper else (low, min(high, threshold))
                cell = parent
            cuts = [Condition(i, tidy(self._features[i], [span])) for i, span in box.items()]
            yield tuple(sorted([*cuts, *self._root_conditions(int(keys[cell]))]))

    def _root_conditions(self, key: int) -> Iterator[Condition]:
        for i, size in reversed(self._exact.items()):
            feature, (key, digit) = self._features[i], divmod(key, size)
            loose = feature.kind != "category"  # values beyond an integer's bounds fall in its outermost cells
            low = -math.inf if loose and digit == 0 else feature.low + digit
            high = math.inf if loose and digit == size - 1 else feature.low + digit
            if size > 1:
                yield Condition(i, ((low, high),))

    def saved(self) -> dict[str, Saved]:
        tried = np.flatnonzero(self.pairs["tries"])  # the other pairs are blank
        return self._declared(tried, self.pairs.reshape(-1)[tried], self.tree.statistics[: len(self.cells)])

    def _declared(self, tried: np.ndarray, pairs: np.ndarray, statistics: np.ndarray) -> dict[str, Saved]:
        bounds = {**dict.fromkeys(CELL.names or (), (0.0, LARGEST)), "feature": (0, len(self._features) - 1)}
        bounds["value"] = bounds["threshold"] = -LARGEST, LARGEST
        return {
            "quantiser.roots": Saved(self.tree.roots, 0, len(self.cells) - 1),
            "quantiser.statistics": Saved(statistics),
            **columns("cells", self.cells, **bounds),
            "pairs.tried": Saved(tried, 0, self.pairs.size - 1),
            **columns("pairs", pairs[["advantage", "tries", "radius"]], tries=(0, LARGEST), radius=(0, MAX_RADIUS)),
        }

    def restore(self, arrays: Arrays) -> None:
        count = self.tree.counts[CELLS] = arrays.rows("cells.value")
        tried, pairs = np.zeros(arrays.rows("pairs.tried"), np.int64), np.zeros(arrays.rows("pairs.tried"), PAIR)
        arrays.fill(self._declared(tried, pairs, self.tree.statistics[: arrays.rows("quantiser.statistics")]))
        pairs["neurons"] = NEURONS[np.searchsorted(RADII, pairs["radius"], "right")]
        self.pairs.reshape(-1)[tried] = pairs
        parents = np.flatnonzero(self.cells["child"])
        children = self.cells["child"][parents]
        self.tree.counts[SPLITS_LEFT] -= len(parents)
        reached = np.sort(np.concatenate([self.tree.roots[self.tree.roots > 0], children, children + 1]))
        if not np.array_equal(reached, np.arange(1, count)) or (children <= parents).any() or 0 in parents:
            raise ValueError("the cells do not form a tree")
        if self.tree.counts[SPLITS_LEFT] < 0:
            raise ValueError("the tree has more cuts than max_splits")
