"""From a policy to a short list of rules that runs alone."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from math import inf

import numpy as np

from resonant.compaction.candidate import MOST_RULES
from resonant.compaction.evaluator import BudgetSpent, Evaluator
from resonant.compaction.grid import Grid
from resonant.compaction.imitation import DataSet
from resonant.compaction.search import imitated, searched
from resonant.evaluation import Evaluation, Verdict
from resonant.experience.environments import opened, steps_to_open
from resonant.experience.history import SeenStates
from resonant.messages import whole_number
from resonant.rules.policy import Policy
from resonant.rules.rule_list import RuleList
from resonant.spaces.source import Env, check_fixed_units

# The default budget. Each rule has thresholds to place, and a race between two lists takes whole episodes.
STEPS_PER_RULE, EPISODES_PER_RULE, MOST_STEPS = 30_000, 200, 1_000_000
SHARE = 0.03  # of the budget, for watching the agent and for each final score: most is left for the search
FEWEST = 3  # episodes in each of those four parts, as fewer give no standard error worth stating

Progress = Callable[[float, str], None]


class CompactList(RuleList):
    """A list with its measure: scores on the same fresh episodes or, where none could be played, its agreement."""

    score: Evaluation | None = None
    agent_score: Evaluation | None = None
    random_score: Evaluation | None = None  # of random play within the NEVER lines
    agreement: float | None = None  # the share of remembered states in which it acts as the agent does


def compact(
    agent: Policy,
    seen: SeenStates,
    max_rules: int,
    env: Env | None,
    seed: int | None = 0,
    progress: Progress | None = None,
    steps: int | None = None,
) -> CompactList:
    """At most `max_rules` rules (and 64), ELSE included, and the agent's NEVER lines. One seed gives one result.

    `steps` bounds all steps of the environment, and ``progress(share, stage)`` hears how it goes.
    """
    max_rules = min(whole_number("max_rules", max_rules, least=1), MOST_RULES)
    limit = inf if steps is None else whole_number("steps", steps, least=1) - steps_to_open(agent, env)
    rng = np.random.default_rng(None if seed is None else whole_number("seed", seed))
    why = f"{steps} steps are too few to search and score; allow for {8 * FEWEST} episodes or more"
    with ExitStack() as stack, suppress(BudgetSpent):
        try:
            instance = stack.enter_context(opened(agent, env)) if limit > 0 else None
        except ValueError as error:
            if env is not None:
                raise
            instance, why = None, str(error)
        if instance is not None:
            check_fixed_units(instance)
            return _from_play(Evaluator(agent, instance, limit, rng), seen, max_rules, progress or (lambda *_: None))
    return _from_memory(agent, seen, max_rules, rng, why)


def _from_play(evaluator: Evaluator, seen: SeenStates, max_rules: int, progress: Progress) -> CompactList:
    agent, rng, budget = evaluator.agent, evaluator.rng, evaluator.limit
    progress(0.0, "watching the agent")
    evaluator.limit /= 8  # so that the four fixed parts leave the search at least half
    shown = [evaluator.watch() for _ in range(FEWEST)]
    length = evaluator.spent / FEWEST
    if budget == inf:
        budget = min(MOST_STEPS, max(max_rules, 3) * (STEPS_PER_RULE + EPISODES_PER_RULE * length))
    part = max(SHARE * budget, 1.2 * FEWEST * length)  # with room for episodes that run longer
    evaluator.limit = budget - 3 * part
    while evaluator.spent < SHARE * budget:
        shown.append(evaluator.watch())

    grid = Grid(agent.task.features, np.vstack([seen.states, *(episode.states for episode in shown)]))
    evaluator.on_episode = lambda: progress(min(evaluator.spent, evaluator.limit) / budget, evaluator.stage)
    result = CompactList(agent.task, searched(evaluator, grid, shown, max_rules).rules(grid), agent.vetoes.lines)

    progress(evaluator.limit / budget, "measuring on fresh episodes")
    first_seed = evaluator.new_seed()
    ours = evaluator.score(result.actor, first_seed, part)
    result.score, result.agent_score = ours, evaluator.score(agent.actor, first_seed, part, len(ours.returns))
    result.random_score = evaluator.score(partial(agent.random_actor, rng), first_seed, part, len(ours.returns))
    verdict = Verdict(ours, result.random_score).text("The list")
    result.note = f"{verdict}\nThe agent: {result.agent_score}; {result.agent_score.outline}."
    progress(1.0, "done")
    return result


def _from_memory(agent: Policy, seen: SeenStates, max_rules: int, rng: np.random.Generator, why: str) -> CompactList:
    states, allowed = seen.states, agent.vetoes.restrict(seen.states, seen.allowed)
    states, allowed = (rows[allowed.any(axis=1)] for rows in (states, allowed))
    if not len(states):
        raise ValueError(f"the agent remembers no states to make rules from, and {why}")
    grid = Grid(agent.task.features, states)
    candidate = imitated(grid, DataSet.labelled(agent, grid, states, allowed), max_rules, rng)
    result = CompactList(agent.task, candidate.rules(grid), agent.vetoes.lines)
    result.agreement = float(np.mean(result.decide_many(states, allowed) == agent.decide_many(states, allowed)))
    agreement = f"{result.agreement:.1%} agreement with the agent on {len(states):,} remembered states"
    result.note = f"The list: {agreement}.\nThe return was not measured, as {why}."
    return result
