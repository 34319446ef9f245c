"""The agent: exact categories for as long as states recur, soft ones otherwise, and a detector of change."""

import os
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from resonant.agents.agent import Agent
from resonant.agents.soft_falcon.actor_critic import ActorCritic, laws
from resonant.agents.soft_falcon.change_detector import ChangeDetector
from resonant.agents.soft_falcon.describe import as_part, as_rule
from resonant.agents.soft_falcon.local_q import LocalLinearQ
from resonant.agents.soft_falcon.rmax import TabularRMax
from resonant.agents.soft_falcon.settings import SoftFalconSettings
from resonant.agents.soft_falcon.widening import refill, transitions, wider_weights
from resonant.experience.replay_buffer import ReplayBuffer
from resonant.experience.transitions import WATCHED, Action, Transition
from resonant.networks.soft_art import SoftART
from resonant.rules.columns import widened
from resonant.rules.explanation import Explanation
from resonant.rules.rule import Rule
from resonant.rules.rule_list import RuleList
from resonant.spaces.formula import uses_past
from resonant.spaces.levels import Levels
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays, Saved

if TYPE_CHECKING:
    from resonant.logs.estimate import Estimate
    from resonant.logs.log import Log

Rules = str | RuleList | os.PathLike[str]

TEACHING = 16  # steps for which an override is taken to go on, as a teacher's action may equal the agent's own


class SoftFalcon(Agent[SoftFalconSettings]):
    """An ART agent for everyday tasks, with one set of defaults. See docs/soft-falcon.md."""

    name = "soft-falcon"
    settings_type = SoftFalconSettings
    continuous = True

    estimate: "Estimate | None" = None  # of its return, where `from_log` made it

    @classmethod
    def from_log(
        cls,
        log: "Log",
        *,
        rules: Rules | list[Rules] | None = None,
        steps: int | None = None,
        seed: int | None = 0,
        action_levels: Levels | None = None,
        **settings: Any,
    ) -> Self:
        """An agent learnt from a log alone, in so many simulated `steps`. See docs/logs.md.

        `rules` are inserted first, so that it learns within their NEVER lines. Its `estimate` says what to expect.
        """
        from resonant.agents.soft_falcon import cloning, offline  # SciPy is slow to import
        from resonant.logs.log import task_to_learn

        task = task_to_learn(log, action_levels)

        def new_agent() -> Any:
            agent = cls(task, seed=seed, **settings)
            for each in rules if isinstance(rules, list) else () if rules is None else [rules]:
                agent.insert_rules(each)
            return agent

        def clone(agent: Any) -> None:
            if agent.is_exact:
                agent._soften()
            cloning.clone(agent._q, agent.task, log, 1 / agent.settings.vigilance, agent.seed)

        agent, estimate = offline.learn_from(log, new_agent, clone, steps)
        agent.estimate, agent.changes = estimate, 0
        return agent

    @property
    def n_categories(self) -> int:
        return len(self._q)

    @property
    def is_exact(self) -> bool:
        """Whether each category is still one exact state."""
        return isinstance(self._q, TabularRMax)

    def critic_values(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Where actions are not enumerated: the value of each row of actions, in that row of the task's variables."""
        if not isinstance(self._q, ActorCritic):
            raise ValueError("only an agent whose actions are not enumerated has a critic; see action_values")
        return self._q.critic_values(np.asarray(states, float), np.asarray(actions, float))

    def _build(self) -> None:
        self._buffer = ReplayBuffer(self.task, self.settings.memory)
        self._detector = ChangeDetector(self.task.variables, self._buffer)
        self.changes = 0  # how often the task has seemed to change, so that the agent began to explore again
        self._teaching = 0
        self._pairs_episodes = not self.task.actions.is_enumerated
        self._q: Any  # a TabularRMax, a LocalLinearQ or an ActorCritic
        if not self.task.actions.is_enumerated:
            if self.settings.categories == "exact":
                raise ValueError("exact categories need actions that can be listed; give action_levels, or fewer parts")
            self._q = ActorCritic(self.task, self.settings, self._buffer, self._stream)
            return
        SoftART.check_size(self.task.variables, len(self.task.actions))  # now, rather than in mid-training
        self._q = TabularRMax(self.task, self.settings, self._stream)
        if self.settings.categories == "soft":
            self._soften()

    def _soften(self) -> None:
        self._q = LocalLinearQ(self.task, self.settings, self._buffer, self._stream)

    def _choose(self, state: np.ndarray, allowed: Any) -> Action:
        if isinstance(self._q, ActorCritic):
            return self._q.choose(state, allowed)
        return self._q.choose(state, allowed, getattr(self.task.env, "num_envs", 1))

    def _update(self, transition: Transition) -> None:
        if isinstance(self._q, ActorCritic):
            self._q.update(transition, self._collector.episode_seed)
            verdict = self._detector.check(self._q.episodes.notes.twins)
        else:
            self._update_values(transition)
            verdict = self._detector.check()
        if verdict > 0:
            self.changes += 1
            self._q.reopen(self._detector.change)
        elif verdict < 0:
            self._q.reinstate(self._detector.change)

    def _update_values(self, transition: Transition) -> None:
        if transition.origin == WATCHED:  # a caller who only hands the agent's own actions back is no teacher
            course = self._collector.course
            self._teaching = TEACHING if transition.action != course.action else max(self._teaching - 1, 0)
            transition = transition if self._teaching else transition._replace(origin=course.origin)
        self._buffer.add(transition)
        self._q.update(transition)
        if isinstance(self._q, TabularRMax) and self._q.is_outgrown:
            self._soften()

    def _cut(self) -> None:
        (self._q if isinstance(self._q, ActorCritic) else self._buffer).cut()

    def _greedy(self, state: np.ndarray, allowed: Any, draw: float) -> Action:
        return self._q.decide(state, allowed, draw)

    def _greedy_many(self, states: np.ndarray, allowed: Any, draws: np.ndarray) -> np.ndarray:
        return self._q.decide_many(states, allowed, draws)

    def _values(self, state: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        return self._q.values(state) if self.task.actions.is_enumerated else super()._values(state, allowed)

    def _check_rules(self, task: Task, rules: list[Rule]) -> None:
        if isinstance(self._q, ActorCritic):
            ActorCritic.check_size(task, self.settings)
        elif len(task.lets) > len(self.task.lets):
            slots = len(SoftART(task.variables, len(task.actions), self.settings.max_categories).averaged.visits)
            if not self.is_exact and slots <= len(self._q):
                raise ValueError("this network is too large to take more features; insert LET lines before learning")

    def _add_features(self, count: int) -> None:
        old, old_buffer, task = self._q, self._buffer, self.task
        arrays = {name: saved.array for name, saved in old.saved().items()}
        self._buffer = ReplayBuffer(task, self.settings.memory)
        self._detector.watch(task.variables, self._buffer)
        if isinstance(old, ActorCritic):
            refill(self._buffer, old_buffer, task)
            old.add_features(task, self._buffer)
            return
        if isinstance(old, LocalLinearQ):
            self._q = new = LocalLinearQ(task, self.settings, self._buffer, self._stream)
            new.restore(Arrays(arrays | wider_weights(old.art, new.art, refill(self._buffer, old_buffer, task))))
            return
        refill(self._buffer, old_buffer, task)
        self._q = table = TabularRMax(task, self.settings, self._stream)
        table.restore(Arrays(arrays | {"rmax.templates": widened(task, arrays["rmax.templates"])}))
        if uses_past(task.lets):  # each state is now many, whose steps the buffer tells apart
            for transition in takewhile(lambda _: not table.is_outgrown, transitions(self._buffer)):
                table.update(transition)
        if table.is_outgrown:
            self._soften()

    def _rules_changed(self) -> None:
        rows = self._buffer.written()
        self._strike_vetoed(rows.states, rows.allowed)
        if isinstance(self._q, ActorCritic):
            self._q.episodes.narrow(self.vetoes)
        elif isinstance(self._q, TabularRMax):
            self._strike_vetoed(self._q.templates[: len(self._q)], self._q.model.allowed[: len(self._q)])

    def _strike_vetoed(self, states: np.ndarray, allowed: np.ndarray) -> None:
        """Take vetoed actions out of remembered masks. A state with none left keeps its mask, as it needs a value."""
        left = self.vetoes.restrict(states, allowed)
        np.copyto(allowed, left, where=left.any(axis=1, keepdims=True))

    def _learnt_rules(self) -> tuple[list[Rule], str]:
        if isinstance(self._q, ActorCritic):
            return laws.as_rules(self.task, self._q.exams.incumbent, self._q.outputs), laws.SUMMARY
        rules = [(each.visits, as_rule(self.task.variables, self.vetoes, each)) for each in self._q.categories()]
        return [rule for _, rule in sorted(rules, key=lambda pair: -pair[0]) if rule.conditions], self._q.summary

    def _explain_learnt(self, state: np.ndarray, allowed: Any) -> Explanation:
        action = self._greedy(state, allowed, -1.0)
        if isinstance(self._q, ActorCritic):
            parts = laws.contributions(self.task, self._q.exams.incumbent, self._q.outputs, state, action)
            return Explanation(
                self.task, state, allowed, action, parts, "blended", self._q.exams.incumbent.is_familiar(state)
            )
        terms, is_familiar = self._q.terms(state)
        parts = [as_part(self.task.variables, self.vetoes, term, state) for term in terms]
        return Explanation(self.task, state, allowed, action, parts, "expected return", is_familiar)

    def _saved(self) -> dict[str, Saved]:
        counts = Saved(np.array([self.is_exact, self.changes, self._teaching], np.int64))
        return {**self._buffer.saved(), **self._detector.saved(), **self._q.saved(), "agent.counts": counts}

    def _restore(self, arrays: Arrays) -> None:
        is_exact, self.changes, self._teaching = arrays.take("agent.counts", np.int64, (3,), 0, 2**53).tolist()
        if self.is_exact and not is_exact:
            self._soften()
        self._buffer.restore(arrays)
        self._detector.restore(arrays)
        self._q.restore(arrays)
