"""The latest steps, kept in a ring so that they can be replayed."""

from typing import NamedTuple

import numpy as np

from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays

MAX_BYTES = 2**26

# In place of an action: what came after a state in which none was taken.
NOTHING, TERMINATED = -1, -2


class Pages(NamedTuple):
    """One row a state. Row number n lies at n modulo the length, and an action leads to the next row's state."""

    states: np.ndarray
    allowed: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    watched: np.ndarray  # the action was a teacher's


class Diary:
    def __init__(self, task: Task, length: int) -> None:
        features, actions = len(task.features), len(task.actions)
        self._task = task
        self.length = length = min(length, MAX_BYTES // (8 * features + actions))
        self.pages = Pages(
            np.zeros((length, features)),
            np.zeros((length, actions), bool),
            np.zeros(length, np.int16),
            np.zeros(length),
            np.zeros(length, bool),
        )
        self.last = -1  # the number of the newest row
        self._start = 0

    @property
    def first(self) -> int:
        """The number of the oldest row that may be replayed."""
        return max(self._start, self.last + 1 - self.length)

    def arrive(self, state: np.ndarray, allowed: np.ndarray, terminated: bool = False) -> None:
        self.last += 1
        pages, row = self.pages, self.last % self.length
        pages.states[row], pages.allowed[row] = state, allowed
        pages.actions[row] = TERMINATED if terminated else NOTHING

    def narrow(self, allowed: np.ndarray) -> None:
        """Correct the newest state's mask."""
        self.pages.allowed[self.last % self.length] = allowed

    def leave(self, action: int, reward: float, watched: bool) -> None:
        pages, row = self.pages, self.last % self.length
        pages.actions[row], pages.rewards[row], pages.watched[row] = action, reward, watched

    def keep_only(self, rows: int) -> None:
        self._start = max(self._start, self.last - rows)

    def written(self) -> Pages:
        return Pages(*(column[: self.last + 1] for column in self.pages))

    def arrays(self) -> dict[str, np.ndarray]:
        columns = {f"diary.{name}": column for name, column in self.written()._asdict().items()}
        return {**columns, "diary.rows": np.array([self._start, self.last + 1], np.int64)}

    def restore(self, arrays: Arrays) -> None:
        self._start, rows = arrays.take("diary.rows", np.int64, (2,), 0, 2**53).tolist()
        self.last = rows - 1
        for name, column in (pages := self.written())._asdict().items():
            limits = (TERMINATED, len(self._task.actions) - 1) if name == "actions" else (-1e30, 1e30)
            column[:] = arrays.take(f"diary.{name}", column.dtype, column.shape, *limits)
        self._task.features.check_batch(pages.states)
        if self._start > max(self.last, 0) or not pages.allowed.any(axis=1).all():
            raise ValueError("its remembered steps do not fit together")
