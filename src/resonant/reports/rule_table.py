"""A policy's rules as rows of a table, with how often each applies and fires."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from markupsafe import escape

from resonant.agents.agent import Agent
from resonant.reports.allowance import Allowance, shortened
from resonant.reports.survey import Survey
from resonant.rules.frame import Frames
from resonant.rules.policy import Policy
from resonant.rules.printer import format_rule, format_veto
from resonant.rules.program import Program
from resonant.rules.rule import Rule, Veto
from resonant.rules.rule_list import RuleList
from resonant.spaces.formula import Constant
from resonant.spaces.task import Task

SECONDS = 0.6
MOST_ROWS = 1500
ROW_MARKUP = 380  # bytes, at the most, around a row's text
LONGEST_RULE = 1200


class Row(NamedTuple):
    number: int  # its place in the list; 0 for a NEVER line
    text: str
    kind: str  # never, rule, learnt, or how advice has fared: kept, overruled, unused
    action: Any
    q: float | None
    uses: int | None  # of advice, in training
    applies: float  # the share of the surveyed states in which its conditions hold
    fires: float


class RuleTable(NamedTuple):
    rows: list[Row]
    kinds: list[str]  # of every line, shown or not
    note: str


def rule_table(policy: Policy, survey: Survey, size: float) -> RuleTable:
    """Where not all fit into `size` bytes, NEVER lines, overruled advice and the rules that matter most are shown."""
    rules: Sequence[Rule]
    if isinstance(policy, Agent):
        # Not through `rules()`, which makes a whole list to run: only the rules that are shown need to be looked at.
        standings, (rules, note), deciding = policy.standings(), policy._learnt_rules(), None
        kinds = ["overruled" if overruled else "kept" if uses else "unused" for _, uses, overruled in standings]
        kinds += ["learnt"] * len(rules)
        order = sorted(range(len(kinds)), key=lambda index: (kinds[index] != "overruled", kinds[index] == "unused"))
    else:
        assert isinstance(policy, RuleList)
        standings, rules, note, kinds = [], policy.rules, policy.note, ["rule"] * len(policy)
        fired = [
            policy.fired(state, allowed) if allowed.any() else -1
            for state, allowed in zip(survey.states, survey.allowed, strict=True)
        ]
        deciding = np.bincount(np.array(fired) + 1, minlength=len(rules) + 1)[1:] / len(fired)
        order = np.argsort(-deciding, kind="stable").tolist()

    def veto_row(veto: Veto) -> Row:
        share = _holds(policy.task, veto, survey.states).mean()
        return Row(0, shortened(format_veto(policy.task, veto), LONGEST_RULE), "never", None, None, None, share, share)

    def rule_row(index: int) -> Row:
        rule, uses = standings[index][:2] if index < len(standings) else (rules[index - len(standings)], None)
        text = shortened(format_rule(policy.task, replace(rule, q=None)), LONGEST_RULE)
        holds = _holds(policy.task, rule, survey.states)
        fires = (holds & (survey.actions == rule.action)).mean() if deciding is None else deciding[index]
        return Row(index + 1, text, kinds[index], rule.action, rule.q, uses, holds.mean(), fires)

    vetoes, rows, allowance = policy.vetoes.lines, [], None
    for row in islice(chain(map(veto_row, vetoes[: MOST_ROWS // 2]), map(rule_row, order)), MOST_ROWS):
        rows.append(row)
        allowance = allowance or Allowance(SECONDS, size)  # the first row also loads a kernel
        allowance.spend(len(escape(row.text).encode(errors="replace")) + ROW_MARKUP)
        if allowance.used > 1:
            break
    rows.sort(key=lambda row: row.number)
    return RuleTable(rows, ["never"] * len(vetoes) + kinds, shortened(note, 1000))


def _holds(task: Task, line: Rule | Veto, states: np.ndarray) -> np.ndarray:
    program = Program(task, [Rule(line.conditions, tuple(map(Constant, task.actions.resting.tolist())))])
    frames = Frames(program, states, None).run(program.starts.sense, program.ends.sense)
    return frames.run(program.starts.match, program.ends.match).values[:, program.rule] > 0
