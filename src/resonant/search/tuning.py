"""Better values for the numbers of a list that someone wrote."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from typing import Any, NamedTuple, Protocol

import numpy as np

from resonant.evaluation import CLEAR, Evaluation
from resonant.experience.environments import opened, steps_to_open
from resonant.experience.runner import Actor, Episode
from resonant.search.arena import Arena, Progress, arena_for, checked_limits, steps_of
from resonant.search.budget import Budget
from resonant.search.digits import shortest
from resonant.search.evolution import Evolution
from resonant.search.race import common_episodes, race, ranking, repeats, standard_error
from resonant.search.stopping import Stop, stoppable
from resonant.spaces.source import Env

# The default budget, in episodes, and its bounds in steps.
EPISODES, EPISODES_PER_NUMBER, FEWEST_STEPS, MOST_STEPS = 600, 150, 20_000, 500_000
EFFECT = 0.15  # the first change in a number moves the actions by this much, in half-ranges, as a root mean square
SCALES = 10.0 ** np.arange(-4, 1.1, 0.5)  # the changes that are tried for that, as shares of the number
SIGMAS = (1.0, 0.5, 0.25)  # one run for each, as a fresh start leaves a poor optimum and a small one polishes
ROUGH_SIGMAS = (
    1.0,
    3.0,
    2.0,
    0.5,
    3.0,
    1.0,
    2.0,
    0.3,
)  # a deterministic return may be rough; nothing found is lost
FARTHEST = 8  # in those coordinates: 1,500 times the first change
RECHECK = 0.2  # of a run's budget, for racing its result against its start
FINE, COARSE = 0.005, 0.1  # how far rounding may move a number, as a share of its first change
WATCHING, SCORING = 0.02, 0.15  # of the budget: for measuring effects, and for the fresh episodes that must show a gain
ROWS = 5000  # states in which effects are measured
SETTLED = 1e-4  # differences between candidates no longer matter below this share of the return


class Tunable(Protocol):
    """What is needed of a rule list."""

    task: Any

    @property
    def numbers(self) -> Sequence[Any]: ...

    def actor(self) -> Actor: ...

    def fitted(self, env: Any) -> Any: ...

    def with_numbers(self, values: np.ndarray) -> Any: ...

    def trace(self, states: np.ndarray, actions: np.ndarray, starts: np.ndarray) -> Any: ...


class Tuning(NamedTuple):
    """How tuning went. The scores are from the same fresh episodes, and None if there were none."""

    policy: Any  # with better numbers, or None
    before: Evaluation | None
    after: Evaluation | None
    steps: int
    stop: Stop

    def __str__(self) -> str:
        if self.stop.cause is not None:
            kept = "The best numbers so far, not scored" if self.policy else "The numbers stay as they were"
            return f"{kept}, as {self.stop}."
        if self.before is None or self.after is None:
            return f"The numbers stay as they were, as {self.steps:,} steps were too few to score any others."
        scores = f"from {self.before.estimate} to {self.after.estimate} over {len(self.after.returns)} fresh episodes"
        if self.policy:
            return f"Tuning took the mean return {scores}, in {self.steps:,} steps."
        if np.array_equal(self.before.returns, self.after.returns):
            return f"The numbers stay as they were, as no others did better; the mean return is {self.before.estimate}."
        return f"The numbers stay as they were: the best others took the mean return {scores}, which is no clear gain."


class Numbers:
    """A list's numbers as a space to search, each in units of its effect on the actions.

    A number moves by the sinh of its coordinate: evenly near its start, and in proportion to itself far from there.
    """

    def __init__(self, policy: Tunable, episodes: list[Episode]) -> None:
        self._policy, self.start = policy, np.array([number.value for number in policy.numbers])
        self._steps = [rows[:ROWS] for rows in steps_of(policy.task, episodes)]
        self._actions = policy.trace(*self._steps).actions
        self._units = np.array([self._unit(place) for place in range(len(self.start))])

    def values(self, point: np.ndarray, slack: float = FINE) -> np.ndarray:
        """The list's numbers, rounded. One that has hardly moved stays as it was written."""
        point = np.clip(point, -FARTHEST, FARTHEST)
        rows = zip(
            self.start + self._units * np.sinh(point), self.start, slack * self._units * np.cosh(point), strict=True
        )
        return np.array([old if abs(new - old) <= error else shortest(new, error) for new, old, error in rows])

    def player(self, numbers: np.ndarray, slack: float = FINE) -> Any:
        return self._policy.with_numbers(self.values(numbers, slack))

    def axes(self, numbers: np.ndarray, sigma: float) -> np.ndarray:
        return np.eye(len(numbers)) / np.sqrt(len(numbers))

    def note(self, episodes: list[Episode]) -> None:
        pass

    def _unit(self, place: int) -> float:
        size = abs(self.start[place])
        for change in SCALES * size if size else np.concatenate([SCALES, SCALES * 1e5]):
            if max(self._effect(place, change), self._effect(place, -change)) >= EFFECT:
                return min(change, max(size, change / 5))  # a gain should not change its sign at once
        return size / 2 or 1.0

    def _effect(self, place: int, change: float) -> float:
        numbers, actions = self.start.copy(), self._policy.task.actions
        numbers[place] += change
        moves = self._policy.with_numbers(numbers).trace(*self._steps).actions - self._actions
        # An action with no useful bounds is measured against what the list does with it.
        halves = np.minimum((actions.high - actions.low) / 2, 100 * np.nanmax(abs(self._actions), axis=0) + 1)
        return float(np.sqrt(np.mean(np.nan_to_num(moves / (halves + 1e-30), nan=1.0) ** 2)))


def tune(
    policy: Tunable,
    rewrite: Callable[[np.ndarray], Any],
    env: Env | None,
    steps: int | None,
    seconds: float | None,
    seed: int | None,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress | None,
) -> Tuning:
    """`rewrite` makes the list from its text with other numbers, or raises ValueError if the language forbids them."""
    (steps, seconds), opening = checked_limits(steps, seconds), steps_to_open(policy, env)
    if steps is not None and steps <= opening:
        return Tuning(None, None, None, 0, Stop())
    with (
        opened(policy, env) as instance,
        arena_for(policy.task, instance, env, seed, jobs, scheduler, progress) as arena,
    ):
        arena.meter.steps += opening
        return _tuned(arena, policy.fitted(instance), lambda values: rewrite(values).fitted(instance), steps, seconds)


def _tuned(
    arena: Arena, policy: Tunable, rewrite: Callable[[np.ndarray], Any], steps: int | None, seconds: float | None
) -> Tuning:
    whole = arena.allow(inf if steps is None else steps, seconds)
    found: list[np.ndarray] = []  # the best numbers so far come last
    tuned = before = after = None
    with stoppable(lambda: bool(found)) as stop:
        arena.report("playing the list as it is")
        episodes = repeats(arena, lambda: policy)
        if steps is None and seconds is None:
            wanted = (EPISODES + EPISODES_PER_NUMBER * len(policy.numbers)) * arena.longest
            whole = arena.allow(int(np.clip(wanted, FEWEST_STEPS, MOST_STEPS)), None)
        episodes += [] if arena.is_deterministic else arena.watch(policy, whole.part(WATCHING, ROWS))
        space, arena.is_forgiving = Numbers(policy, episodes), True
        found.append(space.start)
        tolerance = SETTLED * float(np.mean([abs(episode.total) for episode in episodes]))
        arena.stake = float(np.ptp([episode.total for episode in episodes]))
        with stoppable(lambda: False):  # running out of steps here still leaves those for scoring
            arena.limit = whole.part(1 - SCORING / (5 if arena.is_deterministic else 1))
            _search(arena, space, found, tolerance, arena.limit)
        arena.limit, tuned = whole, _last_valid(found, space, rewrite)
        arena.report("measuring on fresh episodes")
        table = common_episodes(arena, [policy, tuned or policy])
        before, after = (Evaluation.of(row) if row else None for row in table)
    if stop.cause is not None:
        tuned = _last_valid(found, space, rewrite)
    elif before is None or after is None or not _is_gain(after.returns - before.returns, arena.is_deterministic):
        tuned = None
    return Tuning(tuned, before, after, arena.meter.steps, stop)


def _search(arena: Arena, space: Numbers, found: list[np.ndarray], tolerance: float, budget: Budget) -> None:
    arena.report("searching")
    sigmas, best, slack = ROUGH_SIGMAS if arena.is_deterministic else SIGMAS, np.zeros(len(space.start)), FINE
    for turn, sigma in enumerate(sigmas):
        part = budget.part(1 / (len(sigmas) - turn))
        evolution = Evolution(arena, space, best, sigma, careful=turn > 0)
        point = evolution.run(part.part(1 - RECHECK), tolerance)
        point = evolution.champion.numbers if evolution.champion else point
        rivals = [(best, slack), (point, COARSE), (point, FINE)]  # in the order of preference
        handicaps = [0.0, tolerance, 10 * tolerance]
        returns = race(arena, [space.player(*rival) for rival in rivals], part, handicaps)
        best, slack = rivals[ranking(returns, handicaps)[0]]
        found.append(space.values(best, slack))


def _last_valid(found: list[np.ndarray], space: Numbers, rewrite: Callable[[np.ndarray], Any]) -> Any:
    for numbers in reversed(found):
        if not np.array_equal(numbers, space.start):
            with suppress(ValueError):
                return rewrite(numbers)
    return None


def _is_gain(gains: np.ndarray, is_deterministic: bool) -> bool:
    return (len(gains) > 2 or is_deterministic) and gains.mean() > CLEAR * standard_error(gains)
