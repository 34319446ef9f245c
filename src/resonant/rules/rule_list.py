"""An ordered list of rules that runs alone: the first rule that matches decides."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from resonant.messages import positive_number
from resonant.rules import columns
from resonant.rules.causes import explain_rule
from resonant.rules.explanation import Explanation
from resonant.rules.frame import Frame
from resonant.rules.list_printer import format_list
from resonant.rules.policy import GREEDY, Flags, Policy
from resonant.rules.printer import ANY_NUMBER, format_line, format_number
from resonant.rules.program import Program, tunable_numbers
from resonant.rules.rule import Line, Rule, Veto
from resonant.spaces.actions import Action
from resonant.spaces.features import MAX_MAGNITUDE, Names
from resonant.spaces.formula import Constant, rebuilt, variables_in
from resonant.spaces.levels import Levels
from resonant.spaces.source import Env
from resonant.spaces.task import Task
from resonant.storage.files import PathLike, read_text, write_atomically

if TYPE_CHECKING:
    from resonant.rules.checking.findings import Finding

MAX_BYTES = 64 * 2**20


class RuleList(Policy):
    """Rules in order, and NEVER lines that outrank them; the LET lines are its task's. `len` counts the rules."""

    path: Path | None = None  # where `load` made it
    tuning: Any = None  # where `tune` made it: the scores `before` and `after`, and the `steps` taken

    def __init__(
        self,
        task: Task,
        rules: Sequence[Rule],
        vetoes: Sequence[Veto] = (),
        note: str = "",
        is_description: bool = False,
    ) -> None:
        super().__init__(task, vetoes, seed=0)
        self.rules = tuple(rules)
        self.note = note  # printed as a comment at the top
        self.is_description = is_description  # of an agent, which decides otherwise
        self.source = ""  # the text that was parsed, with its line ends made \n
        self.newline = "\n"  # as that text had them
        self._idle: list[Frame] = []  # for `decide`, as making a frame takes longer than the decision

    @classmethod
    def parse(
        cls,
        text: str,
        env: Env | Task | None = None,
        *,
        feature_names: Names | None = None,
        action_names: Names | None = None,
        action_levels: Levels | None = None,
        origin: str = "",
    ) -> RuleList:
        """Read rule text, for `env` or else for the task that its header declares. Errors cite `origin` as its file."""
        if not isinstance(text, str):
            raise ValueError(f"rules must be text, not {type(text).__name__}; RuleList.load reads a file")
        if len(text) > MAX_BYTES:
            raise ValueError(f"the rules are longer than the limit of {MAX_BYTES:,} characters")
        if text.endswith(".rules") and len(text.split()) == 1 and not text.startswith("#"):
            raise ValueError(f"{text} looks like a file's name rather than rules; use RuleList.load, or pass a Path")
        naming = {"feature_names": feature_names, "action_names": action_names, "action_levels": action_levels}
        return _parsed(text, env, origin, naming)

    @classmethod
    def load(cls, path: PathLike, env: Env | Task | None = None, **naming: Any) -> RuleList:
        """`parse` the text of a file."""
        listed = cls.parse(read_text(path, MAX_BYTES, newline=""), env, origin=str(path), **naming)
        listed.path = Path(path).resolve()
        return listed

    @classmethod
    def adopt(cls, rules: str | RuleList | os.PathLike[str], task: Task, may_redefine: bool = False) -> RuleList:
        """Rule text, a list or a file's `Path` as a list for this very task, which gains its LET lines."""
        if isinstance(rules, RuleList):
            rules.check_runs()
            listed = rules if rules.task is task else cls.parse(str(rules), task)
        else:
            listed = cls.load(rules, task) if isinstance(rules, os.PathLike) else cls.parse(rules, task)
        listed.check_runs()
        for old, new in zip(task.lets, listed.task.lets, strict=False):
            if old.formula != new.formula and not may_redefine:
                raise ValueError(f"{old.name} is already defined otherwise, and may have been learnt from; rename it")
        return listed

    def check_runs(self) -> None:
        if self.is_description:
            raise ValueError(
                "this list only describes an agent and does not decide as the agent does, so it cannot be run, "
                "exported or inserted; make one that can with agent.compact(), or resonant rules MODEL --max-rules 8"
            )

    @cached_property
    def program(self) -> Program:
        self.check_runs()
        return Program(self.task, self.rules, self.vetoes.lines)

    @cached_property
    def uses_past(self) -> bool:
        return bool(self.program.recalled)

    @property
    def has_else(self) -> bool:
        return any(not rule.conditions for rule in self.rules)

    @property
    def lines(self) -> tuple[Line, ...]:
        return *self.task.lets, *self.vetoes.lines, *self.rules

    # As text

    def save(self, path: PathLike) -> None:
        """A tuned list is written as its author laid it out."""
        write_atomically(path, self.source.replace("\n", self.newline) if self.tuning else f"{self}\n")

    def export(self, language: str, name: str = "policy") -> str:
        """The source of one file with no dependencies that decides as this list does."""
        from resonant.rules.export import export  # only now, to keep its writers out of every other start

        self.check_runs()
        return export(self.task, self.rules, self.vetoes.lines, self.note, language, name)

    def __len__(self) -> int:
        return len(self.rules)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<RuleList of {len(self)} rules and {len(self.vetoes.lines)} NEVER lines>"

    def text(self, header: bool = True) -> str:
        """The list in the rule language; with its header, it reads back with no environment."""
        if self.tuning and header:  # as its author laid it out
            is_declared = re.search(r"^\s*FEATURE\s", self.source, re.IGNORECASE | re.MULTILINE)
            top = format_list(replace(self.task, lets=()), (), (), self.note, not is_declared, False)
            return f"{top}\n\n{self.source.rstrip()}"
        return format_list(self.task, self.rules, self.vetoes.lines, self.note, header, self.is_description)

    def line(self, line: Line) -> str:
        """A rule, a NEVER line or a LET line as text."""
        return format_line(self.task, line)

    # Proofs. The solver is slow to import, so only these methods do.

    def check(self, seconds: float = 30) -> list[Finding]:
        """Rules that never decide, and states with no action, within the features' ranges; empty where all is well.

        What is neither proved nor shown within about so many seconds is a finding of the kind ``undecided``.
        """
        from resonant.rules.checking.findings import check

        return check(self._as_written(), positive_number("seconds", seconds))

    def differences(self, other: RuleList, seconds: float = 30) -> list[Finding]:
        """For each rule, a state in which it decides and the other list acts otherwise; empty if they always agree."""
        from resonant.rules.checking.findings import differences

        if not isinstance(other, RuleList):
            raise ValueError(f"a list can be compared only with another RuleList, not with {type(other).__name__}")
        return differences(self._as_written(), other._as_written(), positive_number("seconds", seconds))

    def _as_written(self) -> Program:
        """Unlike `program` after `with_numbers`, its lines have the numbers that it runs with."""
        self.check_runs()
        return Program(self.task, self.rules, self.vetoes.lines)

    # With other numbers

    @property
    def numbers(self) -> tuple[Constant, ...]:
        """Those that are marked with ~."""
        return tunable_numbers(self.lines)

    def with_numbers(self, values: Sequence[float] | np.ndarray) -> RuleList:
        """The list with other values for its `numbers`. Nothing is compiled again."""
        numbers = np.array(values, float)
        if numbers.shape != (len(self.program.tunable),) or not np.abs(numbers).max(initial=0) <= MAX_MAGNITUDE:
            raise ValueError(f"expected {len(self.program.tunable)} numbers within ±{MAX_MAGNITUDE:g}, not {values}")
        return _Retuned(self, numbers)

    def all_tunable(self) -> RuleList:
        """The parsed text again, as if each number that no NEVER line depends on were marked with ~."""
        count, guarded = len(self.task.features), variables_in(self.vetoes.lines)
        for index, let in reversed(list(enumerate(self.task.lets, count))):
            guarded |= variables_in(let) if index in guarded else set()
        fixed = {let.name.casefold() for index, let in enumerate(self.task.lets, count) if index in guarded}
        return _parsed(self.source or str(self), replace(self.task, lets=()), "", {}, fixed)

    def rewritten(self, values: Sequence[float] | np.ndarray) -> str:
        """The parsed text with other values for its `numbers`, and all else as it was written."""
        if not self.source:
            return str(self.with_numbers(values))
        pieces, end = [], 0
        for (start, stop), value in sorted(
            (old.at or (0, 0), new) for old, new in zip(self.numbers, values, strict=True)
        ):
            mark = "~" * ("~" in self.source[start:stop])
            pieces += [self.source[end:start], mark, format_number(ANY_NUMBER, float(value))]
            end = stop
        return "".join([*pieces, self.source[end:]])

    def tune(
        self,
        env: Env | None = None,
        steps: int | None = None,
        seed: int | None = 0,
        *,
        seconds: float | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: Callable[[float, str], Any] | None = None,
    ) -> RuleList:
        """The same text with better numbers, or with the same unless fresh episodes show a gain; its note says which.

        The numbers marked with ~ may change or, if none is, all that no NEVER line depends on.
        """
        from resonant.search.tuning import tune  # SciPy is slow to import

        bare = replace(self.task, lets=())
        written = _parsed(self.source or str(self), bare, "", {})
        marked = written if written.numbers else written.all_tunable()
        if not marked.numbers:
            raise ValueError("there is no number to tune, but for any that NEVER lines depend on; mark those with ~")

        def rewrite(values: np.ndarray) -> RuleList:
            return _parsed(marked.rewritten(values), bare, "", {})

        tuning = tune(marked, rewrite, env, steps, seconds, seed, jobs, scheduler, progress)
        result = tuning.policy or written
        result.tuning, result.note, result.newline = tuning, str(tuning), self.newline
        return result

    # Deciding

    def decide(self, state: np.ndarray, flags: Flags = None, draw: float = GREEDY) -> Action:
        frame = self._idle_frame()
        action = frame.step(state, flags)
        if not self.uses_past:
            self._idle.append(frame)
        return action

    def fired(self, state: np.ndarray, flags: Flags = None) -> int:
        """The index of the rule that decides in an encoded state, or -1 where none that is allowed matches."""
        return self.first(state, flags)[0]

    def first(self, state: np.ndarray, flags: Flags = None) -> tuple[int, int]:
        """`fired`, and that rule's action if it is enumerated."""
        if not self.rules:
            return -1, -1
        found = (frame := self._idle_frame()).first(state, flags)
        self._idle.append(frame)  # it has remembered nothing
        return found

    def trace(
        self,
        states: np.ndarray,
        actions: np.ndarray | None = None,
        starts: np.ndarray | None = None,
        flags: Flags = None,
    ) -> columns.Trace:
        """What it decides in consecutive states; see `columns.trace`."""
        return columns.trace(self.program, states, actions, starts, flags)

    def _copy_for(self, task: Task) -> Any:
        listed = RuleList(task, self.rules, self.vetoes.lines, self.note, self.is_description)
        listed.source, listed.newline = self.source, self.newline
        return listed

    def _idle_frame(self) -> Frame:
        try:
            return self._idle.pop()
        except IndexError:
            return Frame(self.program)

    def _step(self, frame: Frame, state: np.ndarray, flags: Flags, draw: float) -> Action:
        return frame.step(state, flags)

    def _explain(self, frame: Frame, state: np.ndarray, allowed: Any) -> Explanation:
        if (number := frame.match()) < 0:
            return explain_rule(frame, state, allowed, None, "no rule, so it is the first action that is allowed")
        rule = self.rules[number]
        return explain_rule(frame, state, allowed, rule, f"rule {number + 1}: {self.line(rule)}")


class _Retuned(RuleList):
    """It runs at once. Its lines, which take a hundred times as long to make, wait until someone reads them."""

    def __init__(self, original: RuleList, values: np.ndarray) -> None:
        self._original, self._numbers, self.program = original, values, original.program.with_numbers(values)
        self.note, self.is_description, self.source, self._idle = original.note, False, "", []
        self._sampler, self.newline = original._sampler, original.newline
        if not tunable_numbers(original.task.lets):
            self.task = original.task

    def _explain(self, frame: Frame, state: np.ndarray, allowed: Any) -> Explanation:
        frame.program = self._as_written()  # the same code, with the lines to show
        return super()._explain(frame, state, allowed)

    def __getattr__(self, name: str) -> Any:
        if name not in ("task", "rules", "vetoes"):
            raise AttributeError(name)
        original, pairs = self._original, zip(self._original.numbers, self._numbers.tolist(), strict=True)
        swapped = {id(old): Constant(value + 0.0, True) for old, value in pairs}
        lines = original.task.lets, original.rules, original.vetoes.lines
        lets, self.rules, vetoes = rebuilt(lines, lambda node: swapped.get(id(node), node))
        self.task = vars(self).get("task") or replace(original.task, lets=lets)
        self.vetoes = type(original.vetoes)(self.task, vetoes)
        return getattr(self, name)


def _parsed(
    text: str, env: Env | Task | None, origin: str, naming: dict[str, Any], tune_all_but: set[str] | None = None
) -> RuleList:
    from resonant.rules.parser import parse  # Lark is slow to import, and a model needs none of it

    parsed = parse(text, env, origin, naming, tune_all_but)
    listed = RuleList(parsed.task, parsed.rules, parsed.vetoes, is_description=parsed.is_description)
    listed.source, listed.newline = parsed.text, "\r\n" if "\r\n" in text else "\n"
    return listed
