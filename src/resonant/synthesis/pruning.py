"""Making a draft smaller while changing its actions least, by least squares in the states that it visits."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from resonant.spaces.formula import Variable, uses_past
from resonant.synthesis.draft import Draft, Locality, has_constant, whitened

RIDGE = 1e-3  # lets a term take over from its twin, but not by weights so large that they cancel
DIFFERENCE = 0.3  # the weight of the harm of making a difference, so that it wins a tie with dropping a term
RECALL = 0.5  # likewise, of dropping a term that needs the past
NAMED = 0.01  # added to the harm of dropping one of the user's LET names
ALIKE = 2.5  # the greatest ratio between the spreads of two terms in a difference


class Cut(NamedTuple):
    harm: float  # about the mean square change in the actions, in half-ranges
    name: Hashable  # the same from one draft to the next, while its rules stay
    row: int
    weights: np.ndarray
    basis: np.ndarray


def cut(
    draft: Draft, inputs: np.ndarray, count: int = 0, *, width: int | None = None, whole_rules: bool = True
) -> Draft:
    """With `count` terms fewer, or with no formula wider than `width`. The very same draft, if nothing can go."""
    if width is None:
        return cut_sparing(draft, inputs, count, (), whole_rules)[0]
    for row, where in enumerate(draft.localities(inputs)):
        while draft.widths[row] > width:
            best = min((each for each in _cuts(draft, row, where) if each.name[0] == "drop"), key=_harm)  # type: ignore[index]
            draft = draft.with_row(row, best.weights, best.basis)
    return draft


def cut_sparing(
    draft: Draft, inputs: np.ndarray, count: int, spared: Collection[Hashable], whole_rules: bool = True
) -> tuple[Draft, list[Hashable]]:
    """Up to `count` of the least harmful cuts that are not spared, and their names. A rule goes only by itself."""
    localities = draft.localities(inputs)
    names: list[Hashable] = []

    def least(row: int) -> list[Cut]:
        return sorted((each for each in _cuts(draft, row, localities[row]) if each.name not in spared), key=_harm)[:1]

    offers = [least(row) for row in range(len(draft.weights))]
    if whole_rules and draft.tests:
        harms = [(_rule_harm(draft, rule, inputs), rule) for rule in range(draft.rules) if ("rule", rule) not in spared]
        if harms and min(harms)[0] <= min((each.harm for offer in offers for each in offer), default=np.inf):
            return draft.without(min(harms)[1]), [("rule", min(harms)[1])]
    while len(names) < count and any(offers):
        best = min((each for offer in offers for each in offer), key=_harm)
        draft = draft.with_row(best.row, best.weights, best.basis)
        offers[best.row] = least(best.row)
        names.append(best.name)
    return draft, names


def without_idle_rules(draft: Draft, inputs: np.ndarray) -> Draft:
    """Without the rules that decide in none of these states, or do as the ELSE just after them does."""
    for rule in reversed(np.flatnonzero(np.bincount(draft.fired(inputs), minlength=draft.rules) == 0).tolist()):
        draft = draft.without(rule)
    while len(draft.choices) > 1 and draft.choices[-1] == draft.choices[-2]:
        draft = draft.without(draft.tests)
    return draft


def uncertainty(basis: np.ndarray, where: Locality) -> np.ndarray:
    """The inverse of the terms' Gram matrix: how freely their coefficients can move together."""
    axes = coefficients(basis, whitened(basis, where, RIDGE))
    return axes @ axes.T


def coefficients(basis: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each term."""
    return np.linalg.solve(basis.T @ basis, basis.T @ weights)


def _cuts(draft: Draft, row: int, where: Locality) -> Iterator[Cut]:
    """Each way to lose one term, with the others refitted: Optimal Brain Surgeon (Hassibi and Stork, 1993)."""
    basis = draft.bases[row]
    slopes = basis.shape[1] - has_constant(basis)
    if basis.shape[1] <= 1:
        return
    values, freedom = coefficients(basis, draft.weights[row]), uncertainty(basis, where)
    identity, columns = np.eye(len(values)), abs(basis).argmax(axis=0).tolist()

    def constrained(name: tuple, constraint: np.ndarray, smaller: np.ndarray, weight: float, extra: float) -> Cut:
        direction, excess = freedom @ constraint, constraint @ values
        if (room := constraint @ direction) <= 0:  # a term that never changes here, which the constant can replace
            weights = draft.weights[row] - basis @ constraint * excess
            weights[-1] += where.mean @ basis @ constraint * excess * has_constant(smaller)
            return Cut(0.0 if has_constant(smaller) else np.inf, name, row, weights, smaller)
        harm = weight * where.share * excess**2 / room / where.scale**2 + extra
        return Cut(
            harm, name, row, smaller @ coefficients(smaller, basis @ (values - direction * excess / room)), smaller
        )

    for term, column in enumerate(columns):
        if row >= draft.tests or slopes > 1 or term == slopes:  # a test keeps something to test
            formula = draft.terms.numbers[column] if term < slopes else None
            is_named = isinstance(formula, Variable) and formula.index >= len(draft.terms.task.features)
            weight, extra = RECALL if uses_past(formula) else 1, NAMED * is_named
            yield constrained(("drop", row, column), identity[term], np.delete(basis, term, axis=1), weight, extra)
    for one, other in differences(basis[:, :slopes], values, where):
        smaller = basis.copy()
        smaller[:, one] -= basis[:, other]
        name = "difference", row, columns[one], columns[other]
        yield constrained(name, identity[one] + identity[other], np.delete(smaller, other, axis=1), DIFFERENCE, 0)


def differences(
    slopes: np.ndarray, values: np.ndarray, where: Locality, most_gap: float = 1.0
) -> Iterator[tuple[int, int]]:
    """Pairs of single terms of opposite signs that stay so close together that they must be in the same units."""
    means, covariance = where.mean @ slopes, slopes.T @ where.covariance @ slopes
    variances, singles = np.diag(covariance), np.flatnonzero(abs(slopes).sum(axis=0) == 1).tolist()
    for one, other in combinations(singles, 2):
        if values[one] * values[other] < 0:
            least, most = sorted((variances[one], variances[other]))
            gap = least + most - 2 * covariance[one, other] + (means[one] - means[other]) ** 2
            if most < ALIKE**2 * least and gap < most_gap * most:
                yield one, other


def _rule_harm(draft: Draft, rule: int, inputs: np.ndarray) -> float:
    """For each term that goes with the rule."""
    shorter = draft.without(rule)
    before, after = draft.decide(inputs), shorter.decide(inputs)
    if draft.choices:
        return float(np.mean(before != after)) / (draft.size - shorter.size)
    halves = [draft.half_range(row) for row in draft.laws(0)]
    return float((((after - before) / halves) ** 2).sum(axis=1).mean()) / (draft.size - shorter.size)


def _harm(each: Cut) -> float:
    return each.harm
