"""From parsed text to formulas."""

import re
from abc import ABC, abstractmethod
from dataclasses import replace
from math import isinf
from typing import Any

from resonant.messages import suggestion
from resonant.rules.printer import ANY_NUMBER
from resonant.rules.scope import Scope, folded
from resonant.rules.syntax import DECIMAL_COMMA, Mistake, Node, Token, first_token, is_number, number, spelling
from resonant.spaces.features import Feature
from resonant.spaces.formula import (
    MAX_DEPTH,
    Change,
    Constant,
    Duration,
    Formula,
    LastAction,
    Operation,
    Previous,
    Sum,
    Test,
    Variable,
    depth_of,
)
from resonant.spaces.task import Task, category_of, starts_within

_SYNONYMS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_SYNONYMS |= {"\N{MINUS SIGN}": "-", "\N{MULTIPLICATION SIGN}": "*", "·": "*", "÷": "/"}
_USES = {  # each function's least and most arguments, and an example
    "ABS": (1, 1, "ABS(x)"),
    "SQRT": (1, 1, "SQRT(x)"),
    "MIN": (2, MAX_DEPTH, "MIN(x, y)"),
    "MAX": (2, MAX_DEPTH, "MAX(x, y)"),
    "PREVIOUS": (1, 2, "PREVIOUS(x) or PREVIOUS(x, start)"),
    "CHANGE": (1, 1, "CHANGE(x)"),
    "SUM": (3, 3, "SUM(x, low, high)"),
    "DURATION": (1, 1, "DURATION(x > 0)"),
}
_WHOLE_AND_COMMA = re.compile(r"(?<![\w.])\d+,\Z")
_TOO_DEEP = f"this formula nests more than the limit of {MAX_DEPTH} operations; name a piece of it with LET"


def sign_of(token: Token) -> str:
    return _SYNONYMS.get(token.value, token.value)


class FormulaReader(ABC):
    def __init__(self, task: Task, text: str) -> None:
        self.actions = task.actions
        self.variables = Scope("feature", task.variables, text)
        self.parts = Scope("action part", task.actions.parts, text)
        self.later: dict[str, int] = {}  # the line of each LET name that has yet to be read
        self.tunes_all = False  # whether numbers with no ~ count as marked
        self._text, self._level = text, 0

    def formula(self, piece: Any) -> Formula:
        """A formula, which may also be a category's present or earlier value."""
        if isinstance(piece, Token):
            return self._constant(piece) if piece.type == "NUMBER" else Variable(self._variable(piece))
        if self._level > MAX_DEPTH:
            raise Mistake(piece, _TOO_DEEP)
        self._level += 1
        formula = self._compound(piece)
        self._level -= 1
        if not self._level and depth_of(formula) > MAX_DEPTH:
            raise Mistake(piece, _TOO_DEEP)
        return formula

    def quantity(self, piece: Any) -> Formula:
        formula = self.formula(piece)
        if category := self.category(formula):
            raise Mistake(piece, f"{category.name} is a category, so it can be compared but not calculated with")
        return formula

    def value_for(self, feature: Feature, piece: Any, scope: Scope) -> Formula:
        """What a category or a number is set to, or compared with."""
        if feature.kind != "category" and not scope.is_label(feature, piece):
            return self.quantity(piece)
        if isinstance(piece, Token) and (self.variables.find(piece) is None or scope.is_label(feature, piece)):
            if "~" in piece and is_number(piece):
                raise Mistake(piece, f"{feature.name} is a category, whose values cannot be tuned")
            return Constant(scope.value(feature, piece))
        other = self.category(formula := self.formula(piece))
        if not other:
            raise Mistake(piece, f"{feature.name} is a category, so it goes with one of its values and no formula")
        if feature.labels and other.labels and list(map(folded, feature.labels)) != list(map(folded, other.labels)):
            raise Mistake(piece, f"{feature.name} and {other.name} are categories with different values")
        return formula

    def category(self, formula: Formula) -> Feature | None:
        return category_of(formula, self.variables.features, self.actions)

    @abstractmethod
    def conditions(self, node: Node) -> tuple[Test, ...]:
        """Those of DURATION."""

    def _variable(self, token: Token) -> int:
        if self.variables.names.find(token) is None:
            name = spelling(token)
            if line := self.later.get(folded(name)):
                cause = "is used in its own definition" if line == token.line else f"is not defined until line {line}"
                raise Mistake(
                    token,
                    f"{name} {cause}; a formula may use only earlier LET names, so that "
                    "definitions cannot form a circle (SUM keeps a running total)",
                )
            if self.parts.find(token) is not None:
                raise Mistake(
                    token,
                    f"{name} is a part of the action: a formula can use only PREVIOUS({name}), and a limit has the "
                    f"part alone on one side, as in NEVER {name} > PREVIOUS({name}) + 1",
                )
        return self.variables.index(token)

    def _constant(self, token: Token, may_be_infinite: bool = False) -> Constant:
        value, is_marked = number(token), "~" in token
        if isinf(value) and (is_marked or not may_be_infinite):
            raise Mistake(token, "a number in a formula must be finite")
        is_tunable = is_marked or (self.tunes_all and not isinf(value))
        return Constant(value, is_tunable, (token.start_pos or 0, token.end_pos or 0))

    def _compound(self, node: Node) -> Formula:
        if node.kind == "brackets":
            return self.formula(node.parts[0])
        if node.kind == "signed":
            operand = self.quantity(node.parts[1])
            return operand if node.parts[0] == "+" else Operation("NEG", (operand,))
        if node.kind == "call":
            return self._call(*node.parts)
        if node.kind == "conditions":
            raise Mistake(node, "expected a formula, but found a condition; only DURATION takes one")
        if len(node.parts) > 2 * MAX_DEPTH**2:  # the longest sum of the longest products
            raise Mistake(node, _TOO_DEEP)
        terms, signs = [self.quantity(node.parts[0])], []
        for token, piece in zip(node.parts[1::2], node.parts[2::2], strict=True):
            sign, operand = sign_of(token), self.quantity(piece)
            if sign == "/" and operand == Constant(0.0):
                raise Mistake(piece, "this divides by zero")
            if sign in "*/":
                terms[-1] = Operation(sign, (terms[-1], operand))
            else:
                terms.append(operand)
                signs.append(sign)
        total = terms[0]
        for sign, term in zip(signs, terms[1:], strict=True):
            total = Operation(sign, (total, term))
        return total

    def _call(self, token: Token, *pieces: Any) -> Formula:
        if (name := token[:-1].strip().upper()) not in _USES:
            raise Mistake(token, f"there is no function {token[:-1].strip():.60}; {suggestion(name, _USES)}")
        least, most, example = _USES[name]
        is_condition = isinstance(pieces[0], Node) and pieces[0].kind == "conditions"
        if not least <= len(pieces) <= most or (name == "DURATION" and not is_condition):
            raise Mistake(token, f"{name} is written as in {example}")
        for piece in pieces[1:] if len(pieces) > least else ():  # the call would also do with one comma fewer
            at = first_token(piece).start_pos or 0
            if self._text[at].isdigit() and _WHOLE_AND_COMMA.search(self._text, max(at - 40, 0), at):
                raise Mistake(at - 1, DECIMAL_COMMA)
        if name == "DURATION":
            return Duration(self.conditions(pieces[0]))
        if name == "PREVIOUS":
            return self._previous(*pieces)
        if name == "SUM":
            return self._sum(*pieces)
        operands = tuple([self.quantity(piece) for piece in pieces])
        return Change(operands[0]) if name == "CHANGE" else Operation(name, operands)

    def _previous(self, piece: Any, start: Any = None) -> Formula:
        part = self.parts.find(piece)
        if part is not None and self.variables.find(piece) is not None:
            raise Mistake(piece, f"{piece} is both a feature and a part of the action; give one of them another name")
        node = Previous(self.formula(piece)) if part is None else LastAction(part)
        if start is not None:
            feature = self.category(node) or ANY_NUMBER
            node = replace(node, start=self.value_for(feature, start, self.variables))
            if not starts_within(node, self.variables.features, self.actions):
                raise Mistake(start, f"this is not one of the values of {feature.name}")
        return node

    def _sum(self, piece: Any, *limits: Any) -> Sum:
        of = self.quantity(piece)
        low, high = (self._constant(end, True) if is_number(end) else self.quantity(end) for end in limits)
        least = low.value if isinstance(low, Constant) else -1e308
        most = high.value if isinstance(high, Constant) else 1e308
        if least > most or (least == most and isinf(least)):
            raise Mistake(limits[0], "the limits of SUM are the wrong way round")
        return Sum(of, low, high)
