"""How the quantiser grows: a cell is cut in two, near its mean, along the feature that best explains its errors."""

import math

import numpy as np

from resonant.agents.kohonen.actor import set_radius
from resonant.agents.kohonen.tables import CELLS, SPLITS_LEFT, Tree, inner
from resonant.networks.kohonen.areas import MAX_RADIUS

# The rows of a cell's statistics, with a column for each feature and one more for counts. From MOMENT on there is a
# row for each group of actions: how the feature varies with those actions' errors.
MEAN, SPREAD, LEAST, MOST, MOMENT = range(5)
ACTION_GROUPS = 6  # more actions share rows with their neighbours, so that each row gets enough visits

SPLIT_AFTER = 75  # visits between looks at a cell: about a dozen for each group of actions
FIRST_RESTART = 512  # visits: a power of two that leaves room for several looks
SPLIT_SIGNIFICANCE = 17.0  # chi-square beyond its degrees of freedom; high, as successive visits are not independent
INHERITED = 25.0  # the most experience that a half takes from its parent, so that it soon finds its own values


@inner
def _note(statistics: np.ndarray, state: np.ndarray, group: int, error: float) -> None:
    """Add one visit to a cell's running moments, by Welford's method."""
    n = len(state)
    statistics[MEAN, n] += 1
    statistics[MOMENT + group, n] += error * error
    share = 1 / statistics[MEAN, n]
    for i in range(n):
        statistics[LEAST, i] = min(statistics[LEAST, i], state[i]) if share < 1 else state[i]
        statistics[MOST, i] = max(statistics[MOST, i], state[i]) if share < 1 else state[i]
        offset = state[i] - statistics[MEAN, i]
        statistics[MEAN, i] += offset * share
        statistics[SPREAD, i] += offset * offset * (1 - share)
        statistics[MOMENT + group, i] += offset * error * (1 - share)


@inner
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


@inner
def _threshold(statistics: np.ndarray, i: int) -> float:
    """A round number near the feature's mean, which reads well in a rule, with visits on both sides of it."""
    mean, deviation = statistics[MEAN, i], math.sqrt(statistics[SPREAD, i] / statistics[MEAN, -1])
    digits = min(300.0, -np.floor(math.log10(deviation / 2)))
    whole, scale = np.rint(mean * 10.0**digits), 10.0 ** abs(digits)
    for threshold in (whole / scale if digits > 0 else whole * scale, mean):
        if statistics[LEAST, i] <= threshold < statistics[MOST, i]:
            return threshold
    return statistics[LEAST, i]


@inner
def _split(tree: Tree, cell: int, feature: int, share: float) -> None:
    """Start both halves with equal areas, from the whole's value and a share of its advantages, but less sure."""
    parent, child = tree.cells[cell], tree.counts[CELLS]
    parent["feature"], parent["threshold"], parent["child"] = feature, _threshold(tree.statistics[cell], feature), child
    tree.counts[CELLS] += 2
    tree.counts[SPLITS_LEFT] -= 1
    kept = INHERITED / max(INHERITED, parent["experience"])
    for number in range(child, child + 2):
        half = tree.cells[number]
        half["value"], half["variance"] = parent["value"], parent["variance"]
        half["experience"], half["visits"] = kept * parent["experience"], parent["visits"] // 2
        for action in range(tree.pairs.shape[1]):
            old, new = tree.pairs[cell, action], tree.pairs[number, action]
            if old["tries"] > 0:
                new["advantage"], new["tries"] = share * old["advantage"], kept * old["tries"]
                set_radius(new, MAX_RADIUS)


@inner
def refine(tree: Tree, cell: int, state: np.ndarray, action: int, residual: float, share: float) -> None:
    """Take in the error that a visit's action leaves unexplained, and split the cell if a feature explains those."""
    tree.cells[cell]["visits"] += 1
    if tree.cells[cell]["child"] or not tree.counts[SPLITS_LEFT] or cell >= len(tree.statistics):
        return
    statistics, visits = tree.statistics[cell], tree.cells[cell]["visits"]
    # Start afresh whenever the visits double: the large errors of early on, or a range since left, would hide the rest.
    if visits >= FIRST_RESTART and visits & (visits - 1) == 0:
        statistics[:] = 0
    _note(statistics, state, action * (len(statistics) - MOMENT) // tree.pairs.shape[1], residual)
    feature = _telling_feature(statistics) if statistics[MEAN, -1] % SPLIT_AFTER == 0 else -1
    if feature >= 0:
        _split(tree, cell, feature, share)
