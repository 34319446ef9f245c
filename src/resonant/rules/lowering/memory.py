"""LET lines and the past, as statements. They run at every step, whichever rule then decides."""

from math import inf
from typing import Any

from resonant.rules.lowering.statements import (
    ONE,
    ZERO,
    Assign,
    Branch,
    Check,
    If,
    Local,
    Section,
    Statement,
    Value,
    apply,
    compare,
    in_precision,
    when,
    within,
)
from resonant.rules.rule import Line
from resonant.spaces.formula import (
    Change,
    Condition,
    Constant,
    Duration,
    Formula,
    LastAction,
    Operation,
    Previous,
    Sum,
    Test,
    Variable,
    Within,
    walk,
)
from resonant.spaces.task import Task

STARTED = Local("started")


class Memory:
    """Turns formulas into values with no past in them, and gathers the statements that keep that past.

    `cells` are all that lasts from one step to the next, and are zero at an episode's start. They change for good
    only in `remember`, so a step that fails leaves them as they were.
    """

    def __init__(self, task: Task, outputs: list[Local]) -> None:
        self._task, self._outputs = task, outputs
        self.sense: list[Statement] = []
        self.remember: list[Statement] = []
        self.cells: dict[Local, Formula | None] = {}  # and what each is kept for
        self._known: dict[Any, Local] = {}
        for index, let in enumerate(task.lets, len(task.features)):
            self.sense.append(Section(let, [Assign(Variable(index), self.value(let.formula, let))]))

    def value(self, formula: Formula, line: Line) -> Value:
        if isinstance(formula, Constant | Variable):
            return formula
        if isinstance(formula, Operation):
            return Operation(formula.operator, tuple([self.value(each, line) for each in formula.operands]))
        if isinstance(formula, Change):
            return apply("-", self.value(formula.of, line), self.value(Previous(formula.of), line))
        # Equal formulas share a cell, unless tuning could part them.
        key = formula, *(id(each) for each in walk(formula) if isinstance(each, Constant) and each.tunable)
        if key not in self._known:
            self._known[key] = self._recall(formula, line)
        return self._known[key]

    def checks(self, tests: tuple[Test, ...], line: Line) -> list[Check]:
        return [test if type(test) is Condition else self._check(test, line) for test in tests]

    def _check(self, test: Any, line: Line) -> Check:
        if isinstance(test, Within):
            return within(self.value(test.of, line), test.spans)
        left, right = self._facing(test.left, test.right, line), self._facing(test.right, test.left, line)
        return compare(left, test.operator, right)

    def _facing(self, side: Formula, other: Formula, line: Line) -> Value:
        if isinstance(side, Constant) and isinstance(other, Variable):
            return in_precision(self._task.variables[other.index], side)
        return self.value(side, line)

    def _recall(self, node: Previous | LastAction | Sum | Duration, line: Line) -> Local:
        if isinstance(node, Duration):
            checks = self.checks(node.conditions, line)
            cell, now = self._new_cell("duration", node)
            counted = Branch(checks, [Assign(now, apply("+", cell, 1))])
            self._keep(line, [If([counted, Branch([], [Assign(now, ZERO)])])], cell, now)
            return now
        if isinstance(node, Sum):
            added = self.value(node.of, line)
            limits = [(name, end) for name, end in (("MAX", node.low), ("MIN", node.high)) if not _is_infinite(end)]
            limits = [(name, self.value(end, line)) for name, end in limits]
            cell, now = self._new_cell("sum", node)
            total = apply("+", cell, added)
            for name, end in limits:
                total = apply(name, total, end)
            self._keep(line, [Assign(now, total)], cell, now)
            return now
        start = node.start and self.value(node.start, line)
        steps: list[Statement] = []
        if isinstance(node, LastAction):
            cell, present = self._new_cell("previous", node)[0], self._outputs[node.part]
            start = start or Constant(float(self._task.actions.resting[node.part]))
        else:
            present = self.value(node.of, line)
            cell, now = self._new_cell("previous", node)
            if not isinstance(present, Variable):
                steps, present = [Assign(now, present)], now
        steps.append(when([compare(STARTED, "=", ZERO)], Assign(cell, start or present)))
        self._keep(line, steps, cell, present)
        return cell

    def _new_cell(self, kind: str, node: Formula) -> tuple[Local, Local]:
        """A cell, and a local for what it will hold next."""
        if not self.cells:
            self.cells[STARTED] = None
            self.remember.append(Assign(STARTED, ONE))
        cell = Local(f"{kind}_{len(self.cells)}")
        self.cells[cell] = node
        return cell, Local(f"next_{cell.name}")

    def _keep(self, line: Line, steps: list[Statement], cell: Local, value: Value) -> None:
        self.sense.append(Section(line, steps))
        self.remember.append(Assign(cell, value))


def _is_infinite(formula: Formula) -> bool:
    return isinstance(formula, Constant) and abs(formula.value) == inf
