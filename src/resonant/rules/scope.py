"""Reading names, and plain conditions on them as spans that are exact in each one's precision."""

import re
from collections.abc import Iterable, Sequence
from math import inf
from unicodedata import normalize

from resonant.messages import suggestion
from resonant.rules import spans as sets
from resonant.rules.printer import quoted
from resonant.rules.syntax import DECIMAL_COMMA, Mistake, Token, is_number, number, spelling
from resonant.spaces.features import Feature
from resonant.spaces.formula import Condition, Span, Spans

_COMMA_AND_DIGIT = re.compile(r",\d")


def folded(name: str) -> str:
    return name.casefold() if name.isascii() else normalize("NFC", name).casefold()


class Vocabulary:
    """Names that are found whatever their letter case."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names: list[str] = []
        self._places: dict[str, int] = {}
        for name in names:
            self.add(name)

    def add(self, name: str) -> None:
        self._places[folded(name)] = self._places[quoted(name)] = len(self.names)
        self.names.append(name)

    def find(self, token: Token) -> int | None:
        place = self._places.get(token.value)
        return self._places.get(folded(spelling(token))) if place is None else place

    def unknown(self, token: Token, complaint: str) -> Mistake:
        return Mistake(token, f"{complaint} {token[:200]}; {suggestion(token, map(quoted, self.names))}")


class Scope:
    """A task's variables, or the parts of its actions."""

    def __init__(self, noun: str, features: Iterable[Feature], text: str) -> None:
        self._noun, self._text = noun, text
        self.features = list(features)
        self.names = Vocabulary(feature.name for feature in self.features)
        self._labels: dict[tuple[str, ...], Vocabulary] = {}

    def add(self, feature: Feature) -> None:
        self.features.append(feature)
        self.names.add(feature.name)

    def find(self, piece: object) -> int | None:
        return self.names.find(piece) if isinstance(piece, Token) and piece.type == "NAME" else None

    def index(self, token: Token) -> int:
        if (index := self.names.find(token)) is None:
            raise self.names.unknown(token, f"there is no {self._noun}")
        return index

    def labels(self, feature: Feature) -> Vocabulary:
        if feature.labels not in self._labels:
            self._labels[feature.labels] = Vocabulary(feature.labels)
        return self._labels[feature.labels]

    def is_label(self, feature: Feature, piece: object) -> bool:
        return bool(feature.labels) and isinstance(piece, Token) and self.labels(feature).find(piece) is not None

    def value(self, feature: Feature, token: Token) -> float:
        """What a number or a value's name means to this feature."""
        place = self.labels(feature).find(token) if feature.labels else None
        if not is_number(token):
            if place is not None:
                return feature.low + place
            if feature.labels:
                complaint = f"{feature.name} has no value" if self._noun == "feature" else "there is no action"
                raise self.labels(feature).unknown(token, complaint)
            raise Mistake(token, f"{feature.name} takes a number, not {token[:200]}")
        value = sets.nearest(feature, number(token))
        if feature.is_real and "." not in token and _COMMA_AND_DIGIT.match(self._text, token.end_pos or 0):
            raise Mistake(token, DECIMAL_COMMA)
        if place is None:
            return value
        if feature.low <= value <= feature.high and value % 1 == 0 and value != feature.low + place:
            other = quoted(feature.labels[int(value - feature.low)])
            raise Mistake(token, f'{token} is a name here, and also the number of {other}; write "{token}" or {other}')
        return feature.low + place

    def compared(self, feature: Feature, tests: Sequence[tuple[str, float]]) -> Spans:
        """The values that compare so with each of these."""
        if tests[0][0] == "!=":
            return sets.complement(feature, sets.tidy(feature, [(tests[0][1], tests[0][1])]))
        ends = [_span(feature, *test) for test in tests]
        return sets.tidy(feature, ends if len(ends) == 1 else [(max(ends)[0], min(high for _, high in ends))])

    def merged(self, found: Sequence[tuple[Condition, Token]]) -> list[Condition]:
        """One condition for each name among these."""
        by_index: dict[int, list[Spans]] = {}
        for (index, spans), _ in found:
            by_index.setdefault(index, []).append(spans)
        conditions = []
        for index, all_spans in by_index.items():
            feature = self.features[index]
            spans = all_spans[0] if len(all_spans) == 1 else sets.intersection(feature, all_spans)
            if not spans:
                also = " and the others on it" if all(all_spans) else ""
                place = [token for condition, token in found if condition.feature == index][-1]
                raise Mistake(place, f"impossible condition: no value of {feature.name} meets this{also}")
            conditions.append(Condition(index, spans))
        return conditions


def _span(feature: Feature, operator: str, value: float) -> Span:
    if operator == "<":
        return -inf, sets.below(feature, value)
    if operator == ">":
        return sets.above(feature, value), inf
    return -inf if operator == "<=" else value, inf if operator == ">=" else value
