"""Harder or stranger forms of the usual tasks, and tasks that change in the middle of a run."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from gymnasium.wrappers import FlattenObservation, TimeLimit, TransformAction, TransformObservation, TransformReward


def make(task: str, **keywords) -> gymnasium.Env:
    return gymnasium.make(task, disable_env_checker=True, **keywords)


def _reread(env: gymnasium.Env, read, size: int) -> gymnasium.Env:
    return TransformObservation(env, read, Box(-np.inf, np.inf, (size,), np.float64))


def other_units(task: str) -> gymnasium.Env:
    """Features scaled by anything from 1e-6 to 1e6, with offsets of 1,000 such units."""
    env = make(task)
    scales = np.logspace(-6, 6, size := env.observation_space.shape[0])
    return _reread(env, lambda x: (x.astype(float) + 1000) * scales, size)


def other_rewards(task: str, factor: float) -> gymnasium.Env:
    return TransformReward(make(task), lambda reward: reward * factor)


def irrelevant(task: str, count: int) -> gymnasium.Env:
    env = make(task)
    size = env.observation_space.shape[0] + count
    return _reread(env, lambda x: np.concatenate([x, env.np_random.normal(size=count)]), size)


def noisy(task: str, deviations: list[float]) -> gymnasium.Env:
    env = make(task)
    return _reread(env, lambda x: x + env.np_random.normal(size=len(x)) * deviations, len(deviations))


def disturbed(task: str, chance: float) -> gymnasium.Env:
    """Now and then a random action is done in place of the agent's, which is not told."""
    env = make(task)
    return TransformAction(
        env,
        lambda action: int(env.np_random.integers(env.action_space.n)) if env.np_random.random() < chance else action,
        env.action_space,
    )


def one_hot(task: str) -> gymnasium.Env:
    return FlattenObservation(make(task))


class Catch(gymnasium.Env):
    """A grid of integers shows a falling ball and a paddle. A catch pays 1 and a miss -1."""

    observation_space, action_space = Box(0, 2, (8, 5), np.uint8), Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.column, self.paddle = 0, *self.np_random.integers(5, size=2)
        return self._grid(), {}

    def step(self, action):
        self.row, self.paddle = self.row + 1, min(max(self.paddle + action - 1, 0), 4)
        landed = self.row == 7
        return self._grid(), landed * (1.0 if self.paddle == self.column else -1.0), landed, False, {}

    def _grid(self):
        grid = np.zeros((8, 5), np.uint8)
        grid[self.row, self.column], grid[7, self.paddle] = 1, 2
        return grid


class Fetch(gymnasium.Env):
    """Walk to a goal that is somewhere else each time, for a reward of 1. Each axis has an action of its own."""

    action_space = MultiDiscrete([3, 3], start=[-1, -1])

    def __init__(self, as_picture: bool = False) -> None:
        self.as_picture, self.size = as_picture, 7 if as_picture else 12
        self.observation_space = Box(0, 2, (7, 7), np.uint8) if as_picture else Box(0, 11, (4,), np.int64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.here, self.goal = np.transpose(divmod(self.np_random.choice(self.size**2, 2, replace=False), self.size))
        return self._look(), {}

    def step(self, action):
        self.here = np.minimum(np.maximum(self.here + action, 0), self.size - 1)
        arrived = bool((self.here == self.goal).all())
        return self._look(), float(arrived), arrived, False, {}

    def _look(self):
        if not self.as_picture:
            return np.concatenate([self.here, self.goal])
        grid = np.zeros((self.size, self.size), np.uint8)
        grid[tuple(self.goal)], grid[tuple(self.here)] = 2, 1
        return grid


def fetch(as_picture: bool = False) -> gymnasium.Env:
    return TimeLimit(Fetch(as_picture), 30)


def mirrored(task: str) -> gymnasium.Env:
    """The first action does what the last did, and so on."""
    env = make(task)
    return TransformAction(env, lambda action: env.action_space.n - 1 - action, env.action_space)
