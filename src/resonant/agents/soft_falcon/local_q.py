"""Local linear Q-learning with soft categories, for tasks whose states seldom recur."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from resonant.agents.soft_falcon import q_lambda
from resonant.agents.soft_falcon.describe import Category, Term
from resonant.agents.soft_falcon.q_lambda import ENOUGH_SIGNALS, PARAMETERS, PROGRESS
from resonant.agents.soft_falcon.settings import SoftFalconSettings
from resonant.compiled import Pinned, pick, uniform
from resonant.experience.replay_buffer import ReplayBuffer
from resonant.experience.transitions import Transition
from resonant.networks.soft_art import SoftART
from resonant.networks.soft_art.forward import evaluate, new_workspace
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays, Saved, columns

PERIOD = 16  # rows between calls of `train`: often enough to be online, and seldom enough for the call to cost nothing
# Until a task has given signals, this share of choices starts a random action that is held for between so many steps.
# Fresh random actions cancel out: without holding, MountainCarContinuous never finds its goal.
HOLD_CHANCE, SHORTEST_HOLD, LONGEST_HOLD = 0.3, 5, 60
FAMILIAR_DISTANCE, FAMILIAR_MARGIN = 8.0, 0.25  # in vigilance's and the range's units: well past what training leaves

_train, _decide = Pinned(q_lambda.train), Pinned(q_lambda.decide)


class LocalLinearQ:
    summary = "Learnt categories near a state vote, and values slope within each; shown is the vote at its middle."

    def __init__(self, task: Task, settings: SoftFalconSettings, buffer: ReplayBuffer, stream: np.ndarray) -> None:
        """It starts by learning from all that the buffer holds, as if those steps were being taken now."""
        self._settings, self._buffer, self._stream = settings, buffer, stream
        self.art = SoftART(task.variables, len(task.actions), settings.max_categories)
        self._network, self._averaged = self.art.network, self.art.averaged
        self._work = new_workspace(self._averaged)  # for decisions, which other threads may ask for
        values = [getattr(settings, name) for name in PARAMETERS.names or ()]
        self._parameters = np.array([tuple(-1 if value is None else value for value in values)], PARAMETERS)
        self._progress = np.array([(buffer.first, 0, 0, 0, 0)], PROGRESS)
        self._done = self._progress[0]
        self._last_rewards = np.full(len(task.actions), np.inf)  # of each action
        self._holds: deque[tuple[int, int]] = deque()  # steps left and action, for environments that ask in turn
        for last in range(buffer.first + PERIOD, buffer.last + 1, PERIOD):
            self._train(last)

    def __len__(self) -> int:
        return len(self.art)

    def choose(self, state: np.ndarray, allowed: np.ndarray, environments: int) -> int:
        network, stream, curiosity = self._network, self._stream, self._settings.curiosity
        if self._done["signals"] < ENOUGH_SIGNALS and curiosity:
            steps, action = self._holds.popleft() if len(self._holds) >= environments else (0, 0)
            if not (steps and allowed[action]):
                starts = uniform(stream) < HOLD_CHANCE
                steps = starts * (1 + int(SHORTEST_HOLD * (LONGEST_HOLD / SHORTEST_HOLD) ** uniform(stream)))
                action = pick(allowed, uniform(stream))
            self._holds.append((max(steps - 1, 0), action))
            if steps:
                return action
        return _decide.call(network.online, network.work, state, allowed, uniform(stream), curiosity)

    def update(self, transition: Transition) -> None:
        """The buffer has the step already."""
        if self._buffer.last - self._done["row"] >= PERIOD:
            self._train(self._buffer.last)
        if transition.terminated or transition.truncated:
            self._holds.clear()

    def _train(self, last: int) -> None:
        rows = self._buffer.rows
        _train.call(self._network, rows, self._parameters, self._progress, self._last_rewards, self._stream, last)

    def presume(self, steps: int, episodes: int) -> None:
        """Its network was fitted to so much experience elsewhere: go on gently, and hold no random actions."""
        self._done["steps"], self._done["episodes"], self._done["signals"] = steps, episodes, ENOUGH_SIGNALS

    def reopen(self, change: int) -> None:
        """The task changed at that row: keep the values, but explore again, and replay only what came after."""
        np.minimum(self._averaged.visits, self._settings.curiosity / 2, out=self._averaged.visits)
        self._progress[0] = self._done["row"], change, 0, 0, 0

    def reinstate(self, change: int) -> None:
        """The last alarm was false, so replay goes back to the change before it."""
        self._done["oldest"] = change

    def decide(self, state: np.ndarray, allowed: np.ndarray, draw: float) -> int:
        state, allowed = np.ascontiguousarray(state, float), np.ascontiguousarray(allowed, bool)
        return _decide.call(self._averaged, self._work, state, allowed, float(draw), self._settings.curiosity)

    def decide_many(self, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray:
        work = new_workspace(self._averaged)
        return q_lambda.decide_many(self._averaged, work, states, allowed, draws, self._settings.curiosity)

    def values(self, state: np.ndarray) -> np.ndarray:
        work = new_workspace(self._averaged)
        evaluate(self._averaged, work, state)
        return work.outputs

    def terms(self, state: np.ndarray) -> tuple[list[Term], bool]:
        """The terms that add up to the values, and whether the state is familiar."""
        work = new_workspace(self._averaged)
        count, nearest = evaluate(self._averaged, work, state)
        slots, shares = work.active[:count], work.activations[:count].astype(float)
        shares /= shares.sum() or 1
        values = shares[:, None] * self.art.local_outputs(slots, work.point)
        is_near = nearest * self._settings.vigilance < FAMILIAR_DISTANCE
        is_familiar = bool(is_near) and self.art.has_seen(work.point, FAMILIAR_MARGIN)
        return list(map(Term, self._describe(slots), shares.tolist(), values)), is_familiar

    def categories(self) -> Iterator[Category]:
        return self._describe(1 + np.arange(len(self)))

    def _describe(self, slots: np.ndarray) -> Iterator[Category]:
        allowed = np.ones(len(self._last_rewards), bool)
        for slot, low, high, middle in zip(slots, *self.art.boxes(slots), strict=True):
            yield Category(low, high, middle, self.art.typical_outputs(slot), allowed, self._averaged.visits[slot])

    def saved(self) -> dict[str, Saved]:
        rows, counts = (0, max(self._buffer.last, 0)), (0, 2**53)
        return {
            **self.art.saved(),
            **columns("local_q", self._progress, row=rows, oldest=rows, steps=counts, episodes=counts, signals=counts),
            "local_q.last_rewards": Saved(self._last_rewards, high=np.inf),
        }

    def restore(self, arrays: Arrays) -> None:
        self.art.restore(arrays)
        arrays.fill(self.saved())
        self._done["row"] = max(self._done["row"], self._buffer.first)
