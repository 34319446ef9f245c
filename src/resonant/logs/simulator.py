"""A Gymnasium environment that is fitted to a log."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np

from resonant.compiled import Pinned, random_stream
from resonant.logs import model
from resonant.logs.identification import Identified, memories_at
from resonant.logs.network import ALL
from resonant.logs.rows import Rows
from resonant.messages import listing, whole_number
from resonant.spaces.flatten import flatten
from resonant.spaces.names import KnownNames

ENDLESS, UNLIMITED = 500, 1000  # steps in an episode where the log has no episodes, or never shows their limit
MOST_STARTS = 2000

_advance = Pinned(model.advance)


class Simulator(gymnasium.Env):
    """Episodes begin where the log's do or, if it has none, anywhere in it.

    ``info["is_supported"]`` is False on a step for which the log gives no evidence, and ``info["reward_error"]``
    is the standard error of the reward.
    """

    def __init__(self, log: Rows, identified: Identified, max_episode_steps: int | None = None) -> None:
        self.log, self.identified = log, identified
        self.observation_space, self.action_space = log.observation_space, log.action_space
        features, parts = (
            {each.name: each.labels for each in kind} for kind in (log.task.features, log.task.actions.parts)
        )
        self.metadata = {"render_modes": [], "names": KnownNames(features, parts)}
        self.is_episodic = len(log.episodes) > 1
        self.max_episode_steps, self.has_limit = self._limit(max_episode_steps)
        self.member = ALL  # which of the model's members steps, if not their mean
        self._layout = flatten(self.observation_space, "x")[0]
        self._starts = self._start_points(log.begins if self.is_episodic else log.continues)
        self._count, self._steps = len(log.task.features), -1

    @property
    def errors(self) -> dict[str, float]:
        """Each feature's error in free runs on held-out rows: the RMS or, for a category, the share that was wrong."""
        return dict(zip(self.log.task.features.names, self.identified.errors.tolist(), strict=True))

    def __str__(self) -> str:
        lags = [f"{1 / rate:.0f}" for rate in self.identified.dynamics.rates]
        return (
            f"a {'' if self.identified.is_linear else 'non'}linear simulator with "
            f"{f'lags of {listing(lags)} steps' if lags else 'no lags'}; in free runs of up to "
            f"{self.identified.error_steps} held-out rows, {self.describe_errors(self.errors)}"
        )

    def describe_errors(self, errors: dict[str, float]) -> str:
        return listing(
            f"{each.name} is wrong on {error:.0%}"
            if each.kind == "category"
            else f"{each.name} is off by {error:.2g} (RMS)"
            for each, error, jumps in zip(
                self.log.task.features, errors.values(), self.identified.dynamics.features["jumps"], strict=True
            )
            if not jumps
        )

    def errors_on(self, log: Rows) -> dict[str, float]:
        """Like `errors`, for the forecast of another log."""
        misses = self.forecast(log) - log.table_of(self.log.columns)[:, : self._count]
        return {
            each.name: float((miss != 0).mean() if each.kind == "category" else np.sqrt(np.mean(miss**2)))
            for each, miss in zip(self.log.task.features, misses.T, strict=True)
        }

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        rows, memories = self._starts
        start = self.np_random.integers(len(rows))
        self._row, self._memory, self._steps = rows[start].copy(), memories[start].copy(), 0
        self._stream = self.np_random.integers(2**63, size=1).astype(np.uint64)
        self._pay = self.log.reward_formula and self.log.reward_formula.for_episode()
        return self._layout.write(self._row[: self._count]), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._steps < 0:
            raise gymnasium.error.ResetNeeded("call reset before step")
        actions, row, count = self.log.task.actions, self._row, self._count
        row[count:] = actions.values(actions.encode(action))
        dynamics, endings, support = self.identified[:3]
        reward, error, ends, is_supported = _advance.call(
            dynamics, endings, support, row, self._memory, int(self.member), self._stream
        )
        if self._pay:
            reward, error = self._pay(row[:count], row[count:]), 0.0
        self._steps += 1
        is_over = self._steps >= self.max_episode_steps
        info = {"is_supported": is_supported, "reward_error": error}
        return self._layout.write(row[:count]), reward, ends, is_over, info

    def forecast(self, log: Rows) -> np.ndarray:
        """Rows x features: a run with no noise under the log's actions, from the first row of each unbroken stretch."""
        if not isinstance(log, Rows):
            raise ValueError(f"forecast needs a log, not {type(log).__name__}; make one with resonant.read_log")
        rows, dynamics = log.table_of(self.log.columns), self.identified.dynamics
        memories = memories_at(dynamics, rows, log.starts, log.stretches[:, 0])
        nothing_given, stream = np.zeros(self._count, bool), random_stream(0)
        for (first, end), memory in zip(log.stretches, memories, strict=True):
            model.run(dynamics, rows[first:end], memory, nothing_given, stream)
        return rows[:, : self._count]

    def _limit(self, asked: int | None) -> tuple[int, bool]:
        """The steps in an episode, and whether that is the task's own limit rather than a guess."""
        if asked is not None:
            return whole_number("max_episode_steps", asked, least=1), True
        longest = int(np.diff(self.log.episodes if self.is_episodic else self.log.stretches).max())
        if not self.is_episodic:
            return min(longest, ENDLESS), True
        first, end = self.log.episodes.T
        lengths = end - first
        # Some tasks end for good at a set step, which no state shows.
        if self.log.truncated[end - 1][lengths == longest].any() or (lengths == longest).mean() > 0.5:
            return longest, True
        return max(UNLIMITED, 2 * longest), False

    def _start_points(self, is_start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some of the marked rows, each with the memory that the plant had there."""
        log, dynamics, marked = self.log, self.identified.dynamics, np.flatnonzero(is_start)
        marked = marked[:: 1 + len(marked) // MOST_STARTS]
        return log.table[marked], memories_at(dynamics, log.table, log.starts, marked)
