"""`imitate`: what a logged controller does, as a short list."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from resonant.logs.agreement import agreement
from resonant.logs.rows import Rows
from resonant.messages import whole_number
from resonant.rules.rule import Rule
from resonant.rules.rule_list import RuleList
from resonant.spaces.formula import Let, Variable
from resonant.spaces.task import Task
from resonant.synthesis.fitting import Examples, fit_lists
from resonant.synthesis.hysteresis import find_hysteresis
from resonant.synthesis.pi_loop import Found, find_loop
from resonant.synthesis.terms import Terms
from resonant.synthesis.writing import written

FEWEST_ROWS, MOST_ROWS = 30, 25_000  # the latter are searched; a few numbers need no more
SEEN, FITTED = 0.8, 0.8  # the share of the log that the search sees, and the share of that which lists are fitted to
# What each term must save on rows that it was not fitted to: a share of all choices, or of a numeric action's error.
MISTAKES_PER_TERM, ERROR_PER_TERM = 0.002, 0.05
EXACT = 0.001  # of an action's range: an error below this is mere rounding


class Candidate(NamedTuple):
    size: int  # in terms
    policy: RuleList


def imitate(log: Rows, max_rules: int = 4, past: bool = False, seed: int = 0) -> RuleList:
    """A list of at most `max_rules` that does what the logged controller did. See docs/logs.md.

    With `past` it may use changes, running totals and the last action. Its note has its agreement with the log's last
    rows, which the search never sees.
    """
    if not isinstance(log, Rows):
        raise ValueError(f"imitate needs a log, not {type(log).__name__}; make one with resonant.read_log")
    max_rules, rng = whole_number("max_rules", max_rules, least=1), np.random.default_rng(whole_number("seed", seed))
    if len(log) < FEWEST_ROWS:
        raise ValueError(f"imitating needs at least {FEWEST_ROWS} rows, and the log has {len(log)}")
    first_unseen, task = int(SEEN * len(log)), log.task_as_used
    seen = log.first(min(first_unseen, MOST_ROWS)) if past else log.first(first_unseen).thinned(MOST_ROWS)
    fitted = seen.first(int(FITTED * len(seen)))
    candidates = list(_candidates(task, fitted, max_rules, past, rng))

    def price(candidate: Candidate) -> float:
        loss = _losses(candidate.policy, seen)[len(fitted) :].mean()
        if task.actions.is_enumerated:
            return loss + MISTAKES_PER_TERM * candidate.size
        return (loss + EXACT) * (1 + ERROR_PER_TERM) ** candidate.size

    policy = min(candidates, key=price).policy
    figures = agreement(policy, log, first_unseen)
    lines = [f"On the log's last {len(log) - first_unseen:,} rows, which the search never saw:", *map(str, figures)]
    if not past and any(each.is_beaten for each in figures):
        lines.append("The controller may remember the past, as a PI loop does: try past=True (--past).")
    return RuleList(policy.task, policy.rules, note="\n".join(lines))


def _candidates(task: Task, log: Rows, max_rules: int, past: bool, rng: np.random.Generator) -> Iterator[Candidate]:
    """The forms that engineers use count as having no terms: another must be clearly better."""
    terms, targets, actions = Terms.of(task, log.states, past), log.actions, task.actions
    if actions.is_enumerated:
        choices = np.array([actions.from_values(values) for values in log.actions])
        targets = (choices[:, None] != np.arange(len(actions))).astype(np.float32)
        if past and max_rules >= 3 and (rules := find_hysteresis(task, log, choices)):
            yield Candidate(0, RuleList(task, rules))
    elif past:
        found = [find_loop(log, part) if is_free else None for part, is_free in enumerate(actions.is_free)]
        loops = [loop for loop in found if loop]
        terms = terms.extended(loop.total(loop.error) for loop in loops)
        if len(loops) == len(found):
            yield from (Candidate(0, policy) for policy in _as_lists(task, loops))
            if all(loop.is_evident for loop in loops):
                return  # more terms could only fit the sensors' noise, or the anti-windup
    inputs = terms.values(log.states, log.actions, log.begins)
    for draft in fit_lists(terms, Examples(inputs, targets), max_rules, rng):
        yield Candidate(draft.size, written(draft, inputs))


def _as_lists(task: Task, loops: list[Found]) -> Iterator[RuleList]:
    """A PI loop for each part of the action: in position form, and in velocity form."""
    taken, first = {each.name.casefold() for each in (*task.features, *task.actions.parts)}, len(task.features)

    def named(word: str, part: int) -> str:
        name = word if len(loops) == 1 else f"{task.actions.parts[part].name}_{word}"
        while name.casefold() in taken:
            name += "_"
        return name

    errors = [Variable(first + part) for part in range(len(loops))]
    task = task.with_lets(Let(named("error", part), loop.error) for part, loop in enumerate(loops))
    totals = [Let(named("total", part), loop.total(errors[part])) for part, loop in enumerate(loops)]
    laws = [loop.position_form(errors[part], Variable(first + len(loops) + part)) for part, loop in enumerate(loops)]
    yield RuleList(task.with_lets(totals), [Rule((), tuple(laws))])
    yield RuleList(task, [Rule((), tuple(loop.velocity_form(errors[part], part) for part, loop in enumerate(loops)))])


def _losses(policy: RuleList, log: Rows) -> np.ndarray:
    """On each row, both when told the logged actions and when left to its own: merely to repeat the last is no law."""
    actions = policy.task.actions
    runs = [policy.trace(log.states, told, log.begins).actions for told in (log.actions, None)[: 1 + policy.uses_past]]
    errors = np.abs(np.array(runs) - log.actions)
    errors = np.where(actions.is_free, errors / np.maximum(np.ptp(log.actions, axis=0), 1e-300), errors != 0)
    return np.nan_to_num(errors, nan=1).mean(axis=(0, 2))
