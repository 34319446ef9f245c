"""Playing batches of seeded episodes, here or on workers, within a hard limit."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import compress
from math import inf
from time import monotonic, time
from typing import Any, NamedTuple, Protocol
from uuid import uuid4

import cloudpickle
import numpy as np

from resonant.experience.runner import RAISED_BY_ENVIRONMENT, Actor, Episode, Runner, TimeStep
from resonant.messages import positive_number, whole_number
from resonant.parallel import count_workers, standing_pool
from resonant.search.budget import Budget, Exhausted, Meter
from resonant.search.stopping import RAISED_IN_PLAY
from resonant.spaces.source import check_fixed_units
from resonant.spaces.task import Task

FORFEIT = -1e30  # the return of a policy that cannot decide, as after a division by zero
ALONE_SECONDS = 2.0  # of play in this process, after which workers repay their start
BATCH_SECONDS = 0.02  # a batch that is done sooner is not worth sending

Progress = Callable[[float, str], Any]  # told the share that is done, and the stage


class Player(Protocol):
    """One with a true attribute `stays_here` is never sent to a worker."""

    def actor(self) -> Actor: ...


Match = tuple[Player, int]  # with the seed of its episode


class Bounds(NamedTuple):
    limit: float  # steps of each episode
    deadline: float  # by the wall clock, which other machines share; no episode begins after it
    is_forgiving: bool


class Arena:
    """The only way from a search to the environment. One seed gives every player the same start and the same luck.

    No step is taken past `limit`. What is played never depends on the number of workers.
    """

    def __init__(self, task: Task, env: Any, rng: np.random.Generator, progress: Progress | None = None) -> None:
        check_fixed_units(env)
        self.task, self.env, self.rng, self.meter = task, env, rng, Meter()
        self._runner, self._progress = Runner(task, env), progress
        self.cap = self._runner.cap  # the most steps that an episode can take
        self.whole = self.limit = Budget(self.meter, inf)
        self.stage = ""
        self.longest = 0  # of all episodes so far
        self.shortest = inf  # likewise, of those that were not cut short
        self.best_reward = -inf  # likewise, for one step
        self.stake = 0.0  # the return that one failed episode may cost
        self.is_masked = False  # whether the task has given an action mask
        self.is_deterministic = False  # whether the seed has been found to change nothing
        self.is_forgiving = False  # whether a player that cannot decide only forfeits its episode
        self.workers: Workers | None = None
        self._seconds_played = self._seconds_per_episode = 0.0

    def allow(self, steps: float, seconds: float | None) -> Budget:
        """Set the whole budget. What has been spent already counts towards it."""
        seconds = inf if seconds is None else seconds - (monotonic() - self.meter.started)
        self.whole = self.limit = Budget(self.meter, max(steps - self.meter.steps, 1e-9), max(seconds, 1e-9))
        return self.whole

    @property
    def is_timed(self) -> bool:
        """Whether every episode has been as long as the others."""
        return self.shortest == self.longest

    def seeds(self, count: int) -> list[int]:
        return self.rng.integers(2**31, size=count).tolist()

    def report(self, stage: str | None = None) -> None:
        self.stage = stage or self.stage
        if self._progress:
            self._progress(self.whole.used, self.stage)

    def finish(self) -> None:
        if self._progress:
            self._progress(1.0, "done")

    def table(self, players: Sequence[Player], seeds: Sequence[Any]) -> list[list[Episode]]:
        """Each player's episodes on all the seeds."""
        episodes = iter(self.play([(player, seed) for player in players for seed in seeds]))
        return [[next(episodes) for _ in seeds] for _ in players]

    def watch(self, player: Player, budget: Budget, most: float = inf, horizon: float = inf) -> list[Episode]:
        """Fresh episodes of one player: at least one, and then as many as the budget allows."""
        episodes, first = self.play([(player, self.seeds(1)[0])], horizon), self.meter.steps
        length = len(episodes[0].rewards)
        while (count := int(min(len(episodes), most - len(episodes), np.ceil(budget.left / length / 2)))) > 0:
            episodes += self.play([(player, seed) for seed in self.seeds(count)], horizon)
            length = -(-(self.meter.steps - first) // (len(episodes) - 1))
        return episodes

    def play(self, matches: Sequence[Match], horizon: float = inf) -> list[Episode]:
        """The first `horizon` steps of each episode."""
        episodes: list[Episode] = []
        while len(episodes) < len(matches):
            # Only as many at once as could all run to their end within the limit.
            left, most = self.limit.steps_left, min(horizon, self.cap)
            wave = matches[len(episodes) :][: max(int(min(len(matches), left / most)), 1)]
            with self.playing():
                played = self._play_wave(wave, min(most, np.floor(left))) if left >= 1 else []
            if not played or (left < most and played[-1].last.capped):
                raise Exhausted
            episodes += played
        self.longest = max([self.longest, *(len(episode.rewards) for episode in episodes)])
        self.shortest = min([self.shortest, *(len(each.rewards) for each in episodes if len(each.rewards) < horizon)])
        self.best_reward = max([self.best_reward, *(max(episode.rewards) for episode in episodes)])
        self.is_masked = self.is_masked or any(mask is not None for each in episodes for mask in each.masks[:1])
        self.report()
        return episodes

    @contextmanager
    def playing(self) -> Iterator[None]:
        """What goes wrong in an episode, such as an observation that is not finite, need not undo the search."""
        try:
            yield
        except ValueError as error:
            error.add_note(RAISED_IN_PLAY)
            raise

    def _play_wave(self, matches: Sequence[Match], limit: float) -> list[Episode]:
        started, bounds = monotonic(), Bounds(limit, time() + self.limit.seconds_left, self.is_forgiving)
        is_long = self._seconds_per_episode * len(matches) > BATCH_SECONDS and self._seconds_played > ALONE_SECONDS
        is_shared = self.workers and len(matches) > 1 and (is_long or self.workers.is_eager)
        sent = [bool(is_shared) and not getattr(player, "stays_here", False) for player, _ in matches]
        ours, steps = _play_all(
            self._runner, [match for match, away in zip(matches, sent, strict=True) if not away], bounds
        )
        if self.workers and any(sent):
            theirs, more = self.workers.play(list(compress(matches, sent)), bounds)
        else:
            theirs, more, self._seconds_per_episode = [], 0, (monotonic() - started) / len(matches)
        self._seconds_played += monotonic() - started
        self.meter.steps += max(steps + more, 1)  # so that a budget ends even if every player forfeits at once
        if len(ours) + len(theirs) < len(matches):
            raise Exhausted
        return [(theirs if away else ours).pop(0) for away in sent]


class Workers:
    """Processes, or a Dask cluster, each with an environment of its own. They start when they are first needed."""

    def __init__(self, stack: ExitStack, task: Task, recipe: Any, jobs: int | None, scheduler: str | None) -> None:
        """The recipe is an environment to copy, or a spec, as a worker knows nothing of what was registered here."""
        self.is_eager = jobs is not None or scheduler is not None  # they were asked for
        self._start = lambda: stack.enter_context(standing_pool(jobs, scheduler))
        self._pool: tuple[Executor, int] | None = self._start() if self.is_eager else None
        try:
            self._setup = uuid4().hex, cloudpickle.dumps((replace(task, env=None), recipe))
        except Exception as error:
            raise ValueError(f"the environment cannot be sent to other processes ({error}); use one job") from None

    def play(self, matches: Sequence[Match], bounds: Bounds) -> tuple[list[Episode], int]:
        self._pool = executor, count = self._pool or self._start()
        size = -(-len(matches) // (2 * count))  # two shares each, so that one long episode holds nobody up
        shares = [matches[start : start + size] for start in range(0, len(matches), size)]
        results = list(executor.map(partial(_play_on_worker, *self._setup, bounds), shares))
        return [episode for episodes, _ in results for episode in episodes], sum(steps for _, steps in results)


@contextmanager
def arena_for(
    task: Task,
    env: Any,
    named: Any,
    seed: int | None,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress | None,
) -> Iterator[Arena]:
    """`named` is what the user gave for `env`. One that they hold may be a device, so it is copied only on request."""
    arena = Arena(task, env, np.random.default_rng(None if seed is None else whole_number("seed", seed)), progress)
    is_held = env is named or env is task.env
    with ExitStack() as stack:
        if scheduler is not None or (count_workers(jobs, scheduler) > 1 and (jobs is not None or not is_held)):
            try:
                arena.workers = Workers(stack, task, env if is_held else env.spec, jobs, scheduler)
            except ValueError:
                if jobs is not None or scheduler is not None:
                    raise
        yield arena


def steps_of(task: Task, episodes: Sequence[Episode]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The states, the values of the actions, and a flag on each first row, of episodes laid end to end."""
    states = np.concatenate([episode.states for episode in episodes])
    actions = task.actions.values(np.concatenate([episode.actions for episode in episodes]))
    return states, actions, np.concatenate([np.arange(len(episode.states)) == 0 for episode in episodes])


def checked_limits(steps: int | None, seconds: float | None) -> tuple[int | None, float | None]:
    return (
        None if steps is None else whole_number("steps", steps, least=1),
        None if seconds is None else positive_number("seconds", seconds),
    )


def _play_all(runner: Runner, matches: Sequence[Match], bounds: Bounds) -> tuple[list[Episode], int]:
    """The episodes that begin before the deadline, and the steps that they took."""
    before = runner.steps
    episodes = [_play(runner, player, seed, bounds) for player, seed in matches if time() < bounds.deadline]
    return episodes, runner.steps - before


def _play(runner: Runner, player: Player, seed: int, bounds: Bounds) -> Episode:
    try:
        episode = runner.play(player.actor(), seed, bounds.limit)
    except ValueError as error:
        if not bounds.is_forgiving or RAISED_BY_ENVIRONMENT in getattr(error, "__notes__", ()):
            raise
        return Episode(seed, [], [], [], [FORFEIT], TimeStep(np.empty(0), None, FORFEIT, True, False, {}))
    # As arrays they are quick to send and to fit to; and an environment's info may not pickle.
    last = episode.last._replace(info={"is_success": episode.last.info.get("is_success")})
    return episode._replace(states=np.array(episode.states), actions=np.array(episode.actions), last=last)  # type: ignore[arg-type]


_worker = threading.local()  # a Dask worker may run several threads, which must not share an environment


def _play_on_worker(name: str, setup: bytes, bounds: Bounds, matches: Sequence[Match]) -> tuple[list[Episode], int]:
    if getattr(_worker, "name", None) != name:
        task, recipe = cloudpickle.loads(setup)
        _worker.runner, _worker.name = Runner(task, recipe if hasattr(recipe, "step") else recipe.make()), name
    return _play_all(_worker.runner, matches, bounds)
