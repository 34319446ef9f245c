"""The few statements that rules come down to. The kernel runs them, and every export prints them.

All numbers are float64, counters too. Besides those there is one array of flags, for the actions that are allowed.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from resonant.rules.rule import Line
from resonant.spaces.features import Feature
from resonant.spaces.formula import Comparison, Constant, Operation, Spans, Variable, Within

# A Constant, Variable, Local, Lookup or Operation. Two more operators occur: SINGLE rounds to float32, and FLOOR down.
Value = Any
# A Comparison or Within of values, a Condition, an Allowed or an Unless. A sequence of them is tried in order.
Check = Any


@dataclass(frozen=True)
class Local:
    name: str  # ASCII that is no keyword anywhere, and differs from others in more than case


@dataclass(frozen=True)
class Lookup:
    table: str
    index: Value


class Allowed(NamedTuple):
    """This flag is set."""

    flag: Value


class Unless(NamedTuple):
    """Not all of these hold."""

    checks: Sequence[Check]


class Assign(NamedTuple):
    target: Local | Variable
    value: Value


class Forbid(NamedTuple):
    flag: Value


class Branch(NamedTuple):
    checks: Sequence[Check]
    body: Sequence["Statement"]
    line: Line | None = None  # that it stands for


class If(NamedTuple):
    """Only the first branch whose checks hold is run."""

    branches: Sequence[Branch]


class For(NamedTuple):
    """The counter runs from 0 to `times` - 1."""

    counter: Local
    times: int
    body: Sequence["Statement"]


class Section(NamedTuple):
    """Statements that stand for one line of the rules, or do what a remark says."""

    about: Line | str
    body: Sequence["Statement"]


class Fail(NamedTuple):
    """There is no action."""

    is_refusal: bool = False  # of a feature's value


Statement = Assign | Forbid | If | For | Section | Fail

RULE = Local("rule")  # the number of the rule that decides, from 1; 0 for none yet, and -1 for the first action left
CHOICE = Local("choice")  # an enumerated action's index
COUNTER = Local("i")
ZERO, ONE = Constant(0.0), Constant(1.0)
FAR = 1e38  # beyond every feature and action, and yet within float32


def when(checks: Sequence[Check], *body: Statement) -> If:
    return If([Branch(checks, body)])


def apply(operator: str, *operands: Value) -> Operation:
    return Operation(
        operator, tuple(Constant(float(each)) if isinstance(each, int | float) else each for each in operands)
    )


def compare(left: Value, operator: str, right: Value) -> Check:
    return Comparison(left, operator, right)


def within(value: Value, spans: Spans) -> Check:
    return Within(value, spans)


def clamp(value: Value, low: Value, high: Value) -> Operation:
    return apply("MIN", apply("MAX", value, low), high)


def in_precision(feature: Feature, value: Value) -> Value:
    """The value as this feature or part would hold it."""
    if feature.kind != "float32":
        return value
    is_small = isinstance(value, Constant) and abs(value.value) <= FAR
    return apply("SINGLE", value if is_small else clamp(value, -FAR, FAR))


def shifted(value: Value, offset: int) -> Value:
    return apply("+", value, offset) if offset else value


def stems(names: Iterable[str]) -> list[str]:
    """Users' names as distinct lower-case ASCII, to follow a prefix in an identifier."""
    found: dict[str, None] = {}
    for index, name in enumerate(names):
        stem = "_".join(re.findall("[A-Za-z0-9]+", name)).lower()[:40].rstrip("_") or str(index)
        while stem in found:
            stem += f"_{index}"
        found[stem] = None
    return list(found)
