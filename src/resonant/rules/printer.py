"""Rules as text that reads back as the same decisions, with numbers as short as that allows."""

import json
import re
from collections.abc import Sequence
from math import inf, prod

import numpy as np

from resonant.rules.rule import Condition, Rule, Veto
from resonant.rules.spans import Spans, above, below, complement, tidy
from resonant.spaces.features import Feature
from resonant.spaces.task import Task

_PLAIN_NAME = re.compile(r"(?!(?:if|then|else|never|and|or|in|not|to|inf)\Z)[^\W\d]\w*", re.IGNORECASE)
SPELT_OUT = 3  # a longer run of named values is printed by its two ends


def format_rule(task: Task, rule: Rule) -> str:
    """One line of the rule language, without the rule's note."""
    worth = "" if rule.q is None else f" (Q = {_worth(rule.q)})"
    start = f"IF {format_conditions(task, rule.conditions)} THEN" if rule.conditions else "ELSE"
    return f"{start} {format_action(task, rule.action)}{worth}"


def format_veto(task: Task, veto: Veto) -> str:
    actions = task.actions
    taken = [sorted(set(column)) for column in actions.table[list(veto.actions)].T.tolist()]
    partly = [
        f"{quoted(part.name)} {_members(part, tuple((value, value) for value in values))}"
        for part, levels, values in zip(actions.parts, actions.levels, taken, strict=True)
        if len(values) < len(levels)
    ]
    if partly and not actions.is_simple and prod(map(len, taken)) == len(set(veto.actions)):
        barred = " AND ".join(partly)
    else:
        barred = ", ".join(format_action(task, action) for action in veto.actions)
    return f"NEVER {barred}" + (f" IF {format_conditions(task, veto.conditions)}" if veto.conditions else "")


def format_conditions(task: Task, conditions: Sequence[Condition]) -> str:
    """The conditions joined by AND; ``anywhere`` if there are none."""
    return " AND ".join(_condition(task.features[index], spans) for index, spans in conditions) or "anywhere"


def format_action(task: Task, action: int) -> str:
    parts, values = task.actions.parts, task.actions.table[action].tolist()
    if task.actions.is_simple:
        return format_value(parts[0], values[0])
    return " AND ".join(f"{quoted(p.name)} = {format_value(p, value)}" for p, value in zip(parts, values, strict=True))


def format_value(feature: Feature, value: float) -> str:
    if feature.labels and feature.low <= value <= feature.high:
        return quoted(feature.labels[int(value - feature.low)])
    return format_number(feature, value)


def format_number(feature: Feature, value: float) -> str:
    """The shortest decimal that this feature's precision reads as the value."""
    shortest = float(str(np.float32(value))) if feature.kind == "float32" else float(value)
    return repr(shortest + 0.0).removesuffix(".0")


def format_bound(feature: Feature, value: float, side: str) -> tuple[str, str]:
    """The operator and number for an end (side ``>`` for the low one): ``< 0.5`` rather than ``<= 0.49999997``."""
    closed = format_number(feature, value)
    if feature.is_real and len(closed) > 4:
        strict = format_number(feature, (below if side == ">" else above)(feature, value))
        if len(strict) < len(closed) and "inf" not in strict:
            return side, strict
    return side + "=", closed


def quoted(name: str) -> str:
    """The name, in double quotes unless it is a plain word."""
    return name if _PLAIN_NAME.fullmatch(name) else as_json(name)


def as_json(value: object) -> str:
    """JSON on one line, with letters of any alphabet as they are and everything invisible escaped."""
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in json.dumps(value, ensure_ascii=False))


def printable(text: str) -> str:
    """The text with nothing in it that could end a comment's line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _condition(feature: Feature, spans: Spans) -> str:
    name, spans = quoted(feature.name), tidy(feature, spans)
    if not spans:
        return f"{name} > inf"
    low, high = spans[0]
    if len(spans) > 1 or feature.labels or low == high:
        others = complement(feature, spans)
        ways = [_members(feature, spans), *([_members(feature, others, negated=True)] if others else [])]
        return f"{name} {min(ways, key=lambda way: (way.count(',') + 2 * way.count(' TO '), way[0] in '!N'))}"
    least, most = (feature.low, feature.high) if feature.kind == "category" else (-inf, inf)
    if high == most:
        return "{} {} {}".format(name, *format_bound(feature, low, ">"))
    upper = "{} {} {}".format(name, *format_bound(feature, high, "<"))
    if low == least:
        return upper
    operator, number = format_bound(feature, low, ">")
    return f"{number} {operator.replace('>', '<')} {upper}"


def _members(feature: Feature, spans: Spans, negated: bool = False) -> str:
    if len(spans) == 1 and spans[0][0] == spans[0][1]:
        return f"{'!=' if negated else '='} {format_value(feature, spans[0][0])}"
    members = []
    for low, high in spans:
        if low == high or (not feature.is_real and abs(high) < 2**53 and high - low < SPELT_OUT):
            members += [format_value(feature, low + step) for step in range(int(high - low) + 1)]
        else:
            members.append(f"{format_value(feature, low)} TO {format_value(feature, high)}")
    return f"{'NOT IN' if negated else 'IN'} ({', '.join(members)})"


def _worth(q: float) -> str:
    """Q decides nothing in a list, so six digits will do."""
    return repr(float(f"{q:.6g}") + 0.0).removesuffix(".0")
