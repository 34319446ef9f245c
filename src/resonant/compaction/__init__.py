"""Boiling an agent down to a short list of rules that runs alone."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

import gymnasium
import numpy as np

from resonant.compaction.arena import Arena, Episode
from resonant.compaction.draft import MOST_RULES
from resonant.compaction.grid import Grid
from resonant.compaction.imitation import Lessons
from resonant.compaction.search import Search, imitated
from resonant.evaluation import Evaluation, evaluate
from resonant.experience.environments import opened
from resonant.messages import whole_number
from resonant.rules.rule_list import RuleList
from resonant.spaces.source import Env, check_fixed_units

if TYPE_CHECKING:
    from resonant.agents.agent import Agent

STEPS_PER_RULE, EPISODES_PER_RULE, MOST_STEPS = 30_000, 200, 1_000_000  # the default budget
WATCH, MEASURE = 0.03, 0.04  # its shares for watching the agent, and for each of the two final scores

Progress = Callable[[float, str], None]


class CompactList(RuleList):
    """A list with its measure: two scores on the same fresh episodes or, with no environment, its agreement."""

    score: Evaluation | None = None
    agent_score: Evaluation | None = None
    agreement: float | None = None  # the share of remembered states in which it acts as the agent does


def compact(
    agent: Agent,
    max_rules: int = 8,
    env: Env | None = None,
    seed: int | None = 0,
    progress: Progress | None = None,
    steps: int | None = None,
) -> CompactList:
    """At most `max_rules` rules (and 64), ELSE included, and the agent's NEVER lines.

    One seed gives one result.
    `steps` is roughly how many steps of the environment may be spent, and ``progress(share, stage)`` hears how it goes.
    """
    max_rules = min(whole_number("max_rules", max_rules, least=1), MOST_RULES)
    steps = None if steps is None else whole_number("steps", steps, least=1)
    rng = np.random.default_rng(None if seed is None else whole_number("seed", seed))
    progress = progress or (lambda share, stage: None)
    with ExitStack() as stack:
        try:
            instance = stack.enter_context(opened(agent, env))
        except ValueError as error:
            if env is not None:
                raise
            result = _from_memory(agent, max_rules, rng, str(error))
        else:
            result = _from_play(agent, max_rules, instance, steps, rng, progress)
    progress(1.0, "done")
    return result


def _from_play(
    agent: Agent, max_rules: int, env: gymnasium.Env, steps: int | None, rng: np.random.Generator, progress: Progress
) -> CompactList:
    check_fixed_units(env)
    arena = Arena(agent, env, rng)
    progress(0.0, "watching the agent")
    shown: list[Episode] = []
    budget = length = 1.0
    while arena.spent < WATCH * budget or len(shown) < 3:
        shown.append(arena.watch_agent(arena.new_seed()))
        length = arena.spent / len(shown)
        budget = steps or min(MOST_STEPS, max(max_rules, 3) * (STEPS_PER_RULE + EPISODES_PER_RULE * length))

    grid = Grid(agent.task.features, np.concatenate([agent.seen.states, *(episode.states for episode in shown)]))
    search, end = Search(agent, arena, grid, max_rules, rng), (1 - 2 * MEASURE) * budget
    arena.on_episode = lambda: progress(min(arena.spent, end) / budget, search.stage)
    draft = search.run(shown, max(end - arena.spent, 1))
    result = CompactList(agent.task, draft.rules(grid), agent.vetoes.lines)

    progress(end / budget, "measuring on fresh episodes")
    episodes, seed = int(np.clip(MEASURE * budget / length, 10, 2000)), arena.new_seed()
    result.score, result.agent_score = (evaluate(policy, env, episodes, seed) for policy in (result, agent))
    result.note = f"{_counted(result)}: {result.score}.\nThe agent: {result.agent_score}."
    return result


def _from_memory(agent: Agent, max_rules: int, rng: np.random.Generator, why: str) -> CompactList:
    states, allowed = agent.seen.states, agent.vetoes.restrict(agent.seen.states, agent.seen.allowed)
    states, allowed = (rows[allowed.any(axis=1)] for rows in (states, allowed))
    if not len(states):
        raise ValueError(f"the agent remembers no states to make rules from, and {why}")
    grid = Grid(agent.task.features, states)
    draft = imitated(grid, Lessons.ask(agent, grid, states, allowed), max_rules, rng)
    result = CompactList(agent.task, draft.rules(grid), agent.vetoes.lines)
    result.agreement = float(np.mean(result.decide_many(states, allowed) == agent.decide_many(states, allowed)))
    result.note = (
        f"{_counted(result)}: {result.agreement:.1%} agreement with the agent on {len(states):,} remembered states.\n"
        f"The return was not measured, as {why}."
    )
    return result


def _counted(rules: RuleList) -> str:
    return "This rule" if len(rules) == 1 else f"These {len(rules)} rules"
