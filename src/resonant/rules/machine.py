"""The kernel that runs statements, and their translation into its instructions."""

from collections.abc import Sequence
from math import inf
from sys import float_info
from typing import Any

import numpy as np

from resonant.compiled import kernel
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

# An instruction is a row (operation, out, a, b). An operand is a place in the frame or, if negative, ~ a place among
# the numbers. The tests, from LESS on, jump to `out` unless they hold.
MOVE, DEFINE, ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, MAXIMUM, NEGATE, ABSOLUTE, ROOT, SINGLE, FLOOR = range(13)
LOOKUP, OPEN, FORBID, FAIL, JUMP, LESS, AT_MOST, EQUAL, UNEQUAL, ALLOWED = range(13, 23)
_OPERATIONS = {"+": ADD, "-": SUBTRACT, "*": MULTIPLY, "/": DIVIDE, "MIN": MINIMUM, "MAX": MAXIMUM, "NEG": NEGATE}
_OPERATIONS |= {"ABS": ABSOLUTE, "SQRT": ROOT, "SINGLE": SINGLE, "FLOOR": FLOOR}
_TESTS = {"<": LESS, "<=": AT_MOST, "=": EQUAL, "!=": UNEQUAL, ">": LESS, ">=": AT_MOST}
NO_ACTION = -1
LARGEST = float_info.max


@kernel(_nrt=False)
def execute(code: np.ndarray, numbers: np.ndarray, frame: np.ndarray, at: int, stop: int, given: int) -> int:
    """0, or NO_ACTION, or else the instruction after one with no finite result. `given` variables stay as they are."""
    while at < stop:
        operation, out, first, second = code[at, 0], code[at, 1], code[at, 2], code[at, 3]
        a = frame[np.uint32(first)] if first >= 0 else numbers[np.uint32(~first)]
        b = frame[np.uint32(second)] if second >= 0 else numbers[np.uint32(~second)]
        at += 1
        if operation >= JUMP:
            if operation == LESS:
                holds = a < b
            elif operation == AT_MOST:
                holds = a <= b
            elif operation == ALLOWED:
                holds = frame[second + int(a)] != 0
            else:
                holds = operation != JUMP and (a == b) == (operation == EQUAL)
            if not holds:
                at = out
            continue
        if operation == ADD:
            a += b
        elif operation == SUBTRACT:
            a -= b
        elif operation == MULTIPLY:
            a *= b
        elif operation == DIVIDE:
            a /= b
        elif operation == MINIMUM:
            a = b if b < a else a
        elif operation == MAXIMUM:
            a = b if b > a else a
        elif operation == NEGATE:
            a = -a
        elif operation == ABSOLUTE:
            a = abs(a)
        elif operation == ROOT:
            a = np.sqrt(a)
        elif operation == SINGLE:
            a = np.float64(np.float32(a))
        elif operation == FLOOR:
            a = np.floor(a) + 0.0
        elif operation == LOOKUP:
            a = numbers[~second + int(a)]
        elif operation == FORBID:
            out, a = out + int(a), 0.0
        elif operation == OPEN:
            for flag in range(int(a)):
                frame[out + flag] = 1.0
            continue
        elif operation == FAIL:
            return NO_ACTION
        elif operation == DEFINE and out < given:
            continue
        if not abs(a) <= LARGEST:
            return at
        frame[np.uint32(out)] = a
    return 0


@kernel(_nrt=False, nogil=False)
def decide(code: np.ndarray, numbers: np.ndarray, frame: np.ndarray, state: np.ndarray, masked: bool, rule: int) -> int:
    """A whole step in one call: the choice, which follows the place of the `rule`; or else ~status, or -1 for none."""
    for index in range(min(len(state), rule)):
        frame[index] = state[index]
    status = execute(code, numbers, frame, np.int64(masked), len(code), len(state))
    return ~max(status, 0) if status else int(frame[rule + 1])


@kernel
def execute_rows(
    code: np.ndarray, numbers: np.ndarray, frames: np.ndarray, at: int, stop: int, given: int, status: np.ndarray
) -> None:
    """`execute` on each frame that has not failed yet."""
    for row in range(len(frames)):
        if status[row] == 0:
            status[row] = execute(code, numbers, frames[row], at, stop, given)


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
        self.code = [[OPEN, self._flags, self._operand(Constant(float(flags))), 0]]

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
                code.append([FORBID, self._flags, self._operand(statement.flag), 0])
            elif isinstance(statement, Section):
                if not isinstance(statement.about, str):
                    self.sections.append((len(code), statement.about))
                self.add(statement.body)
            elif isinstance(statement, For):
                self._assign(statement.counter, ZERO)
                top, counter = len(code), self.place(statement.counter)
                self.add(statement.body)
                code.append([ADD, counter, counter, self._operand(ONE)])
                code.append([AT_MOST, top, self._operand(Constant(float(statement.times))), counter])
            else:
                assert isinstance(statement, Fail)
                code.append([FAIL, 0, 0, 0])

    def _assign(self, target: Local | Variable, value: Value) -> None:
        if isinstance(target, Variable):
            self.code.append([DEFINE, target.index, self._operand(value), 0])
            return
        if target is RULE and value.value > 0:
            self.verdicts.append(len(self.code))
        operand = self._operand(value)
        if isinstance(value, Operation | Lookup):
            self.code[-1][1] = self.place(target)
        else:
            self.code.append([MOVE, self.place(target), operand, 0])

    def _if(self, statement: If) -> None:
        exits = []
        for branch in statement.branches:
            if branch.line is not None:
                self.sections.append((len(self.code), branch.line))
                self.entries.append(len(self.code))
            misses = self._checks(branch.checks)
            self.add(branch.body)
            if branch is not statement.branches[-1]:
                exits.append(self._emit(JUMP))
            self._land(misses)
        self._land(exits)

    def _checks(self, checks: Sequence[Check]) -> list[list[int]]:
        """The jumps that are taken where the checks fail."""
        misses = []
        for check in checks:
            if isinstance(check, Allowed):
                misses.append(self._emit(ALLOWED, self._operand(check.flag), self._flags))
            elif isinstance(check, Comparison):
                pair = self._operand(check.left), self._operand(check.right, 1)
                misses.append(self._emit(_TESTS[check.operator], *(pair[::-1] if ">" in check.operator else pair)))
            elif isinstance(check, Unless):
                passes = self._checks(check.checks)
                misses.append(self._emit(JUMP))
                self._land(passes)
            else:
                value = check.feature if isinstance(check, Condition) else self._operand(check.of)
                misses += self._within(value, check.spans)
        return misses

    def _within(self, value: int, spans: Sequence[tuple[float, float]]) -> list[list[int]]:
        hits: list[list[int]] = []
        misses = [] if spans else [self._emit(JUMP)]
        for place, (low, high) in enumerate(spans):
            if place:
                hits.append(self._emit(JUMP))
                self._land(misses)
            misses = [self._emit(AT_MOST, self._number(low), value)] if low > -inf else []
            misses += [self._emit(AT_MOST, value, self._number(high))] if high < inf else []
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
            self.code.append([LOOKUP, out, self._operand(value.index, depth), self._tables[value.table]])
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
