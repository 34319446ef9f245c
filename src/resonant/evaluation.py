"""Playing episodes with a policy, and scoring it. Nothing is learnt."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from math import nan
from random import Random
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from resonant.messages import whole_number
from resonant.rules.policy import GREEDY, Policy
from resonant.spaces.features import MAX_MAGNITUDE
from resonant.spaces.source import Env, make

STEP_CAP = 10_000  # for an episode of a task that states no limit of its own


class Moment(NamedTuple):
    """The environment is in this state now, and the action is about to be taken."""

    state: np.ndarray
    info: dict[str, Any]
    reward: float  # received on arriving here
    action: int | None  # None at an episode's end


@dataclass(frozen=True)
class Evaluation:
    """One entry for each episode. A success is NaN where the task does not report ``is_success``."""

    returns: np.ndarray
    lengths: np.ndarray
    successes: np.ndarray

    @classmethod
    def of(cls, moments: Iterable[Moment]) -> "Evaluation":
        episodes, total, length = [], 0.0, 0
        for _, info, reward, action in moments:
            total += reward
            if action is None:
                episodes.append((total, length, float(info.get("is_success", nan))))
                total, length = 0.0, 0
            else:
                length += 1
        return cls(*(np.array(column) for column in zip(*episodes, strict=True)))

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

    def __str__(self) -> str:
        success = "" if self.success_rate is None else f", {self.success_rate:.1%} successful"
        return f"mean return {self.mean:.4g} ± {self.standard_error:.2g} over {len(self.returns)} episodes{success}"


def evaluate(
    policy: Policy,
    env: Env | None = None,
    episodes: int = 100,
    seed: int | None = None,
    deterministic: bool = True,
    max_episode_steps: int | None = None,
) -> Evaluation:
    """Score an agent or a rule list, on the task that it was made for unless another is given."""
    with borrowed(policy, env) as instance:
        return Evaluation.of(play(policy, instance, episodes, seed, deterministic, max_episode_steps))


def play(
    policy: Policy,
    env: gymnasium.Env,
    episodes: int,
    seed: int | None = None,
    deterministic: bool = True,
    max_episode_steps: int | None = None,
) -> Iterator[Moment]:
    """Every moment of some episodes, for callers that score, draw or record them."""
    task, cap = policy.task.bind(env), step_cap(env, max_episode_steps)
    encode, decode, decide = task.features.encode, task.actions.decode, policy.decide
    seed = None if seed is None else whole_number("seed", seed)
    sampler = Random(seed)
    for episode in range(whole_number("episodes", episodes, least=1)):
        observation, info = env.reset(seed=None if episode else seed)
        reward = 0.0
        for _ in range(cap):
            state = encode(observation)
            action = decide(state, info.get("action_mask"), GREEDY if deterministic else sampler.random())
            yield Moment(state, info, reward, action)
            observation, paid, terminated, truncated, info = env.step(decode(action))
            reward = checked_reward(paid)
            if terminated or truncated:
                break
        yield Moment(encode(observation), info, reward, None)


@contextmanager
def borrowed(policy: Policy, env: Env | None) -> Iterator[gymnasium.Env]:
    """An environment to play in. One that was made here is closed; the caller's own gets its random stream back."""
    if not isinstance(env, gymnasium.Env):
        with policy.task.make_env() if env is None else make(env)[0] as instance:
            yield instance
        return
    # Otherwise an agent that trains on this environment would meet the same episodes after every evaluation.
    stream = deepcopy(env.np_random)
    try:
        yield env
    finally:
        env.np_random = stream


def step_cap(env: gymnasium.Env, max_episode_steps: int | None) -> int:
    if max_episode_steps is not None:
        return whole_number("max_episode_steps", max_episode_steps, least=1)
    layer = env
    while isinstance(layer, gymnasium.Wrapper):
        if isinstance(layer, gymnasium.wrappers.TimeLimit):
            return 2**62
        layer = layer.env
    return STEP_CAP


def checked_reward(reward: Any) -> float:
    try:
        value = float(reward)
    except (TypeError, ValueError):
        value = nan
    if not abs(value) <= MAX_MAGNITUDE:
        raise ValueError(f"the reward is {reward!r:.60}, but must be one finite number within ±{MAX_MAGNITUDE:g}")
    return value
