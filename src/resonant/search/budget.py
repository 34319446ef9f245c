"""Steps and seconds, shared out among the stages of a search."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import inf
from time import monotonic

FIRST_RATE = 5000  # steps a second, as a guess until some have been timed


class Exhausted(Exception):
    """The budget does not allow the episode that was asked for."""


@dataclass
class Meter:
    """Counts every step of the environment, whoever takes it."""

    steps: int = 0
    started: float = field(default_factory=monotonic)

    @property
    def rate(self) -> float:
        return (self.steps + FIRST_RATE / 10) / (monotonic() - self.started + 1 / 10)


class Budget:
    """So many steps and seconds from now on, whichever end first."""

    def __init__(self, meter: Meter, steps: float, seconds: float = inf) -> None:
        self._meter, self._steps, self._seconds = meter, steps, seconds
        self._first_step, self._started = meter.steps, monotonic()

    @property
    def steps_left(self) -> float:
        return max(self._first_step + self._steps - self._meter.steps, 0)

    @property
    def seconds_left(self) -> float:
        return max(self._started + self._seconds - monotonic(), 0)

    @property
    def left(self) -> float:
        """How many more steps it is likely to allow."""
        return min(self.steps_left, self.seconds_left * self._meter.rate)

    @property
    def used(self) -> float:
        """The share that is gone."""
        shares = (self._meter.steps - self._first_step) / self._steps, (monotonic() - self._started) / self._seconds
        return min(max(shares), 1.0)

    def part(self, share: float, most: float = inf) -> Budget:
        """That share of what is left, and at most so many steps."""
        return Budget(self._meter, min(share * self.steps_left, most), share * self.seconds_left)
