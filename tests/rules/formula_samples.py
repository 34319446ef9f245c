"""Random programs as text, each with a slow plain interpreter that is written from the manual and shares no code."""

import math
import operator
import random
from collections import defaultdict
from fractions import Fraction

import numpy as np
from gymnasium import spaces

from resonant.spaces.task import Task

OBSERVATIONS = spaces.Tuple(
    (
        spaces.Box(-9, 9, (2,)),
        spaces.Box(-9, 9, (1,), np.float64),
        spaces.Box(-9, 9, (1,), np.int64),
        spaces.Discrete(3),
    )
)
FEATURES = {"x": (), "sum": (), "y": (), "n": (), "mode": ("idle", "run", "stop")}
ACTIONS = [  # a space, and its levels
    (spaces.Box(-2, 3, (1,)), None),
    (spaces.Box(-2, 3, (2,), np.float64), None),
    (spaces.Box(-4, 7, (2,), np.int64), None),
    (spaces.Box(-2, 2, (2,)), 5),
    (spaces.Discrete(3), None),
    (spaces.Tuple((spaces.Discrete(3), spaces.Box(1, 3, (1,)))), None),
]
SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq, "!=": operator.ne}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


class NoAction(Exception):
    pass


def single(value):
    return float(np.float32(min(max(value, -1e38), 1e38)))


def finite(function, *values):
    try:
        result = function(*values)
    except (ZeroDivisionError, ValueError):
        raise NoAction from None
    if not math.isfinite(result):
        raise NoAction
    return result


class Sample:
    """Each piece is its text, and a function of `now`, which holds every name's value and the past."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        space, levels = ACTIONS[seed % len(ACTIONS)]
        names = dict.fromkeys(["u", "v"][: len(spaces.flatten_space(space).low) // (3 if seed % 6 == 4 else 1)], ())
        self.task = Task.from_spaces(OBSERVATIONS, space, FEATURES, names, levels, continuous=True)
        self.parts = list(zip(self.task.actions.parts, self.task.actions.levels, strict=True))
        self.numeric, self.steps = ["x", "sum", "y", "n"], []  # steps work out LET names and the past, in order
        lines = []
        for name in ["error", "min", "drift"][: self.random.randrange(4)]:
            text, value = self.formula(3)
            self.steps.append(lambda now, name=name, value=value: now.__setitem__(name, value(now)))
            self.numeric.append(name)
            lines.append(f"LET {name} = {text}")
        self.vetoes = [self.veto(lines) for _ in range(self.random.randrange(4))]
        self.rules = [self.rule(lines, True) for _ in range(self.random.randrange(4))]
        self.has_else = self.random.random() < 0.9
        self.rules += [self.rule(lines, False)] if self.has_else else []
        self.text = "\n".join(lines)

    def number(self):
        value = self.random.choice([0.5, 1, 2, 0.1, -0.7, 3, -1, round(self.random.gauss(0, 2), 2) or 1])
        value = 1e200 if self.random.random() < 0.01 else value
        return self.random.choice(["", "", "~"]) + str(value), lambda now: float(value)

    def formula(self, depth):
        kind = self.random.randrange(14 if depth else 3)
        if kind == 0:
            return self.number()
        if kind < 3:
            name = self.random.choice(self.numeric)
            return name, lambda now: now[name]
        if kind > 9:
            return self.recall(depth)
        left, a = self.formula(depth - 1)
        if kind == 8:
            return f"-ABS({left})", lambda now: -abs(a(now))
        if kind == 9:
            return f"SQRT({left} + 6)", lambda now: finite(math.sqrt, finite(operator.add, a(now), 6))
        right, b = self.formula(depth - 1)
        if kind < 6:
            sign = self.random.choice("++--***/")
            return f"({left} {sign} {right})", lambda now: finite(ARITHMETIC[sign], a(now), b(now))
        if kind == 6:
            third, c = self.formula(0)
            product = lambda now: finite(operator.mul, b(now), c(now))  # noqa: E731
            return f"({left}-{right}*{third})", lambda now: finite(operator.sub, a(now), product(now))
        name, pick = self.random.choice([("MIN", min), ("max", max)])
        return f"{name}({left}, {right})", lambda now: pick(a(now), b(now))

    def recall(self, depth):
        key, kind = object(), self.random.randrange(5)
        numeric = [part for part in self.parts if part[0].kind != "category"]
        if kind == 0 and numeric:
            part = self.random.choice(numeric)[0]
            start = self.random.choice([None, 1.5])
            first = min(max(0.0, part.low), part.high) if start is None else start
            return f"PREVIOUS({part.name}{', 1.5' if start else ''})", lambda now: now["past"].get(part.name, first)
        if kind < 2:
            text, holds = self.conditions(depth - 1)
            self.steps.append(lambda now: now.__setitem__(key, now["past"].get(key, 0.0) + 1 if holds(now) else 0.0))
            return f"DURATION({text})", lambda now: now[key]
        text, value = self.formula(depth - 1)
        if kind == 2:
            total = lambda now: min(max(finite(operator.add, now["past"].get(key, 0.0), value(now)), -3.0), 2.5)  # noqa: E731
            self.steps.append(lambda now: now.__setitem__(key, total(now)))
            return f"SUM({text}, -3, 2.5)", lambda now: now[key]
        self.steps.append(lambda now: now.__setitem__(key, value(now)))
        if kind == 3:
            return f"CHANGE({text})", lambda now: finite(operator.sub, now[key], now["past"].get(key, now[key]))
        return f"PREVIOUS({text}, -2)", lambda now: now["past"].get(key, -2.0)

    def conditions(self, depth):
        texts, tests = zip(*(self.condition(depth, place) for place in range(self.random.randint(1, 2))), strict=True)
        return " AND ".join(texts), lambda now: all(test(now) for test in tests)

    def condition(self, depth, place):
        sign, kind = self.random.choice([*SIGNS, "<", ">"]), self.random.randrange(5)
        if kind == 0:
            key = object()
            self.steps.append(lambda now: now.__setitem__(key, now["mode"]))
            return "PREVIOUS(mode, stop) IN (idle, stop)", lambda now: now["past"].get(key, 2) != 1
        if kind == 1:
            (text, value), name = self.number(), ["x", "sum"][place]
            text, value = ("0.1", lambda now: 0.1) if "e" in text else (text, value)
            return f"{name} {sign} {text}", lambda now: SIGNS[sign](now[name], single(value(now)))
        (left, a), (right, b) = self.formula(depth), self.formula(depth)
        return f"{left} + 0 {sign} 1 * {right}", lambda now: SIGNS[sign](a(now), b(now))

    def veto(self, lines):
        part, _ = self.random.choice(self.parts)
        if part.kind == "category":
            sign, text, bound = self.random.choice(["=", "!="]), "1", lambda now: 1
        else:
            sign, (text, value) = self.random.choice([*SIGNS, *"<>" * 3]), self.formula(2)
            shift = {"<": -1, ">": 2}.get(sign[0], 0.25)
            text, bound = f"{text} + {shift}", lambda now: value(now) + shift
        when, holds = self.conditions(1) if self.random.random() < 0.7 else ("", lambda now: True)
        lines.append(f"NEVER {part.name} {sign} {text}{when and ' IF '}{when}")
        return holds, part.name, sign, bound

    def rule(self, lines, has_conditions):
        when, holds = self.conditions(2) if has_conditions else ("", lambda now: True)
        values = []
        for part, _ in self.parts:
            if part.kind != "category":
                text, value = self.formula(3)
                values.append((f"1 * {text}", value))
            elif self.random.random() < 0.3:
                values.append((f"PREVIOUS({part.name})", lambda now, name=part.name: now["past"].get(name, 0)))
            else:
                values.append((str(level := self.random.randrange(3)), lambda now, level=level: level))
        action = " AND ".join(f"{part.name} = {text}" for (part, _), (text, _) in zip(self.parts, values, strict=True))
        lines.append(f"IF {when} THEN {action}" if when else f"ELSE {action}")
        return holds, [value for _, value in values]

    def episode(self, length):
        """States of round numbers, which meet boundaries, and of others."""
        draw = lambda: self.random.choice([0, 0.1, 0.5, 1, -0.7, self.random.gauss(0, 2), self.random.gauss(0, 2)])  # noqa: E731
        rows = [
            [single(draw()), single(draw()), draw(), round(draw()), self.random.randrange(3)] for _ in range(length)
        ]
        return np.array(rows, float)

    def play(self, states):
        """Each action's values; NaN where there is none, and then nothing is remembered."""
        past, actions = {}, []
        for state in states.tolist():
            now = dict(zip(FEATURES, state, strict=True)) | {"past": past}
            try:
                for step in self.steps:
                    step(now)
                actions.append(self.decide(now))
                past = now | {part.name: value for (part, _), value in zip(self.parts, actions[-1], strict=True)}
            except NoAction:
                actions.append([math.nan] * len(self.parts))
        return np.array(actions, float)

    def decide(self, now):
        limits = defaultdict(list)
        for holds, name, sign, bound in self.vetoes:
            if holds(now):
                limits[name].append((sign, bound(now)))

        def is_left(part, value):
            return not any(SIGNS[sign](value, bound) for sign, bound in limits[part.name])

        wishes = None
        for holds, values in self.rules:
            if holds(now):
                wishes = [value(now) for value in values]
                picks = [_nearest_level(levels, wish) for (_, levels), wish in zip(self.parts, wishes, strict=True)]
                if all(is_left(part, pick) for (part, levels), pick in zip(self.parts, picks, strict=True) if levels):
                    break
        else:
            if not self.has_else:
                raise NoAction
            picks = [next((level for level in levels if is_left(part, level)), None) for part, levels in self.parts]
        action = [
            pick if levels else _nearest_free(part, wish, limits[part.name])
            for (part, levels), pick, wish in zip(self.parts, picks, wishes, strict=True)
        ]
        if None in action:
            raise NoAction
        return action


def _nearest_level(levels, wish):
    wish = min(max(wish, -99), 99)
    return min(reversed(levels), key=lambda level: abs(level - wish)) if levels else None


def _nearest_free(part, wish, limits):
    """By trying every value of the part's type next to the wish, a bound or a limit."""
    kind = np.float32 if part.kind == "float32" else np.float64
    own = (lambda value: value) if part.kind != "float32" else single

    def around(value):
        value = min(max(value, -99), 99)
        if not part.is_real:
            return [math.floor(value + 0.5) + step for step in (0, -1, 1)]
        tiny = float(np.finfo(kind).tiny)
        return [
            own(value),
            *(float(np.nextafter(kind(value), kind(side))) if value else side / 999 * tiny for side in (-999, 999)),
        ]

    def is_left(value):
        # A limit holds as written, and also with its bound rounded to the part's type.
        barred = (
            SIGNS[sign](value, own(bound)) or (sign != "!=" and SIGNS[sign](value, bound)) for sign, bound in limits
        )
        return part.low <= value <= part.high and not any(barred)

    wish = min(max(wish, part.low), part.high)
    if is_left(first := around(wish)[0]):
        return first
    tried = [value for mark in (part.low, part.high, *(bound for _, bound in limits)) for value in around(mark)]
    return min(sorted(filter(is_left, tried)), key=lambda value: abs(Fraction(value) - Fraction(wish)), default=None)
