"""CMA-ES (Hansen, 2016) on a policy's numbers, in coordinates that follow the states that it visits."""

from __future__ import annotations

from math import inf, log
from typing import NamedTuple, Protocol

import numpy as np
from cmaes import CMA
from scipy.stats import rankdata

from resonant.experience.runner import Episode
from resonant.search.arena import Arena, Player
from resonant.search.budget import Budget

GENERATIONS = 30  # a run that could afford more gives each candidate more episodes instead
MOST_EPISODES = 12  # for one candidate
SHORTEST_HORIZON = 40  # steps
CAREFUL_HORIZON = (
    150  # likewise when careful, as cutting sooner hides slow drifts; or when a champion needs whole episodes
)
WIDEST = 3.0  # the most that sigma may grow to: beyond it, every action is at a bound and nothing is learnt
CAREFUL_WIDEST = 0.3  # likewise when careful, where luck alone makes it grow until the mean falls off a cliff
RETREAT = 0.6  # the factor on all moves, after a generation in which they did great harm
RETREATS = 2  # first generations that may lead to that; on a chaotic task, even the smallest move seems to
HORIZON_STEP = 1.5  # the ratio between the horizons that are tried
FIRST_HORIZON = 300  # for a search from nothing, whose first candidates are told apart at a glance
# The rank correlation with whole episodes that a horizon must keep: at first, and once small differences matter.
FIRST_AGREEMENT, AGREEMENT = 0.75, 0.88
AUDIT = 3  # steps of shortened episodes for each step of whole ones
PATIENCE = 4  # generations in a row that cannot tell their candidates apart, after which it has settled
REMEMBERED = 8  # generations, enough to hold a rare failure
AVERAGED = 0.25  # the last share of a run, over which its means are averaged


class Space(Protocol):
    """The policies that one vector of numbers stands for."""

    def player(self, numbers: np.ndarray) -> Player: ...

    def axes(self, numbers: np.ndarray, sigma: float) -> np.ndarray:
        """One column for each direction of search, all of about the same effect on the actions."""

    def note(self, episodes: list[Episode]) -> None:
        """Hear what the candidates have met."""


class Champion(NamedTuple):
    total: float
    numbers: np.ndarray
    player: Player


class Cutoff(NamedTuple):
    """Episodes end at the horizon. Their later rate of reward is taken to go on until step `ahead`."""

    horizon: float
    ahead: int = 0

    def estimate(self, curve: np.ndarray) -> float:
        """Of the return, from its running total."""
        if len(curve) < self.horizon:
            return curve[-1]
        # A fitted line, as a gait's reward rises and falls, and the start is seldom typical.
        times = np.arange(int(self.horizon) // 3, int(self.horizon))
        rate = (times - times.mean()) @ curve[times] / (times.var() * len(times))
        return curve[times[-1]] + rate * max(self.ahead - self.horizon, 0)


WHOLE = Cutoff(inf)


class Evolution:
    """Candidates come in mirrored pairs, and are ranked by their return less `baseline` for each step.

    All of a generation play the same episodes, which finds a way uphill soonest. But ranks on one episode ignore how
    much is lost in rare ones, so the mean drifts towards cliffs. If `careful`, each pair therefore has episodes of its
    own, and moves the mean by the size of the difference within it.
    """

    def __init__(
        self, arena: Arena, space: Space, numbers: np.ndarray, sigma: float, careful: bool, baseline: float = 0.0
    ) -> None:
        self.numbers, self.sigma, self.baseline = numbers, sigma, baseline
        self.champion: Champion | None = None  # the best candidate ever, where the task is deterministic
        self._arena, self._space, self._careful = arena, space, careful and not arena.is_deterministic
        self._widest = max(sigma, CAREFUL_WIDEST) if self._careful else WIDEST
        self._axes = space.axes(numbers, sigma)
        size = self._axes.shape[1]
        self._pairs = round((4 + 3 * log(size)) / 2)  # Hansen's equation 48
        self._strategy = CMA(np.zeros(size), sigma, seed=arena.seeds(1)[0], population_size=2 * self._pairs)
        self._cutoff, self._credit = WHOLE, 0.0  # shortened episodes are played until the credit is spent
        if not careful and arena.longest > 2 * FIRST_HORIZON:
            self._cutoff, self._credit = Cutoff(FIRST_HORIZON, arena.longest), AUDIT * 2 * self._pairs * arena.longest
        self._cost = 0.0  # of a generation with one episode for each candidate
        self._idle, self._reach = 0, 1.0
        self._squares: list[float] = []  # the mean square difference within pairs, in recent generations

    @property
    def generations(self) -> int:
        return self._strategy.generation

    @property
    def length(self) -> float:
        """Of its recent episodes."""
        return self._cost / (2 * self._pairs)

    @property
    def has_settled(self) -> bool:
        return self._idle >= PATIENCE

    def run(self, budget: Budget, tolerance: float, alarm: float = inf) -> np.ndarray:
        """Search until the budget ends, or candidates differ by no more than the tolerance. Gives the best guess.

        A careful search begins with smaller steps if the two of a pair often differ by more than `alarm`.
        """
        means, steps, self._idle = [], budget.left, 0
        while budget.left > self._cost / 2 and not self.has_settled:
            affordable = min(steps / GENERATIONS, budget.left) / (self._cost or inf)
            # Early on, episodes may at any time grow a hundredfold, and noise matters least.
            most = MOST_EPISODES if self._careful else min(1 + self.generations // GENERATIONS, MOST_EPISODES)
            fitness = self._generation(1 if self._arena.is_deterministic else int(np.clip(affordable, 1, most)))
            self._idle = self._idle + 1 if np.ptp(fitness) <= tolerance else 0
            if self._careful and self.generations <= RETREATS and np.quantile(abs(fitness), 0.6) > alarm:
                self._reach *= RETREAT
            self._reach *= min(1, self._widest / self.sigma)
            means.append(self.numbers)
        # The mean wanders with the luck of its episodes; its average does less so (Polyak and Juditsky, 1992).
        return np.mean(means[-1 - int(AVERAGED * len(means)) :], axis=0) if means else self.numbers

    def _generation(self, count: int) -> np.ndarray:
        """One step of the strategy on `count` episodes a candidate. Gives their fitness."""
        arena, strategy, mean = self._arena, self._strategy, self._strategy.mean.copy()
        if strategy.generation % 2:  # states change slowly
            self._axes = self._space.axes(self.numbers, self.sigma)
        moves = np.array([strategy.ask() - mean for _ in range(self._pairs)])
        moves = np.concatenate([moves, -moves])
        candidates = self.numbers + self._reach * moves @ self._axes.T
        players = [self._space.player(numbers) for numbers in candidates]
        seeds = (
            [arena.seeds(count) for _ in range(self._pairs)] if self._careful else [arena.seeds(count)] * self._pairs
        )

        is_audit, before = self._credit <= 0, arena.meter.steps
        cutoff = WHOLE if is_audit else self._cutoff
        matches = [(player, seed) for player, own in zip(players, 2 * seeds, strict=True) for seed in own]
        episodes = arena.play(matches, cutoff.horizon)
        cost = arena.meter.steps - before
        self._cost += (0.3 if self._cost else 1) * (cost / count - self._cost)

        curves = [np.cumsum(np.subtract(episode.rewards, self.baseline)) for episode in episodes]
        fitness = self._fitness(curves, cutoff)
        if is_audit:
            least = self._least_horizon(episodes)
            cutoffs = [self._earliest_cutoff(curves, fitness, least, ahead) for ahead in (arena.longest, 0)]
            self._cutoff = min(cutoffs, key=lambda each: each.horizon)
            self._credit = AUDIT * cost if self._cutoff.horizon < inf else 0
        else:
            self._credit = self._credit - cost if np.ptp(fitness) else 0  # if all end alike, they were too short
        if is_audit and arena.is_deterministic:
            best = int(np.argmax([episode.total for episode in episodes]))
            if self.champion is None or episodes[best].total > self.champion.total:
                self.champion = Champion(episodes[best].total, candidates[best], players[best])

        strategy.tell([(mean + move, -value) for move, value in zip(moves, fitness, strict=True)])
        step = self._gradient_step(moves, fitness) if self._careful else strategy.mean - mean
        self.numbers = self.numbers + self._reach * self._axes @ step
        self.sigma = self._reach * float(np.sqrt(np.mean(moves**2)))
        self._space.note(episodes)
        return fitness

    def _gradient_step(self, moves: np.ndarray, differences: np.ndarray) -> np.ndarray:
        """Each pair pulls by what it wins or loses, against the usual size of that (Mania, Guy and Recht, 2018)."""
        self._squares = [*self._squares[-REMEMBERED:], float(np.mean(differences**2))]
        return differences @ moves / len(moves) / (np.sqrt(np.mean(self._squares)) or 1)

    def _fitness(self, curves: list[np.ndarray], cutoff: Cutoff) -> np.ndarray:
        fitness = np.reshape([cutoff.estimate(curve) for curve in curves], (2 * self._pairs, -1)).mean(axis=1)
        return fitness - np.roll(fitness, self._pairs) if self._careful else fitness

    def _least_horizon(self, episodes: list[Episode]) -> float:
        """Where many episodes end of themselves, how they end is what there is to learn, so it must be seen."""
        least = CAREFUL_HORIZON if self._careful or self._arena.is_deterministic else SHORTEST_HORIZON
        if self._arena.is_timed:  # then a good start, with nothing after it, could pass for good play
            return max(least, self._arena.longest / 3.5)
        ends = [len(each.rewards) for each in episodes if len(each.rewards) < self._arena.longest]
        return max(least, HORIZON_STEP * float(np.quantile(ends, 0.75))) if len(ends) > len(episodes) / 3 else least

    def _earliest_cutoff(self, curves: list[np.ndarray], fitness: np.ndarray, least: float, ahead: int) -> Cutoff:
        """How soon these episodes could have been cut, with their ranking all but unchanged."""
        cutoff, trial = WHOLE, Cutoff(max(map(len, curves)) // HORIZON_STEP, ahead)
        needed = AGREEMENT if self._careful or self.generations > GENERATIONS / 2 else FIRST_AGREEMENT
        while trial.horizon >= least and np.ptp(fitness) and np.ptp(early := self._fitness(curves, trial)):
            if np.corrcoef(rankdata(fitness), rankdata(early))[0, 1] < needed:
                break
            cutoff, trial = trial, Cutoff(trial.horizon // HORIZON_STEP, ahead)
        return cutoff
