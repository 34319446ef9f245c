"""What the exports share. A user's text reaches them only as a comment or as a cleaned, prefixed identifier."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf

from resonant.rules.printer import format_bound, format_number, format_value, quoted
from resonant.rules.rule import Condition
from resonant.rules.spans import Span, tidy
from resonant.spaces.features import Feature
from resonant.spaces.task import Task


@dataclass(frozen=True)
class Dialect:
    """How a language writes a test."""

    both: str
    either: str
    true: str
    false: str
    reading: Callable[[Feature, str], str]  # a feature's value, from the name of its index
    literal: Callable[[Feature, str], str]  # a decimal, in the feature's precision


class Code:
    """A task's features and actions as named constants, and conditions as expressions."""

    def __init__(self, task: Task, dialect: Dialect) -> None:
        self._task, self._dialect = task, dialect
        self.features = _identifiers("FEATURE", task.features.names)
        named = task.actions.is_simple and task.actions.parts[0].labels
        self.actions = _identifiers("ACTION", named or map(str, range(len(task.actions))))

    def described_features(self) -> list[tuple[str, int, str]]:
        """Each feature's constant, its index, and what a reader must know of its values."""
        pairs = zip(self.features, self._task.features, strict=True)
        return [(name, index, _describe(feature)) for index, (name, feature) in enumerate(pairs)]

    def action_values(self) -> list[list[str]]:
        actions = self._task.actions
        return [list(map(format_number, actions.parts, row)) for row in actions.table.tolist()]

    def test(self, conditions: Sequence[Condition], first: Sequence[str] = ()) -> str:
        """An expression that is true where the `first` expressions and all the conditions are."""
        dialect, tests = self._dialect, list(first)
        for index, spans in conditions:
            ways = [self._within(index, span) for span in tidy(self._task.features[index], spans)]
            if len(ways) > 1:
                terms = (way[0] if len(way) == 1 else f"({dialect.both.join(way)})" for way in ways)
                tests.append(f"({dialect.either.join(terms)})")
            else:
                tests += ways[0] if ways else [dialect.false]
        return dialect.both.join(tests) or dialect.true

    def _within(self, index: int, span: Span) -> list[str]:
        feature, (low, high) = self._task.features[index], span
        if low == high:
            bounds = [("==", format_number(feature, low))]
        else:
            bounds = [format_bound(feature, end, side) for end, side in ((low, ">"), (high, "<")) if abs(end) < inf]
        reading = self._dialect.reading(feature, self.features[index])
        return [f"{reading} {operator} {self._dialect.literal(feature, number)}" for operator, number in bounds]


def _identifiers(prefix: str, names: Iterable[str]) -> list[str]:
    identifiers: dict[str, None] = {}
    for index, name in enumerate(names):
        identifier = f"{prefix}_{'_'.join(re.findall('[A-Za-z0-9]+', name)).upper()[:40] or index}"
        while identifier in identifiers:
            identifier += f"_{index}"
        identifiers[identifier] = None
    return list(identifiers)


def _describe(feature: Feature) -> str:
    if feature.labels:
        values = (feature.low + step for step in range(len(feature.labels)))
        return f"{quoted(feature.name)}: " + ", ".join(f"{v:.0f} is {format_value(feature, v)}" for v in values)
    whole = f": a whole number from {feature.low:.0f} to {feature.high:.0f}"
    return quoted(feature.name) + (whole if feature.kind == "category" else "")
