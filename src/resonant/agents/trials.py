"""Putting advice to the test, at a bounded cost.

A trial is an episode that the learner plays alone: greedily in an exam, and exploring in practice. The next episode is
its control, which the advice plays from the same seed where we can choose one. Only the difference between the two
returns is used, so neither the luck of the start nor the offset or scale of rewards matters.
"""

from dataclasses import astuple, dataclass
from math import isfinite, log, sqrt

ADVISED, TRIAL, CONTROL = range(3)

BUDGET = 0.05  # the share of the advice's lead that trials may cost: half of the promised 10%, as both are estimates
LEAST_RATE = 0.035  # trials an episode while that lead is unknown; even random play this often keeps the promise
MEMORY = 8  # trials over which their cost is averaged: few, so that it follows a learner that improves
LONGEST_RUN = 16  # exams without practice, lest a learner that once won and now only ties never explore again
EVIDENCE = 4.0  # squared standard errors for a verdict, before allowing for the number of looks


@dataclass
class Trials:
    credit: float = 0.0  # the next trial is due at 1
    phase: int = ADVISED
    is_exam: bool = True
    count: int = 0
    verdicts: int = 0
    trial_return: float = 0.0
    cost: float = 0.0  # of a trial, lately
    lead: float = 0.0  # over random play, at the least: the most that practice has clearly fallen short
    practices: int = 0  # with the sum of their losses, and of the squares of those
    losses: float = 0.0
    losses_squared: float = 0.0
    exams: int = 0  # with Page's cumulative sum of their gains, which starts again whenever it falls to 0
    gains: float = 0.0
    gains_squared: float = 0.0

    def __post_init__(self) -> None:
        counts = self.count, self.practices, self.exams
        if not all(map(isfinite, astuple(self))) or min(counts) < 0 or self.phase not in (ADVISED, TRIAL, CONTROL):
            raise ValueError("the trials of its advice cannot have gone so")

    def finish(self, episode_return: float) -> bool:
        """Take in an episode where advice applied. True if the learner has now proved better."""
        if self.phase == TRIAL:
            self.phase, self.trial_return = CONTROL, episode_return
            return False
        gain, is_control = self.trial_return - episode_return, self.phase == CONTROL
        # Until the lead is known and can set the rate, a trial that cost nothing is followed by another.
        was_free = not self.lead and (gain > 0 or (gain == 0 and self.is_exam))
        is_beaten = is_control and self._compare(gain)
        self.credit += 1 if is_control and (was_free or self._is_ahead) else self._rate()
        self.phase = TRIAL if self.credit >= 1 else ADVISED
        self.credit %= 1
        return is_beaten

    @property
    def _is_ahead(self) -> bool:
        """Whether exams lead by a standard error, and so go on with hardly a break for practice."""
        return self.gains > sqrt(self.gains_squared) and self.exams % LONGEST_RUN > 0

    def _rate(self) -> float:
        """Trials for each advised episode."""
        if not self.count:
            return LEAST_RATE
        # Once the learner has beaten the advice as given, trials cost nothing of that advice's lead.
        if self.cost <= 0 or self.verdicts:
            return 1.0
        return min(max(BUDGET * self.lead / self.cost, LEAST_RATE), 1.0)

    def _compare(self, gain: float) -> bool:
        self.count += 1
        self.cost += (-gain - self.cost) / min(self.count, MEMORY)
        if self.is_exam:
            is_beaten = self._examine(gain)
            self.is_exam = gain > 0 or self._is_ahead  # otherwise it calls for practice
            return is_beaten
        self.is_exam = True
        count = self.practices = self.practices + 1
        self.losses, self.losses_squared = self.losses - gain, self.losses_squared + gain**2
        if count > 2:  # fewer say nothing of their spread
            variance = max(self.losses_squared - self.losses**2 / count, 0) / (count - 1)
            self.lead = max(self.lead, self.losses / count - 2 * sqrt(variance / count))
        return False

    def _examine(self, gain: float) -> bool:
        self.exams += 1
        self.gains, self.gains_squared = self.gains + gain, self.gains_squared + gain**2
        is_beaten = self.gains > sqrt((EVIDENCE + log(self.exams)) * self.gains_squared)
        if is_beaten or self.gains <= 0:
            self.gains = self.gains_squared = 0.0
        if is_beaten:
            self.verdicts, self.exams = self.verdicts + 1, 0
        return is_beaten
