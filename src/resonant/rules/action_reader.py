"""From parsed text to the action that a rule takes, and to those that a NEVER line forbids."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from resonant.messages import listing
from resonant.rules import spans as sets
from resonant.rules.condition_reader import ConditionReader
from resonant.rules.printer import format_value, quoted
from resonant.rules.rule import Limit, Region
from resonant.rules.syntax import Mistake, Node, Token, first_token, is_number, number
from resonant.spaces.formula import Condition, Constant, Formula

LEVEL_TOLERANCE = 1e-3  # of a part's range, so that a rule's 0.333 names the level 0.3333333


class ActionReader:
    def __init__(self, formulas: ConditionReader, is_format_1: bool) -> None:
        self._formulas, self._is_format_1 = formulas, is_format_1
        self._actions, self._scope = formulas.actions, formulas.parts
        self._named: dict[str, Any] = {}

    def action(self, piece: Any) -> int | tuple[Formula, ...]:
        if isinstance(piece, Token):
            if (found := self._named.get(piece.value)) is None:
                found = self._by_name(piece, is_veto=False)
                if isinstance(found, int):
                    self._named[piece.value] = found
            return found
        parts, levels = self._actions.parts, self._actions.levels
        choices: list[Any] = [list(values) or None for values in levels]  # a formula, or the levels that are left
        for test in piece.parts:
            for found in self._tests(test, self._near_level, is_veto=False):
                part = found.part if isinstance(found, Limit) else found.feature
                if not isinstance(choices[part], list | None):
                    raise Mistake(test, f"{parts[part].name} is given twice")
                if isinstance(found, Limit) and found.operator == "=":
                    choices[part] = found.bound
                elif isinstance(found, Limit) or not levels[part]:
                    raise Mistake(test, f"a rule takes one action; give its value as in {parts[part].name} = 1")
                elif not (left := [level for level in choices[part] if sets.contains(found.spans, level)]):
                    raise self._no_level(test, part)
                else:
                    choices[part] = left
        pairs = zip(parts, choices, strict=True)
        if open_ := [part.name for part, left in pairs if left is None or (isinstance(left, list) and len(left) > 1)]:
            raise Mistake(piece, f"a rule takes one action; give one value for {listing(open_)}")
        if self._actions.is_enumerated and all(isinstance(left, list) for left in choices):
            index = 0
            for values, (value,) in zip(levels, choices, strict=True):
                index = index * len(values) + values.index(value)
            return index
        return tuple(Constant(left[0]) if isinstance(left, list) else left for left in choices)

    def barred(self, piece: Any) -> int | Region:
        if isinstance(piece, Token):
            found = self._by_name(piece, is_veto=True)
            return found if isinstance(found, int) else (Limit(0, "=", found[0]),)
        if piece.kind != "conditions":
            name = quoted(self._actions.parts[0].name)
            raise Mistake(piece, f"expected an action, or a limit on one of its parts such as {name} > 1")
        region: list[Limit | Condition] = []
        plain: list[tuple[Condition, Token]] = []
        for test in piece.parts:
            for each in self._tests(test, self._exact_level, is_veto=True):
                if isinstance(each, Limit):
                    region.append(each)
                else:
                    plain.append((each, first_token(test)))
        return (*self._scope.merged(plain), *region)

    def _tests(self, test: Node, level: Callable[[int, str, Token], float], is_veto: bool) -> list[Limit | Condition]:
        """Fixed values of a listed part are a `Condition`, as is a set; all else is a `Limit`."""
        scope, formulas = self._scope, self._formulas
        if test.kind == "membership":
            part = self._part(test.parts[0])
            sign = "=" if all(len(ends) == 1 for ends in test.parts[2]) else "<="
            spans = formulas.members(scope.features[part], test.parts[1:], lambda token: level(part, sign, token))
            return [Condition(part, spans)]
        subject, sides = formulas.sides(test.parts, lambda piece: scope.find(piece) is not None)
        feature = scope.features[part := self._part(subject)]
        if self._actions.levels[part] and all(formulas.is_plain(feature, piece, scope) for _, piece in sides):
            spans = scope.compared(feature, [(sign, level(part, sign, piece)) for sign, piece in sides])
            if spans or not is_veto or feature.kind != "category" or sides[0][0] == "=":
                return [Condition(part, spans)]
            # A limit that no value of the category passes is merely satisfied.
            return [Limit(part, sign, Constant(level(part, sign, piece))) for sign, piece in sides]
        for _, piece in sides:
            if is_number(piece):
                scope.value(feature, piece)  # which refuses a decimal comma
        return [Limit(part, sign, formulas.value_for(feature, piece, scope)) for sign, piece in sides]

    def _part(self, piece: Any) -> int:
        if not isinstance(piece, Token):
            self._formulas.formula(piece)  # where it has a part within it, this says how to write the limit
            raise Mistake(piece, "one side of this must be a part of the action; conditions go after IF")
        return self._scope.index(piece)

    def _near_level(self, part: int, sign: str, token: Token) -> float:
        value, levels = self._scope.value(self._scope.features[part], token), self._actions.levels[part]
        if not (levels and self._actions.parts[part].is_real):
            return value
        level = min(levels, key=lambda level: abs(level - value))
        return level if abs(level - value) <= LEVEL_TOLERANCE * (levels[-1] - levels[0]) else value

    def _exact_level(self, part: int, sign: str, token: Token) -> float:
        """A limit means just what it says. Only a level itself may be named by its first digits."""
        value, levels = self._scope.value(self._scope.features[part], token), self._actions.levels[part]
        if sign not in ("=", "!=") or not levels or value in levels:
            return value
        level = self._near_level(part, sign, token)
        if level not in levels or abs(level - value) >= 10.0 ** Decimal(repr(number(token))).as_tuple().exponent:  # type: ignore[operator]
            raise self._no_level(token, part)
        return level

    def _no_level(self, where: Any, part: int) -> Mistake:
        feature = self._actions.parts[part]
        shown = listing(format_value(feature, level) for level in self._actions.levels[part])
        return Mistake(where, f"{feature.name} has no such level; choose from {shown}")

    def _by_name(self, token: Token, is_veto: bool) -> int | tuple[Formula, ...]:
        actions, part, levels = self._actions, self._actions.parts[0], self._actions.levels[0]
        if actions.is_simple and not levels:
            return (self._formulas.quantity(token),)
        if is_number(token) and "~" in token:
            raise Mistake(token, f"to tune an action, name its part, as in {quoted(part.name)} = ~1")
        if actions.is_simple and (is_number(token) or part.labels):
            if (value := self._scope.value(part, token)) in levels:
                return levels.index(value)
        elif is_number(token) and actions.is_enumerated and (value := number(token)) in range(len(actions)):
            is_also_value = len(actions.parts) == 1 and part.low <= value <= part.high and levels[int(value)] != value
            if is_also_value and (is_veto or not self._is_format_1):
                raise Mistake(
                    token,
                    f"{token} could be a value or the number of a level; "
                    f"write {quoted(part.name)} = {token}, or {actions.names[int(value)]}",
                )
            return int(value)
        example = actions.format(0 if actions.is_enumerated else actions.resting)
        fix = f"choose from {listing(actions.names)}" if actions.is_simple else f"write one as in {example:.200}"
        raise Mistake(token, f"there is no action {token[:200]}; {fix}")
