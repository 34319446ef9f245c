"""Learning with soft categories, for tasks whose states seldom recur."""

import numpy as np

from resonant.agents.soft_falcon import replay
from resonant.agents.soft_falcon.diary import TERMINATED, Diary
from resonant.agents.soft_falcon.learner import Category, Voice
from resonant.agents.soft_falcon.settings import LOWEST_DISCOUNT, USUAL_DISCOUNT, SoftFalconSettings
from resonant.compiled import Pinned, uniform
from resonant.networks.soft_art import SoftART
from resonant.networks.soft_art.vote import new_ballot
from resonant.rules.table import Vetoes
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays

PERIOD = 16  # steps between rehearsals
YOUTH, EAGERNESS = 3000, 1.5  # for about that many steps, replay is higher by this share
MATURITY, LEAST_PACE = 100_000, 0.2  # step sizes have halved after that many steps, and never fall below this share
HORIZON = 1.5  # in episodes of the mean length
CLUES = 10  # endings, or rewards that depended on the state, before there is anything to learn from
HOLDS = 5, 60  # until then, a random action is held for between so many steps
HOLD_CHANCE = 0.3
UNFAMILIAR = 8.0  # times the distance that counts as novel

_explore, _rehearse, _decide = map(Pinned, (replay.explore, replay.rehearse, replay.decide))


class Voters:
    summary = "Learnt categories near a state vote, and values slope within each; shown is the vote at its middle."

    def __init__(self, task: Task, settings: SoftFalconSettings, diary: Diary, stream: np.ndarray) -> None:
        self._settings, self._diary, self._stream = settings, diary, stream
        self._network = SoftART(task.features, len(task.actions), settings.max_categories)
        self._trainee, self._novelty = self._network.trainee, 1 / settings.vigilance
        self._ballot = new_ballot(self._network.settled)  # for predictions
        self.values = self._trainee.ballot.outputs
        self.is_outgrown = False
        self._lesson = np.zeros(1, replay.LESSON)
        self._last_rewards = np.full(len(task.actions), np.inf)  # of each action
        self._age = 0  # steps since the start, or since the task changed
        self._episodes = self._clues = self._fresh = 0
        self._hold = self._held = 0  # for how many more steps an action is held, and which

    def __len__(self) -> int:
        return len(self._network)

    def catch_up(self) -> None:
        """Learn from the whole diary, as if its steps were being taken now."""
        pages, diary = self._diary.pages, self._diary
        for number in range(diary.first, diary.last):
            row = number % diary.length
            if (action := int(pages.actions[row])) >= 0:
                self.choose(pages.states[row], pages.allowed[row], not pages.watched[row])
                after = pages.actions[(number + 1) % diary.length]
                self._take_in(action, pages.rewards[row], after == TERMINATED, after < 0, number + 1)
        self.cut()

    def choose(self, state: np.ndarray, allowed: np.ndarray, is_free: bool) -> int:
        # Following a rule is no visit, as it leaves the other actions as unknown as they were.
        stream, curiosity = self._stream, self._settings.curiosity
        action = _explore.call(self._trainee, state, allowed, stream, self._novelty, curiosity, is_free)
        if self._clues >= CLUES or not curiosity:
            return action
        # Nothing has told one state from another yet. Held actions carry farther than fresh ones, which cancel out.
        if self._hold > 0 and allowed[self._held]:
            self._hold -= 1
            return self._held
        if uniform(stream) < HOLD_CHANCE:
            action = self._held = int((options := np.flatnonzero(allowed))[int(uniform(stream) * len(options))])
            self._hold = int(HOLDS[0] * (HOLDS[1] / HOLDS[0]) ** uniform(stream))
        return action

    def learn(
        self, action: int, reward: float, state: np.ndarray, allowed: np.ndarray, terminated: bool, truncated: bool
    ) -> None:
        self._take_in(action, reward, terminated, terminated or truncated, self._diary.last)

    def _take_in(self, action: int, reward: float, terminated: bool, ended: bool, row: int) -> None:
        if self._clues < CLUES:
            self._clues += bool(terminated or self._last_rewards[action] not in (reward, np.inf))
            self._last_rewards[action] = reward
        self._age += 1
        self._fresh += 1
        if self._age % PERIOD == 0:
            self._rehearse(row)
        if ended:
            self._episodes += 1
            self._fresh += 1  # the next episode's first state takes a row too
            self.cut()

    def _rehearse(self, last: int) -> None:
        settings, age = self._settings, self._age
        pace, reshape = max(LEAST_PACE, 1 / (1 + age / MATURITY)), settings.reshape and self._clues >= CLUES
        self._lesson[0] = self._discount(), settings.trace, settings.gap, pace, reshape, self._diary.first, last
        stretches = settings.replay * (1 + EAGERNESS / (1 + age / YOUTH)) * PERIOD / replay.STRETCH
        settling = min(1.0, PERIOD / min(settings.settling, age / 10))
        _rehearse.call(self._trainee, self._diary.pages, self._lesson, self._stream, self._fresh, stretches, settling)
        self._fresh = 0

    def _discount(self) -> float:
        """Looking much farther ahead than episodes last only blurs the gap between a direct way and a detour."""
        if self._settings.discount is not None:
            return self._settings.discount
        horizon = HORIZON * self._age / max(self._episodes, 1)
        return min(max(1 - 1 / horizon, LOWEST_DISCOUNT), USUAL_DISCOUNT)

    def cut(self) -> None:
        self._hold = self._held = 0

    def reopen(self) -> None:
        visits = self._trainee.visits
        np.minimum(visits, self._settings.curiosity / 2, out=visits)
        self._age = self._episodes = self._clues = 0

    def forbid(self, vetoes: Vetoes) -> None:
        """All that is replayed comes from the diary, whose masks are already put right."""

    def decide(self, state: np.ndarray, allowed: np.ndarray, draw: float) -> int:
        state, allowed = np.ascontiguousarray(state, float), np.ascontiguousarray(allowed, bool)
        net, visits = self._network.settled, self._trainee.visits
        return _decide.call(net, self._ballot, visits, state, allowed, float(draw), self._settings.curiosity)

    def decide_many(self, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray:
        net, visits, actions = self._network.settled, self._trainee.visits, np.empty(len(states), np.int64)
        replay.decide_many(net, new_ballot(net), visits, states, allowed, draws, self._settings.curiosity, actions)
        return actions

    def appraise(self, state: np.ndarray) -> np.ndarray:
        ballot = new_ballot(self._network.settled)
        replay.poll(self._network.settled, ballot, state)
        return ballot.outputs

    def voices(self, state: np.ndarray) -> tuple[list[Voice], bool]:
        network, ballot = self._network, new_ballot(self._network.settled)
        elected, nearest = replay.poll(network.settled, ballot, state)
        slots, shares = ballot.voters[:elected], ballot.shares[:elected].astype(float)
        shares /= shares.sum() or 1
        opinions = network.outputs(slots, ballot.point) + network.outputs(np.array([-1]), ballot.point)
        voices = list(map(Voice, self._describe(slots), shares.tolist(), shares[:, None] * opinions))
        return voices, bool(nearest < UNFAMILIAR * self._novelty and np.abs(ballot.point[:-1]).max() < 0.75)

    def categories(self) -> list[Category]:
        return self._describe(np.arange(len(self)))

    def _describe(self, slots: np.ndarray) -> list[Category]:
        network, allowed = self._network, np.ones((len(slots), len(self.values)), bool)
        visits = self._trainee.visits[slots].tolist()
        return list(map(Category, *network.boxes(slots), network.typical_outputs(slots), allowed, visits))

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            **self._network.arrays(),
            "voters.counts": np.array([self._age, self._episodes, self._clues, self._fresh], np.int64),
            "voters.last_rewards": self._last_rewards,
        }

    def restore(self, arrays: Arrays) -> None:
        self._network.restore(arrays)
        counts = arrays.take("voters.counts", np.int64, (4,), 0, 2**53).tolist()
        self._age, self._episodes, self._clues, self._fresh = counts
        self._last_rewards = arrays.take("voters.last_rewards", float, self._last_rewards.shape, high=np.inf)
