"""A short cut through many slanted comparisons, on which Z3's exact simplex takes seconds.

A linear program in floating point proposes an example, and the makings of a proof that there is none. It is trusted
with nothing: the interpreter confirms the one, and exact fractions the other.
"""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from math import inf, ulp
from typing import NamedTuple

import numpy as np

from resonant.rules.checking.terms import TRUE, Term, beneath

MANY = 16  # comparisons of formulas, below which Z3 is done before SciPy has been imported
FEW = 4  # its time for a proof with rounding errors grows from milliseconds to seconds beyond about so many
UNBOUNDED = 1e15  # HiGHS refuses larger coefficients


class Proposal(NamedTuple):
    centre: np.ndarray  # the point furthest within the comparisons, or least far outside (the Chebyshev centre)
    tightest: Term  # the comparisons that fix it
    is_small: bool  # whether those are few enough for Z3 to follow their rounding errors
    is_refuted: bool  # whether those are proved to clash


class Form(NamedTuple):
    """A comparison's left side less its right, as a weighted sum of terms that are not sums themselves."""

    weights: dict[Term, Fraction]
    offset: Fraction
    error: Fraction  # the most by which rounding can change it


class Relaxation:
    """The comparisons that a goal requires, as a linear program. It keeps their forms, which many goals share."""

    def __init__(self, features: Sequence[Term]) -> None:
        self._features = features
        self._known: dict[Term, tuple[Form, np.ndarray] | None] = {}

    def propose(self, goal: Term) -> Proposal | None:
        required = beneath(goal, lambda term: term.operands if term.operator == "and" else ())
        literals = [(term.operands[0], -1) if term.operator == "not" else (term, 1) for term in required]
        if sum(any(side.is_rounded for side in comparison.operands) for comparison, _ in literals) < MANY:
            return None
        kept = [(term, sign, *known) for term, sign in literals if term.operator == "<" and (known := self._row(term))]
        if not kept:
            return None
        from scipy.optimize import linprog

        table = np.array([sign * row for _, sign, _, row in kept])
        bounds = [[end if abs(end) < UNBOUNDED else None for end in (each.low, each.high)] for each in self._features]
        # The last variable is the least distance to a boundary. It is capped, as the region may be open.
        with_margin = np.column_stack([table[:, :-1], np.linalg.norm(table[:, :-1], axis=1)])
        result = linprog([0] * len(bounds) + [-1], with_margin, -table[:, -1], bounds=[*bounds, [None, 1]])
        if not result.success:
            return None
        tightest, multiples = TRUE, []
        for (term, sign, form, _), price in zip(kept, -result.ineqlin.marginals, strict=True):
            if price > 0:
                tightest &= term if sign > 0 else ~term
                multiples.append((sign * Fraction(price), form))
        return Proposal(result.x[:-1], tightest, len(multiples) <= FEW, result.x[-1] < 0 and _is_positive(multiples))

    def _row(self, comparison: Term) -> tuple[Form, np.ndarray] | None:
        """Its form, and in floats the features' weights and then the offset; None unless it is linear in those."""
        if comparison not in self._known:
            form, self._known[comparison] = _form(comparison), None
            if form and form.weights.keys() <= set(self._features):
                row = [*(form.weights.get(feature, Fraction()) for feature in self._features), form.offset]
                if max(map(abs, row)) < UNBOUNDED:
                    self._known[comparison] = form, np.array(row, float)
        return self._known[comparison]


def _is_positive(multiples: list[tuple[Fraction, Form]]) -> bool:
    """Whether a sum of forms that the goal needs to be zero or less is above zero everywhere (Farkas's lemma)."""
    weights: dict[Term, Fraction] = defaultdict(Fraction)
    least = Fraction()
    for factor, form in multiples:
        least += factor * form.offset - abs(factor) * form.error
        for term, weight in form.weights.items():
            weights[term] += factor * weight
    return least + sum(min(each * Fraction(term.low), each * Fraction(term.high)) for term, each in weights.items()) > 0


def _form(comparison: Term) -> Form | None:
    """Each term hands its weight down to its operands."""
    weights = defaultdict(Fraction, zip(comparison.operands, map(Fraction, (1, -1)), strict=True))
    offset = error = Fraction()
    for term in reversed(beneath(comparison, lambda term: term.operands if term is comparison else _shares(term))):
        if term.magnitude == inf:
            return None
        if term.is_constant:
            offset += weights.pop(term) * Fraction(term.low)
        elif shares := _shares(term):
            weight = weights.pop(term)
            error += abs(weight) * Fraction(ulp(term.magnitude)) * term.is_rounded
            for operand, share in shares.items():
                weights[operand] += weight * share
    return Form(weights, offset, error)


def _shares(term: Term) -> dict[Term, Fraction]:
    """The operands' weights, if the term is linear in them."""
    match term.operator, term.operands:
        case "+", [a, b]:
            return {a: Fraction(2)} if a is b else {a: Fraction(1), b: Fraction(1)}
        case "NEG", [a]:
            return {a: Fraction(-1)}
        case "*", [a, b] if b.is_constant:
            return {a: Fraction(b.low)}
        case "/", [a, b] if b.is_constant:
            return {a: 1 / Fraction(b.low)}
    return {}
