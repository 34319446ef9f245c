"""The search for the nearest action outside all forbidden zones, as statements.

Zones are boxes, so each part of the nearest action is either as wished or on a zone's edge: the search is exact.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import prod
from typing import NamedTuple

from resonant.messages import listing
from resonant.rules.lowering.enumerated import Parts
from resonant.rules.lowering.statements import (
    ONE,
    ZERO,
    Allowed,
    Assign,
    Branch,
    Check,
    Fail,
    For,
    If,
    Local,
    Statement,
    Unless,
    Value,
    apply,
    clamp,
    compare,
    shifted,
    when,
)
from resonant.spaces.features import Feature
from resonant.spaces.formula import Constant

MAX_CANDIDATES = 2**18  # at most 18 loops deep, which Python can still read, and milliseconds for a decision
MAX_ZONES = 256  # each candidate is held against all of them
LEAST, CLASH = Local("least"), Local("clash")
NOTHING_YET = Constant(1e300)


class Zone(NamedTuple):
    """Forbidden actions that neither one part's bounds nor its flags can express."""

    is_active: Local
    parts: list[int]
    inside: list[Check]  # on the parts' locals
    edges: list[tuple[int, Value]]  # a free part, and a value of it that is just outside

    @property
    def checks(self) -> list[Check]:
        return [compare(self.is_active, "=", ONE), *self.inside]


def rounded(part: Feature, value: Value) -> Value:
    """The part's nearest value. Halves of a whole number go up."""
    if not part.is_real:
        return apply("FLOOR", apply("+", value, 0.5))
    return apply("SINGLE", value) if part.kind == "float32" else value


class Search:
    def __init__(self, parts: Parts, lows: list[Local], highs: list[Local]) -> None:
        self._parts, self._actions, self._lows, self._highs = parts, parts.actions, lows, highs
        self.wishes, self._best, self._costs, self._counters = (
            [Local(f"{role}_{stem}") for stem in parts.stems] for role in ("wish", "best", "cost", "try")
        )

    @staticmethod
    def groups(zones: Sequence[Zone]) -> list[tuple[list[int], list[Zone]]]:
        """The sets of parts that zones tie together, each with its zones."""
        if len(zones) > MAX_ZONES:
            raise ValueError(f"the NEVER lines mark out more than the limit of {MAX_ZONES} bands and joint ranges")
        sets: list[set[int]] = []
        for zone in zones:
            joined = set(zone.parts).union(*(each for each in sets if each & set(zone.parts)))
            sets = [*(each for each in sets if not each & joined), joined]
        return [(sorted(each), [zone for zone in zones if zone.parts[0] in each]) for each in sets]

    def run(self, parts: list[int], zones: list[Zone]) -> list[Statement]:
        """Move these parts to the nearest values that their flags, their bounds and the zones allow."""
        outputs, levels = self._parts.outputs, self._actions.levels
        edges = {part: [edge for zone in zones for at, edge in zone.edges if at == part] for part in parts}
        if prod(max(len(levels[part]), len(edges[part]) + 1, 2) for part in parts) > MAX_CANDIDATES:
            raise ValueError(
                f"the NEVER lines tie {listing(self._actions.parts[part].name for part in parts)} together in more "
                f"than the limit of {MAX_CANDIDATES:,} ways; limit each part on a line of its own where you can"
            )
        found = [Assign(LEAST, self._costs[parts[-1]]), *(Assign(self._best[part], outputs[part]) for part in parts)]
        body: list[Statement] = [when([Unless(zone.checks) for zone in zones], *found)]
        for place, part in reversed(list(enumerate(parts))):
            distance = self._distance(part, len(parts))
            cost = Assign(self._costs[part], apply("+", self._costs[parts[place - 1]], distance) if place else distance)
            body = [self._each(part, edges[part], [cost, when([compare(self._costs[part], "<", LEAST)], *body)])]
        steps = [
            *(Assign(self.wishes[part], outputs[part]) for part in parts if levels[part]),
            Assign(LEAST, NOTHING_YET),
            *body,
            when([compare(LEAST, "=", NOTHING_YET)], Fail()),
            *(Assign(outputs[part], self._best[part]) for part in parts),
        ]
        if not zones:
            return steps
        clashes = If([Branch(zone.checks, [Assign(CLASH, ONE)]) for zone in zones])
        return [Assign(CLASH, ZERO), clashes, when([compare(CLASH, "=", ONE)], *steps)]

    def _each(self, part: int, edges: list[Value], body: list[Statement]) -> For:
        counter, out = self._counters[part], self._parts.outputs[part]
        if levels := self._actions.levels[part]:
            is_allowed = Allowed(shifted(counter, self._actions.starts[part]))
            return For(counter, len(levels), [when([is_allowed], Assign(out, self._parts.level(part, counter)), *body)])
        candidates = [
            Branch([compare(counter, "=", Constant(float(place)))], [Assign(out, value)])
            for place, value in enumerate([self.wishes[part], *edges])
        ]
        held = rounded(self._actions.parts[part], clamp(out, self._lows[part], self._highs[part]))
        return For(counter, len(candidates), [If(candidates), Assign(out, held), *body])

    def _distance(self, part: int, count: int) -> Value:
        """Free parts move by shares of their ranges. A listed part changes only where no such move will do."""
        move = apply("-", self._parts.outputs[part], self.wishes[part])
        if count == 1:
            return apply("ABS", move)
        if levels := self._actions.levels[part]:
            gap = min((high - low for low, high in pairwise(levels)), default=1.0)
            return apply("*", apply("/", apply("ABS", move), gap), count)
        share = apply("/", move, float(self._actions.high[part] - self._actions.low[part]) or 1.0)
        return apply("*", share, share)
