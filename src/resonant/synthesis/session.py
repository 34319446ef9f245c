"""One design from start to end: its budget, its search and its scores, whatever stops it."""

from __future__ import annotations

from math import inf
from typing import Any

from resonant.rules.rule_list import RuleList
from resonant.search.arena import Arena
from resonant.search.budget import Budget
from resonant.search.stopping import stoppable
from resonant.synthesis.result import DesignedList, measure
from resonant.synthesis.search import Search, Trainer
from resonant.synthesis.teacher import Teacher

# The default budget. Each rule has numbers to place, and comparing two lists takes whole episodes.
STEPS_PER_RULE, EPISODES_PER_RULE, FEWEST_RULES, MOST_STEPS = 30_000, 200, 4, 1_000_000
LONGEST_COUNTED = 500  # steps of an episode; longer ones can mostly be cut short
SCORING, MOST_SCORING = 0.06, 0.2  # shares of the budget: as a rule, and where episodes are long for it
SCORED_EPISODES = 8  # that the first share must allow for, among all who are scored


def run(
    arena: Arena,
    given: RuleList,
    max_rules: int,
    steps: int | None,
    seconds: float | None,
    past: bool = False,
    teacher: Any = None,
    train: Trainer | None = None,
) -> DesignedList | None:
    """None where the budget ended before there was any list."""
    length = min(arena.cap, LONGEST_COUNTED)
    if steps is None and seconds is None:
        steps = int(min(max(max_rules, FEWEST_RULES) * (STEPS_PER_RULE + EPISODES_PER_RULE * length), MOST_STEPS))
    whole = arena.allow(inf if steps is None else steps, seconds)
    arena.limit = whole.part(1 - min(max(SCORING, SCORED_EPISODES * length / (whole.left or 1)), MOST_SCORING))
    search = Search(arena, given, max_rules, past)
    lent = None if teacher is None else Teacher(teacher, given, arena.env)
    with stoppable(lambda: search.best is not None) as stop:
        search.run(arena.limit, lent, train)
    if search.best is None:
        return None
    result = DesignedList.of(search.best, arena.is_masked)
    if stop.cause is None:
        # Fitting or compiling may have overrun the time; a list with no score would be of little use.
        wanted = 2 * SCORING * arena.meter.steps + SCORED_EPISODES * arena.longest
        arena.limit = Budget(
            arena.meter, min(wanted, whole.steps_left), max(whole.seconds_left, SCORING * (seconds or 0))
        )
        with stoppable(lambda: True) as stop:
            measure(arena, result, search.smaller, search.teacher, search.random)
    result.steps, result.stopped_by = arena.meter.steps, stop.cause
    if stop.cause is not None:
        result.note = f"{result.outline}: the best so far, not scored, as {stop}."
    arena.finish()
    return result
