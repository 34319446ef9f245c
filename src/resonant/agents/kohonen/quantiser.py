"""Observations as cells: exact for discrete features, and a tree that grows by itself for the rest.

Each combination of discrete values has a root cell. A cell that is visited often is cut in two, at its mean, along the
feature that best explains its errors. So cells are boxes in the task's own units, and no bounds or scales are needed.
"""

import math
from collections.abc import Iterator

import numpy as np

from resonant.agents.kohonen.tables import CELL, CELL_FIELDS, PAIR, PAIR_FIELDS, columns, fill, lengthened
from resonant.compiled import kernel
from resonant.networks.kohonen.areas import MAX_RADIUS
from resonant.rules.rule import Condition
from resonant.rules.spans import above, tidy
from resonant.spaces.task import Task
from resonant.storage.model_file import Arrays

MAX_ROOTS = 2**17
MAX_MIXED_ROOTS = 256  # beside continuous features, where every root needs a tree of its own
MAX_INTEGER_VALUES = 32  # an integer with more is treated as continuous
MAX_NUMBERS = 14_000_000  # in the table of pairs, and again in that of the tree's statistics

# The rows of a grid, which has a column for each feature. A stride of 0 leaves the feature to the tree.
LOW, HIGH, STRIDE, LEAST_SEEN, MOST_SEEN = range(5)
# The rows of a cell's statistics, with a column for each feature and one more for counts. From MOMENT on there is a
# row for each group of actions: how the feature varies with those actions' errors.
MEAN, SPREAD, MOMENT = range(3)
ACTION_GROUPS = 6

SPLIT_AFTER = 200.0  # visits
SPLIT_SIGNIFICANCE = 10.0  # as chi-square for each group of actions
INHERITED = 30.0  # the most experience that a half takes from its parent
INHERITED_GAP = 0.5


@kernel
def root_key(grid: np.ndarray, state: np.ndarray) -> int:
    key = 0.0
    for i in range(len(state)):
        key += (min(max(state[i], grid[LOW, i]), grid[HIGH, i]) - grid[LOW, i]) * grid[STRIDE, i]
    return int(key)


@kernel
def locate(grid: np.ndarray, roots: np.ndarray, cells: np.ndarray, state: np.ndarray) -> int:
    """The cell that a state lies in. Cell 0 stays blank, and stands for discrete values never met."""
    cell = np.int64(roots[root_key(grid, state)])
    while cells[cell]["child"]:
        cell = cells[cell]["child"] + (state[cells[cell]["feature"]] > cells[cell]["threshold"])
    return cell


@kernel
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


@kernel
def _note(statistics: np.ndarray, state: np.ndarray, group: int, error: float) -> None:
    """Add one visit to a cell's running moments, by Welford's method."""
    n = len(state)
    statistics[MEAN, n] += 1
    statistics[MOMENT + group, n] += error * error
    share = 1 / statistics[MEAN, n]
    for i in range(n):
        offset = state[i] - statistics[MEAN, i]
        statistics[MEAN, i] += offset * share
        statistics[SPREAD, i] += offset * offset * (1 - share)
        statistics[MOMENT + group, i] += offset * error * (1 - share)


@kernel
def _telling_feature(statistics: np.ndarray) -> int:
    """The feature that best predicts the errors of each group of actions, if it does so beyond chance; else -1."""
    n = statistics.shape[1] - 1
    best, best_score = -1, SPLIT_SIGNIFICANCE + 2 * math.log(n)
    for i in range(n):
        score = 0.0
        for row in range(MOMENT, len(statistics)):
            if statistics[SPREAD, i] > 0 and statistics[row, n] > 0:
                score += statistics[row, i] ** 2 / statistics[SPREAD, i] / statistics[row, n] * statistics[MEAN, n] - 1
        if score > best_score:
            best, best_score = i, score
    return best


@kernel
def _split(cells: np.ndarray, pairs: np.ndarray, cell: int, child: int) -> None:
    """Start both halves from what the whole had learnt, but less sure of it."""
    parent = cells[cell]
    kept = INHERITED / max(INHERITED, parent["experience"])
    for half in range(child, child + 2):
        cells[half]["value"], cells[half]["variance"] = parent["value"], parent["variance"]
        cells[half]["experience"], cells[half]["visits"] = kept * parent["experience"], parent["visits"] // 2
        for action in range(pairs.shape[1]):
            old, new = pairs[cell, action], pairs[half, action]
            if old["tries"] > 0:
                new["radius"] = MAX_RADIUS - INHERITED_GAP * (MAX_RADIUS - old["radius"])
                new["worth"], new["tries"] = old["worth"], kept * old["tries"]
    parent["child"] = child


@kernel
def refine(
    cells: np.ndarray,
    pairs: np.ndarray,
    statistics: np.ndarray,
    run: np.void,
    states: np.ndarray,
    path: np.ndarray,
    actions: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Take in the errors that a stretch's steps left unexplained, and split the cells that a feature explains."""
    groups = statistics.shape[1] - MOMENT
    for t in range(len(actions)):
        cell, own = cells[path[t]], statistics[path[t]]
        if cell["child"] or run["splits"] >= run["max_splits"]:
            continue
        _note(own, states[t], actions[t] * groups // pairs.shape[1], errors[t])
        feature = _telling_feature(own) if own[MEAN, -1] % int(SPLIT_AFTER) == 0 else -1
        if feature >= 0:
            # A round number near the mean reads better in a rule, and cuts as well.
            deviation = math.sqrt(own[SPREAD, feature] / own[MEAN, -1])
            digits = min(300.0, -np.floor(math.log10(deviation / 2)))
            whole, scale = np.rint(own[MEAN, feature] * 10.0**digits), 10.0 ** abs(digits)
            cell["feature"], cell["threshold"] = feature, whole / scale if digits > 0 else whole * scale
            _split(cells, pairs, path[t], run["cells"])
            run["cells"] += 2
            run["splits"] += 1


class Quantiser:
    """Holds the cells, with each one's pairs, and keeps room for more."""

    def __init__(self, task: Task, run: np.void) -> None:
        self._features, self._run = task.features, run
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

    def reserve(self, more: int) -> None:
        """Make sure of room for that many new cells."""
        needed = min(int(self._run["cells"]) + more, self._most_cells)
        if needed > len(self.cells):
            rows = min(4 * needed, self._most_cells)
            self.cells, self.pairs, self.statistics = (
                lengthened(table, rows) for table in (self.cells, self.pairs, self.statistics)
            )

    def locate(self, state: np.ndarray) -> int:
        return locate(self.grid, self.roots, self.cells, state)

    def has_seen(self, state: np.ndarray) -> bool:
        """Whether the state is within, or just beyond, the range that each feature has shown."""
        least, most = self.grid[LEAST_SEEN], self.grid[MOST_SEEN]
        return bool((np.maximum(least - state, state - most) <= 0.1 * (most - least)).all())

    def boxes(self) -> Iterator[tuple[int, tuple[Condition, ...]]]:
        """Every unsplit cell, with the conditions that say exactly which states lie in it."""
        for key in np.flatnonzero(self.roots).tolist():
            pending = [(int(self.roots[key]), self._root_box(key))]
            while pending:
                cell, box = pending.pop()
                if child := int(self.cells["child"][cell]):
                    pending += [(child + side, self._half(box, cell, side)) for side in (1, 0)]
                else:
                    yield cell, self._conditions(box)

    def box_around(self, state: np.ndarray) -> tuple[Condition, ...]:
        key = root_key(self.grid, state)
        cell, box = int(self.roots[key]), self._root_box(key)
        while child := int(self.cells["child"][cell]):
            side = int(state[self.cells["feature"][cell]] > self.cells["threshold"][cell])
            cell, box = child + side, self._half(box, cell, side)
        return self._conditions(box)

    def _root_box(self, key: int) -> dict[int, tuple[float, float]]:
        box = {}
        for i, size in reversed(self._exact.items()):
            feature, (key, digit) = self._features[i], divmod(key, size)
            value = feature.low + digit
            loose = feature.kind != "category"  # values beyond an integer's bounds fall in its outermost cells
            box[i] = (-math.inf if loose and digit == 0 else value, math.inf if loose and digit == size - 1 else value)
        return box

    def _half(self, box: dict[int, tuple[float, float]], cell: int, side: int) -> dict[int, tuple[float, float]]:
        i, threshold = int(self.cells["feature"][cell]), float(self.cells["threshold"][cell])
        low, high = box.get(i, (-math.inf, math.inf))
        return box | {i: (max(low, above(self._features[i], threshold)), high) if side else (low, min(high, threshold))}

    def _conditions(self, box: dict[int, tuple[float, float]]) -> tuple[Condition, ...]:
        telling = (i for i in sorted(box) if self._exact.get(i) != 1)
        return tuple(
            Condition(i, (box[i],) if i in self._exact else tidy(self._features[i], [box[i]])) for i in telling
        )

    def arrays(self) -> dict[str, np.ndarray]:
        used = slice(self._run["cells"])
        return {
            "quantiser.roots": self.roots,
            "quantiser.seen": self.grid[LEAST_SEEN:],
            "quantiser.statistics": self.statistics[used],
            **columns("cells", self.cells[used], CELL_FIELDS),
            **columns("pairs", self.pairs[used], PAIR_FIELDS),
        }

    def restore(self, arrays: Arrays) -> None:
        count, splits = int(self._run["cells"]), int(self._run["splits"])
        self.roots[:] = arrays.take("quantiser.roots", np.int32, self.roots.shape, 0, count - 1)
        roots = self.roots[self.roots > 0]
        if splits > self._run["max_splits"] or count != 1 + len(roots) + 2 * splits:
            raise ValueError("the number of cells does not fit the quantiser")
        self.reserve(0)
        cells, statistics = self.cells[:count], self.statistics[:count]
        fill("cells", cells, CELL_FIELDS, arrays)
        fill("pairs", self.pairs[:count], PAIR_FIELDS, arrays)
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
