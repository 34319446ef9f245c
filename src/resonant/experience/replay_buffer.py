"""The latest transitions, in a ring that kernels can walk through."""

from typing import NamedTuple

import numpy as np

from resonant.experience.runner import Episode, TimeStep
from resonant.experience.transitions import WATCHED, Transition
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays, Saved

MAX_BYTES = 2**26  # a wide task keeps fewer steps, so that neither memory nor a model's file grows with its width

# What followed a row's state: an action, which led to the next row's state; nothing known; or the end of the episode.
ACTED, CUT, TRUNCATED, TERMINATED = range(4)


class Rows(NamedTuple):
    """One row a state, so that none is stored twice. Row number n lies at n modulo the length."""

    states: np.ndarray
    allowed: np.ndarray
    status: np.ndarray
    actions: np.ndarray  # this and the rest hold only where the status is ACTED
    rewards: np.ndarray
    origins: np.ndarray


class ReplayBuffer:
    def __init__(self, task: Task, capacity: int) -> None:
        features, actions = len(task.variables), task.actions
        self._task = task
        numbers = features + (0 if actions.is_enumerated else len(actions.parts))
        self.capacity = capacity = min(capacity, MAX_BYTES // (8 * numbers + actions.n_flags))
        self.rows = Rows(
            states=np.zeros((capacity, features)),
            allowed=np.zeros((capacity, actions.n_flags), bool),
            status=np.zeros(capacity, np.int8),
            actions=np.zeros(capacity, np.int16) if actions.is_enumerated else np.zeros((capacity, len(actions.parts))),
            rewards=np.zeros(capacity),
            origins=np.zeros(capacity, np.int8),
        )
        self.last = -1  # the number of the newest row
        self._follows = False  # whether the next transition starts from that row

    @property
    def first(self) -> int:
        """The number of the oldest row."""
        return max(0, self.last + 1 - self.capacity)

    def add(self, transition: Transition) -> None:
        state, allowed, action, reward, next_state, next_allowed, terminated, truncated, origin = transition
        rows = self.rows
        if not self._follows:
            self.last += 1
            rows.states[self.last % self.capacity] = state
        row = self.last % self.capacity
        rows.allowed[row], rows.status[row] = allowed, ACTED  # a mask may have changed since the state was reached
        rows.actions[row], rows.rewards[row], rows.origins[row] = action, reward, origin
        self.last += 1
        row = self.last % self.capacity
        rows.states[row], rows.allowed[row] = next_state, next_allowed
        rows.status[row] = TERMINATED if terminated else TRUNCATED if truncated else CUT
        self._follows = not (terminated or truncated)

    def cut(self) -> None:
        """The next transition does not follow on from the last."""
        self._follows = False

    def episodes(self, rows: int) -> list[Episode]:
        """The runs of steps among that many of the newest rows, with features for states."""
        places = np.arange(max(self.first, self.last - rows), self.last + 1) % self.capacity
        states, allowed, status, actions, rewards, _ = (column[places] for column in self.rows)
        states, ends, episodes = states[:, : len(self._task.features)].copy(), np.flatnonzero(status != ACTED), []
        for start, end in zip([0, *ends + 1], ends, strict=False):
            if end > start:
                last = TimeStep(
                    states[end], None, rewards[end - 1], status[end] == TERMINATED, status[end] == TRUNCATED, {}
                )
                masks = [None if flags.all() else flags for flags in allowed[start:end]]
                taken = list(actions[start:end] if actions.ndim > 1 else actions[start:end].tolist())
                episodes.append(Episode(None, list(states[start:end]), masks, taken, rewards[start:end].tolist(), last))
        return episodes

    def written(self) -> Rows:
        return Rows(*(column[: self.last + 1] for column in self.rows))

    def saved(self) -> dict[str, Saved]:
        bounds = {"status": (ACTED, TERMINATED), "origins": (0, WATCHED)}
        if self._task.actions.is_enumerated:
            bounds["actions"] = 0, len(self._task.actions) - 1
        columns = self.written()._asdict().items()
        declared = {f"buffer.{name}": Saved(column, *bounds.get(name, (-1e30, 1e30))) for name, column in columns}
        return {**declared, "buffer.last": Saved(np.array([self.last], np.int64))}

    def restore(self, arrays: Arrays) -> None:
        self.last = arrays.take("buffer.last", np.int64, (1,), -1, 2**53).item()
        arrays.fill(self.saved())
        self._task.variables.check_batch(self.written().states)
        if self._task.actions.n_flags and not self.written().allowed.any(axis=1).all():
            raise ValueError("one of its remembered states allows no action")
