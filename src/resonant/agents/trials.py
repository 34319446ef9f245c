"""Putting advice to the test, at a bounded cost.

A trial is an episode in which the learner takes some of the advice's decisions. The episode after it is its control:
the advice plays it, from the same seed where we can choose one. Only the difference between the two returns is used, so
neither the luck of the start nor the offset or scale of rewards matters.
"""

from dataclasses import astuple, dataclass
from math import isfinite, log

ADVISED, TRIAL, CONTROL = range(3)

BUDGET = 0.04  # the share of the advice's lead that trials may cost, leaving room under 10% for errors of estimate
LEAD_TRIALS = 3  # the lead is measured on the first few, while the learner still plays about as well as chance
MEMORY = 8  # trials over which their cost is averaged: few, so that it follows a learner that improves
LEAST_FREEDOM = 1 / 8  # with fewer decisions of its own, the learner would learn too little from a trial
EVIDENCE = 4.0  # squared standard errors for a verdict, before allowing for the number of looks


@dataclass
class Trials:
    credit: float = 0.0  # the next trial is due at 1
    phase: int = ADVISED
    freedom: float = 1.0  # the learner's share of the decisions in a trial, as in conservative policy iteration
    count: int = 0
    trial_return: float = 0.0
    lead: float = 0.0  # of the advice over an untrained learner
    recent_loss: float = 0.0
    recent_freedom: float = 1.0
    gains: float = 0.0  # with `squares`, Page's cumulative sum, which starts again whenever it falls to 0
    squares: float = 0.0

    def __post_init__(self) -> None:
        is_sound = all(map(isfinite, astuple(self))) and self.phase in (ADVISED, TRIAL, CONTROL) and self.count >= 0
        if not (is_sound and min(self.freedom, self.recent_freedom) > 0):
            raise ValueError("the trials of its advice cannot have gone so")

    def finish(self, episode_return: float) -> bool:
        """Take in an episode where advice applied. True if the learner alone has now proved better."""
        if self.phase == TRIAL:
            self.phase, self.trial_return = CONTROL, episode_return
            return False
        is_beaten = self.phase == CONTROL and self._compare(self.trial_return - episode_return)
        self.credit += self._rate()
        self.phase = TRIAL if self.credit >= 1 else ADVISED
        self.credit %= 1
        return is_beaten

    def _rate(self) -> float:
        """Trials for each advised episode."""
        if not self.count:
            return BUDGET
        expected_loss = self.freedom * self.recent_loss / self.recent_freedom
        affordable = BUDGET * max(self.lead, expected_loss)
        return min(affordable / expected_loss, 1.0) if expected_loss > 0 else 1.0

    def _compare(self, gain: float) -> bool:
        self.count += 1
        if self.count <= LEAD_TRIALS:
            self.lead += (-gain - self.lead) / self.count
        weight = 1 / min(self.count, MEMORY)
        self.recent_loss += weight * (-gain - self.recent_loss)
        self.recent_freedom += weight * (self.freedom - self.recent_freedom)
        self.gains, self.squares = (self.gains + gain, self.squares + gain**2) if self.gains + gain > 0 else (0.0, 0.0)
        is_beaten = self.freedom == 1 and self.gains**2 > (EVIDENCE + log(self.count)) * self.squares
        self.freedom = min(2 * self.freedom, 1.0) if gain >= 0 else max(self.freedom / 2, LEAST_FREEDOM)
        if is_beaten:
            self.gains = self.squares = 0.0
        return is_beaten
