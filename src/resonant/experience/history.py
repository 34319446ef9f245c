"""What every agent remembers of its training, apart from what it has learnt."""

from dataclasses import dataclass, field

import numpy as np

from resonant.rules.columns import widened
from resonant.rules.limits import Limits
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays, Saved


@dataclass
class History:
    """One entry for each finished episode. A success is NaN where the task does not report ``is_success``."""

    returns: list[float] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    successes: list[float] = field(default_factory=list)

    def add(self, total: float, length: int, success: float) -> None:
        self.returns.append(total)
        self.lengths.append(length)
        self.successes.append(success)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "history.returns": np.array(self.returns, float),
            "history.lengths": np.array(self.lengths, np.int64),
            "history.successes": np.nan_to_num(np.array(self.successes, float), nan=-1).astype(np.int8),
        }

    def restore(self, arrays: Arrays) -> None:
        self.returns = arrays.take("history.returns", float, (None,)).tolist()
        self.lengths = arrays.take("history.lengths", np.int64, (len(self.returns),), low=1).tolist()
        successes = arrays.take("history.successes", np.int8, (len(self.returns),), -1, 1)
        self.successes = np.where(successes < 0, np.nan, successes).tolist()


class SeenStates:
    """A sample of the states met in training, with the actions allowed in each, for describing a policy."""

    CAPACITY = 2048
    STRIDE = 7  # once full, every seventh state replaces the oldest; prime, so as not to fall into step with a task

    def __init__(self, task: Task) -> None:
        self._features = task.variables
        self._states = np.zeros((self.CAPACITY, len(task.variables)))
        self._allowed = np.zeros((self.CAPACITY, task.actions.n_flags), bool)
        self.count = self.due = 0  # of all that were ever added, and the step at which the next is wanted

    @property
    def states(self) -> np.ndarray:
        return self._states[: self.count]

    @property
    def allowed(self) -> np.ndarray:
        return self._allowed[: self.count]

    def widen(self, task: Task) -> None:
        """The task has gained LET names."""
        states = widened(task, self.states)
        self._features, self._states = task.variables, np.pad(states, ((0, self.CAPACITY - len(states)), (0, 0)))

    def add(self, state: np.ndarray, allowed: np.ndarray | Limits) -> None:
        row = self.count % self.CAPACITY
        self._states[row], self._allowed[row] = state, allowed.flags if isinstance(allowed, Limits) else allowed
        self.count += 1
        self.due += 1 if self.count < self.CAPACITY else self.STRIDE

    def saved(self) -> dict[str, Saved]:
        return {
            "seen.states": Saved(self.states),
            "seen.allowed": Saved(self.allowed),
            "seen.count": Saved(np.array([self.count], np.int64), 0),
            "seen.due": Saved(np.array([self.due], np.int64), 0),
        }

    def restore(self, arrays: Arrays) -> None:
        self.count = arrays.rows("seen.states")
        arrays.fill(saved := self.saved())
        self.count, self.due = saved["seen.count"].array.item(), saved["seen.due"].array.item()
        self._features.check_batch(self.states)
        if self.allowed.size and not self.allowed.any(axis=1).all():
            raise ValueError("a remembered state allows no action")
