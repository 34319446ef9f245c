"""Noticing that the task has changed.

Returns alone cannot tell, as they also fall with luck, exploration and advice. So a fall only prompts a test that does
not depend on the policy: whether the same action in the same state now has another outcome.
"""

from functools import partial
from math import sqrt

import numpy as np

from resonant.agents.soft_falcon.two_sample import chi_squared_test, sign_test
from resonant.compiled import kernel
from resonant.experience.replay_buffer import ACTED, TERMINATED, TRUNCATED, ReplayBuffer, Rows
from resonant.spaces.features import Features
from resonant.storage.arrays import Arrays, Saved

BLOCK = 200  # rows whose mean return is one observation: unlike episodes, blocks need no end and survive being cut
SHORTEST_FALL, LONGEST_FALL = 5, 50  # in blocks: longer than a usual episode, and long enough for noisy returns
FALL = 5.0  # standard errors that prompt a test: few enough for noisy returns, and too many to be testing all the time
ROWS = 2048  # recent steps that are tested, against twice as many older ones: about ten milliseconds of work
LONGEST_RUN, FEWEST_RUNS = 1000, 4  # each episode may have hidden traits, so evidence must come from several
PROBATION = 3000  # rows after an alarm, by which there are enough new ones for a second, independent test
# The tests' standard errors. The first is repeated, so chance must all but never pass it; the second is made once.
ALARM, CONFIRMATION = 6.0, 2.0


class ChangeDetector:
    def __init__(self, features: Features, buffer: ReplayBuffer) -> None:
        self.watch(features, buffer)
        self.change = 0  # the first of the buffer's rows that belongs to the task as it is now
        self._earlier = -1  # while an alarm is on probation, the change before it
        self._due = 4 * SHORTEST_FALL * BLOCK  # the row at which to look next

    def watch(self, features: Features, buffer: ReplayBuffer) -> None:
        """Go on with this buffer, whose rows are numbered as before."""
        self._buffer, self._is_label = buffer, np.array([feature.kind == "category" for feature in features])

    def check(self, twins: np.ndarray | None = None) -> int:
        """Call it after each step. Returns 1 for an alarm, -1 to withdraw the last one, and otherwise 0.

        Where seeds are played twice, `twins` has for each row the number of the one that met the same luck.
        """
        buffer, last = self._buffer, self._buffer.last
        if last < self._due:
            return 0
        evidence = partial(self._evidence, twins)
        due, self._due = self._due, last + BLOCK
        if self._earlier >= 0:
            earlier, self._earlier = self._earlier, -1
            # Agreeing with the old steps is not enough, as a policy that has adapted may avoid whatever changed.
            # The steps since the alarm must also contradict those that raised it.
            alarm = due - PROBATION
            if evidence(earlier, self.change, alarm) < CONFIRMATION < evidence(self.change, alarm, alarm):
                self.change = earlier
                return -1
        elif rows := BLOCK * _length_of_fall(buffer.rows, max(self.change, buffer.first), last):
            # Returns recover as the agent adapts, so the change may be older than the fall seems. Hence a gap.
            if evidence(self.change, last - 2 * rows, last - rows) > ALARM:
                self._earlier, self.change, self._due = self.change, last - rows, last + PROBATION
                return 1
            self._due = last + min(rows, ROWS) // 2  # any sooner, and it would be much the same test
        return 0

    def _evidence(self, twins: np.ndarray | None, start: int, end: int, recent: int) -> float:
        """That outcomes from the row `recent` on differ from those between `start` and `end`; NaN if none can tell."""
        buffer, rows = self._buffer, self._buffer.rows
        old = np.arange(max(start, buffer.first, end - 2 * ROWS), end)
        window = ROWS if twins is None else 2 * ROWS
        numbers = np.append(old, np.arange(max(recent, buffer.first, buffer.last - window), buffer.last))
        is_step = rows.status[numbers % buffer.capacity] == ACTED
        runs, olds = (np.cumsum(~is_step) + numbers // LONGEST_RUN)[is_step], int(is_step[: len(old)].sum())
        if olds < BLOCK:
            return np.nan
        numbers = numbers[is_step]
        here, there = numbers % buffer.capacity, (numbers + 1) % buffer.capacity
        if twins is not None:  # they count as one run, or their shared luck would pass for a change
            places = np.searchsorted(numbers, twins[here]).clip(max=len(numbers) - 1)
            runs = np.where(numbers[places] == twins[here], np.minimum(runs, runs[places]), runs)
        if len(set(runs[olds:].tolist())) < FEWEST_RUNS:
            return np.nan
        states, following = rows.states[here], rows.states[there]
        moves = np.where(self._is_label, following, following - states)
        outcomes = np.column_stack([moves, rows.rewards[here], rows.status[there] == TERMINATED])
        actions, is_label = rows.actions[here], np.append(self._is_label, [False, True])
        causes, is_category, outcomes = states, self._is_label, _standardised(outcomes, is_label)
        if actions.ndim > 1:  # such actions never recur, so neighbours are those that are near in them too
            causes, is_category = np.column_stack([states, actions]), np.pad(is_category, (0, actions.shape[1]))
        indices = actions if actions.ndim == 1 else np.zeros(len(here), np.int16)
        by_neighbours = sign_test(
            _standardised(causes, is_category), is_category, indices, outcomes, is_label, runs, olds
        )
        return max(by_neighbours, chi_squared_test(states, actions, following, olds))

    def saved(self) -> dict[str, Saved]:
        return {"detector.rows": Saved(np.array([self.change, self._earlier, self._due], np.int64))}

    def restore(self, arrays: Arrays) -> None:
        self.change, self._earlier, self._due = arrays.take("detector.rows", np.int64, (3,), -1, 2**54).tolist()
        if not self._earlier <= self.change <= max(self._buffer.last, 0) or self.change < 0:
            raise ValueError("its task changed at a step that it has not taken")


def _standardised(columns: np.ndarray, is_label: np.ndarray) -> np.ndarray:
    return columns / np.where(is_label | (np.ptp(columns, axis=0) == 0), 1, columns.std(axis=0) + 1e-200)


@kernel
def _length_of_fall(rows: Rows, first: int, last: int) -> int:
    """For how many of the latest blocks the return is most clearly below that of the blocks before them, or 0."""
    returns = np.zeros(min((last - first) // BLOCK, 4 * LONGEST_FALL))  # newest first
    for block in range(len(returns)):
        row, episodes = (last - block * BLOCK) % len(rows.status), 0
        for _ in range(BLOCK):
            row = (row or len(rows.status)) - 1
            returns[block] += rows.rewards[row] if rows.status[row] == ACTED else 0.0
            episodes += rows.status[row] >= TRUNCATED
        returns[block] /= max(episodes, 1)
    length, clearest = 0, FALL
    for recent in range(SHORTEST_FALL, len(returns) // 4 + 1):
        before = returns[recent : 4 * recent]  # enough to tell their spread, yet few enough to leave early learning out
        fall = (before.mean() - returns[:recent].mean()) / (before.std() + 1e-9 * abs(before.mean()) + 1e-300)
        errors = fall / sqrt(1 / recent + 1 / len(before))
        if errors >= clearest:
            length, clearest = recent, errors
    return length
