"""From an agent to a short list of rules that runs alone: a design with that agent as its teacher."""

from contextlib import ExitStack

import numpy as np

from resonant.experience.environments import opened, steps_to_open
from resonant.experience.history import SeenStates
from resonant.messages import whole_number
from resonant.rules.policy import Policy
from resonant.rules.rule_list import RuleList
from resonant.search.arena import Progress, arena_for, checked_limits
from resonant.spaces.source import Env
from resonant.synthesis import session
from resonant.synthesis.boxes.candidate import MOST_RULES
from resonant.synthesis.boxes.grid import Grid
from resonant.synthesis.boxes.imitation import DataSet
from resonant.synthesis.boxes.search import imitated
from resonant.synthesis.climbing import Candidate
from resonant.synthesis.fitting import Examples, fit_lists
from resonant.synthesis.result import DesignedList
from resonant.synthesis.terms import Terms
from resonant.synthesis.writing import written

NEAR = 0.1  # of a half-range, within which a numeric action agrees with the agent's
TERM_PRICE = 0.005  # the agreement that a term must add


def compact(
    agent: Policy,
    seen: SeenStates,
    max_rules: int,
    env: Env | None,
    seed: int | None = 0,
    progress: Progress | None = None,
    steps: int | None = None,
    seconds: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> DesignedList:
    """With no environment, or too small a budget to play, the list imitates the agent in states that it has seen."""
    max_rules, (steps, seconds) = whole_number("max_rules", max_rules, least=1), checked_limits(steps, seconds)
    why, opening = "the budget is too small to search and score", steps_to_open(agent, env)
    with ExitStack() as stack:
        try:
            instance = stack.enter_context(opened(agent, env)) if steps is None or steps > opening else None
        except ValueError as error:
            if env is not None:
                raise
            instance, why = None, str(error)
        if instance is not None:
            arena = stack.enter_context(arena_for(agent.task, instance, env, seed, jobs, scheduler, progress))
            arena.meter.steps += opening
            given = RuleList(agent.task, (), agent.vetoes.lines)
            result = session.run(arena, given, max_rules, steps, seconds, teacher=agent)
            if result is not None and (result.score or result.stopped_by):
                return result
    rng = np.random.default_rng(None if seed is None else whole_number("seed", seed))
    return _from_memory(agent, seen, max_rules, rng, why)


def _from_memory(agent: Policy, seen: SeenStates, max_rules: int, rng: np.random.Generator, why: str) -> DesignedList:
    task, actions = agent.task, agent.task.actions
    taken = agent.decide_many(seen.states, seen.allowed, required=False)
    is_open = taken >= 0 if actions.is_enumerated else ~np.isnan(taken).any(axis=1)
    states, allowed, taken = seen.states[is_open], seen.allowed[is_open], taken[is_open]
    if not len(states):
        raise ValueError(f"the agent remembers no states to make rules from, and {why}")

    def agreement(candidate: Candidate) -> float:
        chosen = candidate.policy.decide_many(states, allowed)
        if actions.is_enumerated:
            return float(np.mean(chosen == taken))
        return float(np.mean((abs(chosen - taken) <= NEAR * (actions.high - actions.low) / 2).all(axis=1)))

    if actions.is_enumerated:
        grid = Grid(task.variables, states)
        data = DataSet.labelled(agent, grid, states, agent.vetoes.restrict(states, allowed))
        lists = [RuleList(task, imitated(grid, data, min(max_rules, MOST_RULES), rng).rules(grid), agent.vetoes.lines)]
    else:
        terms = Terms.of(task, states)
        inputs = terms.of_variables(states)
        drafts = fit_lists(terms, Examples(inputs, taken), max_rules, rng)
        lists = [written(draft, inputs, agent.vetoes.lines) for draft in drafts]
    best = max(map(Candidate, lists), key=lambda each: agreement(each) - TERM_PRICE * each.size)
    result = DesignedList.of(best, is_masked=not allowed.all())
    result.agreement = agreement(best)
    share = f"{result.agreement:.1%} agreement with the agent on {len(states):,} remembered states"
    result.note = f"This list ({result.outline}): {share}.\nThe return was not measured, as {why}."
    return result
