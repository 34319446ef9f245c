"""A log as episodes of a policy's own task, so that the policy can be shown against it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from resonant.experience.runner import Episode
from resonant.logs.agreement import Agreement, agreement
from resonant.logs.rows import Rows
from resonant.rules.policy import Policy
from resonant.rules.rule_list import RuleList

MOST_ROWS = 30_000  # are stepped through. They are the first, since a running total depends on all that came before.


class Logged(NamedTuple):
    episodes: list[Episode]
    shown: int  # the last of the longer episodes, as a list is fitted to the earlier rows
    first_row: int  # of that episode
    length: int  # of the whole log, in rows
    agreements: list[Agreement]  # over all its rows


def logged(policy: Policy, log: Rows) -> Logged:
    if not isinstance(log, Rows):
        raise ValueError(f"log must be a log, not {type(log).__name__}; make one with resonant.read_log")
    task = policy.task
    log = replace(log, task=task, table=log.table_of([*task.features, *task.actions.parts]))
    task.features.check_batch(log.states)
    head = log.first(MOST_ROWS)
    firsts = np.flatnonzero(np.r_[True, head.begins[1:]])
    episodes = []
    for first, end in zip(firsts, [*firsts[1:], len(head)], strict=True):
        states, actions = list(head.states[first:end]), list(map(task.actions.from_values, head.actions[first:end]))
        rewards = [] if head.rewards is None else head.rewards[first:end].tolist()
        episodes.append(Episode(None, states, [None] * len(states), actions, rewards, None))  # type: ignore[arg-type]
    lengths = np.diff(firsts, append=len(head))
    shown = int(np.flatnonzero(lengths >= lengths.mean())[-1])
    agreements = agreement(policy, log) if isinstance(policy, RuleList) else []
    return Logged(episodes, shown, int(firsts[shown]), len(log), agreements)
