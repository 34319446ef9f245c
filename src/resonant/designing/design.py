"""From a task, and a teacher if there is one, to a controller of a few lines."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from resonant.agents.soft_falcon import SoftFalcon
from resonant.designing.from_log import design_from
from resonant.experience.runner import Episode
from resonant.logs.log import Log
from resonant.messages import whole_number
from resonant.rules.policy import Policy
from resonant.rules.rule_list import RuleList
from resonant.search.arena import Arena, Progress, arena_for, checked_limits
from resonant.search.budget import Budget
from resonant.spaces.features import Names
from resonant.spaces.levels import Levels
from resonant.spaces.source import Env, make
from resonant.spaces.task import Task
from resonant.synthesis import session
from resonant.synthesis.fitting import ROWS
from resonant.synthesis.result import DesignedList
from resonant.synthesis.search import Trainer

REPORT_EVERY = 1000  # steps of training


def design(
    env: Env | Log,
    max_rules: int = 4,
    *,
    steps: int | None = None,
    seconds: float | None = None,
    past: bool = False,
    rules: str | RuleList | os.PathLike[str] | None = None,
    teacher: Any = None,
    seed: int | None = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    feature_names: Names | None = None,
    action_names: Names | None = None,
    action_levels: Levels | None = None,
    max_episode_steps: int | None = None,
) -> DesignedList:
    """A list of at most `max_rules` rules, ELSE included, that does the task; its note has its scores.

    `steps` bounds all steps of the environment. With no `seconds`, one seed gives one list, on any number of `jobs`.
    `rules` has NEVER lines to keep, LET lines to use and advice to start from. With `past`, formulas may use changes
    and running totals. A `teacher` is an agent, an object with Stable-Baselines3's `predict` or a function of an
    observation; without one, an agent is trained. ``progress(share, stage)`` hears how it goes.
    Given a log, it searches in a simulator fitted to that, and the note has what the log can tell of the return.
    """
    max_rules, (steps, seconds) = whole_number("max_rules", max_rules, least=1), checked_limits(steps, seconds)
    naming = {"feature_names": feature_names, "action_names": action_names, "action_levels": action_levels}
    if isinstance(env, Log):
        if feature_names is not None or action_names is not None:
            raise ValueError("a log's names are those of its columns; leave out feature_names and action_names")
        options = {"rules": rules, "action_levels": action_levels, "max_episode_steps": max_episode_steps}
        return design_from(env, max_rules, steps, seconds, past, teacher, seed, (jobs, scheduler, progress), options)
    instance, source = make(env)
    try:
        if isinstance(teacher, Policy) and all(value is None for value in naming.values()):
            given = RuleList(teacher.task.bind(instance).at(instance, source), (), teacher.vetoes.lines)
        else:
            given = RuleList(Task.from_env(instance, source, continuous=True, **naming), ())
        if max_episode_steps is not None:
            cap = whole_number("max_episode_steps", max_episode_steps, least=1)
            given = RuleList(replace(given.task, max_episode_steps=cap), (), given.vetoes.lines)
        if rules is not None:
            advice = RuleList.adopt(rules, given.task)
            given = RuleList(advice.task, advice.rules, [*given.vetoes.lines, *advice.vetoes.lines])
        given.task.actions.check_bounded()
        with arena_for(given.task, instance, env, seed, jobs, scheduler, progress) as arena:
            train = _trainer(arena, given, past) if teacher is None else None
            result = session.run(arena, given, max_rules, steps, seconds, past, teacher, train)
    finally:
        if source:
            instance.close()
    if result is None:
        raise ValueError("the budget ended within the first few episodes; allow for a hundred episodes or more")
    return result


def _trainer(arena: Arena, given: RuleList, past: bool) -> Trainer:
    agents: list[SoftFalcon] = []  # made when first needed, as a task that is solved directly compiles no network

    def train(budget: Budget) -> tuple[SoftFalcon, list[Episode]]:
        if not agents:
            agents.append(SoftFalcon(given.task.at(arena.env, None), seed=arena.seeds(1)[0], past=past))
            agents[0].insert_rules(RuleList(agents[0].task, given.rules, given.vetoes.lines))
        with arena.playing():
            for _ in agents[0].learning(int(min(budget.steps_left, 2**62)), None, None):
                arena.meter.steps += 1
                if not budget.seconds_left:
                    break
                if not arena.meter.steps % REPORT_EVERY:
                    arena.report()
        return agents[0], agents[0]._buffer.episodes(ROWS)

    return train
