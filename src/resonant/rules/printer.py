"""Rules as text that reads back as the same decisions, with numbers as short as that allows."""

import json
import re
from collections.abc import Sequence
from math import inf

import numpy as np

from resonant.rules.rule import Limit, Line, Region, Rule, Veto
from resonant.rules.spans import above, below, complement, tidy
from resonant.spaces.features import Feature
from resonant.spaces.formula import (
    Change,
    Comparison,
    Condition,
    Constant,
    Duration,
    Formula,
    LastAction,
    Let,
    Operation,
    Spans,
    Sum,
    Test,
    Variable,
    Within,
)
from resonant.spaces.task import Task, category_of

_PLAIN_NAME = re.compile(r"(?!(?:if|then|else|never|and|or|in|not|to|inf)\Z)[^\W\d]\w*", re.IGNORECASE)
TIGHTNESS = {"+": 1, "-": 1, "*": 2, "/": 2}
ANY_NUMBER = Feature("this formula", "float64")
SPELT_OUT = 3  # a longer run of named values is printed by its two ends


def format_line(task: Task, line: Line) -> str:
    if isinstance(line, Let):
        return f"LET {quoted(line.name)} = {format_formula(task, line.formula)}"
    return format_veto(task, line) if isinstance(line, Veto) else format_rule(task, line)


def format_rule(task: Task, rule: Rule) -> str:
    """One line of the rule language, without the rule's note."""
    worth = "" if rule.q is None else f" (Q = {_worth(rule.q)})"
    start = f"IF {format_conditions(task, rule.conditions)} THEN" if rule.conditions else "ELSE"
    return f"{start} {format_action(task, rule.action)}{worth}"


def format_veto(task: Task, veto: Veto) -> str:
    barred = [_region(task, each) if isinstance(each, tuple) else format_action(task, each) for each in veto.actions]
    return f"NEVER {', '.join(barred)}" + (f" IF {format_conditions(task, veto.conditions)}" if veto.conditions else "")


def format_conditions(task: Task, conditions: Sequence[Test]) -> str:
    """The conditions joined by AND; ``anywhere`` if there are none."""
    texts: list[str] = []
    before = None  # a comparison that could be the first half of a range
    for test in conditions:
        if isinstance(test, Condition):
            texts.append(_condition(task.variables[test.feature], test.spans))
        elif isinstance(test, Within):
            feature = category_of(test.of, task.variables, task.actions) or ANY_NUMBER
            texts.append(f"{format_formula(task, test.of)} {_set(feature, test.spans)}")
        else:
            right = f"{test.operator} {_facing(task, test.right, test.left)}"
            if before and before.right is test.left and before.operator[0] == test.operator[0] in "<>":
                texts[-1] += f" {right}"
                before = None
                continue
            texts.append(f"{_facing(task, test.left, test.right)} {right}")
        before = test if isinstance(test, Comparison) else None
    return " AND ".join(texts) or "anywhere"


def format_action(task: Task, action: int | tuple[Formula, ...]) -> str:
    parts = task.actions.parts
    if isinstance(action, tuple):
        values = [_value_for(task, part, formula) for part, formula in zip(parts, action, strict=True)]
    else:
        values = list(map(format_value, parts, task.actions.table[action].tolist()))
        if task.actions.is_simple:
            return values[0]
    return " AND ".join(f"{quoted(part.name)} = {value}" for part, value in zip(parts, values, strict=True))


def format_formula(task: Task, formula: Formula, tightness: int = 0) -> str:
    """With only the brackets that keep the order in which it is worked out."""
    match formula:
        case Constant():
            return "~" * formula.tunable + format_number(ANY_NUMBER, formula.value)
        case Variable():
            return quoted(task.variables[formula.index].name)
        case Operation(operator="NEG", operands=(operand,)):
            text = format_formula(task, operand, 3)
            return f"-({text})" if isinstance(operand, Constant) or text[0] == "-" else f"-{text}"
        case Operation(operator="+" | "-" | "*" | "/", operands=(left, right)):
            own, operator = TIGHTNESS[formula.operator], formula.operator
            text = f"{format_formula(task, left, own)} {operator} {format_formula(task, right, own + 1)}"
            return f"({text})" if own < tightness else text
        case Operation():
            return f"{formula.operator}({', '.join([format_formula(task, each) for each in formula.operands])})"
        case Change():
            return f"CHANGE({format_formula(task, formula.of)})"
        case Sum():
            return f"SUM({', '.join([format_formula(task, each) for each in (formula.of, formula.low, formula.high)])})"
        case Duration():
            return f"DURATION({format_conditions(task, formula.conditions)})"
    is_action = isinstance(formula, LastAction)
    of = quoted(task.actions.parts[formula.part].name) if is_action else format_formula(task, formula.of)  # type: ignore[union-attr]
    return f"PREVIOUS({of}, {_facing(task, formula.start, formula)})" if formula.start else f"PREVIOUS({of})"


def _facing(task: Task, formula: Formula, other: Formula) -> str:
    return _value_for(task, category_of(other, task.variables, task.actions) or ANY_NUMBER, formula)


def _value_for(task: Task, feature: Feature, formula: Formula) -> str:
    if not isinstance(formula, Constant) or formula.tunable:
        return format_formula(task, formula)
    return format_value(feature if feature.kind == "category" else ANY_NUMBER, formula.value)


def _region(task: Task, region: Region) -> str:
    parts, texts = task.actions.parts, []
    for test in region:
        if isinstance(test, Limit):
            texts.append(
                f"{quoted(parts[test.part].name)} {test.operator} {_value_for(task, parts[test.part], test.bound)}"
            )
        elif task.actions.levels[test.feature]:
            texts.append(_condition(parts[test.feature], test.spans))
        else:  # a comparison would read back as a limit, which holds in float64 too
            texts.append(f"{quoted(parts[test.feature].name)} {_set(parts[test.feature], test.spans)}")
    return " AND ".join(texts)


def _set(feature: Feature, spans: Spans) -> str:
    others = complement(feature, spans)
    negated = bool(others) and spans[0][0] == -inf and spans[-1][1] == inf
    return _members(feature, others if negated else spans, negated, as_set=True)


def format_value(feature: Feature, value: float) -> str:
    if feature.labels and feature.low <= value <= feature.high and value % 1 == 0:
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


def _members(feature: Feature, spans: Spans, negated: bool = False, as_set: bool = False) -> str:
    if not as_set and len(spans) == 1 and spans[0][0] == spans[0][1]:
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
