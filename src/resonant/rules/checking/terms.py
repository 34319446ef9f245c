"""Numbers and truths that depend on unknowns, each with bounds on what float64 arithmetic can make of it.

Equal terms are one object, and whatever the bounds settle is settled here, so the solver sees only what is left.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from itertools import count
from math import frexp, inf, isnan, sqrt, ulp
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from resonant.rules.spans import above, below, nearest
from resonant.spaces.features import Feature

SINGLE, DOUBLE, WHOLE = Feature("x", "float32"), Feature("x", "float64"), Feature("x", "integer")
LEAST_SINGLE, LEAST_DOUBLE = 2.0**-149, ulp(0.0)
ARITHMETIC: dict[str, Callable[..., Any]] = {"+": operator.add, "*": operator.mul, "/": operator.truediv}

_made: WeakValueDictionary[tuple[Any, ...], Term] = WeakValueDictionary()


@dataclass(eq=False, repr=False)
class Term:
    """A truth has the bounds 0 and 1, and the operators of NumPy's flags, so that one goal can be asked of both."""

    operator: str
    operands: tuple[Term, ...]
    low: float = 0.0
    high: float = 1.0
    grain: float = 1.0  # a power of two of which every value is a multiple
    is_rounded: bool = False  # whether it may differ from the exact result of its operator
    is_single: bool = False  # whether float32 holds every value
    serial: int = field(default_factory=count().__next__)  # later than its operands'

    @property
    def is_constant(self) -> bool:
        return self.operator == "constant"

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    @property
    def precision(self) -> Feature:
        return WHOLE if self.grain >= 1 else SINGLE if self.is_single else DOUBLE

    def __invert__(self) -> Term:
        if self.operator in ("not", "truth"):
            return self.operands[0] if self.operands else FALSE if self is TRUE else TRUE
        return _term("not", (self,))

    def __and__(self, other: Term) -> Term:
        if FALSE in (self, other) or ~self is other:
            return FALSE
        return other if self in (TRUE, other) else self if other is TRUE else _term("and", (self, other))

    def __or__(self, other: Term) -> Term:
        return ~(~self & ~other)


TRUE, FALSE = Term("truth", (), 1, 1), Term("truth", (), 0, 0)


def constant(value: float) -> Term:
    value = float(value)
    numerator, denominator = value.as_integer_ratio()
    grain = (numerator & -numerator or 1) / denominator
    term = Term("constant", (), value + 0.0, value + 0.0, grain, is_single=nearest(SINGLE, value) == value)
    return _made.setdefault(("constant", value), term)


def unknown(low: float, high: float, grain: float, is_single: bool) -> Term:
    return constant(low) if low == high and abs(low) < inf else Term("unknown", (), low, high, grain, False, is_single)


def any_of(truths: Iterable[Term]) -> Term:
    return reduce(operator.or_, truths, FALSE)


def choice(condition: Term, then: Term, otherwise: Term) -> Term:
    if condition is TRUE or then is otherwise:
        return then
    if condition is FALSE:
        return otherwise
    if then.operator in ("truth", "not", "and", "<", "overflows"):
        return condition & then | ~condition & otherwise
    bounds = min(then.low, otherwise.low), max(then.high, otherwise.high), min(then.grain, otherwise.grain)
    return _term("choice", (condition, then, otherwise), *bounds)


def less(left: Term, right: Term) -> Term:
    if left.high < right.low:
        return TRUE
    if left is right or left.low >= right.high:
        return FALSE
    if left.is_constant:
        return ~less(right, constant(above(right.precision, left.low)))
    if not right.is_constant:
        return _term("<", (left, right))
    if left.operator == "choice" and left.operands[1].is_constant and left.operands[2].is_constant:
        return choice(left.operands[0], less(left.operands[1], right), less(left.operands[2], right))
    # One term stands for x < 0.5 and x <= 0.49999997, or else a solver would find states between the two.
    last = below(left.precision, right.low)
    first, show = above(left.precision, last), np.float32 if left.precision is SINGLE else float
    if len(str(show(last))) < len(str(show(first))) and left.precision is not WHOLE:
        return ~_term("<", (constant(last), left))
    return _term("<", (left, constant(first)))


def equal(left: Term, right: Term) -> Term:
    return ~less(left, right) & ~less(right, left)


def differs(left: Term, right: Term, depth: int = 8) -> Term:
    """Not equal, with facts that spare a solver the arithmetic: the same operation on the same term gives the same.

    The depth covers what turns a rule's value into an action.
    """
    if "choice" in (left.operator, right.operator):
        ours, theirs = _cases(left), _cases(right)
        return ~equal(left, right) & ~any_of(ours[term] & theirs[term] for term in ours if term in theirs)
    if not depth or left is right or left.operator != right.operator or not left.operands:
        return ~equal(left, right)
    return ~equal(left, right) & any_of(map(differs, left.operands, right.operands, [depth - 1] * 2))


def beneath(term: Term, followed: Callable[[Term], Iterable[Term]] = operator.attrgetter("operands")) -> list[Term]:
    """The term and all that it depends on, operands first."""
    found, stack = {term}, [term]
    while stack:
        for each in followed(stack.pop()):
            if each not in found:
                found.add(each)
                stack.append(each)
    return sorted(found, key=operator.attrgetter("serial"))


def _cases(term: Term) -> dict[Term, Term]:
    """The terms that nested choices come to, each with its condition."""
    cases = {term: TRUE}
    for each in reversed(beneath(term, lambda each: each.operands[1:] if each.operator == "choice" else ())):
        if each.operator == "choice":
            reached, (condition, then, otherwise) = cases.pop(each), each.operands
            cases[then] = cases.get(then, FALSE) | reached & condition
            cases[otherwise] = cases.get(otherwise, FALSE) | reached & ~condition
    return cases


def overflows(term: Term) -> Term:
    return _term("overflows", (term,)) if term.magnitude == inf and term.operator in ARITHMETIC else FALSE


def operation(name: str, a: Term, b: Term | None = None) -> Term:
    """As the interpreter computes it. Where that fails, the result is some number; the caller notes the failure."""
    if b is None:
        return _unary(name, a)
    if name in ("MIN", "MAX"):
        pick = min if name == "MIN" else max
        if a.high <= b.low or b.high <= a.low or a is b:
            return pick(a, b, key=lambda term: (term.low, term.high))
        return _term(name, (a, b), pick(a.low, b.low), pick(a.high, b.high), min(a.grain, b.grain))
    if name == "-":
        return _sum(a, _unary("NEG", b))
    return {"+": _sum, "*": _product, "/": _quotient}[name](a, b)


def _unary(name: str, a: Term) -> Term:
    if name == "NEG":
        return a.operands[0] if a.operator == name else _term(name, (a,), -a.high, -a.low, a.grain)
    if name == "ABS":
        return a if a.low >= 0 else _term(name, (a,), max(-a.high, 0.0), a.magnitude, a.grain)
    if name == "FLOOR":
        return a if a.grain >= 1 else _term(name, (a,), float(np.floor(a.low)), float(np.floor(a.high)))
    if name == "SQRT":
        grain = max(2.0 ** (frexp(a.grain)[1] // 2 - 54), LEAST_DOUBLE)  # the last bit of the least root
        return _term(name, (a,), sqrt(max(a.low, 0)), sqrt(max(a.high, 0)), grain, True)
    if a.is_single or (a.grain >= LEAST_SINGLE and a.magnitude <= a.grain * 2**24):
        return a
    return _term(name, (a,), nearest(SINGLE, a.low), nearest(SINGLE, a.high), max(a.grain, LEAST_SINGLE), True)


def _sum(a: Term, b: Term) -> Term:
    if a.magnitude == 0 or b.magnitude == 0:
        return b if a.magnitude == 0 else a
    return _arithmetic("+", _in_order(a, b), [a.low + b.low, a.high + b.high], min(a.grain, b.grain))


def _product(a: Term, b: Term) -> Term:
    ends = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    if a is b:
        ends = [max(a.low, -a.high, 0.0) * max(a.low, -a.high, 0.0), a.magnitude * a.magnitude]
    is_scaling = any(each.is_constant and each.magnitude == each.grain for each in (a, b))
    return _arithmetic("*", _in_order(a, b), ends, a.grain * b.grain, is_scaling)


def _quotient(a: Term, b: Term) -> Term:
    if b.is_constant and b.magnitude == b.grain and 1 / b.grain < inf:
        return _product(a, constant(1 / b.low))
    divisors = [end for end in (b.low, -b.grain, b.grain, b.high) if end and b.low <= end <= b.high]
    if b.low <= 0 <= b.high:
        b, divisors = choice(equal(b, constant(0)), constant(1), b), [*divisors, 1.0]
    least = a.grain / b.magnitude
    grain = ulp(least) / 2 if least < inf else 0.0
    return _arithmetic("/", (a, b), [x / y for x in (a.low, a.high) for y in divisors], grain)


def _arithmetic(name: str, operands: tuple[Term, ...], ends: list[float], grain: float, is_exact: bool = False) -> Term:
    """Rounding keeps order, so bounds that are worked out in float64 hold for results that are."""
    low, high = (-inf, inf) if any(map(isnan, ends)) else (min(ends), max(ends))
    is_exact = grain > 0 and name != "/" and (is_exact or max(-low, high) < grain * 2**53)
    return _term(name, operands, low, high, min(max(grain, LEAST_DOUBLE), 1.0), not is_exact)


def _in_order(a: Term, b: Term) -> tuple[Term, Term]:
    return (a, b) if (a.is_constant, a.serial) < (b.is_constant, b.serial) else (b, a)


def _term(name: str, operands: tuple[Term, ...], *known: Any) -> Term:
    if known and known[0] == known[1] and abs(known[0]) < inf:
        return constant(known[0])
    if term := _made.get((name, operands)):
        return term
    term = Term(name, operands, *known)
    is_picked = name in ("choice", "MIN", "MAX", "NEG", "ABS")
    term.is_single = name == "SINGLE" or (is_picked and all(each.is_single for each in operands[-2:]))
    return _made.setdefault((name, operands), term)
