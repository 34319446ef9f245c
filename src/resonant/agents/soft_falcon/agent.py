"""The agent: a learner, a diary to replay, advice on trial, and a watch for change."""

import numpy as np

from resonant.agents.agent import Agent
from resonant.agents.soft_falcon.advice import Advice
from resonant.agents.soft_falcon.describe import as_rule
from resonant.agents.soft_falcon.diary import Diary
from resonant.agents.soft_falcon.learner import Learner, strike_vetoed
from resonant.agents.soft_falcon.planner import Planner
from resonant.agents.soft_falcon.settings import SoftFalconSettings
from resonant.agents.soft_falcon.voters import Voters
from resonant.agents.soft_falcon.watch import Watch
from resonant.rules.explanation import Explanation, Part
from resonant.rules.printer import format_rule
from resonant.rules.rule import MAX_RULES, Rule
from resonant.storage.model_file import Arrays

LONGEST_SPELL = 1000  # returns are compared over spells: episodes, or this many steps of a longer one
WATCHING = 16  # steps for which an override is taken to go on, as a teacher's action may equal the agent's own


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
        self._advice, self._watch = Advice(self._stream), Watch()
        self._learner: Learner = Planner(self.task, self.settings, self._stream)
        if self.settings.categories == "soft":
            self._soften()
        self.changes = 0  # how often returns have fallen so far that the agent began to explore again
        self._top_reward = 0.0
        self._watching = 0
        self._arrived_with: np.ndarray | None = None  # the mask of the diary's newest state, if play goes on from there
        self._spell_score, self._spell_length = 0.0, 0

    def _soften(self) -> None:
        self._learner = voters = Voters(self.task, self.settings, self._diary, self._stream)
        voters.catch_up()

    # Acting and learning

    def _choose(self, state: np.ndarray, allowed: np.ndarray) -> int:
        if self._arrived_with is None:
            self._diary.arrive(state, allowed)
        elif self._arrived_with is not allowed:
            self._diary.narrow(allowed)
        self._arrived_with = allowed
        rule, is_binding = self._advice.consult(state, allowed) if self._advice.in_force else (-1, False)
        self._intended = self._learner.choose(state, allowed, not (is_binding or self._watching))
        if rule >= 0:
            self._advice.weigh(rule, allowed, self._learner.values)
            if is_binding:
                self._intended = self.advice[rule].action
        return self._intended

    def _update(
        self,
        state: np.ndarray,
        action: int,
        reward: float,
        next_state: np.ndarray,
        next_allowed: np.ndarray,
        terminated: bool,
        truncated: bool,
    ) -> None:
        self._watching = WATCHING if action != self._intended else max(self._watching - 1, 0)
        self._diary.leave(action, reward, self._watching > 0)
        self._diary.arrive(next_state, next_allowed, terminated)
        self._arrived_with = None if terminated or truncated else next_allowed
        self._learner.learn(action, reward, next_state, next_allowed, terminated, truncated)
        if self._learner.is_outgrown:
            self._soften()

        if self._advice.in_force:
            self._top_reward = max(self._top_reward, reward)
            self._advice.credit(reward, 0 < reward == self._top_reward and not terminated)
        self._spell_score += reward
        self._spell_length += 1
        if terminated or truncated or self._spell_length == LONGEST_SPELL:
            self._end_spell()

    def _end_spell(self) -> None:
        was_trial = self._advice.end_spell()
        if not was_trial and self._watch.fell(self._spell_score, self._spell_length):
            self.changes += 1
            self._diary.keep_only(self._watch.recent_steps)
            self._learner.reopen()
            self._watch.clear()
        self._spell_score, self._spell_length = 0.0, 0

    def _cut(self) -> None:
        self._arrived_with = None
        self._spell_score, self._spell_length = 0.0, 0
        self._learner.cut()
        self._advice.drop_spell()

    def _decide(self, state: np.ndarray, allowed: np.ndarray, draw: float) -> int:
        if self._advice.in_force and (index := self._advice.match(state, allowed)) >= 0:
            return self.advice[index].action
        return self._learner.decide(state, allowed, draw)

    def _decide_many(self, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray:
        actions = self._learner.decide_many(states, allowed, draws)
        self._advice.overwrite(states, allowed, actions)
        return actions

    # Rules in and out

    def _advise(self, rules: list[Rule]) -> None:
        if rules:
            self._advice.add(rules)
        pages = self._diary.written()
        strike_vetoed(self.vetoes, pages.states, pages.allowed)
        self._learner.forbid(self.vetoes)
        self._watch.clear()  # returns may now fall, but not because the task has changed

    def _standings(self) -> list[tuple[int, bool]]:
        return list(zip(self._advice.uses.tolist(), self._advice.overruled.tolist(), strict=True))

    def _learnt_rules(self) -> tuple[list[Rule], str]:
        categories = sorted(self._learner.categories(), key=lambda category: -category.visits)
        rules = [as_rule(self.task.features, self.vetoes, each) for each in categories[: MAX_RULES - len(self.advice)]]
        return [rule for rule in rules if rule.conditions], self._learner.summary

    def _values(self, state: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        values = self._learner.appraise(state)
        return values + sum(part.values for part in self._advice_parts(state, allowed, values))

    def _explain(self, state: np.ndarray, allowed: np.ndarray) -> Explanation:
        voices, is_familiar = self._learner.voices(state)
        parts = [
            Part(format_rule(self.task, as_rule(self.task.features, self.vetoes, category)), share, values)
            for category, share, values in voices
        ]
        advised = self._advice_parts(state, allowed, self._learner.appraise(state))
        action, meaning = self._decide(state, allowed, -1.0), "expected return" + ", plus advice" * len(advised)
        return Explanation(self.task, state, allowed, action, advised + parts, meaning, is_familiar)

    def _advice_parts(self, state: np.ndarray, allowed: np.ndarray, values: np.ndarray) -> list[Part]:
        """A trusted rule decides outright: it adds to its action whatever puts that clearly first."""
        if (index := self._advice.match(state, allowed)) < 0:
            return []
        rule, lift = self.advice[index], np.zeros(len(values))
        top = values[allowed].max()
        lift[rule.action] = top - values[rule.action] + (0.1 * np.ptp(values[allowed]) + 1e-4 * abs(top) or 1.0)
        return [Part(f"{format_rule(self.task, rule)}  # trusted advice", 1.0, lift)]

    # Saving

    def _arrays(self) -> dict[str, np.ndarray]:
        return {
            **self._diary.arrays(),
            **self._advice.arrays(),
            **self._watch.arrays(),
            **self._learner.arrays(),
            "agent.counts": np.array([self.is_exact, self.changes, self._watching], np.int64),
            "agent.top_reward": np.array([self._top_reward]),
        }

    def _restore(self, arrays: Arrays) -> None:
        is_exact, self.changes, self._watching = arrays.take("agent.counts", np.int64, (3,), 0, 2**53).tolist()
        self._top_reward = arrays.take("agent.top_reward", float, (1,)).item()
        self._advice.restore(self.advice, arrays)
        if self.is_exact and not is_exact:
            self._soften()
        self._learner.restore(arrays)
        self._diary.restore(arrays)
        self._watch.restore(arrays)
