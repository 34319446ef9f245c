"""The one walk over a list's statements that every export shares. A language gives only its syntax.

A user's text reaches the source only as a comment, or cleaned and behind a prefix.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from math import inf
from typing import ClassVar

from resonant.rules.export.inputs import FEATURES, describe, reading
from resonant.rules.export.overflow import Magnitudes, is_guarded
from resonant.rules.lowering.routine import lower
from resonant.rules.lowering.statements import (
    ONE,
    ZERO,
    Allowed,
    Assign,
    Branch,
    Check,
    Fail,
    For,
    Forbid,
    Local,
    Lookup,
    Section,
    Statement,
    Unless,
    Value,
    apply,
    compare,
    stems,
    when,
)
from resonant.rules.printer import ANY_NUMBER, TIGHTNESS, format_bound, format_line, format_number, printable
from resonant.rules.rule import Line, Rule, Veto
from resonant.rules.spans import tidy
from resonant.spaces.features import Feature
from resonant.spaces.formula import Comparison, Condition, Constant, Spans, Variable, Within
from resonant.spaces.task import Task

_GUARDED = {"/": "divide", "SQRT": "root"}


class Writer(ABC):
    """Call `body` first: it fills in `locals`, `read`, `functions` and `tables`, which a source must then declare.

    The functions that it may call are min(a, b) and max(a, b), which give a unless b is beyond it; abs; single, which
    rounds to float32; floor, which never gives -0; and finite(a), divide(a, b) and root(a). The last three take a
    further argument, `fault`. Where they have no finite result, they raise, or else note it and give 0.
    """

    ASSIGN: ClassVar[str]  # from a target and a value
    FORBID: ClassVar[str]  # from an index
    ALLOWED: ClassVar[str]  # from an index
    IF: ClassVar[str]
    ELSE_IF: ClassVar[str]
    ELSE: ClassVar[str]
    END_IF: ClassVar[str] = ""
    FOR: ClassVar[str]  # from counter, times and last
    END_FOR: ClassVar[str] = ""
    NOTHING: ClassVar[str] = ""  # for a body with no statements
    FAIL: ClassVar[str]
    REFUSE: ClassVar[str]  # a feature that the library would refuse
    CHECK_FAULT: ClassVar[str] = ""  # fails if a fault has been noted
    AND: ClassVar[str]
    OR: ClassVar[str]
    NOT: ClassVar[str]  # from a test
    TRUE: ClassVar[str]
    SIGNS: ClassVar[dict[str, str]] = {"=": "=="}  # those that differ from the rule language's
    INDENT: ClassVar[str] = "    "
    STOPS_EARLY: ClassVar[bool] = True  # whether AND leaves out what follows a false test
    RESERVED: ClassVar[frozenset[str]] = frozenset()  # in lower case, with no underscores

    def __init__(self, task: Task, rules: Sequence[Rule], vetoes: Sequence[Veto], note: str, name: str) -> None:
        if (
            not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,39}", str(name))
            or name.lower().replace("_", "") in self.RESERVED
        ):
            raise ValueError(
                f"{name!r:.60} cannot name an export; use a short word of letters, digits and _, no keyword"
            )
        self.task, self.note, self.name = task, note, name
        self.routine = lower(task, rules, vetoes)
        self.stems = stems(task.variables.names)
        self.locals: dict[str, None] = {}  # that are assigned, in order; not the routine's cells
        self.counters: dict[str, None] = {}  # of loops, which a language may keep as whole numbers
        self.read: set[str] = set()  # the locals that are read
        self.functions: set[str] = set()
        self.tables: dict[str, tuple[float, ...]] = {}
        self._magnitudes, self._faults = Magnitudes(task, self.routine.cells), 0
        self._about: Line | str = ""  # what the statements in hand stand for

    @abstractmethod
    def source(self) -> str:
        """The whole file."""

    @abstractmethod
    def comment(self, text: str) -> str:
        """One line, from text that is printable and may be anything else."""

    @abstractmethod
    def cell(self, name: str) -> str:
        """A number that lasts from step to step."""

    @abstractmethod
    def call(self, function: str, arguments: list[str]) -> str: ...

    @abstractmethod
    def fault(self, line: int) -> str:
        """The last argument of a function that can fail, in this line of the rule file (0 if there was none)."""

    @abstractmethod
    def element(self, table: str, index: str) -> str:
        """An entry of one of `tables`, or of ``features``."""

    @abstractmethod
    def index(self, value: str) -> str:
        """A whole float64 as an index."""

    def counter(self, name: str) -> str:
        """A loop's counter as a float64."""
        return name

    def number(self, value: float) -> str:
        return repr(value + 0.0)

    def remarks(self, text: str) -> list[str]:
        return [self.comment(printable(line)) for line in text.splitlines()]

    def legend(self) -> list[str]:
        """Comments that say what each feature and each part of the action is."""
        features = (f"features[{index}] is {describe(each)}" for index, each in enumerate(self.task.features))
        parts = (f"The action's part {index} is {describe(each)}" for index, each in enumerate(self.task.actions.parts))
        return [*map(self.comment, features), *map(self.comment, parts)]

    @property
    def declared(self) -> list[str]:
        """The locals, with the outputs even where no statement sets them."""
        choice = ["choice"] * self.task.actions.is_enumerated
        return list(dict.fromkeys([*self.locals, *(out.name for out in self.routine.outputs), *choice]))

    @property
    def needed_functions(self) -> set[str]:
        return self.functions | ({"finite"} if self.functions & {"divide", "root"} else set())

    def body(self) -> list[str]:
        """From ``features`` and ``allowed`` to the routine's outputs and cells, and ``choice`` if enumerated."""
        *deciding, remember = self.routine.stages
        lines = [line for stage in (reading(self.task), *deciding) for line in self._block(stage)]
        lines += [self.CHECK_FAULT] if self._faults and self.CHECK_FAULT else []
        return [*lines, *self._block([Section("What the next step needs.", remember)] if remember else [])]

    def value(self, value: Value, tightness: int = 0) -> str:
        if isinstance(value, Constant):
            return f"({self.number(value.value)})" if value.value < 0 and tightness > 2 else self.number(value.value)
        if isinstance(value, Variable | Local):
            self.read.add(name := self._target(value))
            return self.counter(name) if name in self.counters else name
        if isinstance(value, Lookup):
            if value.table != FEATURES:
                self.tables[value.table] = self.routine.tables[value.table]
            return self.element(value.table, self._index(value.index))
        operator, (first, *others) = value.operator, value.operands
        if is_guarded(value):
            return self._guarded(_GUARDED[operator], [self.value(first), *map(self._finite, others)])
        if operator == "NEG":
            return f"(-{self.value(first, 3)})" if tightness > 1 else f"-{self.value(first, 3)}"
        if own := TIGHTNESS.get(operator):
            text = f"{self.value(first, own)} {operator} {self.value(others[0], own + 1)}"
            return f"({text})" if own < tightness else text
        text = self.value(first) if operator == "ABS" else self._finite(first)
        for arguments in [[self._finite(each)] for each in others] or [[]]:
            text = self._call(operator.lower(), [text, *arguments])
        return text

    def in_precision(self, feature: Feature, text: str) -> str:
        """A printed number as the feature holds it."""
        number = Constant(float(text))
        return self.value(number if feature.rounded(number.value) == number.value else apply("SINGLE", number))

    def _target(self, target: Variable | Local) -> str:
        if isinstance(target, Variable):
            return f"{'in' if target.index < len(self.task.features) else 'let'}_{self.stems[target.index]}"
        return self.cell(target.name) if target in self.routine.cells else target.name

    def _index(self, value: Value) -> str:
        if isinstance(value, Local) and value.name in self.counters:
            return value.name
        return str(int(value.value)) if isinstance(value, Constant) else self.index(self.value(value))

    def _call(self, function: str, arguments: list[str]) -> str:
        self.functions.add(function)
        return self.call(function, arguments)

    def _guarded(self, function: str, arguments: list[str]) -> str:
        self._faults += 1
        return self._call(function, [*arguments, self.fault(getattr(self._about, "line", 0))])

    def _finite(self, value: Value) -> str:
        text = self.value(value)
        return self._guarded("finite", [text]) if self._magnitudes.may_overflow(value) else text

    def _block(self, statements: Sequence[Statement], depth: int = 0) -> Iterator[str]:
        for statement in statements:
            if isinstance(statement, Assign):
                if statement.target not in self.routine.cells:
                    self.locals[self._target(statement.target)] = None
                yield self.ASSIGN.format(self._target(statement.target), self._finite(statement.value))
            elif isinstance(statement, Forbid):
                yield self.FORBID.format(self._index(statement.flag))
            elif isinstance(statement, Fail):
                yield self.REFUSE if statement.is_refusal else self.FAIL
            elif isinstance(statement, Section):
                yield from self._heading(statement.about)
                yield from self._block(statement.body, depth)
            elif isinstance(statement, For):
                self.counters[name := statement.counter.name] = None
                yield self.FOR.format(counter=name, times=statement.times, last=statement.times - 1)
                yield from self._indented(statement.body, depth)
                yield from [self.END_FOR] * bool(self.END_FOR)
            else:
                yield from self._if(statement.branches, depth)

    def _indented(self, statements: Sequence[Statement], depth: int) -> list[str]:
        lines = list(self._block(statements, depth + 1)) or [self.NOTHING] * bool(self.NOTHING)
        return [self.INDENT + line for line in lines]

    def _heading(self, about: Line | str) -> list[str]:
        if about is self._about:
            return []
        self._about = about
        return [self.comment(printable(about if isinstance(about, str) else format_line(self.task, about)))]

    def _if(self, branches: Sequence[Branch], depth: int) -> Iterator[str]:
        if not self.STOPS_EARLY and any(self._can_fail(each.checks[1:]) for each in branches):
            yield from self._block(_one_check_at_a_time(branches, Local(f"taken_{depth}")), depth + 1)
            return
        for place, (checks, body, line) in enumerate(branches):
            yield from self._heading(line) if line else []
            if not checks and not place:
                yield from self._block(body, depth)
                return
            yield (self.ELSE_IF if place else self.IF).format(self._test(checks)) if checks else self.ELSE
            yield from self._indented(body, depth)
        yield from [self.END_IF] * bool(self.END_IF)

    def _can_fail(self, checks: Sequence[Check]) -> bool:
        before = self._faults
        self._test(checks)
        return self._faults > before

    def _test(self, checks: Sequence[Check]) -> str:
        return self.AND.join(map(self._check, checks)) or self.TRUE

    def _check(self, check: Check) -> str:
        if isinstance(check, Allowed):
            return self.ALLOWED.format(self._index(check.flag))
        if isinstance(check, Unless):
            return self.NOT.format(self._test(check.checks))
        if isinstance(check, Comparison):
            sign = self.SIGNS.get(check.operator, check.operator)
            return f"{self._finite(check.left)} {sign} {self._finite(check.right)}"
        if isinstance(check, Within):
            return self._within(ANY_NUMBER, self._finite(check.of), check.spans)
        assert isinstance(check, Condition)
        feature = self.task.variables[check.feature]
        return self._within(feature, self.value(Variable(check.feature)), tidy(feature, check.spans))

    def _within(self, feature: Feature, value: str, spans: Spans) -> str:
        ways = []
        for low, high in spans:
            ends = [format_bound(feature, end, side) for end, side in ((low, ">"), (high, "<")) if abs(end) < inf]
            ends = [("=", format_number(feature, low))] if low == high else ends
            tests = [f"{value} {self.SIGNS.get(sign, sign)} {self.in_precision(feature, end)}" for sign, end in ends]
            ways.append(tests or [f"({value} < 0.0{self.OR}{value} >= 0.0)"])  # working it out may still fail
        if len(ways) < 2:
            return self.AND.join(ways[0]) if ways else self.NOT.format(self.TRUE)
        return f"({self.OR.join(way[0] if len(way) == 1 else f'({self.AND.join(way)})' for way in ways)})"


def _one_check_at_a_time(branches: Sequence[Branch], taken: Local) -> list[Statement]:
    """For a language that works out both sides of AND, where ``x != 0 AND 1 / x > 2`` would divide by zero."""
    steps: list[Statement] = [Assign(taken, ZERO)]
    for checks, body, line in branches:
        nested: Sequence[Statement] = [Assign(taken, ONE), *body]
        for check in reversed([compare(taken, "=", ZERO), *checks]):
            nested = [when([check], *nested)]
        steps += [Section(line, nested)] if line else nested
    return steps
