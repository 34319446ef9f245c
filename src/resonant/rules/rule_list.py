"""An ordered list of rules that runs alone: the first rule that matches decides."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from resonant.compiled import kernel
from resonant.rules.explanation import Explanation, Part
from resonant.rules.header import format_header
from resonant.rules.policy import Policy
from resonant.rules.printer import format_rule, format_veto, printable
from resonant.rules.rule import Rule, Veto
from resonant.rules.spans import tidy
from resonant.rules.table import first_match, tabulate
from resonant.spaces.features import Names
from resonant.spaces.source import Env
from resonant.spaces.task import Task
from resonant.storage.files import PathLike, read_text, write_atomically

MAX_BYTES = 64 * 2**20


@kernel
def first_matches(table: np.ndarray, actions: np.ndarray, states: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    rules = np.empty(len(states), np.int64)
    for row in range(len(states)):
        rules[row] = first_match(table, actions, states[row], allowed[row])
    return rules


class RuleList(Policy):
    """Rules in order, and NEVER lines that outrank them. `len` counts the rules, ELSE included."""

    def __init__(self, task: Task, rules: Sequence[Rule], vetoes: Sequence[Veto] = (), note: str = "") -> None:
        super().__init__(task, vetoes, seed=0)
        self.rules = tuple(rules)
        self.note = note  # printed as a comment at the top
        self.has_else = any(not rule.conditions for rule in self.rules)
        self._table = tabulate(self.rules)
        self._actions = np.array([*(rule.action for rule in self.rules), -1], np.int64)  # rule -1 takes action -1

    @classmethod
    def parse(
        cls,
        text: str,
        env: Env | Task | None = None,
        *,
        feature_names: Names | None = None,
        action_names: Names | None = None,
        action_levels: int | None = None,
        origin: str = "",
    ) -> RuleList:
        """Read rule text, for `env` or else for the task that its header declares. Errors cite `origin` as its file."""
        from resonant.rules.parser import parse

        if not isinstance(text, str):
            raise ValueError(f"rules must be text, not {type(text).__name__}; RuleList.load reads a file")
        if len(text) > MAX_BYTES:
            raise ValueError(f"the rules are longer than the limit of {MAX_BYTES:,} characters")
        if text.endswith(".rules") and len(text.split()) == 1 and not text.startswith("#"):
            raise ValueError(f"{text} looks like a file's name rather than rules; use RuleList.load, or pass a Path")
        naming = {"feature_names": feature_names, "action_names": action_names, "action_levels": action_levels}
        return RuleList(*parse(text, env, origin, **naming))

    @classmethod
    def load(cls, path: PathLike, env: Env | Task | None = None, **naming: Any) -> RuleList:
        """`parse` the text of a file."""
        return cls.parse(read_text(path, MAX_BYTES), env, origin=str(path), **naming)

    @classmethod
    def adopt(cls, rules: str | RuleList | os.PathLike[str], task: Task) -> RuleList:
        """Rule text, a list or a file's `Path` as a list for this very task."""
        if isinstance(rules, RuleList):
            return rules if rules.task is task else cls.parse(str(rules), task)
        return cls.load(rules, task) if isinstance(rules, os.PathLike) else cls.parse(rules, task)

    def save(self, path: PathLike) -> None:
        write_atomically(path, f"{self}\n")

    def export(self, language: str) -> str:
        """The source of one file with no dependencies that decides as this list does, in ``c`` or ``python``."""
        from resonant.rules.export import export

        return export(self, language)

    def __len__(self) -> int:
        return len(self.rules)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<RuleList of {len(self)} rules and {len(self.vetoes.lines)} NEVER lines>"

    def text(self, header: bool = True) -> str:
        """The list in the rule language; with its header, it reads back with no environment."""
        blocks = [
            [f"# {printable(line)}".rstrip() for line in self.note.splitlines()],
            format_header(self.task) if header else [],
            [*map(self._annotated, self.vetoes.lines), *map(self._annotated, self.rules)],
        ]
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def line(self, rule: Rule | Veto) -> str:
        """A rule or a NEVER line as text."""
        return format_veto(self.task, rule) if isinstance(rule, Veto) else format_rule(self.task, rule)

    def fired(self, state: np.ndarray, mask: Any = None) -> int:
        """The index of the rule that decides in an encoded state, or -1 where none that is allowed matches."""
        return first_match(self._table, self._actions, state, self.allowed(state, mask))

    def _annotated(self, rule: Rule | Veto) -> str:
        line = self.line(rule)
        if "> inf" in line and not all(tidy(self.task.features[index], spans) for index, spans in rule.conditions):
            return f"# can never hold: {line}"  # a learnt span may fall between two values
        return f"{line}  # {printable(rule.note)}" if isinstance(rule, Rule) and rule.note else line

    def _decide(self, state: np.ndarray, allowed: np.ndarray, draw: float) -> int:
        rule = first_match(self._table, self._actions, state, allowed)
        if rule >= 0:
            return self.rules[rule].action
        return int(allowed.argmax()) if self.has_else else -1

    def _decide_many(self, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray:
        actions = self._actions[first_matches(self._table, self._actions, states, allowed)]
        return np.where(actions < 0, allowed.argmax(axis=1), actions) if self.has_else else actions

    def _explain(self, state: np.ndarray, allowed: np.ndarray) -> Explanation:
        rule, action = first_match(self._table, self._actions, state, allowed), self._decide(state, allowed, -1.0)
        text = f"rule {rule + 1}: {self.line(self.rules[rule])}" if rule >= 0 else "the first action that is allowed"
        part = Part(text, 1.0, (np.arange(len(allowed)) == action).astype(float))
        return Explanation(self.task, state, allowed, action, [part], "the first rule that matches decides", True)
