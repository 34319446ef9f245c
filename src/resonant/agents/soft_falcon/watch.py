"""Noticing from real returns that the task has changed."""

from collections import deque
from math import sqrt

import numpy as np

from resonant.storage.arrays import Arrays

RECENT = 10, 50  # so many spells are set against thrice as many before them: the second is for noisy returns
ALARM = 6.0  # Student's t. The test is repeated after every spell, so chance must reach it very seldom.


class Watch:
    def __init__(self) -> None:
        self._scores: deque[float] = deque(maxlen=4 * max(RECENT))
        self._lengths: deque[int] = deque(maxlen=min(RECENT))

    def fell(self, score: float, length: int) -> bool:
        """Add a spell, and say whether the recent ones scored far below those before them."""
        self._scores.append(score)
        self._lengths.append(length)
        scores = list(self._scores)
        return any(_fell(scores[-4 * n : -n], scores[-n:]) for n in RECENT if len(scores) >= 4 * n)

    @property
    def recent_steps(self) -> int:
        return sum(self._lengths)

    def clear(self) -> None:
        self._scores.clear()

    def arrays(self) -> dict[str, np.ndarray]:
        return {"watch.scores": np.array(self._scores, float), "watch.lengths": np.array(self._lengths, np.int64)}

    def restore(self, arrays: Arrays) -> None:
        self._scores.extend(arrays.take("watch.scores", float, (None,), -1e40, 1e40).tolist())
        self._lengths.extend(arrays.take("watch.lengths", np.int64, (None,), low=0).tolist())


def _fell(earlier: list[float], recent: list[float]) -> bool:
    before = sum(earlier) / len(earlier)
    if sum(recent) / len(recent) >= before - (slight := 0.01 * abs(before)):
        return False
    # Without a floor, one disaster would pass for noise that hides the rest.
    if (floor := 2 * min(earlier) - max(earlier) - slight) < before:
        recent = [max(each, floor) for each in recent]
    now = sum(recent) / len(recent)
    squares = sum([(each - before) ** 2 for each in earlier]) + sum([(each - now) ** 2 for each in recent])
    variance = squares / (len(earlier) + len(recent) - 2)
    return before - now > ALARM * sqrt(variance * (1 / len(earlier) + 1 / len(recent)))
