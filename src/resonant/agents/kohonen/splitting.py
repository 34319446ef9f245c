"""How the quantiser grows: a cell is cut in two, near its mean, along the feature that best explains its errors."""

import math

import numpy as np

from resonant.agents.kohonen.tables import inner
from resonant.networks.kohonen.areas import MAX_RADIUS

# The rows of a cell's statistics, with a column for each feature and one more for counts. From MOMENT on there is a
# row for each group of actions: how the feature varies with those actions' errors.
MEAN, SPREAD, LEAST, MOST, MOMENT = range(5)
ACTION_GROUPS = 6

SPLIT_AFTER = 75  # visits between looks at a cell
SPLIT_SIGNIFICANCE = 17.0  # chi-square beyond its degrees of freedom; high, as successive visits are not independent
INHERITED = 25.0  # the most experience that a half takes from its parent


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
def _split(cells: np.ndarray, pairs: np.ndarray, cell: int, child: int) -> None:
    """Start both halves from the whole's values, but less sure of them, and with equal areas."""
    parent = cells[cell]
    kept = INHERITED / max(INHERITED, parent["experience"])
    for half in range(child, child + 2):
        cells[half]["value"], cells[half]["variance"] = parent["value"], parent["variance"]
        cells[half]["experience"], cells[half]["visits"] = kept * parent["experience"], parent["visits"] // 2
        for action in range(pairs.shape[1]):
            old, new = pairs[cell, action], pairs[half, action]
            if old["tries"] > 0:
                new["radius"], new["worth"], new["tries"] = MAX_RADIUS, old["worth"], kept * old["tries"]
    parent["child"] = child


@inner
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
        feature = _telling_feature(own) if own[MEAN, -1] % SPLIT_AFTER == 0 else -1
        if feature >= 0:
            cell["feature"], cell["threshold"] = feature, _threshold(own, feature)
            _split(cells, pairs, path[t], run["cells"])
            run["cells"] += 2
            run["splits"] += 1
