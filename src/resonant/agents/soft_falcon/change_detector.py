"""Noticing from real returns that the task has changed."""

from math import sqrt

import numpy as np

from resonant.storage.arrays import Arrays, Saved

LONGEST_SEGMENT = 1000  # steps; returns are compared over episodes, or over segments of one that may never end
RECENT = 10, 50  # so many segments are set against thrice as many before them: the second is for noisy returns
ALARM = 6.0  # Student's t. The test is repeated after every segment, so chance must reach it very seldom.


class ChangeDetector:
    def __init__(self) -> None:
        self.returns: list[float] = []
        self.lengths: list[int] = []
        self.cut()

    def cut(self) -> None:
        self._return, self._length = 0.0, 0

    def add(self, reward: float, ended: bool) -> bool:
        """Take a step's reward, and say whether the recent segments scored far below those before them."""
        self._return += reward
        self._length += 1
        if not ended and self._length < LONGEST_SEGMENT:
            return False
        self.returns = returns = [*self.returns, self._return][-4 * max(RECENT) :]
        self.lengths = [*self.lengths, self._length][-min(RECENT) :]
        self.cut()
        return any(_fell(returns[-4 * n : -n], returns[-n:]) for n in RECENT if len(returns) >= 4 * n)

    def saved(self) -> dict[str, Saved]:
        returns, lengths = np.array(self.returns, float), np.array(self.lengths, np.int64)
        return {"detector.returns": Saved(returns), "detector.lengths": Saved(lengths)}

    def restore(self, arrays: Arrays) -> None:
        self.returns = arrays.take("detector.returns", float, (None,), -1e40, 1e40).tolist()
        self.lengths = arrays.take("detector.lengths", np.int64, (None,), 0, LONGEST_SEGMENT).tolist()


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
