"""One decision on unknown features: the statements that the interpreter runs, run on terms."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

from resonant.rules.checking.terms import (
    FALSE,
    TRUE,
    Term,
    any_of,
    choice,
    constant,
    differs,
    equal,
    less,
    operation,
    overflows,
)
from resonant.rules.lowering.routine import Routine
from resonant.rules.lowering.statements import (
    RULE,
    Allowed,
    Assign,
    Branch,
    Check,
    For,
    Forbid,
    If,
    Local,
    Lookup,
    Section,
    Statement,
    Unless,
    Value,
)
from resonant.rules.rule import Line
from resonant.spaces.actions import Actions
from resonant.spaces.formula import Comparison, Condition, Constant, Variable

ZERO, ONE, INFINITE = constant(0), constant(1), float("inf")


class SymbolicStep:
    """The conditions under which each thing happens. `ObservedStep` answers the same questions for given states.

    `tick` is called at every statement, and may raise to stop work that takes too long.
    """

    def __init__(
        self, routine: Routine, actions: Actions, features: Sequence[Term], memory: Sequence[Term], tick: Callable
    ) -> None:
        self._routine, self._actions, self._tick, stages = routine, actions, tick, routine.stages
        # A flag's name is its number.
        self._values: ChainMap[Any, Term] = ChainMap(dict.fromkeys(range(actions.n_flags), TRUE))
        self._values.update({Variable(index): term for index, term in enumerate(features)})
        self._values.update(zip(routine.cells, memory, strict=True))
        self._path = self._running = TRUE  # that this statement is on the way taken, and that nothing has failed
        self._stopped = FALSE  # at a Fail
        self._line: Line | None = None
        self._faults: dict[int, Term] = {}

        self._run([*stages.sense, *stages.start])
        self._cornered = [self._is_cornered()]  # before any NEVER line, and after each
        self._sensed = self._running & ~self._cornered[0]
        for section in stages.forbid:
            self._run([section])
            self._cornered.append(self._is_cornered())
        self._match(list(_rules(stages.match)))
        self._stopped = FALSE
        self._run(stages.otherwise)
        self.has_gap = self._stopped & ~self._cornered[-1]
        self._run([*stages.settle, *stages.remember])
        self.acts = self._running
        self._action = [self._value(output) for output in routine.outputs]
        self.memory = [self._values[cell] for cell in routine.cells]

    def reaches(self, rule: int) -> Term:
        return self._reached[rule]

    def matches(self, rule: int) -> Term:
        return self._sensed & self._matched[rule]

    def decides(self, rule: int) -> Term:
        return self._decided[rule] & ~self._cornered[-1]

    def decides_among(self, first: int, stop: int) -> Term:
        """By a rule in this range, where the place after the last rule stands for none."""
        if stop > len(self._decided):
            return ~self.decides_among(0, first)
        return any_of(self._decided[first:stop]) & ~self._cornered[-1]

    def is_cornered_by(self, veto: int) -> Term:
        return self._cornered[veto + 1] & ~self._cornered[veto] & ~any_of(self._faults.values())

    def fails_in(self, line: Line) -> Term:
        return self._faults.get(id(line), FALSE)

    def departs_from(self, other: "SymbolicStep") -> Term:
        return any_of(map(differs, self._action, other._action))

    def _match(self, rules: list[Branch]) -> None:
        """Rule by rule rather than chain by chain, so that an ELSE is seen to leave nothing open."""
        self._reached, self._matched, self._decided, is_open = [], [], [], TRUE
        for checks, body, self._line in rules:
            self._values[RULE] = ZERO
            self._reached.append(is_open & self._running)
            with self._where(is_open):
                running = self._running
                with self._where(holds := self._all(checks)):
                    self._run(body)
                    takes = holds & less(ZERO, self._values[RULE])
            self._decided.append(is_open & takes & self._running)
            with self._aside():
                self._running = running
                self._matched.append(self._all([check for check in checks if not isinstance(check, Allowed | Unless)]))
            is_open &= ~takes
        self._values[RULE] = choice(is_open, ZERO, ONE)

    def _is_cornered(self) -> Term:
        """That no action at all is left, so far."""
        if self._actions.is_enumerated:
            return self._running & ~any_of(self._values[flag] for flag in range(self._actions.n_flags))
        with self._aside():
            self._values.update(zip(self._routine.outputs, map(constant, self._actions.resting.tolist()), strict=True))
            self._run(self._routine.stages.settle)
            return self._stopped

    @contextmanager
    def _aside(self) -> Iterator[None]:
        """Whatever happens within is forgotten."""
        before = self._values, self._running, self._stopped, self._faults
        self._values, self._faults = self._values.new_child(), {}
        yield
        self._values, self._running, self._stopped, self._faults = before

    @contextmanager
    def _where(self, condition: Term) -> Iterator[None]:
        """Whatever happens within does so only on this condition."""
        values, path = self._values, self._path
        self._values, self._path = values.new_child(), path & condition
        yield
        for name, value in self._values.maps[0].items():
            values[name] = choice(condition, value, values.get(name, ZERO))
        self._values, self._path = values, path

    def _run(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            self._tick()
            if isinstance(statement, Assign):
                self._values[statement.target] = self._value(statement.value)
            elif isinstance(statement, Forbid):
                self._values[int(self._value(statement.flag).low)] = FALSE  # always a known flag, once loops unroll
            elif isinstance(statement, If):
                self._if(statement.branches)
            elif isinstance(statement, For):
                for turn in range(statement.times):
                    self._values[statement.counter] = constant(turn)
                    self._run(statement.body)
            elif isinstance(statement, Section):
                self._line = self._line if isinstance(statement.about, str) else statement.about
                self._run(statement.body)
            else:
                self._stopped |= self._path & self._running
                self._running &= ~self._path

    def _if(self, branches: Sequence[Branch]) -> None:
        is_open = TRUE
        for branch in branches:
            holds = self._all(branch.checks, is_open)
            if is_open & holds is not FALSE:
                with self._where(is_open & holds):
                    self._run(branch.body)
            is_open &= ~holds

    def _all(self, checks: Sequence[Check], given: Term = TRUE) -> Term:
        """Each is worked out only if those before it hold, which may be what keeps it from failing."""
        path, holds = self._path, TRUE
        for check in checks:
            self._path = path & given & holds
            holds &= self._check(check)
        self._path = path
        return holds

    def _check(self, check: Check) -> Term:
        if isinstance(check, Unless):
            return ~self._all(check.checks)
        if isinstance(check, Allowed):
            return self._select(self._value(check.flag), self._actions.n_flags, self._values.__getitem__)
        if isinstance(check, Comparison):
            left, right = self._value(check.left), self._value(check.right)
            if check.operator in ("=", "!="):
                return equal(left, right) if check.operator == "=" else ~equal(left, right)
            left, right = (right, left) if ">" in check.operator else (left, right)
            return ~less(right, left) if "=" in check.operator else less(left, right)
        value = self._value(Variable(check.feature) if isinstance(check, Condition) else check.of)
        return any_of(
            (TRUE if low == -INFINITE else ~less(value, constant(low)))
            & (TRUE if high == INFINITE else ~less(constant(high), value))
            for low, high in check.spans
        )

    def _value(self, value: Value) -> Term:
        if isinstance(value, Constant):
            return constant(value.value)
        if isinstance(value, Variable | Local):
            return self._values.get(value, ZERO)
        if isinstance(value, Lookup):
            table = self._routine.tables[value.table]
            return self._select(self._value(value.index), len(table), lambda place: constant(table[place]))
        name, operands = value.operator, [self._value(each) for each in value.operands]
        if name in ("/", "SQRT"):
            self._fail(equal(operands[1], ZERO) if name == "/" else less(operands[0], ZERO))
        if len(operands) == 1:
            return operation(name, operands[0])
        result = reduce(lambda left, right: operation(name, left, right), operands)
        self._fail(overflows(result))
        return result

    def _select(self, index: Term, count: int, item: Callable[[int], Term]) -> Term:
        *places, last = range(max(int(index.low), 0), min(int(index.high) + 1, count))
        return reduce(lambda rest, at: choice(less(index, constant(at + 1)), item(at), rest), places[::-1], item(last))

    def _fail(self, condition: Term) -> None:
        if (failure := self._path & condition) is not FALSE:
            self._faults[id(self._line)] = self._faults.get(id(self._line), FALSE) | failure & self._running
            self._running &= ~failure


def _rules(statements: Sequence[Statement]) -> Iterator[Branch]:
    for statement in statements:
        for branch in statement.branches if isinstance(statement, If) else ():
            yield from [branch] if branch.line else _rules(branch.body)
