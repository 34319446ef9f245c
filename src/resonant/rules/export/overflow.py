"""Which formulas could overflow, so that an export tests only those."""

from math import inf
from sys import float_info
from typing import Any

from resonant.rules.lowering.statements import FAR, Local, Lookup
from resonant.spaces.features import MAX_MAGNITUDE
from resonant.spaces.formula import Change, Constant, Duration, Formula, LastAction, Operation, Previous, Sum, Variable
from resonant.spaces.task import Task

SAFE = 1e300  # leaves room for the rounding of these estimates


def is_guarded(value: Operation) -> bool:
    """Whether an export calls a function for this operation, which tests its own result."""
    divisor = value.operands[-1]
    return value.operator == "SQRT" or (value.operator == "/" and not (isinstance(divisor, Constant) and divisor.value))


class Magnitudes:
    def __init__(self, task: Task, cells: dict[Local, Formula | None]) -> None:
        self._recalled = {name: formula for cell, formula in cells.items() for name in (cell.name, f"next_{cell.name}")}
        self._known: dict[int, tuple[Any, float]] = {}  # by id, with the node so that the id stays its own
        self._variables = [MAX_MAGNITUDE] * len(task.features)
        for let in task.lets:
            self._variables.append(self._of(let.formula))

    def may_overflow(self, value: Any) -> bool:
        """An overflow shows in the result of all these operators, so only the outermost needs a test."""
        is_arithmetic = isinstance(value, Operation) and value.operator in ("+", "-", "*", "/", "NEG", "ABS")
        return is_arithmetic and not is_guarded(value) and self._of(value) > SAFE and self._computes(value)

    def _computes(self, value: Operation) -> bool:
        return value.operator not in ("NEG", "ABS") or self.may_overflow(value.operands[0])

    def _of(self, node: Any) -> float:
        if id(node) not in self._known:
            size = self._estimate(node)
            self._known[id(node)] = node, size if size <= SAFE else inf
        return self._known[id(node)][1]

    def _estimate(self, node: Any) -> float:
        match node:
            case Constant():
                return abs(node.value)
            case Variable():
                return self._variables[node.index]
            case Local():
                return self._of(self._recalled.get(node.name))
            case Previous():
                return max(self._of(node.of), self._of(node.start))
            case LastAction():
                return self._of(node.start)
            case Change():
                return 2 * self._of(node.of)
            case Sum():
                return max(self._of(node.low), self._of(node.high))
            case Duration() | Lookup() | None:
                return FAR  # as are the other locals, wherever they are calculated with
        sizes = [self._of(each) for each in node.operands]
        if node.operator == "SQRT":
            return min(sizes[0], float_info.max) ** 0.5
        if inf in sizes or is_guarded(node):
            return inf
        if node.operator in ("*", "/"):
            return sizes[0] * sizes[1] if node.operator == "*" else sizes[0] / sizes[1]
        return sum(sizes) + 1 if node.operator in ("+", "-", "FLOOR") else max(sizes)
