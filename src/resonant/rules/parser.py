"""What rule text means for a task: its LET lines, NEVER lines and rules."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from resonant.rules.action_reader import ActionReader
from resonant.rules.condition_reader import ConditionReader
from resonant.rules.declarations import read_header, settle, version_of
from resonant.rules.garbage import uncollected
from resonant.rules.lowering.routine import lower
from resonant.rules.redefinition import redefined
from resonant.rules.rule import MAX_RULES, Limit, Rule, Veto
from resonant.rules.scope import folded
from resonant.rules.syntax import Mistake, Node, Token, first_token, header_of, is_number, lines_of, number, spelling
from resonant.spaces.actions import Actions
from resonant.spaces.features import MAX_FEATURES, MAX_MAGNITUDE, check_names
from resonant.spaces.formula import Condition, Formula, Let, walk
from resonant.spaces.source import Env
from resonant.spaces.task import Task, defined_by

_RULE_START = re.compile(r"(?im)^[^\S\n]*+(?:if|else|never)\b")
# Format 1 marked a description by this comment alone.
_OLD_DESCRIPTION = "\n# So this list describes the agent; compact() or --max-rules makes one that is fit to run.\n"


class Parsed(NamedTuple):
    text: str
    task: Task
    rules: list[Rule]
    vetoes: list[Veto]
    is_description: bool


@uncollected()
def parse(
    text: str, env: Env | Task | None, origin: str, naming: dict[str, Any], tune_all_but: set[str] | None = None
) -> Parsed:
    """`origin` is the text's file, for errors. `tune_all_but` names the LET lines whose numbers are to stay fixed."""
    text = "\n".join(text.removeprefix("\ufeff").splitlines()) + "\n"  # whatever an editor shows as a line's end is one
    try:
        version = version_of(text)
        if text.count("\n") > MAX_RULES and len(_RULE_START.findall(text)) > MAX_RULES:
            raise Mistake(0, f"there are more rules here than the limit of {MAX_RULES:,}")
        header = header_of(text)
        is_description = any(line.kind == "description" for line in header) or _OLD_DESCRIPTION in f"\n{text}"
        source, declared = read_header(header, version)
        naming = {key: value for key, value in naming.items() if value is not None}
        try:
            task, wording = settle(source, declared, env, naming, continuous=version != 1)
        except ValueError as error:
            raise ValueError(f"{origin and origin + ': '}{error}") from None
        lines = lines_of(text, _names(wording))
        if source and not (version or declared or isinstance(env, Task) or task.actions.is_enumerated):
            with suppress(Mistake, ValueError):
                return _as_format_1(text, task, lines, is_description)
        reader = _Reader(wording, text, version == 1, tune_all_but, keeps_order=version == 1)
        rules, vetoes = reader.read(lines, is_description)
        task = task.with_lets(reader.lets) if reader.lets else task
        task = redefined(task, reader.changed) if reader.changed else task
        if declared and vetoes:
            _check_levels(declared.actions, task.actions, vetoes, text)
        if not task.actions.is_enumerated:
            _check_limits(task, vetoes, text)
        return Parsed(text, task, rules, vetoes, is_description)
    except Mistake as mistake:
        raise mistake.located(text, origin) from None


def parse_formula(text: str, task: Task) -> Formula:
    """One formula on the task's variables."""
    prefix, formula = "LET value = ", " ".join(str(text).split())
    try:
        line = f"{prefix}{formula}\n"
        return ConditionReader(task, line).quantity(lines_of(line, _names(task))[0].parts[-1])
    except Mistake as mistake:
        raise ValueError(f"in {formula:.200}, at column {mistake.offset - len(prefix) + 1}: {mistake}") from None


def _as_format_1(text: str, task: Task, lines: list[Node], is_description: bool) -> Parsed:
    """Format 1 needed only a TASK line, and always had levels. A file that it could read keeps its meaning."""
    task = replace(task, actions=Actions(task.actions.parts, None, task.actions.layout))
    task.actions.check_enumerated()
    reader = _Reader(task, text, True, None)
    rules, vetoes = reader.read(lines, is_description)
    if reader.lets or not all(isinstance(node, Rule | Veto | Condition) for node in walk((*rules, *vetoes))):
        raise ValueError("format 1 had no formulas")
    return Parsed(text, task, rules, vetoes, is_description)


def _check_limits(task: Task, vetoes: list[Veto], text: str) -> None:
    try:
        lower(task, (), vetoes)
    except ValueError as error:
        raise Mistake(_start_of(vetoes[-1], text), str(error)) from None


def _check_levels(declared: Actions, actual: Actions, vetoes: list[Veto], text: str) -> None:
    """A line that forbids some of the header's levels would leave the values between them open."""
    freed = {index for index, levels in enumerate(declared.levels) if levels and not actual.levels[index]}
    for veto in vetoes if freed else ():
        for test in (test for region in veto.actions if isinstance(region, tuple) for test in region):
            part = test.part if isinstance(test, Limit) else test.feature
            if part in freed and (not isinstance(test, Limit) or test.operator == "="):
                raise Mistake(
                    _start_of(veto, text),
                    f"this forbids levels of {actual.parts[part].name}, which here takes any value; "
                    "write a limit with < or >, or set action_levels to match",
                )


def _start_of(veto: Veto, text: str) -> int:
    return sum(map(len, text.splitlines(keepends=True)[: veto.line - 1]))


def _names(task: Task) -> Iterator[str]:
    for feature in (*task.variables, *task.actions.parts):
        yield feature.name
        yield from feature.labels


class _Reader:
    def __init__(
        self, task: Task, text: str, is_format_1: bool, tune_all_but: set[str] | None, keeps_order: bool = False
    ) -> None:
        self._task, self._fixed, self._keeps_order = task, tune_all_but, keeps_order
        self._formulas = ConditionReader(task, text)
        self._actions = ActionReader(self._formulas, is_format_1)
        self.lets: list[Let] = []  # that the task does not have yet
        self.changed: dict[int, Let] = {}  # that it has with another formula, by their places among its variables
        self._repeated: set[int] = set()

    def read(self, lines: list[Node], is_description: bool) -> tuple[list[Rule], list[Veto]]:
        """LET lines come first wherever they stand, so that any rule may use them."""
        lets, formulas = [line.parts for line in lines if line.kind == "let"], self._formulas
        formulas.later = {folded(spelling(name)): name.line for name, *_ in reversed(lets)}
        for name, sign, formula in lets:
            if sign != "=":
                raise Mistake(sign, f"expected =, but found {sign}")
            formulas.tunes_all = self._fixed is not None and spelling(name).casefold() not in self._fixed
            self._let(name, formula)
        formulas.tunes_all = False
        vetoes = [self._veto(*line.parts) for line in lines if line.kind == "veto"]
        formulas.tunes_all = self._fixed is not None
        written = [line for line in lines if line.kind in ("rule", "otherwise")]
        rules = list(map(self._rule, written))
        if not (is_description or self._keeps_order):
            self._check_order(written, rules, vetoes)
        return rules, vetoes

    def _let(self, token: Token, piece: Any) -> None:
        formulas, name, known = self._formulas, spelling(token), self._formulas.variables
        try:
            check_names([name])
        except ValueError as error:
            raise Mistake(token, str(error)) from None
        if is_number(token):
            raise Mistake(token, "LET needs a name, as in LET error = target - speed")
        let, index = Let(name, formulas.formula(piece), token.line or 0), known.find(token)
        first = len(self._task.features)
        if index is not None and first <= index < len(self._task.variables) and index not in self._repeated:
            self._repeated.add(index)
            if self._task.lets[index - first].formula != let.formula:
                self.changed[index] = let
        elif index is not None or formulas.parts.find(token) is not None:
            raise Mistake(token, f"the name {name} is already taken; each LET needs a new one")
        elif len(known.features) == MAX_FEATURES:
            raise Mistake(token, f"features and LET names together may not exceed the limit of {MAX_FEATURES:,}")
        else:
            known.add(defined_by(let, known.features, self._task.actions))
            self.lets.append(let)

    def _rule(self, line: Node) -> Rule:
        *tests, action, worth = line.parts
        conditions = self._formulas.conditions(tests[0]) if tests else ()
        taken = self._actions.action(action)
        if worth is not None and not abs(number(worth)) <= MAX_MAGNITUDE:
            raise Mistake(worth, f"Q must be a finite number within ±{MAX_MAGNITUDE:g}")
        return Rule(conditions, taken, None if worth is None else number(worth), line=first_token(line).line or 0)

    def _veto(self, actions: list[Any], tests: Node | None) -> Veto:
        barred = tuple(map(self._actions.barred, actions))
        return Veto(self._formulas.conditions(tests) if tests else (), barred, first_token(actions).line or 0)

    def _check_order(self, written: list[Node], rules: list[Rule], vetoes: list[Veto]) -> None:
        """A rule after ELSE has its turn only where a NEVER line or a mask has struck out the action of ELSE."""
        can_skip = not self._task.actions.is_free.all()
        barred = {action for veto in vetoes for action in veto.actions} if can_skip else set()
        has_regions = any(isinstance(action, tuple) for action in barred)
        closing = None
        for line, rule in zip(written, rules, strict=True):
            if closing and (rule.conditions or not can_skip):
                raise Mistake(
                    line, f"this rule can never decide, as the ELSE on line {closing} comes first; move it up"
                )
            may_be_struck = has_regions or rule.action in barred or (barred and isinstance(rule.action, tuple))
            if not (closing or rule.conditions or may_be_struck):
                closing = rule.line
