"""Whether an action's outcome in a state differs between old steps and recent ones, whatever policy took them.

Each test takes the steps in order, of which the first `olds` are the old ones, and gives a score in standard errors.
"""

from math import sqrt

import numpy as np

from resonant.compiled import kernel

SLOPE = 4.0  # outcomes, in their standard deviations, seldom vary faster than this with states in theirs
MOST_SQUARE = 16.0  # one outcome counts for at most four standard errors, as rare ones are far from normal


def chi_squared_test(states: np.ndarray, actions: np.ndarray, following: np.ndarray, olds: int) -> float:
    """Pearson's test on where each action has led. It is the stronger one where states recur, and blind elsewhere."""
    causes = _numbered(np.column_stack([states, actions]))
    outcomes, is_old = _numbered(np.column_stack([causes, following])), np.arange(len(causes)) < olds
    cause = causes[np.unique(outcomes, return_index=True)[1]]  # of each outcome
    tries, share_old = np.bincount(causes)[cause], (np.bincount(causes, is_old) / np.bincount(causes))[cause]
    counts, counts_old = np.bincount(outcomes), np.bincount(outcomes, is_old)
    variances = counts * share_old * (1 - share_old) * (tries - counts) / np.maximum(tries - 1, 1)  # hypergeometric
    squares = (counts_old - counts * share_old)[variances > 0] ** 2 / variances[variances > 0]
    # Two outcomes of one action tell the same, so the variance is twice the usual; and no one action may pass alone.
    return (np.minimum(squares, MOST_SQUARE) - 1).sum() / sqrt(4 * len(squares) + 2 * MOST_SQUARE)


def _numbered(rows: np.ndarray) -> np.ndarray:
    """Equal rows get equal numbers, from 0 up."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])


@kernel(fastmath=True)
def sign_test(
    states: np.ndarray,
    is_category: np.ndarray,
    actions: np.ndarray,
    outcomes: np.ndarray,
    is_label: np.ndarray,
    runs: np.ndarray,
    olds: int,
) -> float:
    """Whether each recent step's outcome is more like that of a recent neighbour than like that of an old one.

    The recent neighbour is from another run of steps, and no nearer than the old one, so it has no advantage unless
    the task has changed. Each column of the outcomes is scored apart, so that noisy ones do not drown the rest.
    Numbers, unlike labels, are to be given in units of their standard deviations.
    """
    steps, width = outcomes.shape
    leads, variances, is_used = np.zeros(width), np.zeros(width), np.zeros(steps, np.bool_)
    for step in range(olds, steps):
        old, distance = _neighbour(states, actions, is_category, runs, is_used, step, 0, olds, 0.0)
        new, farther = _neighbour(states, actions, is_category, runs, is_used, step, olds, steps, distance)
        if old < 0 or new < 0:
            continue
        is_used[old] = is_used[new] = True  # or one freak outcome would count many times
        # Unless the states are the same, recent ones may be more alike in ways that the distance misses.
        chance = 0.5 if farther == 0 else 2 / 3
        explained = SLOPE * sqrt(farther / states.shape[1])  # where a new policy has gone, no old step is near
        for column in range(width):
            value, is_flat = outcomes[step, column], is_label[column]
            to_old, to_new = _gap(outcomes[old, column], value, is_flat), _gap(outcomes[new, column], value, is_flat)
            if abs(to_old - to_new) > explained:
                leads[column] += (to_new < to_old) - chance
                variances[column] += chance * (1 - chance)
    score = 0.0
    for column in range(width):
        score = max(score, leads[column] / sqrt(max(variances[column], 1.0)))
    return score


@kernel(_nrt=False, no_cpython_wrapper=True, fastmath=True)
def _neighbour(
    states: np.ndarray,
    actions: np.ndarray,
    is_label: np.ndarray,
    runs: np.ndarray,
    is_used: np.ndarray,
    step: int,
    start: int,
    end: int,
    least: float,
) -> tuple[int, float]:
    """The nearest unused step with the same action, in another run and at least so far away; and its distance."""
    nearest, shortest = -1, 1e300
    for other in range(start, end):
        if actions[other] == actions[step] and runs[other] != runs[step] and not is_used[other]:
            distance = 0.0
            for i in range(states.shape[1]):
                distance += _gap(states[other, i], states[step, i], is_label[i]) ** 2
            if least <= distance < shortest:
                nearest, shortest = other, distance
    return nearest, shortest


@kernel(_nrt=False, no_cpython_wrapper=True)
def _gap(first: float, second: float, is_label: bool) -> float:
    return 1.0 * (first != second) if is_label else abs(first - second)
