"""Enumerated actions as statements: NEVER lines clear flags, and a rule whose action has none is skipped."""

from itertools import pairwise

import numpy as np

from resonant.rules.lowering.memory import Memory
from resonant.rules.lowering.statements import (
    CHOICE,
    COUNTER,
    RULE,
    ZERO,
    Allowed,
    Assign,
    Check,
    For,
    Forbid,
    Local,
    Lookup,
    Statement,
    Value,
    apply,
    compare,
    in_precision,
    stems,
    when,
    within,
)
from resonant.rules.rule import Limit, Region, Rule, Veto
from resonant.spaces.features import Feature
from resonant.spaces.formula import Condition, Constant
from resonant.spaces.task import Task

SPELT_OUT = 16  # more forbidden actions than this are found by a loop, which keeps the code short


class Parts:
    """What both kinds of action share: a local for each part, constant tables, and formulas on parts with levels."""

    def __init__(self, task: Task) -> None:
        self.actions = task.actions
        self.stems = stems(part.name for part in task.actions.parts)
        self.outputs = [Local(f"out_{stem}") for stem in self.stems]
        self.memory = Memory(task, self.outputs)
        self.tables: dict[str, tuple[float, ...]] = {}

    def lookup(self, name: str, values: tuple[float, ...], index: Value) -> Lookup:
        self.tables[name] = values
        return Lookup(name, index)

    def level(self, part: int, place: Value) -> Value:
        """The value of the part's level with this number."""
        levels = self.actions.levels[part]
        if isinstance(place, Constant):
            return Constant(levels[int(place.value)])
        return (
            place if levels == tuple(range(len(levels))) else self.lookup(f"levels_{self.stems[part]}", levels, place)
        )

    def level_of(self, part: int, value: Value) -> tuple[list[Statement], Value]:
        """Statements, and the number of the level nearest to the value; of two that are as near, the higher."""
        levels, place, out = self.actions.levels[part], Local(f"level_{self.stems[part]}"), self.outputs[part]
        middles = tuple((low + high) / 2 for low, high in pairwise(levels))
        if isinstance(value, Constant) and not value.tunable:
            return [], Constant(float(np.searchsorted(middles, value.value, side="right")))
        steps: list[Statement] = [Assign(out, value), Assign(place, ZERO)]
        if middles:
            passed = compare(out, ">=", self.lookup(f"middles_{self.stems[part]}", middles, COUNTER))
            steps.append(For(COUNTER, len(middles), [when([passed], Assign(place, apply("+", COUNTER, 1)))]))
        return steps, place

    def listed_bound(self, limit: Limit, veto: Veto, target: Local) -> Assign:
        """A lone number is read in the part's precision, as the levels were."""
        part: Feature = self.actions.parts[limit.part]
        bound = self.memory.value(limit.bound, veto)
        return Assign(target, in_precision(part, bound) if isinstance(bound, Constant) else bound)


class Enumerated(Parts):
    def start(self) -> list[Statement]:
        return []

    def forbid(self, veto: Veto) -> list[Statement]:
        steps: list[Statement] = []
        for action in veto.actions:
            steps += self._region(action, veto) if isinstance(action, tuple) else [Forbid(Constant(float(action)))]
        return steps

    def attempt(self, rule: Rule) -> tuple[list[Statement], list[Check], list[Statement]]:
        """What works out the rule's action, what must hold for it to be taken, and what takes it."""
        if not isinstance(rule.action, tuple):
            index = Constant(float(rule.action))
            return [], [Allowed(index)], [Assign(CHOICE, index)]
        steps: list[Statement] = []
        for part, formula in enumerate(rule.action):
            finding, place = self.level_of(part, self.memory.value(formula, rule))
            total = apply("+", apply("*", CHOICE, len(self.actions.levels[part])), place) if part else place
            steps += [*finding, Assign(CHOICE, total)]
        return steps, [Allowed(CHOICE)], []

    def first_left(self) -> list[Statement]:
        taken = Assign(CHOICE, COUNTER), Assign(RULE, Constant(-1.0))
        return [For(COUNTER, len(self.actions), [when([compare(RULE, "=", ZERO), Allowed(COUNTER)], *taken)])]

    def settle(self) -> list[Statement]:
        return [Assign(out, self._value(part, CHOICE)) for part, out in enumerate(self.outputs)]

    def _value(self, part: int, index: Value) -> Value:
        values = tuple(self.actions.table[:, part].tolist())
        return (
            index if values == tuple(range(len(values))) else self.lookup(f"values_{self.stems[part]}", values, index)
        )

    def _region(self, region: Region, veto: Veto) -> list[Statement]:
        if not any(isinstance(test, Limit) for test in region):
            inside = np.ones(len(self.actions), bool)
            for part, spans in region:  # type: ignore[misc]
                column = self.actions.table[:, part]
                inside &= np.any([(low <= column) & (column <= high) for low, high in spans], axis=0)
            if inside.sum() <= SPELT_OUT:
                return [Forbid(Constant(float(index))) for index in np.flatnonzero(inside)]
        steps: list[Statement] = []
        checks: list[Check] = []
        for test in region:
            if isinstance(test, Condition):
                checks.append(within(self._value(test.feature, COUNTER), test.spans))
            else:
                bound = Local(f"bound_{len(steps) + 1}")
                steps.append(self.listed_bound(test, veto, bound))
                checks.append(compare(self._value(test.part, COUNTER), test.operator, bound))
        return [*steps, For(COUNTER, len(self.actions), [when(checks, Forbid(COUNTER))])]
