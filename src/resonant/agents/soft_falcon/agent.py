"""The agent: a learner, a diary to replay, advice on trial, and a watch for change."""

import numpy as np

from resonant.agents.agent import Agent
from resonant.agents.soft_falcon.describe import as_rule
from resonant.agents.soft_falcon.diary import Diary
from resonant.agents.soft_falcon.learner import Learner, strike_vetoed
from resonant.agents.soft_falcon.planner import Planner
from resonant.agents.soft_falcon.settings import SoftFalconSettings
from resonant.agents.soft_falcon.voters import Voters
from resonant.agents.soft_falcon.watch import Watch
from resonant.experience.transitions import WATCHED, Transition
from resonant.rules.explanation import Explanation, Part
from resonant.rules.printer import format_rule
from resonant.rules.rule import MAX_RULES, Rule
from resonant.storage.arrays import Arrays, Saved

LONGEST_SPELL = 1000  # returns are compared over spells: episodes, or this many steps of a longer one


class SoftFalcon(Agent[SoftFalconSettings]):
    """An ART agent for everyday tasks, with one set of defaults. See docs/soft-falcon.md."""

    name = "soft-falcon"
    settings_type = SoftFalconSettings

    @property
    def n_categories(self) -> int:
        return len(self._learner)

    @property
    def is_exact(self) -> bool:
        """Whether each category is still one exact state."""
        return isinstance(self._learner, Planner)

    def _build(self) -> None:
        self._diary = Diary(self.task, self.settings.memory)
        self._watch = Watch()
        self._learner: Learner = Planner(self.task, self.settings, self._stream)
        if self.settings.categories == "soft":
            self._soften()
        self.changes = 0  # how often returns have fallen so far that the agent began to explore again
        self._chosen_for: np.ndarray | None = None
        self._arrived_with: np.ndarray | None = None  # the mask of the diary's newest state, if play goes on from there
        self._spell_score, self._spell_length = 0.0, 0

    def _soften(self) -> None:
        self._learner = voters = Voters(self.task, self.settings, self._diary, self._stream)
        voters.catch_up()

    # Acting and learning

    def _choose(self, state: np.ndarray, allowed: np.ndarray) -> int:
        self._chosen_for = state
        return self._learner.choose(state, allowed, True)

    def _update(self, transition: Transition) -> None:
        state, allowed, action, reward, next_state, next_allowed, terminated, truncated, origin = transition
        if self._arrived_with is None:
            self._diary.arrive(state, allowed)
        elif self._arrived_with is not allowed:
            self._diary.narrow(allowed)
        if self._chosen_for is not state:
            self._learner.choose(state, allowed, False)
        self._diary.leave(action, reward, origin == WATCHED)
        self._diary.arrive(next_state, next_allowed, terminated)
        self._arrived_with = None if terminated or truncated else next_allowed
        self._learner.learn(action, reward, next_state, next_allowed, terminated, truncated)
        if self._learner.is_outgrown:
            self._soften()
        self._spell_score += reward
        self._spell_length += 1
        if terminated or truncated or self._spell_length == LONGEST_SPELL:
            self._end_spell()

    def _end_spell(self) -> None:
        # While advice is on trial, returns rise and fall though the task stays the same.
        if not self._advice.in_force and self._watch.fell(self._spell_score, self._spell_length):
            self.changes += 1
            self._diary.keep_only(self._watch.recent_steps)
            self._learner.reopen()
            self._watch.clear()
        self._spell_score, self._spell_length = 0.0, 0

    def _cut(self) -> None:
        self._arrived_with = None
        self._spell_score, self._spell_length = 0.0, 0
        self._learner.cut()

    def _greedy(self, state: np.ndarray, allowed: np.ndarray, draw: float) -> int:
        return self._learner.decide(state, allowed, draw)

    def _greedy_many(self, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray:
        return self._learner.decide_many(states, allowed, draws)

    # Rules in and out

    def _rules_changed(self) -> None:
        pages = self._diary.written()
        strike_vetoed(self.vetoes, pages.states, pages.allowed)
        self._learner.forbid(self.vetoes)
        self._watch.clear()  # returns may now fall, but not because the task has changed

    def _learnt_rules(self) -> tuple[list[Rule], str]:
        categories = sorted(self._learner.categories(), key=lambda category: -category.visits)
        rules = [as_rule(self.task.features, self.vetoes, each) for each in categories[: MAX_RULES - len(self.advice)]]
        return [rule for rule in rules if rule.conditions], self._learner.summary

    def _values(self, state: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        return self._learner.appraise(state)

    def _explain_learnt(self, state: np.ndarray, allowed: np.ndarray) -> Explanation:
        voices, is_familiar = self._learner.voices(state)
        parts = [
            Part(format_rule(self.task, as_rule(self.task.features, self.vetoes, category)), share, values)
            for category, share, values in voices
        ]
        action = self._greedy(state, allowed, -1.0)
        return Explanation(self.task, state, allowed, action, parts, "expected return", is_familiar)

    # Saving

    def _saved(self) -> dict[str, Saved]:
        return {name: Saved(array) for name, array in self._arrays().items()}

    def _arrays(self) -> dict[str, np.ndarray]:
        return {
            **self._diary.arrays(),
            **self._watch.arrays(),
            **self._learner.arrays(),
            "agent.counts": np.array([self.is_exact, self.changes, 0], np.int64),
        }

    def _restore(self, arrays: Arrays) -> None:
        is_exact, self.changes, _ = arrays.take("agent.counts", np.int64, (3,), 0, 2**53).tolist()
        if self.is_exact and not is_exact:
            self._soften()
        self._learner.restore(arrays)
        self._diary.restore(arrays)
        self._watch.restore(arrays)
