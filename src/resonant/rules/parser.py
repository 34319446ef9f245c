"""What rule text means for a task: names become features and actions, and comparisons become spans."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from math import inf
from typing import Any
from unicodedata import normalize

import numpy as np

from resonant.messages import listing, suggestion
from resonant.rules import spans as sets
from resonant.rules.declarations import check_version, in_words_of, read_header
from resonant.rules.printer import format_value, quoted
from resonant.rules.rule import MAX_RULES, Condition, Rule, Veto
from resonant.rules.spans import Span, Spans
from resonant.rules.syntax import DECIMAL_COMMA, Membership, Mistake, Statement, Token, number, spelling, statements
from resonant.spaces.actions import Actions
from resonant.spaces.features import MAX_MAGNITUDE, Feature
from resonant.spaces.source import Env, Source, check_fixed_units, make
from resonant.spaces.task import Task

_SYNONYMS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_MIRRORED = str.maketrans("<>≤≥", "><≥≤")
_RULE_START = re.compile(r"(?im)^[^\S\n]*(?:if|else|never)\b")
_COMMA_AND_DIGIT = re.compile(r",\d")
LEVEL_TOLERANCE = 1e-3  # of a continuous action's range, so that 0.333 names the level 0.3333333


def parse(text: str, env: Env | Task | None, origin: str, **naming: Any) -> tuple[Task, list[Rule], list[Veto]]:
    """The task, rules and NEVER lines of a text. `origin` is its file's name, for errors."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n") + "\n"
    try:
        check_version(text)
        if text.count("\n") > MAX_RULES and len(_RULE_START.findall(text)) > MAX_RULES:
            raise Mistake(0, f"there are more rules here than the limit of {MAX_RULES:,}")
        lines = statements(text)
        source, header = read_header([line for line in lines if line.kind not in ("rule", "otherwise", "veto")])
        try:
            task, wording = _settle(source, header, env, {k: v for k, v in naming.items() if v is not None})
        except ValueError as error:
            raise ValueError(f"{origin and origin + ': '}{error}") from None
        reader = _Reader(wording, text)
        rules = [reader.rule(line) for line in lines if line.kind in ("rule", "otherwise")]
        return task, rules, [reader.veto(*line.parts) for line in lines if line.kind == "veto"]
    except Mistake as mistake:
        raise mistake.located(text, origin) from None


def _settle(source: Source | None, header: Task | None, env: Env | Task | None, naming: dict) -> tuple[Task, Task]:
    """The task that the rules will run on, and the same task under the names that the text uses."""
    if isinstance(env, Task) or (env is None and header):
        if naming:
            raise ValueError(f"{listing(naming)} can only be given along with an environment")
        task = env or header
        assert task is not None
    else:
        if env is None and source is None:
            raise ValueError(
                "these rules have no header, so name their task (--env on the command line, env= in Python)"
            )
        instance, source = (source.remake(), source) if env is None and source else make(env)  # type: ignore[arg-type]
        try:
            check_fixed_units(instance)
            task = Task.from_env(instance, source, **naming)
            if header and not naming:  # the file's own names and levels hold
                bound = header.bind(instance).at(instance, source)
                in_words_of(header, replace(task, actions=Actions(task.actions.parts, header.actions.levels)))
                return bound, bound
        finally:
            if instance is not env:
                instance.close()
    return task, task if header in (None, task) else in_words_of(header, task)


def _folded(name: str) -> str:
    return name.casefold() if name.isascii() else normalize("NFC", name).casefold()


class _Vocabulary:
    """Names that are found whatever their letter case."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._places = {_folded(name): place for place, name in enumerate(self.names)}
        self._places |= {quoted(name): place for place, name in enumerate(self.names)}

    def find(self, token: Token) -> int | None:
        place = self._places.get(token)
        return self._places.get(_folded(spelling(token))) if place is None else place

    def unknown(self, token: Token, complaint: str) -> Mistake:
        return Mistake(token, f"{complaint} {token[:200]}; {suggestion(token, map(quoted, self.names))}")


class _Scope:
    """Reads conditions on a task's features, or on the parts of its actions."""

    def __init__(self, noun: str, features: Sequence[Feature], text: str, levels: Sequence[Sequence[float]] = ()):
        self._noun, self._features, self._text, self._levels = noun, features, text, levels
        self._names = _Vocabulary(feature.name for feature in features)
        self._labels = [_Vocabulary(feature.labels) for feature in features]

    def conditions(self, tests: list[Any]) -> tuple[Condition, ...]:
        found: dict[int, list[Spans]] = {}
        places = {}
        for test in tests:
            index, spans = self._membership(test) if type(test) is Membership else self._comparison(test)
            found.setdefault(index, []).append(spans)
            places[index] = test[0]
        conditions = []
        for index, all_spans in found.items():
            feature = self._features[index]
            spans = all_spans[0] if len(all_spans) == 1 else sets.intersection(feature, all_spans)
            if not spans:
                also = " and the others on it" if all(all_spans) else ""
                raise Mistake(places[index], f"impossible condition: no value of {feature.name} meets this{also}")
            conditions.append(Condition(index, spans))
        return tuple(conditions)

    def value(self, index: int, token: Token) -> float:
        feature, labels = self._features[index], self._labels[index]
        if token.is_number:
            value = sets.nearest(feature, number(token))
            if (
                feature.is_real
                and _COMMA_AND_DIGIT.match(self._text, token.start_pos + len(token))
                and "." not in token
            ):
                raise Mistake(token, DECIMAL_COMMA)
            if feature.is_real and self._levels:
                levels = self._levels[index]
                level = min(levels, key=lambda level: abs(level - value))
                return level if abs(level - value) <= LEVEL_TOLERANCE * (levels[-1] - levels[0]) else value
            if not feature.labels or feature.low <= value <= feature.high or labels.find(token) is None:
                return value
        if (place := labels.find(token)) is not None:
            return feature.low + place
        if feature.labels:
            raise labels.unknown(token, f"{feature.name} has no value" if not self._levels else "there is no action")
        raise Mistake(token, f"{feature.name} takes a number, not {token[:200]}")

    def _index(self, token: Token) -> int:
        if (index := self._names.find(token)) is None:
            raise self._names.unknown(token, f"there is no {self._noun}")
        return index

    def _comparison(self, test: tuple[Token, ...]) -> tuple[int, Spans]:
        if len(test) == 5:
            first, left, name, right, last = test
            if not ({left, right} <= {"<", "<=", "≤"} or {left, right} <= {">", ">=", "≥"}):
                raise Mistake(right, "the two signs of a range must point the same way, as in 0 <= x < 1")
            index = self._index(name)
            one, other = self._span(index, left.translate(_MIRRORED), first), self._span(index, right, last)
            return index, sets.tidy(self._features[index], [(max(one[0], other[0]), min(one[1], other[1]))])
        name, sign, value = test
        operator = _SYNONYMS.get(sign, str(sign))
        if name.is_number or (self._names.find(name) is None and self._names.find(value) is not None):
            name, operator, value = value, operator.translate(_MIRRORED), name
        index = self._index(name)
        feature = self._features[index]
        spans = sets.tidy(feature, [self._span(index, operator, value)])
        if operator == "!=" and not spans:
            raise Mistake(value, f"{feature.name} has no value {value}")
        return index, sets.complement(feature, spans) if operator == "!=" else spans

    def _span(self, index: int, operator: str, token: Token) -> Span:
        feature, value = self._features[index], self.value(index, token)
        match operator:
            case "<":
                return -inf, sets.below(feature, value)
            case ">":
                return sets.above(feature, value), inf
            case "<=" | "≤":
                return -inf, value
            case ">=" | "≥":
                return value, inf
        return value, value

    def _membership(self, test: Membership) -> tuple[int, Spans]:
        index = self._index(test.name)
        feature, members = self._features[index], []
        for ends in test.members:
            members.append((self.value(index, ends[0]), self.value(index, ends[-1])))
            if not sets.tidy(feature, members[-1:]):
                raise Mistake(ends[0], f"impossible condition: {feature.name} has no value {' TO '.join(ends)}")
        spans = sets.tidy(feature, members)
        return index, sets.complement(feature, spans) if test.negated else spans


class _Reader:
    def __init__(self, task: Task, text: str) -> None:
        self._actions = task.actions
        self._features = _Scope("feature", list(task.features), text)
        self._parts = _Scope("action part", task.actions.parts, text, task.actions.levels)
        self._numbered = {tuple(row): index for index, row in enumerate(task.actions.table.tolist())}

    def rule(self, line: Statement) -> Rule:
        *tests, action, worth = line.parts
        conditions = self._features.conditions(tests[0]) if tests else ()
        actions = self._matching(action)
        if len(actions) > 1:
            varying = np.ptp(self._actions.table[actions], axis=0) > 0
            names = [part.name for part, varies in zip(self._actions.parts, varying, strict=True) if varies]
            raise Mistake(action[0][0], f"a rule takes one action; give one value for {listing(names)}")
        if worth is not None and not abs(number(worth)) <= MAX_MAGNITUDE:
            raise Mistake(worth, f"Q must be a finite number within ±{MAX_MAGNITUDE:g}")
        return Rule(conditions, actions[0], None if worth is None else number(worth))

    def veto(self, actions: list[Any], tests: list[Any] | None) -> Veto:
        barred = {index for action in actions for index in self._matching(action)}
        return Veto(self._features.conditions(tests or []), tuple(sorted(barred)))

    def _matching(self, action: Token | list[Any]) -> list[int]:
        """The actions that a name, a number or conditions on their parts describe: at least one."""
        parts, levels = self._actions.parts, list(self._actions.levels)
        if isinstance(action, Token):
            return [self._named(action)]
        for index, spans in self._parts.conditions(action):
            choices = levels[index]
            levels[index] = tuple(level for level in choices if sets.contains(spans, level))
            if not levels[index]:
                shown = listing(format_value(parts[index], level) for level in choices)
                raise Mistake(action[0][0], f"{parts[index].name} has no such level; choose from {shown}")
        return [self._numbered[row] for row in product(*levels)]

    def _named(self, token: Token) -> int:
        actions, part = self._actions, self._actions.parts[0]
        if actions.is_simple and (token.is_number or part.labels):
            if (index := self._numbered.get((self._parts.value(0, token),))) is not None:
                return index
        elif token.is_number and (value := number(token)).is_integer() and 0 <= value < len(actions):
            return int(value)
        fix = f"choose from {listing(actions.names)}" if actions.is_simple else f"write one as in {actions.names[0]}"
        raise Mistake(token, f"there is no action {token[:200]}; {fix}")
