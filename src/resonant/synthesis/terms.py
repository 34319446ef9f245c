"""What a formula may be made of: the task's numbers, the user's LET names and, on request, the past."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from resonant.experience.runner import Episode
from resonant.rules.columns import extend
from resonant.search.arena import steps_of
from resonant.spaces.formula import (
    Change,
    Condition,
    Constant,
    Formula,
    LastAction,
    Let,
    Operation,
    Sum,
    Test,
    Variable,
    Within,
)
from resonant.spaces.task import Task

MOST_VALUES = 8  # of a category whose values are offered as conditions; the box search has no such limit
MOST_TOTALS = 3  # running totals on offer
TOTAL_STEPS = 10  # a running total is held within this many usual errors, so that it cannot wind up for long
ALIKE = 3  # the greatest ratio between the sizes of two features that may be in the same units


@dataclass(frozen=True, eq=False)
class Terms:
    """The columns of a draft's inputs: the numbers, then one for each category's value, then a column of ones."""

    task: Task
    numbers: tuple[Formula, ...]
    cases: tuple[tuple[Formula, float], ...] = ()  # a category, with one of its values

    @classmethod
    def of(cls, task: Task, states: np.ndarray, past: bool = False) -> Terms:
        """The states, of the task's features, show which of those are alike."""
        named = [(Variable(index), each) for index, each in enumerate(task.variables)]
        numbers: list[Formula] = [variable for variable, each in named if each.kind != "category"]
        before = [(LastAction(index), part) for index, part in enumerate(task.actions.parts)] if past else []
        if past:
            columns = extend(task, states, np.tile(task.actions.resting, (len(states), 1)))[
                :, [each.kind != "category" for _, each in named]
            ]
            numbers += [*map(Change, numbers), *_totals(numbers, columns, len(task.features))]
            numbers += [action for action, part in before if part.kind != "category"]
        cases: list[tuple[Any, float]] = [
            (formula, each.low + value)
            for formula, each in (*named, *before)
            if each.kind == "category" and each.high - each.low < MOST_VALUES
            for value in range(int(each.high - each.low) + 1)
        ]
        return cls(task, tuple(numbers), tuple(cases))

    def extended(self, numbers: Iterable[Formula]) -> Terms:
        return Terms(self.task, (*self.numbers, *numbers), self.cases)

    def __len__(self) -> int:
        return len(self.numbers) + len(self.cases) + 1

    def case(self, column: int) -> Test:
        formula, value = self.cases[column - len(self.numbers)]
        spans = ((value, value),)
        return Condition(formula.index, spans) if isinstance(formula, Variable) else Within(formula, spans)

    def values(
        self, states: np.ndarray, actions: np.ndarray | None = None, starts: np.ndarray | None = None
    ) -> np.ndarray:
        """The inputs at consecutive steps. `actions` has each part's values, and `starts` marks first steps."""
        return self.of_variables(extend(self._sensing[0], states, actions, starts))

    def of_variables(self, variables: np.ndarray) -> np.ndarray:
        """The inputs, from the values of the task's variables and then of any terms that are not among those."""
        inputs = np.ones((len(variables), len(self)))
        inputs[:, :-1] = variables[:, self._sensing[1]]
        inputs[:, len(self.numbers) : -1] = inputs[:, len(self.numbers) : -1] == [value for _, value in self.cases]
        return inputs

    def along(self, episodes: Sequence[Episode]) -> np.ndarray:
        """The inputs at every step of these episodes."""
        return self.values(*steps_of(self.task, episodes))

    @cached_property
    def _sensing(self) -> tuple[Task, list[int]]:
        """A task that has a variable for each column, and their places among its variables."""
        formulas = [*self.numbers, *(formula for formula, _ in self.cases)]
        extra = list(dict.fromkeys(formula for formula in formulas if not isinstance(formula, Variable)))
        task = self.task.with_lets(Let(f"(term {place})", formula) for place, formula in enumerate(extra))
        known = len(self.task.variables)
        return task, [each.index if isinstance(each, Variable) else known + extra.index(each) for each in formulas]


def _totals(numbers: list[Formula], columns: np.ndarray, features: int) -> list[Formula]:
    """Running totals of what may be an error: a LET name, the difference of like features, or one around zero."""
    sizes = np.sqrt(np.mean(columns**2, axis=0)) + 1e-30
    errors: list[tuple[float, Formula, float]] = []
    for number, column, size in zip(numbers, columns.T, sizes, strict=True):
        if isinstance(number, Variable) and number.index >= features:
            errors.append((0.0, number, size))
        elif column.min() < 0 < column.max():
            errors.append((1.0, number, size))
    gram = columns.T @ columns / len(columns)
    for one, other in combinations(range(len(numbers)), 2):
        size = np.sqrt(max(gram[one, one] + gram[other, other] - 2 * gram[one, other], 0))
        if 1 / ALIKE < sizes[one] / sizes[other] < ALIKE and size > 0:
            difference = Operation("-", (numbers[one], numbers[other]))
            errors.append((size / max(sizes[one], sizes[other]), difference, size))
    best = sorted(errors, key=lambda error: error[0])[:MOST_TOTALS]
    limits = [float(f"{TOTAL_STEPS * size:.1g}") for _, _, size in best]
    return [Sum(error, Constant(-limit), Constant(limit)) for (_, error, _), limit in zip(best, limits, strict=True)]
