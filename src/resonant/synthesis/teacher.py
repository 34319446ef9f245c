"""Whatever knows how to act: an agent, a list, a Stable-Baselines3 model or a function. Drafts learn from it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from resonant.experience.foreign import foreign_actor
from resonant.experience.runner import Actor, Episode
from resonant.rules.columns import extend
from resonant.rules.policy import Policy
from resonant.rules.rule_list import RuleList
from resonant.search.arena import steps_of
from resonant.search.budget import Budget
from resonant.search.race import race, ranking
from resonant.spaces.actions import Action
from resonant.spaces.task import Task
from resonant.synthesis.climbing import Candidate, Workshop
from resonant.synthesis.fitting import ROWS, Examples, fit_list, narrowed
from resonant.synthesis.terms import Terms

ROUNDS, RACED = 9, 5  # of imitation, for each number of rules; and the last ones, whose drafts are raced
PLAYING = 0.65  # of imitation's budget; the rest chooses among the rounds' drafts
SHORTEST_LESSON = 200  # steps of an episode that a round may take, however small its share
PROBES = 6  # random actions that a critic is asked about in each state
BLUNDER = 1.7  # times the usual gap in value, beyond which one mistake is as bad as another


class Teacher:
    """Acts in the terms of the task being designed for, and within the NEVER lines of `limits`."""

    stays_here = True  # it may be large, or not pickle

    def __init__(self, policy: Any, limits: RuleList, env: Any) -> None:
        self._policy, self._limits, self._env, self.task = policy, limits, env, limits.task
        self._is_native = isinstance(policy, Policy) and _is_within(policy.task, self.task)
        self._has_values = self._is_native and self.task.actions.is_enumerated and not isinstance(policy, RuleList)
        self._usual_gap = 0.0  # between the values of the best action and another, in its own episodes
        self._known: dict[bytes, int] = {}  # what it chose in states that were put to it one by one
        self._wishes()  # refuses what cannot teach, before any step is spent

    def actor(self) -> Actor:
        is_bound = self._is_native and tuple(self._policy.vetoes.lines) == tuple(self._limits.vetoes.lines)
        wishes, frame = self._wishes(), self._limits.frame()

        def act(state: np.ndarray, flags: np.ndarray | None) -> Action:
            allowed, action = frame.sense(state, flags)[1], wishes(state, flags)
            if self.task.actions.is_enumerated and not allowed[action]:
                action = int(allowed.argmax())
            frame.remember(action := frame.nearest(action))
            return action

        return wishes if is_bound else act

    def examples(self, terms: Terms, episodes: Sequence[Episode], rng: np.random.Generator) -> Examples:
        """What it would have done at each step of these episodes, whoever played them."""
        actions = self.task.actions
        choices = [choice for each in episodes for choice in map(self._wishes(), each.states, each.masks)]
        inputs = terms.along(episodes)
        if not actions.is_enumerated:
            return Examples(inputs, np.array(choices), self._stakes(episodes, np.array(choices), rng))
        costs = 1 - np.eye(len(actions))[choices]
        if self._has_values:
            everything = np.ones(costs.shape, bool)
            values = self._policy.action_values(extend(self._policy.task, *steps_of(self.task, episodes)), everything)
            gaps = values.max(axis=1, keepdims=True) - values
            self._usual_gap = self._usual_gap or gaps.mean()
            costs *= np.minimum(gaps / (BLUNDER * self._usual_gap), 1) if self._usual_gap else 1
        return Examples(inputs, costs)

    def decide_many(self, states: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """Its enumerated choices, in states that hold the variables of a task that begins as the teacher's does."""
        if self._is_native:
            return self._policy.decide_many(self._own(states), allowed)
        wishes, keys = self._wishes(), [row.tobytes() for row in np.hstack([states, allowed])]
        for key, state, flags in zip(keys, states[:, : len(self.task.features)], allowed, strict=True):
            if key not in self._known:
                choice = wishes(state, None if flags.all() else flags)
                self._known[key] = choice if flags[choice] else int(flags.argmax())
        return np.array([self._known[key] for key in keys])

    def action_values(self, states: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        return self._policy.action_values(self._own(states), allowed) if self._has_values else np.zeros(allowed.shape)

    def _stakes(self, episodes: Sequence[Episode], choices: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
        """How much the action matters in each state, if the teacher has a critic to say so."""
        if not (self._is_native and hasattr(self._policy, "critic_values")):
            return None
        actions, states = self.task.actions, extend(self._policy.task, *steps_of(self.task, episodes))
        probes = [choices, *rng.uniform(actions.low, actions.high, (PROBES, *choices.shape))]
        return np.std([self._policy.critic_values(states, probe) for probe in probes], axis=0)

    def _own(self, states: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(states[:, : len(self._policy.task.variables)])

    def _wishes(self) -> Actor:
        if self._is_native:
            return self._policy.actor()
        act, task = foreign_actor(self._policy, self._env), self.task.bind(self._env)
        return lambda state, mask: task.actions.encode(act(task.features.layout.write(state), mask))


def _is_within(theirs: Task, ours: Task) -> bool:
    """Whether their actions are ours, and their variables begin ours as they would be with the past."""
    return theirs.actions.levels == ours.actions.levels and theirs.lets in (
        ours.lets[: len(theirs.lets)],
        ours.with_past().lets,
    )


def imitation(
    workshop: Workshop, teacher: Teacher, lessons: list[Examples], rules: int, horizon: float, budget: Budget
) -> Candidate:
    """DAgger (Ross, Gordon and Bagnell, 2011): the teacher corrects each draft in the states that it reaches.

    Those join the lessons, for other drafts to learn from too.
    """
    arena, terms, playing = workshop.arena, workshop.terms, budget.part(PLAYING)
    candidates: list[Candidate] = []
    draft, rounds = None, ROUNDS if rules > 1 else RACED
    for turn in range(rounds):
        examples = Examples.joined(lessons).sample(ROWS, arena.rng)
        draft = fit_list(terms, examples, rules, arena.rng, draft)
        candidates.append(workshop.candidate(narrowed(draft, examples), examples.inputs))
        if not playing.left or turn + 1 == rounds:
            break
        part = playing.part(1 / (rounds - turn), ROWS)
        episodes = arena.watch(candidates[-1].policy, part, horizon=min(horizon, max(int(part.left), SHORTEST_LESSON)))
        lessons.append(teacher.examples(terms, episodes, arena.rng).sample(ROWS // 2, arena.rng))
    # Two episodes each are the least that a race takes, and the horizon is about that.
    candidates = candidates[-int(np.clip(budget.left / horizon, 1, RACED)) :]
    if len(candidates) == 1:
        return candidates[0]
    return candidates[ranking(race(arena, [each.policy for each in candidates], budget))[0]]
