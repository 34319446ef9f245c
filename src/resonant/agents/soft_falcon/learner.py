"""What SoftFalcon asks of its two ways of learning."""

from typing import NamedTuple, Protocol

import numpy as np

from resonant.rules.table import Vetoes
from resonant.storage.arrays import Arrays


class Category(NamedTuple):
    """A category in the task's own units."""

    lows: np.ndarray  # with `highs`, the box in which it counts most; infinite where a feature does not matter to it
    highs: np.ndarray
    middle: np.ndarray  # a typical state
    values: np.ndarray  # of each action there
    allowed: np.ndarray
    visits: float


class Voice(NamedTuple):
    """One term of the sum that makes the action values in a state."""

    category: Category
    share: float
    values: np.ndarray


class Learner(Protocol):
    summary: str  # how its categories decide, in a sentence
    values: np.ndarray  # of each action, in the state last given to `choose`
    is_outgrown: bool  # the task has proved too large for it

    def __len__(self) -> int:
        """The number of categories."""

    def choose(self, state: np.ndarray, allowed: np.ndarray, is_free: bool) -> int:
        """Take note of a state, and say what to do there while training. Unless it is free, a rule will decide."""

    def learn(
        self, action: int, reward: float, state: np.ndarray, allowed: np.ndarray, terminated: bool, truncated: bool
    ) -> None:
        """The action led to this state. The diary has the step already."""

    def cut(self) -> None:
        """Drop any plan in hand."""

    def reopen(self) -> None:
        """The task seems to have changed: keep the values, but trust them no longer."""

    def forbid(self, vetoes: Vetoes) -> None:
        """Stop counting on actions that are now vetoed."""

    def decide(self, state: np.ndarray, allowed: np.ndarray, draw: float) -> int: ...

    def decide_many(self, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray: ...

    def appraise(self, state: np.ndarray) -> np.ndarray:
        """The action values that `decide` compares."""

    def voices(self, state: np.ndarray) -> tuple[list[Voice], bool]:
        """The terms of those values, and whether the state is familiar."""

    def categories(self) -> list[Category]: ...

    def arrays(self) -> dict[str, np.ndarray]: ...

    def restore(self, arrays: Arrays) -> None: ...


def strike_vetoed(vetoes: Vetoes, states: np.ndarray, allowed: np.ndarray) -> None:
    """Take vetoed actions out of remembered masks. A state with none left keeps its mask, as it needs some value."""
    left = vetoes.restrict(states, allowed)
    np.copyto(allowed, left, where=left.any(axis=1, keepdims=True))
