"""Actions whose parts are handled one by one, as statements: a wish moves to the nearest action that is allowed."""

from collections.abc import Iterator
from itertools import islice, product
from math import inf
from typing import Any

from resonant.rules.lowering.edges import edge
from resonant.rules.lowering.enumerated import Parts
from resonant.rules.lowering.nearest import Search, Zone, rounded
from resonant.rules.lowering.statements import (
    COUNTER,
    ONE,
    RULE,
    ZERO,
    Allowed,
    Assign,
    Check,
    Fail,
    For,
    Forbid,
    Local,
    Section,
    Statement,
    Unless,
    Value,
    apply,
    clamp,
    compare,
    in_precision,
    shifted,
    when,
    within,
)
from resonant.rules.rule import Limit, Region, Rule, Veto
from resonant.spaces.formula import Condition, Constant
from resonant.spaces.task import Task

MAX_BOXES = 1024  # that one region of a NEVER line may come to


class Separate(Parts):
    """A NEVER line narrows a free part's bounds, or clears a listed part's flags, or else marks out a zone."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.lows = [Local(f"low_{stem}") for stem in self.stems]
        self.highs = [Local(f"high_{stem}") for stem in self.stems]
        self._free = [part for part, levels in enumerate(self.actions.levels) if not levels]
        self._listed = [part for part, levels in enumerate(self.actions.levels) if levels]
        self._zones: list[Zone] = []
        self._bounds = 0  # locals that hold a zone's bounds

    def start(self) -> list[Statement]:
        steps: list[Statement] = [Assign(zone.is_active, ZERO) for zone in self._zones]
        steps += [Assign(last, ZERO) for zone in self._zones for _, last in zone.edges if isinstance(last, Local)]
        for part in self._free:
            steps.append(Assign(self.lows[part], Constant(float(self.actions.low[part]))))
            steps.append(Assign(self.highs[part], Constant(float(self.actions.high[part]))))
        return [Section("The action's own bounds.", steps)] if steps else []

    def forbid(self, veto: Veto) -> list[Statement]:
        steps: list[Statement] = []
        for region in veto.actions:
            assert isinstance(region, tuple)
            boxes = list(islice(product(*(self._ways(test, veto) for test in region)), MAX_BOXES + 1))
            if len(boxes) > MAX_BOXES:
                raise ValueError(f"a NEVER line marks out more than the limit of {MAX_BOXES:,} separate ranges")
            for box in boxes:
                steps += self._box(tuple(test for way in box for test in way), veto)
        return steps

    def attempt(self, rule: Rule) -> tuple[list[Statement], list[Check], list[Statement]]:
        """What works out the rule's action, what must hold for it to be taken, and what takes it."""
        assert isinstance(rule.action, tuple)
        steps: list[Statement] = []
        checks: list[Check] = []
        for part, formula in enumerate(rule.action):
            value = self.memory.value(formula, rule)
            if self.actions.levels[part]:
                finding, place = self.level_of(part, value)
                steps += finding
                checks.append(Allowed(shifted(place, self.actions.starts[part])))
                value = self.level(part, place)
            steps.append(Assign(self.outputs[part], value))
        if not checks:
            return [], [], steps
        fixed = (zone for zone in self._zones if all(self.actions.levels[part] for part in zone.parts))
        return steps, [*checks, *(Unless(zone.checks) for zone in fixed)], []

    def first_left(self) -> list[Statement]:
        """Free parts stay as ELSE wished them."""
        firsts = (Assign(self.outputs[part], Constant(self.actions.levels[part][0])) for part in self._listed)
        return [*firsts, Assign(RULE, Constant(-1.0))] if self._listed else []

    def settle(self) -> list[Statement]:
        search = Search(self, self.lows, self.highs)
        steps: list[Statement] = []
        for part in self._listed:
            steps += search.run([part], [])
        groups = search.groups(self._zones)
        for part in self._free:
            low, high, out = self.lows[part], self.highs[part], self.outputs[part]
            steps.append(when([compare(low, ">", high)], Fail()))
            if any(part in parts for parts, _ in groups):
                steps.append(Assign(search.wishes[part], clamp(out, low, high)))
            steps.append(Assign(out, rounded(self.actions.parts[part], clamp(out, low, high))))
        for parts, zones in groups:
            steps += search.run(parts, zones)
        return steps

    def _ways(self, test: Limit | Condition, veto: Veto) -> Iterator[tuple[Any, ...]]:
        """The ways to meet a test. For a free part, each is one or two of ``(part, inequality, value)``."""
        part = test.part if isinstance(test, Limit) else test.feature
        if self.actions.levels[part]:
            yield (test,)
        elif isinstance(test, Condition):
            for low, high in test.spans:
                ends = ((">=", low), ("<=", high))
                yield tuple((part, sign, Constant(end)) for sign, end in ends if abs(end) < inf)
        else:
            bound = self.memory.value(test.bound, veto)
            if test.operator == "!=":
                yield from (((part, sign, in_precision(self.actions.parts[part], bound)),) for sign in "<>")
            else:
                yield tuple((part, sign, bound) for sign in {"=": (">=", "<=")}.get(test.operator, [test.operator]))

    def _box(self, box: Region | tuple[Any, ...], veto: Veto) -> list[Statement]:
        if len(box) == 1 and type(box[0]) is tuple:
            part, sign, bound = box[0]
            steps, last = edge(self.actions.parts[part], sign, bound, Local("edge"))
            name, side = ("MIN", self.highs[part]) if sign[0] == ">" else ("MAX", self.lows[part])
            return [*steps, Assign(side, apply(name, side, last))]
        parts = sorted({test.part if isinstance(test, Limit) else test[0] for test in box})
        is_flags = len(parts) == 1 and bool(self.actions.levels[parts[0]])
        steps, checks, edges = [], [], []
        for test in box:
            part = test.part if isinstance(test, Limit) else test[0]
            value = self.level(part, COUNTER) if is_flags else self.outputs[part]
            if isinstance(test, Condition):
                checks.append(within(value, test.spans))
                continue
            self._bounds += 1
            target: Value = Local(f"bound_{self._bounds}")
            if isinstance(test, Limit):
                steps.append(self.listed_bound(test, veto, target))
                checks.append(compare(value, test.operator, target))
            else:
                finding, target = edge(self.actions.parts[part], test[1], test[2], target)
                steps += finding
                checks.append(compare(value, test[1][0], target))
                edges.append((part, target))
        if is_flags:
            clear = Forbid(shifted(COUNTER, self.actions.starts[parts[0]]))
            return [*steps, For(COUNTER, len(self.actions.levels[parts[0]]), [when(checks, clear)])]
        if not box:
            return [Fail()]
        self._zones.append(Zone(Local(f"never_{len(self._zones) + 1}"), parts, checks, edges))
        return [*steps, Assign(self._zones[-1].is_active, ONE)]
