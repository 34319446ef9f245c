"""Finding a two-position controller in a log: one threshold switches it over, and another switches it back."""

from itertools import combinations
from math import floor, log10

import numpy as np

from resonant.logs.rows import Rows
from resonant.rules.rule import Rule
from resonant.spaces.formula import Comparison, Constant, Formula, LastAction, Operation, Variable
from resonant.spaces.task import Task

MOST_FEATURES = 20  # whose differences are tried too
ROWS = 5000  # on which those are compared


def find_hysteresis(task: Task, log: Rows, choices: np.ndarray) -> list[Rule] | None:
    """Three rules, if the log's action, whose indices are given, has one part and mostly two values."""
    counts, rows = np.bincount(choices), np.flatnonzero(~log.starts)
    numbers = [index for index, each in enumerate(task.features) if each.kind != "category"]
    if len(task.actions.parts) > 1 or np.count_nonzero(counts) < 2 or not numbers or not len(rows):
        return None
    signals: list[tuple[Formula, np.ndarray]] = [(Variable(index), log.states[:, index]) for index in numbers]
    signals += [
        (Operation("-", (one, other)), ones - others)
        for (one, ones), (other, others) in combinations(signals[:MOST_FEATURES], 2)
    ]
    pair = np.argsort(-counts)[:2].tolist()

    def switches(values: np.ndarray, below: int, rows: np.ndarray) -> tuple[int, float, float]:
        """The mistakes, and the thresholds under which the action is `below`: if it was not, and if it was."""
        was = choices[rows - 1] == below
        (wrong, start), (more, stop) = (_threshold(values[at], choices[at] == below) for at in (rows[~was], rows[was]))
        return wrong + more, start, stop

    sample = rows[:ROWS]
    options = [(formula, values, below) for formula, values in signals for below in pair]
    formula, values, below = min(options, key=lambda option: switches(option[1], option[2], sample)[0])
    _, start, stop = switches(values, below, rows)
    if not start < stop:
        return None
    level = float(task.actions.table[below, 0])
    was_below = Comparison(LastAction(0), "=", Constant(level))
    return [
        Rule((Comparison(formula, "<", Constant(start)),), below),
        Rule((Comparison(formula, "<", Constant(stop)), was_below), below),
        Rule((), sum(pair) - below),
    ]


def _threshold(values: np.ndarray, is_below: np.ndarray) -> tuple[int, float]:
    """The fewest mistakes with which `value < threshold` tells the marked rows, and a short such threshold."""
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return len(values), np.nan
    mistakes = is_below.sum() + np.cumsum(np.bincount(places, np.where(is_below, -1, 1)))[:-1]
    best = int(mistakes.argmin())
    low, high = distinct[best : best + 2].tolist()
    coarsest = -floor(log10(max(abs(low), abs(high)))) - 1
    middles = (round((low + high) / 2, digits) + 0.0 for digits in range(coarsest, coarsest + 17))
    return int(mistakes[best]), next((each for each in middles if low < each <= high), high)
