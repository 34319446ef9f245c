"""Learning from a log alone: in a simulator fitted to it or, where that cannot be trusted, from its usual actions."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from resonant.agents.agent import Agent
from resonant.experience.transitions import OWN, WATCHED, Transition
from resonant.logs.cautious import CautiousSimulator
from resonant.logs.estimate import Estimate, Trial, can_tell, estimate, is_better, try_out, try_the_usual
from resonant.logs.log import Log
from resonant.logs.rows import Rows
from resonant.messages import whole_number
from resonant.rules.columns import extend
from resonant.rules.limits import Limits

A = TypeVar("A", bound=Agent)

STEPS, CONTINUOUS_STEPS = 40_000, 30_000  # simulated by default; an actor-critic does more with each
ROLLOUT = 200  # steps of a simulated episode: twice the longest horizon, and too few for the model to drift far
RECURRENCE, PLANNED = 10, 200_000  # rows for each state from which states are learnt one by one, and the most rows
WATCHED_ROWS = 6000  # from which a cloned actor's critic learns, so that it can go on from there


def learn_from(
    log: Log, new_agent: Callable[[], A], clone: Callable[[A], None], steps: int | None
) -> tuple[A, Estimate]:
    """The better of an agent that has improved on the logged controller, and one that is cloned from it."""
    agent = new_agent()
    is_enumerated, seed = agent.task.actions.is_enumerated, agent.seed
    steps = (STEPS if is_enumerated else CONTINUOUS_STEPS) if steps is None else whole_number("steps", steps)
    simulator = log.simulator(agent.task.max_episode_steps)

    def tried(agent: A) -> Trial:
        return try_out(simulator, agent.task, lambda _: agent.actor(), seed)

    usual, trial = try_the_usual(simulator, log.behaviour, seed), None
    if _is_tabular(log, agent):
        _replay(log.thinned(PLANNED), agent, OWN)
        trial = tried(agent)
    elif can_tell(simulator, usual):
        agent.practise(CautiousSimulator(simulator, ROLLOUT), steps)
        trial = tried(agent)
    if trial is None or not is_better(simulator, trial, usual):
        cloned = new_agent()
        if not is_enumerated:
            _replay(log.thinned(WATCHED_ROWS), cloned, WATCHED)
        clone(cloned)
        rival = tried(cloned)  # which NEVER lines may have made worse than the usual way
        if trial is None or not is_better(simulator, trial, rival):
            agent, trial = cloned, rival
    if not agent.seen.count:  # for `compact` and reports
        for state in _variables(sample := log.thinned(WATCHED_ROWS), agent)[:: 1 + len(sample) // agent.seen.CAPACITY]:
            agent.seen.add(state, agent.task.actions.everything)
    return agent, estimate(simulator, agent, seed, trial)


def _is_tabular(log: Rows, agent: Agent) -> bool:
    """Where states recur, the log's own counts are a better model than any that is fitted."""
    if agent.task.lets or not agent.task.actions.is_enumerated or any(each.is_real for each in log.task.features):
        return False
    return RECURRENCE * len(np.unique(log.states[:PLANNED], axis=0)) <= min(len(log), PLANNED)


def _variables(log: Rows, agent: Agent) -> np.ndarray:
    return extend(agent.task, log.states, log.actions, log.starts) if agent.task.lets else log.states.copy()


def _replay(log: Rows, agent: Agent, origin: int) -> None:
    """Have the agent learn from the logged steps themselves."""
    actions, states, rewards = agent.task.actions, _variables(log, agent), log.checked_rewards().tolist()
    allowed: list = [Limits(actions.low, actions.high, actions.everything)] * len(log)
    if actions.is_enumerated:
        flags = agent.vetoes.restrict(states, np.ones((len(log), len(actions)), bool))
        allowed = list(flags | ~flags.any(axis=1, keepdims=True))

    def transition(row: int) -> Transition:
        action, after = actions.from_values(log.actions[row]), row + int(log.continues[row])
        outcome = rewards[row], states[after], allowed[after], bool(log.terminated[row]), False
        return Transition(states[row], allowed[row], action, *outcome, origin)

    for first, end in log.stretches.tolist():  # a last row leads to no known state, unless it ends the task
        agent.update(map(transition, range(first, end - (not log.terminated[end - 1]))))
