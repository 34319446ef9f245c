"""A list with linear formulas while it is being searched for: a matrix of weights over the terms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from resonant.spaces.formula import Variable
from resonant.synthesis.terms import Terms

MOST_TERMS = 8  # in a finished formula, its constant included
WIDEST = 48  # terms in a formula at the start of a search
MOST_NUMBERS = 240  # likewise in a whole draft, as CMA-ES is slow on more
HANDFUL = 5
FLOOR = 1e-3  # the weight of a state in which a formula plays no part, so that an idle rule still has a geometry


class Locality(NamedTuple):
    """The inputs in the states where one formula matters."""

    mean: np.ndarray
    covariance: np.ndarray
    scale: float  # a large change in the formula's value
    share: float  # of all states

    @property
    def gram(self) -> np.ndarray:
        return self.covariance + np.outer(self.mean, self.mean)


@dataclass(frozen=True, eq=False)
class Draft:
    """A rule applies where its test is positive. The rows of `weights` are the tests, and then each rule's parts.

    Where actions are enumerated, `choices` has each rule's action and there are only tests. Each row lies in the span
    of its basis, whose columns are its terms: an input, or the difference of two. A test on a category has none.
    """

    terms: Terms
    weights: np.ndarray
    bases: tuple[np.ndarray, ...]
    choices: tuple[int, ...] = ()

    @classmethod
    def blank(cls, terms: Terms, columns: Sequence[int], rules: int, choices: Sequence[int] = ()) -> Draft:
        """Every formula may use the first few of these columns, and each action is in the middle of its range."""
        actions, identity = terms.task.actions, np.eye(len(terms))
        parts = () if choices else actions.parts
        rows = rules - 1 + rules * len(parts)
        width = int(np.clip(MOST_NUMBERS // max(rows, 1), MOST_TERMS, WIDEST))
        basis = identity[:, [*sorted(columns[: width - 1]), -1]]
        laws = [identity[:, -1:] if part.kind == "category" else basis for part in parts]
        weights = np.zeros((rows, len(terms)))
        if parts:
            weights[rules - 1 :, -1] = np.tile((actions.low + actions.high) / 2, rules)
        return cls(terms, weights, (*[basis] * (rules - 1), *laws * rules), tuple(choices))

    @property
    def parts(self) -> int:
        return 0 if self.choices else len(self.terms.task.actions.parts)

    @property
    def tests(self) -> int:
        return (len(self.weights) - self.parts) // (1 + self.parts)

    @property
    def rules(self) -> int:
        return self.tests + 1

    @property
    def size(self) -> int:
        """How many terms there are to read. A difference is one, and so is a category's test."""
        return sum(max(basis.shape[1], 1) for basis in self.bases)

    @property
    def freedom(self) -> int:
        return sum(basis.shape[1] for basis in self.bases)

    @property
    def widths(self) -> list[int]:
        """The inputs that each formula names."""
        return [int(np.count_nonzero(basis)) for basis in self.bases]

    def laws(self, rule: int) -> range:
        """The rows of a rule's action."""
        return range(self.tests + rule * self.parts, self.tests + (rule + 1) * self.parts)

    def half_range(self, row: int) -> float:
        actions, part = self.terms.task.actions, (row - self.tests) % self.parts
        return float(actions.high[part] - actions.low[part]) / 2 or 1.0

    def swing(self, row: int) -> np.ndarray:
        """The weights of an action's departure from the middle of its range."""
        actions, weights = self.terms.task.actions, self.weights[row].copy()
        weights[-1] -= (actions.low + actions.high)[(row - self.tests) % self.parts] / 2
        return weights

    def with_weights(self, weights: np.ndarray) -> Draft:
        return replace(self, weights=weights.reshape(self.weights.shape))

    def with_row(self, row: int, weights: np.ndarray, basis: np.ndarray) -> Draft:
        changed = self.weights.copy()
        changed[row] = weights
        return replace(self, weights=changed, bases=(*self.bases[:row], basis, *self.bases[row + 1 :]))

    def without(self, rule: int) -> Draft:
        """Where that is the ELSE, the rule before it becomes so."""
        kept = [row for row in range(len(self.weights)) if row not in (min(rule, self.tests - 1), *self.laws(rule))]
        choices = self.choices[:rule] + self.choices[rule + 1 :]
        return Draft(self.terms, self.weights[kept], tuple(self.bases[row] for row in kept), choices)

    def fired(self, inputs: np.ndarray) -> np.ndarray:
        holds = inputs @ self.weights[: self.tests].T > 0
        return np.column_stack([holds, np.ones(len(inputs), bool)]).argmax(axis=1)

    def decide(self, inputs: np.ndarray) -> np.ndarray:
        """Each row's action, as an index or as its parts' values, heedless of masks and NEVER lines."""
        fired, actions = self.fired(inputs), self.terms.task.actions
        if self.choices:
            return np.array(self.choices)[fired]
        values = (inputs @ self.weights[self.tests :].T).reshape(len(inputs), self.rules, self.parts)
        return np.clip(values[np.arange(len(inputs)), fired], actions.low, actions.high)

    def localities(self, inputs: np.ndarray) -> list[Locality]:
        """A test matters near its boundary, and an action's formula where its rule decides and it is within bounds."""
        fired, actions, result = self.fired(inputs), self.terms.task.actions, []
        for row, values in enumerate(self.weights @ inputs.T):
            if row < self.tests:
                reached = (fired >= row) + FLOOR
                scale = float(np.sqrt(np.cov(values, aweights=reached, ddof=0)))
                scale = scale if scale > 1e-9 * abs(values).max() else abs(values).max() or 1.0
                distances = values / scale
            else:
                rule, part = divmod(row - self.tests, self.parts)
                reached, scale = (fired == rule) + FLOOR, self.half_range(row)
                distances = (values - np.clip(values, actions.low[part], actions.high[part])) / scale
            result.append(locality(inputs, reached / (1 + distances**2), scale, reached.mean()))
        return result


def locality(inputs: np.ndarray, weights: np.ndarray, scale: float = 1.0, share: float = 1.0) -> Locality:
    weights = weights / weights.sum()
    mean = weights @ inputs
    mean[-1] = 1.0
    centred = inputs - mean
    return Locality(mean, centred.T * weights @ centred, scale, share)


def varying(terms: Terms, inputs: np.ndarray) -> list[int]:
    """The columns of the numbers that change at all."""
    numbers = inputs[:, : len(terms.numbers)]
    return np.flatnonzero(np.ptp(numbers, axis=0) > 1e-7 * abs(numbers).max(axis=0)).tolist()


def settings(terms: Terms, inputs: np.ndarray) -> list[int]:
    """The columns of real features that take only a handful of values, as a set-point does. In use it will be another.

    A switch, which is 0 or 1, is none.
    """
    columns = []
    for column in varying(terms, inputs):
        number, values = terms.numbers[column], np.unique(inputs[:, column])
        is_real = isinstance(number, Variable) and terms.task.variables[number.index].is_real
        if is_real and len(values) <= HANDFUL and not np.isin(values, (0, 1)).all():
            columns.append(column)
    return columns


def has_constant(basis: np.ndarray) -> bool:
    """If so, it is the last term."""
    return bool(basis[-1].any())


def whitened(basis: np.ndarray, where: Locality, ridge: float) -> np.ndarray:
    """Another basis for the same formulas, whose terms are about uncorrelated and of unit size in these states.

    The whitening is symmetric, so each new term stays near its old one as the states change.
    """
    slopes = basis[:, :-1] if has_constant(basis) else basis
    gram = slopes.T @ (where.covariance if has_constant(basis) else where.gram) @ slopes
    sizes = np.sqrt(np.maximum(np.diag(gram), 0))
    sizes[sizes <= 1e-9 * abs(where.mean @ slopes)] = (
        np.inf
    )  # a term that never changes cannot be told from the constant
    values, vectors = np.linalg.eigh(gram / sizes / sizes[:, None])
    slopes = slopes @ (vectors / np.sqrt(np.maximum(values, 0) + ridge) @ vectors.T / sizes[:, None])
    if not has_constant(basis):
        return slopes
    slopes[-1] = -where.mean @ slopes
    return np.column_stack([slopes, basis[:, -1]])
