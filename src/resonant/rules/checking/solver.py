"""Terms as formulas for Z3, in exact arithmetic or with every rounding allowed for."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from math import inf, ulp
from sys import float_info
from time import monotonic
from typing import Any

import z3

from resonant.rules.checking.terms import ARITHMETIC, DOUBLE, LEAST_DOUBLE, LEAST_SINGLE, SINGLE, TRUE, Term, beneath
from resonant.rules.spans import above, below, nearest

# Z3's own count of work, which unlike a clock gives the same answer on a busy machine: about a second for a question.
EFFORT = 3_000_000
REFINEMENTS = 64  # each rules out one point; where so many do not end the matter, a whole boundary is in doubt


class Encoding:
    """Exact arithmetic on the numbers as written. It finds examples quickly, but proves nothing about float64."""

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self._formulas: dict[Term, Any] = {}
        self._facts: dict[Term, list[Any]] = {}  # that define a term, and are needed only where it is
        self._clearly: dict[Term, tuple[Any, Any]] = {}
        self.is_impossible = False  # of the last goal whose points ran out

    @cached_property
    def _context(self) -> Any:
        """It is slow to make, and most lists raise no question that gets this far."""
        return z3.Context()

    def points(self, goal: Term, unknowns: Sequence[Term], clearly: bool = False) -> Iterator[list[float]]:
        """Values of the unknowns that may meet the goal; `clearly` keeps them off its boundaries."""
        self.is_impossible = False
        for term in (needed := self._needed(goal)):
            if monotonic() > self.deadline:
                return
            if term not in self._formulas:
                self._facts[term] = []
                self._formulas[term] = self._formula(term, *map(self._formulas.get, term.operands))
        solver = self._solver()
        facts = [fact for term in needed for fact in self._facts[term]]
        solver.add(self._off_boundaries(goal, needed) if clearly else self._formulas[goal], *facts)
        for turn in range(REFINEMENTS):
            # The clock is for where numbers grow huge. A third of the time that is left leaves some for the rest.
            solver.set(rlimit=EFFORT, timeout=max(int(1000 * min((self.deadline - monotonic()) / 3, 1e6)), 1))
            if (result := solver.check()) != z3.sat:
                self.is_impossible = result == z3.unsat
                return
            model, used = solver.model(), set(needed)
            yield [float(_value(model, self._formulas[each])) if each in used else 0.0 for each in unknowns]
            if monotonic() > self.deadline or not (lemmas := self._lemmas(needed, model, turn)):
                return
            solver.add(*lemmas)

    def refutes(self, goal: Term) -> bool:
        """Whether the goal is impossible even before any refinement."""
        return next(self.points(goal, []), None) is None and self.is_impossible

    def _solver(self) -> Any:
        return z3.SimpleSolver(ctx=self._context)

    def _needed(self, goal: Term) -> list[Term]:
        return beneath(goal)

    def _formula(self, term: Term, *operands: Any) -> Any:
        match term.operator, operands:
            case "constant", _:
                return self._number(term.low)
            case "truth", _:
                return z3.BoolVal(term is TRUE, self._context)
            case "not", [a]:
                return z3.Not(a)
            case "and", _:
                return z3.And(*operands)
            case "<", [a, b]:
                return a < b
            case "overflows", [a]:
                return z3.Abs(a) > self._number(float_info.max)
            case "choice", _:
                return z3.If(*operands)
            case "MIN" | "MAX", [a, b]:
                return z3.If(a < b, *((a, b) if term.operator == "MIN" else (b, a)))
            case "NEG" | "ABS", [a]:
                return -a if term.operator == "NEG" else z3.Abs(a)
            case "FLOOR", [a]:
                return z3.ToReal(z3.ToInt(a))
            case "SINGLE", [a]:
                return self._rounded(term, a)
            case "SQRT", [a]:
                root = z3.FreshReal(ctx=self._context)
                self._facts[term] += [root >= 0, root * root == z3.If(a < 0, 0, a)]
                return self._rounded(term, root)
            case name, [a, b]:
                return self._rounded(term, ARITHMETIC[name](a, b)) if term.is_rounded else ARITHMETIC[name](a, b)
        value = z3.ToReal(z3.FreshInt(ctx=self._context)) if term.grain >= 1 else z3.FreshReal(ctx=self._context)
        self._facts[term] += self._bounds(term, value)
        return value

    def _off_boundaries(self, goal: Term, needed: list[Term]) -> Any:
        """The goal with strict comparisons only, to which Z3 gives values with room to be rounded."""
        known = self._clearly  # that a term clearly holds, and that it clearly does not
        for term in (term for term in needed if term.operator in ("truth", "not", "and", "<", "overflows")):
            if term in known:
                continue
            if term.operator == "not":
                known[term] = known[term.operands[0]][::-1]
            elif term.operator == "and":
                holds, fails = zip(*(known[each] for each in term.operands), strict=True)
                known[term] = z3.And(*holds), z3.Or(*fails)
            elif term.operator == "<" and any(each.grain < 1 and not each.is_constant for each in term.operands):
                known[term] = self._formulas[term], self._formulas[term.operands[1]] < self._formulas[term.operands[0]]
            else:
                known[term] = self._formulas[term], z3.Not(self._formulas[term])
        return known[goal][0]

    def _bounds(self, term: Term, value: Any) -> list[Any]:
        lows = [value >= self._number(term.low)] if abs(term.low) < inf else []
        return [*lows, value <= self._number(term.high)] if abs(term.high) < inf else lows

    def _number(self, value: float) -> Any:
        return z3.RealVal(str(Fraction(repr(value))), self._context)

    def _rounded(self, term: Term, exact: Any) -> Any:
        return exact

    def _lemmas(self, needed: list[Term], model: Any, turn: int) -> list[Any]:
        return []


class LogicalEncoding(Encoding):
    """Each comparison may go either way. That is enough for many proofs, and far quicker than arithmetic."""

    def _solver(self) -> Any:
        return z3.Tactic("sat", self._context).solver()  # the general one takes quadratic time over a long list

    def _needed(self, goal: Term) -> list[Term]:
        return beneath(goal, lambda term: term.operands if term.operator in ("not", "and") else ())

    def _formula(self, term: Term, *operands: Any) -> Any:
        is_comparison = term.operator in ("<", "overflows")
        return z3.FreshBool(ctx=self._context) if is_comparison else super()._formula(term, *operands)


class RoundedEncoding(Encoding):
    """Each result may be off by its rounding error, so what is impossible here is impossible in the interpreter.

    It starts from loose bounds on the errors, which are cheap, and tightens them while its points prove false.
    """

    def __init__(self, deadline: float) -> None:
        super().__init__(deadline)
        self._exact: dict[Term, Any] = {}

    def _number(self, value: float | Fraction) -> Any:
        return z3.RealVal(str(Fraction(value)), self._context)

    def _rounded(self, term: Term, exact: Any) -> Any:
        error, self._exact[term] = z3.FreshReal(ctx=self._context), exact
        if term.magnitude < inf:
            most = max(ulp(term.magnitude) * 2**29, LEAST_SINGLE) if term.operator == "SINGLE" else ulp(term.magnitude)
            self._facts[term] += [error <= self._number(most), error >= self._number(-most)]
        return exact + error

    def _lemmas(self, needed: list[Term], model: Any, turn: int) -> list[Any]:
        rounded = [term for term in needed if term in self._exact]
        lemmas = [lemma for term in rounded for lemma in self._relative_error(term)] if turn == 0 else []
        for term in needed:
            if term.operator == "unknown" or term in self._exact:
                lemmas += self._pinned(term, model)
        return lemmas

    def _relative_error(self, term: Term) -> list[Any]:
        """The standard model of floating point (Higham, 2002, section 2.2), with gradual underflow."""
        value, exact = self._formulas[term], self._exact[term]
        share, least = (2.0**-24, LEAST_SINGLE) if term.operator == "SINGLE" else (2.0**-53, LEAST_DOUBLE)
        underflow = self._number(least if term.grain <= least and term.operator != "+" else 0)
        lower, upper = exact * self._number(1 - Fraction(share)), exact * self._number(1 + Fraction(share))
        positive = z3.And(value >= 0, value >= lower - underflow, value <= upper + underflow)
        negative = z3.And(value <= 0, value <= lower + underflow, value >= upper - underflow)
        return [z3.Implies(exact >= 0, positive), z3.Implies(exact <= 0, negative), *self._bounds(term, value)]

    def _pinned(self, term: Term, model: Any) -> list[Any]:
        """Where the model's value is not the rounded one: all about the two floats around the exact value."""
        value, precision = self._formulas[term], SINGLE if term.is_single else DOUBLE
        exact = self._exact.get(term, value)
        ideal = _value(model, exact)
        near = nearest(precision, float(ideal))
        if not abs(near) < float_info.max or _value(model, value) == near:
            return []
        low, high = below(precision, near), above(precision, near)
        if not -inf < low < high < inf:
            return []
        starts, stops = (self._number((Fraction(near) + Fraction(other)) / 2) for other in (low, high))
        low, near, high = map(self._number, (low, near, high))
        is_even = _is_even(precision, nearest(precision, float(ideal)))  # a tie goes to the even float
        return [
            z3.If(exact >= starts if is_even else exact > starts, value >= near, value <= low),
            z3.If(exact <= stops if is_even else exact < stops, value <= near, value >= high),
        ]


def _is_even(precision: Any, value: float) -> bool:
    return abs(value) / (above(precision, abs(value)) - abs(value)) % 2 == 0


def _value(model: Any, formula: Any) -> Fraction:
    value = model.eval(formula, model_completion=True)
    exact = (value.approx(40) if z3.is_algebraic_value(value) else value).as_fraction()  # more digits than float64
    return max(-Fraction(float_info.max), min(exact, Fraction(float_info.max)))
