"""Noticing from real returns that the task has changed."""

from collections import deque
from math import sqrt

import numpy as np

from resonant.storage.model_file import Arrays

RECENT, EARLIER = 10, 30  # numbers of spells
ALARM = 6.0  # Student's t. The test is repeated after every spell, so chance must reach it very seldom.


class Watch:
    def __init__(self) -> None:
        self._scores: deque[float] = deque(maxlen=EARLIER + RECENT)
        self._lengths: deque[int] = deque(maxlen=RECENT)

    def fell(self, score: float, length: int) -> bool:
        """Add a spell, and say whether the recent ones scored far below those before them."""
        self._scores.append(score)
        self._lengths.append(length)
        if len(self._scores) < EARLIER + RECENT:
            return False
        scores = list(self._scores)
        earlier, recent = scores[:EARLIER], scores[EARLIER:]
        before, now = sum(earlier) / EARLIER, sum(recent) / RECENT
        if now >= before - (slight := 0.01 * abs(before)):
            return False
        floor = (
            2 * min(earlier) - max(earlier) - slight
        )  # or else one disaster would pass for noise that hides the rest
        recent = [max(each, floor) for each in recent] if floor < before else recent
        now = sum(recent) / RECENT
        squares = sum([(each - before) ** 2 for each in earlier]) + sum([(each - now) ** 2 for each in recent])
        return before - now > ALARM * sqrt(squares / (EARLIER + RECENT - 2) * (1 / EARLIER + 1 / RECENT))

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
