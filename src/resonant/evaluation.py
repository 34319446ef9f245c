"""Scoring a policy, and setting that score beside random play. Nothing is learnt."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from math import hypot
from random import Random
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from resonant.experience.environments import frozen, opened
from resonant.experience.foreign import foreign_actor
from resonant.experience.runner import Actor, Episode, Runner
from resonant.experience.vector import VectorRunner
from resonant.messages import whole_number
from resonant.rules.policy import Policy
from resonant.spaces.source import Env, Source, is_vector
from resonant.spaces.task import Task

ENDINGS = {"terminated": "ended by the task", "truncated": "at the time limit", "capped": "cut short by our cap"}
CLEAR = 2.0  # standard errors by which a score must lead to be called better
OVERRUN = 25  # times its steps, past which a score settles for two episodes, the fewest that show their spread


@dataclass(frozen=True)
class Evaluation:
    """One entry for each episode. A success is NaN where the task does not report ``is_success``."""

    returns: np.ndarray
    lengths: np.ndarray
    successes: np.ndarray
    endings: np.ndarray  # places in ENDINGS

    @classmethod
    def of(cls, episodes: Iterable[Episode]) -> Evaluation:
        places = {ending: place for place, ending in enumerate(ENDINGS)}
        rows = [(each.total, len(each.rewards), each.last.success, places[each.last.ending]) for each in episodes]
        return cls(*(np.array(column) for column in zip(*rows, strict=True)))

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

    @property
    def std(self) -> float:
        return float(self.returns.std())

    @property
    def standard_error(self) -> float:
        return self.std / max(len(self.returns) - 1, 1) ** 0.5

    @property
    def success_rate(self) -> float | None:
        return None if np.isnan(self.successes).all() else float(np.nan_to_num(self.successes).mean())

    @property
    def ending_counts(self) -> Counter[str]:
        return Counter(list(ENDINGS)[place] for place in self.endings)

    @property
    def outline(self) -> str:
        """How long the episodes were, and how they ended."""
        shares = [f"{n / len(self.endings):.0%} {ENDINGS[ending]}" for ending, n in self.ending_counts.most_common()]
        return f"{self.lengths.mean():,.0f} steps long, {', '.join(shares)}"

    def beats(self, other: Evaluation) -> bool:
        """Whether this mean is the higher beyond chance."""
        return self.mean - other.mean > CLEAR * hypot(self.standard_error, other.standard_error)

    @property
    def estimate(self) -> str:
        """The mean, with its standard error if there are episodes enough for one."""
        mean = f"{self.mean:,.0f}" if 1e4 <= abs(self.mean) < 1e9 else f"{self.mean:.4g}"
        error = np.format_float_positional(
            self.standard_error if np.ptp(self.returns) else 0, 2, fractional=False, trim="-"
        )
        return f"{mean} ± {error}" if len(self.returns) > 1 else mean

    def __str__(self) -> str:
        success = "" if self.success_rate is None else f", {self.success_rate:.1%} successful"
        return f"mean return {self.estimate} over {len(self.returns)} episodes{success}"


class Verdict(NamedTuple):
    """A score with its yardstick."""

    score: Evaluation
    random: Evaluation  # of random play within the NEVER lines

    def text(self, name: str) -> str:
        lines = [f"{name}: {self.score}; {self.score.outline}.", f"Random play: {self.random}; {self.random.outline}."]
        return "\n".join(lines if self.score.beats(self.random) else [*lines, "That is no better than random play."])


def evaluate(
    policy: Any,
    env: Env | None = None,
    episodes: int = 100,
    seed: int | None = None,
    deterministic: bool = True,
    max_episode_steps: int | None = None,
    progress: Callable[[int], Any] | None = None,
) -> Evaluation:
    """Score an agent or a rule list, on the task that it was made for unless another is given.

    A function from an observation to an action, or an object with Stable-Baselines3's `predict`, needs the `env`.
    `progress` is told the number of episodes played, after each.
    """
    count, seed = whole_number("episodes", episodes, least=1), None if seed is None else whole_number("seed", seed)
    is_ours, draw = isinstance(policy, Policy), None if deterministic else Random(seed).random
    if not is_ours and env is None:
        raise ValueError("a function or a model from elsewhere records no environment; pass one as env=")

    def counted(played: Iterator[Episode]) -> Iterator[Episode]:
        for number, episode in enumerate(played, 1):
            yield episode
            if progress:
                progress(number)

    with opened(policy, env) as instance, frozen(instance):
        policy = policy.fitted(instance) if is_ours else policy
        runner = runner_for(policy.task if is_ours else None, instance, max_episode_steps)
        new_actor = partial(policy.actor, draw) if is_ours else partial(foreign_actor, policy, instance, deterministic)
        return Evaluation.of(counted(runner.episodes(new_actor, count, seed)))


def runner_for(task: Task | None, env: Any, max_episode_steps: int | None = None) -> Runner | VectorRunner:
    return (VectorRunner if is_vector(env) else Runner)(task, env, max_episode_steps)


def score(
    runner: Runner | VectorRunner, new_actor: Callable[[], Actor], seed: int, episodes: tuple[int, int], steps: float
) -> Evaluation:
    """Between so many episodes, as many as fit in about `steps`."""

    def enough(played: Iterator[Episode]) -> Iterator[Episode]:
        spent = 0
        for count, episode in enumerate(played, 1):
            yield episode
            spent += len(episode.rewards)
            if spent >= steps and count >= (episodes[0] if spent < OVERRUN * steps else 2):
                return

    with frozen(runner.env):
        return Evaluation.of(enough(runner.episodes(new_actor, episodes[1], seed)))


def random_play(
    policy: Policy, runner: Runner | VectorRunner, seed: int, episodes: tuple[int, int], steps: float
) -> Evaluation:
    """The `score` of random actions within the policy's NEVER lines."""
    rng = np.random.default_rng(seed)
    return score(runner, lambda: policy.random_actor(rng), seed, episodes, steps)


def threshold(task: Task, env: Any) -> float | None:
    """The return at which the task counts itself solved. That says nothing once it is wrapped or changed."""
    source = task.source if task.env is None else Source.of(env)
    spec = env.unwrapped.spec if source else None
    if source is None or spec is None:
        return None
    registered = gymnasium.registry.get(spec.id, spec).kwargs
    changes = source.with_cap(task.max_episode_steps).args.items()
    is_changed = any(name != "render_mode" and (name not in registered or registered[name] != x) for name, x in changes)
    return None if is_changed else spec.reward_threshold
