"""A policy's rules as rows of a table, with how often each applies and fires."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from markupsafe import escape

from resonant.agents.agent import Agent
from resonant.reports.allowance import Allowance, shortened
from resonant.reports.survey import Survey
from resonant.rules.policy import Policy
from resonant.rules.rule import Rule, Veto
from resonant.rules.rule_list import RuleList
from resonant.rules.table import Vetoes

SECONDS = 0.6
MOST_ROWS = 1500
ROW_MARKUP = 380  # bytes, at the most, around a row's text
LONGEST_RULE = 1200


class Row(NamedTuple):
    number: int  # its place in the list; 0 for a NEVER line
    text: str
    kind: str  # never, rule, learnt, or how advice has fared: kept, overruled, unused
    action: int | None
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
    if isinstance(policy, Agent):
        listed, standings = policy.rules(), policy.standings()
        kinds = ["overruled" if overruled else "kept" if uses else "unused" for _, uses, overruled in standings]
        kinds += ["learnt"] * (len(listed) - len(standings))
        order = sorted(range(len(listed)), key=lambda index: (kinds[index] != "overruled", kinds[index] == "unused"))
        deciding = None
    else:
        assert isinstance(policy, RuleList)
        listed, standings, kinds = policy, [], ["rule"] * len(policy)
        fired = [
            policy.fired(state, allowed) if allowed.any() else -1
            for state, allowed in zip(survey.states, survey.allowed, strict=True)
        ]
        deciding = np.bincount(np.array(fired) + 1, minlength=len(listed) + 1)[1:] / len(fired)
        order = np.argsort(-deciding, kind="stable").tolist()

    def row(line: Rule | Veto, index: int = -1) -> Row:
        text = shortened(listed.line(line if isinstance(line, Veto) else replace(line, q=None)), LONGEST_RULE)
        holds = _holds(line, survey.states)
        if isinstance(line, Veto):
            return Row(0, text, "never", None, None, None, holds.mean(), holds.mean())
        fires = (holds & (survey.actions == line.action)).mean() if deciding is None else deciding[index]
        uses = standings[index].uses if index < len(standings) else None
        return Row(index + 1, text, kinds[index], line.action, line.q, uses, holds.mean(), fires)

    vetoes, rows, allowance = listed.vetoes.lines, [], None
    lines: list[tuple[Rule | Veto, int]] = [(veto, -1) for veto in vetoes[: MOST_ROWS // 2]]
    for line, index in [*lines, *((listed.rules[index], index) for index in order[: MOST_ROWS - len(lines)])]:
        rows.append(row(line, index))
        allowance = allowance or Allowance(SECONDS, size)  # the first row also loads a kernel
        allowance.spend(len(escape(rows[-1].text).encode(errors="replace")) + ROW_MARKUP)
        if allowance.used > 1:
            break
    rows.sort(key=lambda each: each.number)
    return RuleTable(rows, ["never"] * len(vetoes) + kinds, shortened(listed.note, 1000))


def _holds(line: Rule | Veto, states: np.ndarray) -> np.ndarray:
    """Conditions hold in just those states in which a NEVER line with them would strike out a lone action."""
    return ~Vetoes([Veto(line.conditions, (0,))], 1).restrict(states, np.ones((len(states), 1), bool))[:, 0]
