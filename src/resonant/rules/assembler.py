"""From statements to the kernel's instructions."""

from collections.abc import Sequence
from math import inf
from typing import Any

from resonant.rules import machine
from resonant.rules.lowering.statements import (
    ONE,
    RULE,
    ZERO,
    Allowed,
    Assign,
    Check,
    Fail,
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
from resonant.spaces.formula import Comparison, Condition, Constant, Operation, Variable

_OPERATIONS = {
    "+": machine.ADD,
    "-": machine.SUBTRACT,
    "*": machine.MULTIPLY,
    "/": machine.DIVIDE,
    "MIN": machine.MINIMUM,
    "MAX": machine.MAXIMUM,
    "NEG": machine.NEGATE,
}
_OPERATIONS |= {"ABS": machine.ABSOLUTE, "SQRT": machine.ROOT, "SINGLE": machine.SINGLE, "FLOOR": machine.FLOOR}
_TESTS = {
    "<": machine.LESS,
    "<=": machine.AT_MOST,
    "=": machine.EQUAL,
    "!=": machine.UNEQUAL,
    ">": machine.LESS,
    ">=": machine.AT_MOST,
}


class Assembler:
    """A frame holds the variables, the flags, the locals that are named first, and then whatever else is needed."""

    def __init__(self, variables: int, flags: int, first: Sequence[Local], tables: dict[str, Any]) -> None:
        self._flags, self.size = variables, variables + flags
        self.places: dict[Any, int] = {}
        self.numbers: list[float] = []
        self.tunable: dict[int, int] = {}  # from a constant's id to its place among the numbers
        self.sections: list[tuple[int, Line]] = []  # where each line's instructions start
        self.entries: list[int] = []  # where each rule's do
        self.verdicts: list[int] = []  # the instruction by which each rule decides
        self._constants: dict[float, int] = {}
        self._tables = {name: self._append(values) for name, values in tables.items()}
        for local in first:
            self.place(local)
        self.code = [[machine.OPEN, self._flags, self._operand(Constant(float(flags))), 0]]

    def place(self, name: Local | int) -> int:
        """Of a local, or of the temporary with this number."""
        if name not in self.places:
            self.places[name] = self.size
            self.size += 1
        return self.places[name]

    def add(self, statements: Sequence[Statement]) -> None:
        code = self.code
        for statement in statements:
            if isinstance(statement, Assign):
                self._assign(*statement)
            elif isinstance(statement, If):
                self._if(statement)
            elif isinstance(statement, Forbid):
                code.append([machine.FORBID, self._flags, self._operand(statement.flag), 0])
            elif isinstance(statement, Section):
                if not isinstance(statement.about, str):
                    self.sections.append((len(code), statement.about))
                self.add(statement.body)
            elif isinstance(statement, For):
                self._assign(statement.counter, ZERO)
                top, counter = len(code), self.place(statement.counter)
                self.add(statement.body)
                code.append([machine.ADD, counter, counter, self._operand(ONE)])
                code.append([machine.AT_MOST, top, self._operand(Constant(float(statement.times))), counter])
            else:
                assert isinstance(statement, Fail)
                code.append([machine.FAIL, 0, 0, 0])

    def _assign(self, target: Local | Variable, value: Value) -> None:
        if isinstance(target, Variable):
            self.code.append([machine.DEFINE, target.index, self._operand(value), 0])
            return
        if target is RULE and value.value > 0:
            self.verdicts.append(len(self.code))
        operand = self._operand(value)
        if isinstance(value, Operation | Lookup):
            self.code[-1][1] = self.place(target)
        else:
            self.code.append([machine.MOVE, self.place(target), operand, 0])

    def _if(self, statement: If) -> None:
        exits = []
        for branch in statement.branches:
            if branch.line is not None:
                self.sections.append((len(self.code), branch.line))
                self.entries.append(len(self.code))
            misses = self._checks(branch.checks)
            self.add(branch.body)
            if branch is not statement.branches[-1]:
                exits.append(self._emit(machine.JUMP))
            self._land(misses)
        self._land(exits)

    def _checks(self, checks: Sequence[Check]) -> list[list[int]]:
        """The jumps that are taken where the checks fail."""
        misses = []
        for check in checks:
            if isinstance(check, Allowed):
                misses.append(self._emit(machine.ALLOWED, self._operand(check.flag), self._flags))
            elif isinstance(check, Comparison):
                pair = self._operand(check.left), self._operand(check.right, 1)
                misses.append(self._emit(_TESTS[check.operator], *(pair[::-1] if ">" in check.operator else pair)))
            elif isinstance(check, Unless):
                passes = self._checks(check.checks)
                misses.append(self._emit(machine.JUMP))
                self._land(passes)
            else:
                value = check.feature if isinstance(check, Condition) else self._operand(check.of)
                misses += self._within(value, check.spans)
        return misses

    def _within(self, value: int, spans: Sequence[tuple[float, float]]) -> list[list[int]]:
        hits: list[list[int]] = []
        misses = [] if spans else [self._emit(machine.JUMP)]
        for place, (low, high) in enumerate(spans):
            if place:
                hits.append(self._emit(machine.JUMP))
                self._land(misses)
            misses = [self._emit(machine.AT_MOST, self._number(low), value)] if low > -inf else []
            misses += [self._emit(machine.AT_MOST, value, self._number(high))] if high < inf else []
        self._land(hits)
        return misses

    def _operand(self, value: Value, depth: int = 0) -> int:
        """Where the value will be found. Temporaries from number `depth` on are free for working it out."""
        if isinstance(value, Constant):
            if value.tunable and id(value) not in self.tunable:
                self.tunable[id(value)] = ~self._append([value.value])
            return ~self.tunable[id(value)] if value.tunable else self._number(value.value)
        if isinstance(value, Variable):
            return value.index
        if isinstance(value, Local):
            return self.place(value)
        out = self.place(depth)
        if isinstance(value, Lookup):
            self.code.append([machine.LOOKUP, out, self._operand(value.index, depth), self._tables[value.table]])
            return out
        operation, left = _OPERATIONS[value.operator], self._operand(value.operands[0], depth)
        for operand in value.operands[1:] or [ZERO]:
            self.code.append([operation, out, left, self._operand(operand, depth + 1)])
            left = out
        return out

    def _number(self, value: float) -> int:
        if value not in self._constants:
            self._constants[value] = ~len(self.numbers)
            self.numbers.append(value + 0.0)
        return self._constants[value]

    def _append(self, values: Sequence[float]) -> int:
        start = len(self.numbers)
        self.numbers += [value + 0.0 for value in values]  # no written number is a negative zero
        return ~start

    def _emit(self, operation: int, first: int = 0, second: int = 0) -> list[int]:
        self.code.append([operation, 0, first, second])
        return self.code[-1]

    def _land(self, jumps: list[list[int]]) -> None:
        for jump in jumps:
            jump[1] = len(self.code)
