"""Formulas and conditions: the one tree that is parsed, printed, run, checked and exported."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

MAX_DEPTH = 100  # operations within one another; Python reads an export only up to 200 brackets deep
MAX_NODES = 50_000  # count as too deep; ranges within DURATION within ranges double the tree at each level

Span = tuple[float, float]
Spans = tuple[Span, ...]


@dataclass(frozen=True)
class Constant:
    value: float
    tunable: bool = False  # written with ~
    at: tuple[int, int] | None = field(default=None, compare=False)  # its start and end in the text that was parsed


@dataclass(frozen=True)
class Variable:
    """A feature or a LET name, by its place in `Task.variables`."""

    index: int


@dataclass(frozen=True)
class Operation:
    operator: str  # + - * / take two operands; NEG, ABS and SQRT one; MIN and MAX two or more
    operands: tuple[Formula, ...]


@dataclass(frozen=True)
class Previous:
    """The value one step ago. At an episode's first step it is `start`, or else the present value."""

    of: Formula
    start: Formula | None = None


@dataclass(frozen=True)
class LastAction:
    """A part of the last action. At an episode's first step it is `start`, or else the part's resting value."""

    part: int
    start: Formula | None = None


@dataclass(frozen=True)
class Change:
    of: Formula


@dataclass(frozen=True)
class Sum:
    """A running total, this step included, that is held between two limits."""

    of: Formula
    low: Formula
    high: Formula


@dataclass(frozen=True)
class Duration:
    """The steps in a row, this one included, for which all the conditions have held."""

    conditions: tuple[Test, ...]


class Condition(NamedTuple):
    """The variable lies in one of the spans, which are closed, sorted and apart; an open end is infinite.

    A strict bound is held as the next number in the variable's precision, so that every comparison is exact.
    """

    feature: int
    spans: Spans


@dataclass(frozen=True)
class Comparison:
    """Made in float64, except that a lone number is read in the precision of a lone variable that it faces."""

    left: Formula
    operator: str  # < <= > >= = !=
    right: Formula


@dataclass(frozen=True)
class Within:
    """A `Condition` on a formula."""

    of: Formula
    spans: Spans


@dataclass(frozen=True)
class Let:
    name: str
    formula: Formula
    line: int = field(default=0, compare=False)  # in the text that was parsed


Recall = Previous | LastAction | Change | Sum | Duration
Formula = Constant | Variable | Operation | Recall
Test = Condition | Comparison | Within

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}


def walk(node: Any) -> Iterator[Any]:
    """A formula, a condition, a line or a tuple of those, and everything in it, in the written order."""
    stack = [node]
    while stack:
        node = stack.pop()
        if type(node) is tuple:
            stack += reversed(node)
        elif type(node) is Condition:
            yield node
        elif hasattr(node, "__dataclass_fields__"):
            yield node
            if type(node) not in (Constant, Variable):
                stack += reversed(vars(node).values())


def rebuilt(node: Any, change: Callable[[Any], Any]) -> Any:
    """The tree with `change` applied to each `Constant`, `Variable` and `Condition`."""
    if type(node) in (Constant, Variable, Condition):
        return change(node)
    if type(node) is tuple:
        return tuple([rebuilt(each, change) for each in node])
    if hasattr(node, "__dataclass_fields__"):
        return replace(node, **{name: rebuilt(each, change) for name, each in vars(node).items()})
    return node


def depth_of(node: Any) -> int:
    """How many operations lie within one another. MIN or MAX of n values counts as n - 1."""
    deepest, stack = 0, [(node, 0)]
    for _ in range(MAX_NODES):
        if not stack:
            return deepest
        node, depth = stack.pop()
        deepest = max(deepest, depth)
        if type(node) is Operation:
            stack += [(each, depth + max(len(node.operands) - 1, 1)) for each in node.operands]
        elif type(node) is tuple:
            stack += [(each, depth) for each in node]
        elif hasattr(node, "__dataclass_fields__") and type(node) not in (Constant, Variable):
            stack += [(each, depth + 1) for each in vars(node).values()]
    return MAX_DEPTH + 1


def uses_past(node: Any) -> bool:
    return any(isinstance(each, Recall) for each in walk(node))


def variables_in(node: Any) -> set[int]:
    named = (each for each in walk(node) if isinstance(each, Variable | Condition))
    return {each.index if isinstance(each, Variable) else each.feature for each in named}


def linear(terms: Iterable[tuple[float, Formula]], offset: float = 0.0, tunable: bool = False) -> Formula:
    """A weighted sum as a person would write it: ``3 - 2 * x + y``. Terms of no weight are left out."""
    total: Formula | None = Constant(float(offset), tunable) if offset else None
    for weight, term in terms:
        if not weight:
            continue
        factor = float(weight if total is None else abs(weight))
        if tunable or abs(factor) != 1:
            term = Operation("*", (Constant(factor, tunable), term))
        elif factor < 0:
            term = Operation("NEG", (term,))
        total = term if total is None else Operation("+" if weight > 0 else "-", (total, term))
    return total or Constant(0.0, tunable)
