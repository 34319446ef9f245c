"""Observations as cells: exact for discrete features, and a tree that grows by itself for the rest.

Each combination of discrete values has a root cell. Where there are other features, cells are cut in two as they are
visited (see `splitting`). So cells are boxes in the task's own units, and no bounds or scales are needed.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from resonant.agents.kohonen.splitting import ACTION_GROUPS, MOMENT
from resonant.agents.kohonen.tables import CELL, CELL_FIELDS, PAIR, PAIR_FIELDS, columns, fill, inner, lengthened, outer
from resonant.networks.kohonen.areas import MIN_RADIUS
from resonant.rules.rule import Condition
from resonant.rules.spans import Span, above, tidy
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays

MAX_ROOTS = 2**17
MAX_MIXED_ROOTS = 256  # beside continuous features, where every root needs a tree of its own
MAX_INTEGER_VALUES = 32  # an integer with more is treated as continuous
MAX_NUMBERS = 14_000_000  # in the table of pairs, and again in that of the tree's statistics

# The rows of a grid, which has a column for each feature. A stride of 0 leaves the feature to the tree.
LOW, HIGH, STRIDE, LEAST_SEEN, MOST_SEEN = range(5)


@outer
def root_key(grid: np.ndarray, state: np.ndarray) -> int:
    key = 0.0
    for i in range(len(state)):
        key += (min(max(state[i], grid[LOW, i]), grid[HIGH, i]) - grid[LOW, i]) * grid[STRIDE, i]
    return int(key)


@outer
def locate(grid: np.ndarray, roots: np.ndarray, cells: np.ndarray, state: np.ndarray) -> int:
    """The cell that a state lies in. Cell 0 stays blank, and stands for discrete values never met."""
    cell: Any = np.int64(roots[root_key(grid, state)])
    while cells[cell]["child"]:
        cell = cells[cell]["child"] + (state[cells[cell]["feature"]] > cells[cell]["threshold"])
    return cell


@inner
def admit(grid: np.ndarray, roots: np.ndarray, cells: np.ndarray, run: np.void, state: np.ndarray) -> int:
    """`locate`, making a cell where there is none."""
    for i in range(len(state)):
        grid[LEAST_SEEN, i], grid[MOST_SEEN, i] = min(grid[LEAST_SEEN, i], state[i]), max(grid[MOST_SEEN, i], state[i])
    cell = locate(grid, roots, cells, state)
    if cell == 0:
        cell = roots[root_key(grid, state)] = run["cells"]
        cells[cell]["value"] = run["first_value"]
        run["cells"] += 1
    return cell


class Quantiser:
    """Holds the cells, with each one's pairs, and keeps room for more."""

    def __init__(self, task: Task, runs: np.ndarray) -> None:
        self._features, self._runs, run = task.features, runs, runs[0]
        count, actions = len(task.features), len(task.actions)
        sizes = {
            i: int(feature.high - feature.low + 1)
            for i, feature in enumerate(task.features)
            if feature.kind == "category" or (not feature.is_real and feature.high - feature.low < MAX_INTEGER_VALUES)
        }
        most_roots = min(MAX_ROOTS, MAX_NUMBERS // actions) if len(sizes) == count else MAX_MIXED_ROOTS
        self._exact = sizes if math.prod(sizes.values()) <= most_roots else {}
        self.grid = np.zeros((5, count))
        self.grid[LEAST_SEEN], self.grid[MOST_SEEN] = np.inf, -np.inf
        stride = 1
        for i, size in reversed(self._exact.items()):
            self.grid[:LEAST_SEEN, i] = task.features[i].low, task.features[i].high, stride
            stride *= size
        self.roots = np.zeros(stride, np.int32)
        shape = (0, 0) if len(self._exact) == count else (MOMENT + min(actions, ACTION_GROUPS), count + 1)
        room = MAX_NUMBERS // max(actions, math.prod(shape)) // 2
        run["cells"], run["max_splits"] = 1, min(run["max_splits"], room) if shape[0] else 0
        self._most_cells = 1 + stride + 2 * int(run["max_splits"])
        self.cells, self.pairs = np.zeros(1, CELL), np.zeros((1, actions), PAIR)
        self.statistics = np.zeros((1, *shape))
        self.refill_at = 0  # the most cells there can be before `reserve` is due again

    def reserve(self, more: int) -> None:
        """Make sure of room for that many new cells."""
        needed = min(int(self._runs[0]["cells"]) + more, self._most_cells)
        if needed > len(self.cells):
            rows = min(4 * needed, self._most_cells)
            self.cells, self.pairs, self.statistics = (
                lengthened(table, rows) for table in (self.cells, self.pairs, self.statistics)
            )
        self.refill_at = len(self.cells) - more * (len(self.cells) < self._most_cells)

    def locate(self, state: np.ndarray) -> int:
        return locate(self.grid, self.roots, self.cells, state)

    def has_seen(self, state: np.ndarray) -> bool:
        """Whether the state is within, or just beyond, the range that each feature has shown."""
        least, most = self.grid[LEAST_SEEN], self.grid[MOST_SEEN]
        return bool((np.maximum(least - state, state - most) <= 0.1 * (most - least)).all())

    def leaves(self) -> np.ndarray:
        """The unsplit cells that have an area, the most visited first."""
        cells = self.cells[: self._runs[0]["cells"]]
        found = np.flatnonzero((cells["child"] == 0) & (self.pairs["radius"][: len(cells)] >= MIN_RADIUS).any(axis=1))
        return found[np.argsort(-cells["visits"][found], kind="stable")]

    def boxes(self, cells: Iterable[int]) -> Iterator[tuple[Condition, ...]]:
        """For each cell, the conditions that say exactly which states lie in it."""
        children = self.cells["child"][: self._runs[0]["cells"]]
        split, parents, keys = np.flatnonzero(children), np.zeros_like(children), np.zeros_like(children)
        parents[children[split]] = parents[children[split] + 1] = split
        keys[self.roots] = np.arange(len(self.roots))
        for cell in cells:
            box: dict[int, Span] = {}
            while parent := parents[cell]:
                i, threshold = int(self.cells["feature"][parent]), float(self.cells["threshold"][parent])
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

    def arrays(self) -> dict[str, np.ndarray]:
        used = slice(self._runs[0]["cells"])
        tried = self.pairs["tries"][used] > 0  # the other pairs are blank
        return {
            "quantiser.roots": self.roots,
            "quantiser.seen": self.grid[LEAST_SEEN:],
            "quantiser.statistics": self.statistics[used],
            **columns("cells", self.cells[used], CELL_FIELDS),
            "pairs.tried": np.packbits(tried, axis=1),
            **columns("pairs", self.pairs[used][tried], PAIR_FIELDS),
        }

    def restore(self, arrays: Arrays) -> None:
        count, splits = int(self._runs[0]["cells"]), int(self._runs[0]["splits"])
        self.roots[:] = arrays.take("quantiser.roots", np.int32, self.roots.shape, 0, count - 1)
        roots = self.roots[self.roots > 0]
        if splits > self._runs[0]["max_splits"] or count != 1 + len(roots) + 2 * splits:
            raise ValueError("the number of cells does not fit the quantiser")
        self.reserve(0)
        cells, statistics = self.cells[:count], self.statistics[:count]
        fill("cells", cells, CELL_FIELDS, arrays)
        actions = self.pairs.shape[1]
        tried = np.unpackbits(arrays.take("pairs.tried", np.uint8, (count, (actions + 7) // 8)), axis=1, count=actions)
        pairs = np.zeros(np.count_nonzero(tried), PAIR)
        fill("pairs", pairs, PAIR_FIELDS, arrays)
        self.pairs[:count][tried.view(bool)] = pairs
        statistics[:] = arrays.take("quantiser.statistics", float, statistics.shape)
        self.grid[LEAST_SEEN:] = arrays.take("quantiser.seen", float, (2, len(self._features)), -np.inf, np.inf)
        parents = np.flatnonzero(cells["child"])
        children = cells["child"][parents]
        if (
            not np.array_equal(np.sort(np.concatenate([roots, children, children + 1])), np.arange(1, count))
            or (children <= parents).any()
            or cells["child"][0]
            or cells["feature"].max() >= len(self._features)
        ):
            raise ValueError("the cells do not form a tree")
