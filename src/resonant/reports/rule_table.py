"""A policy's lines as rows of a table, with how often each counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from markupsafe import escape

from resonant.agents.agent import Agent
from resonant.reports.situations import Situations
from resonant.reports.text import counted, shortened
from resonant.rules.frame import Frames
from resonant.rules.policy import Policy
from resonant.rules.printer import format_action, format_conditions, format_line
from resonant.rules.program import Program
from resonant.rules.rule import Line, Rule, Veto
from resonant.rules.rule_list import RuleList
from resonant.spaces.formula import Constant, Let, uses_past
from resonant.spaces.task import Task

MOST_ROWS, BYTES = 600, 500_000
ROW_MARKUP = 330  # bytes, at the most, around a row's text
LONGEST_LINE = 1200


class Entry(NamedTuple):
    line: Line
    kind: str  # let, never, rule, learnt, or how advice has fared: kept, overruled, unused
    number: int = 0  # among the rules
    uses: int = 0  # of advice, in training


class Row(NamedTuple):
    number: int
    kind: str
    text: str
    remark: str
    q: float | None
    share: float | None  # of the situations: in which it decides or, for other kinds, its conditions hold
    link: int | None  # the number by which the replay cites it


class RuleTable(NamedTuple):
    rows: list[Row]
    kinds: Counter[str]  # of every line, shown or not
    note: str


def rule_table(policy: Policy, met: Situations, cited: dict[Rule, int]) -> RuleTable:
    """Where not all fit, it keeps what the replay cites, LET and NEVER lines, and then what decides most."""
    task, program = policy.task, policy.program
    entries = [*(Entry(let, "let") for let in task.lets), *(Entry(veto, "never") for veto in policy.vetoes.lines)]
    note, ruled = _rules(policy)
    entries += ruled
    numbers = met.matched(policy).values[:, program.rule].astype(int) if program.rules else np.zeros(0, int)
    decided = Counter(program.rules[number - 1] for number in numbers[numbers > 0].tolist())

    def row(entry: Entry) -> Row:
        line, kind, number, _ = entry
        if isinstance(line, Let):
            return Row(0, kind, shortened(format_line(task, line), LONGEST_LINE), "", None, None, None)
        if isinstance(line, Veto):
            text, share = shortened(format_line(task, line), LONGEST_LINE), _holds(task, line, met.states)
            return Row(0, kind, text, "", None, share, None)
        if kind == "learnt":
            text, share = format_conditions(task, line.conditions), _holds(task, line, met.states)
        else:  # of two equal rules, only the first decides
            text, share = format_line(task, replace(line, q=None)), decided.pop(line, 0) / len(met.states)
        remark = shortened(_remark(task, entry), 400)
        return Row(number, kind, shortened(text, LONGEST_LINE), remark, line.q, share, cited.get(line))

    rows, size = {}, 0
    for index in sorted(range(len(entries)), key=lambda index: _rank(entries[index], cited, decided))[:MOST_ROWS]:
        rows[index] = row(entries[index])
        size += len(escape(rows[index].text + rows[index].remark).encode(errors="replace")) + ROW_MARKUP
        if size > BYTES:
            break
    return RuleTable([rows[index] for index in sorted(rows)], Counter(e.kind for e in entries), shortened(note, 1000))


def _rules(policy: Policy) -> tuple[str, list[Entry]]:
    if isinstance(policy, RuleList):
        return policy.note, [Entry(rule, "rule", number) for number, rule in enumerate(policy.rules, 1)]
    assert isinstance(policy, Agent)
    advice = [
        Entry(rule, "overruled" if overruled else "kept" if uses else "unused", number, uses)
        for number, (rule, uses, overruled) in enumerate(policy.standings(), 1)
    ]
    learnt, note = policy._learnt_rules()
    return note, [*advice, *(Entry(rule, "learnt", number) for number, rule in enumerate(learnt, len(advice) + 1))]


def _rank(entry: Entry, cited: Collection[Rule], decided: Counter[Rule]) -> tuple[int, int]:
    if not isinstance(entry.line, Rule):
        return 1, 0
    order = 0 if entry.line in cited else 2 if entry.kind == "overruled" else 4 if entry.kind == "unused" else 3
    return order, -decided[entry.line]


def _remark(task: Task, entry: Entry) -> str:
    assert isinstance(entry.line, Rule)
    if entry.kind == "learnt":
        verb = "mostly favours" if task.actions.is_enumerated else "asks for about"
        return f"{verb} {format_action(task, entry.line.action)}"
    uses = counted(entry.uses, "use")
    standings = {"kept": f"advice, kept after {uses}", "overruled": f"advice, overruled after {uses}"}
    return (standings | {"unused": "advice, never used in training"}).get(entry.kind, "")


def _holds(task: Task, line: Rule | Veto, states: np.ndarray) -> float | None:
    """None where that depends on more than the states."""
    if uses_past(line.conditions):
        return None
    program = Program(task, [Rule(line.conditions, tuple(map(Constant, task.actions.resting.tolist())))])
    frames = Frames(program, states, None).run(program.starts.sense, program.ends.sense)
    return float((frames.run(program.starts.match, program.ends.match).values[:, program.rule] > 0).mean())
