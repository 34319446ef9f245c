"""From parsed text to conditions, plain wherever they compare a variable with fixed values."""

from collections.abc import Callable
from math import isinf
from typing import Any

from resonant.rules import spans as sets
from resonant.rules.formula_reader import FormulaReader, sign_of
from resonant.rules.printer import ANY_NUMBER
from resonant.rules.scope import Scope
from resonant.rules.syntax import Mistake, Node, Token, first_token, is_number, number
from resonant.spaces.features import Feature
from resonant.spaces.formula import (
    MIRRORED,
    Comparison,
    Condition,
    Constant,
    Formula,
    Spans,
    Test,
    Variable,
    Within,
)


class ConditionReader(FormulaReader):
    def conditions(self, node: Node) -> tuple[Test, ...]:
        """Neighbouring plain conditions on one variable become one."""
        tests: list[Test] = []
        plain: list[tuple[Condition, Token]] = []
        for test in node.parts:
            for found in [self._membership(*test.parts)] if test.kind == "membership" else self._comparison(test.parts):
                if type(found) is Condition:
                    plain.append((found, first_token(test)))
                else:
                    tests += [*self.variables.merged(plain), found]
                    plain = []
        return (*tests, *self.variables.merged(plain))

    def members(self, feature: Feature, node: list[Any], value: Callable[[Token], float]) -> Spans:
        """The spans of ``[NOT] IN (members)``."""
        negated, members = node
        spans = []
        for ends in members:
            if marked := [end for end in ends if is_number(end) and "~" in end]:
                raise Mistake(marked[0], "a set's numbers cannot be tuned; write a comparison such as ~1 < x < ~2")
            spans.append((value(ends[0]), value(ends[-1])))
            if not sets.tidy(feature, spans[-1:]):
                raise Mistake(ends[0], f"impossible condition: {feature.name} has no value {' TO '.join(ends)}")
        return sets.complement(feature, sets.tidy(feature, spans)) if negated else sets.tidy(feature, spans)

    def sides(self, parts: list[Any], is_subject: Callable[[Any], bool]) -> tuple[Any, list[tuple[str, Any]]]:
        """A comparison as its subject, and the one or two signs and pieces that follow it when it is put first."""
        if len(parts) == 5:
            first, left, subject, right, last = parts
            if {sign_of(left)[0], sign_of(right)[0]} not in ({"<"}, {">"}):
                raise Mistake(right, "the two signs of a range must point the same way, as in 0 <= x < 1")
            return subject, [(MIRRORED[sign_of(left)], first), (sign_of(right), last)]
        left, sign, right = parts
        if not is_subject(left) and (is_number(left) or is_subject(right)):
            return right, [(MIRRORED[sign_of(sign)], left)]
        return left, [(sign_of(sign), right)]

    def is_plain(self, feature: Feature, piece: Any, scope: Scope, sign: str = "=") -> bool:
        """Whether the piece is a fixed value of the feature."""
        if not is_number(piece):
            return isinstance(piece, Token) and (scope.is_label(feature, piece) or self._is_unknown(feature, piece))
        is_threshold = self.tunes_all and feature.kind != "category" and sign[0] in "<>" and not isinf(number(piece))
        return "~" not in piece and not is_threshold

    def _is_unknown(self, feature: Feature, token: Token) -> bool:
        return bool(feature.labels) and self.variables.find(token) is None

    def _comparison(self, parts: list[Any]) -> list[Test]:
        scope = self.variables
        subject, tests = self.sides(parts, lambda piece: scope.find(piece) is not None)
        if (index := scope.find(subject)) is not None:
            feature = scope.features[index]
            if all(self.is_plain(feature, piece, scope, sign) for sign, piece in tests):
                values = [(sign, scope.value(feature, piece)) for sign, piece in tests]
                if values[0][0] == "!=" and not scope.compared(feature, [("=", values[0][1])]):
                    raise Mistake(tests[0][1], f"{feature.name} has no value {tests[0][1]}")
                return [Condition(index, scope.compared(feature, values))]
        if len(parts) == 3:
            return [self._pair(*parts)]
        middle = self.formula(subject)  # read once, so that a ~ within it stays one number
        first, last = (self._facing(middle, piece) for _, piece in tests)
        return [Comparison(first, MIRRORED[tests[0][0]], middle), Comparison(middle, tests[1][0], last)]

    def _pair(self, left: Any, sign: Token, right: Any) -> Comparison:
        if isinstance(left, Token) and self.variables.find(left) is None:  # a number, or the name of a value
            second = self.formula(right) if not is_number(right) or is_number(left) else self.formula(left)
            return Comparison(self._facing(second, left), sign_of(sign), second)
        first = self.formula(left)
        return Comparison(first, sign_of(sign), self._facing(first, right))

    def _facing(self, formula: Formula, piece: Any) -> Formula:
        feature = self.variables.features[formula.index] if isinstance(formula, Variable) else self.category(formula)
        value = self.value_for(feature or ANY_NUMBER, piece, self.variables)
        is_category = feature and feature.kind == "category"
        if feature and is_category and isinstance(value, Constant) and not sets.tidy(feature, [(value.value,) * 2]):
            raise Mistake(piece, f"{feature.name} has no value {piece}")
        return value

    def _membership(self, subject: Any, *members: Any) -> Test:
        scope = self.variables
        formula = Variable(self._variable(subject)) if isinstance(subject, Token) else self.formula(subject)
        feature = scope.features[formula.index] if isinstance(formula, Variable) else self.category(formula)
        known = feature or ANY_NUMBER
        spans = self.members(known, list(members), lambda token: scope.value(known, token))
        if not spans and not isinstance(formula, Variable):
            raise Mistake(subject, f"impossible condition: no value of {known.name} meets this")
        return Condition(formula.index, spans) if isinstance(formula, Variable) else Within(formula, spans)
