"""The obvious way to a linear rule list, for `design` to be measured against: CMA-ES on all its numbers, from zero.

Inputs are standardised by running statistics, and the candidates of a generation share one episode.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cma
import gymnasium
import numpy as np
from gymnasium import spaces

SIGMA = 0.3


class DenseList:
    """One episode's controller. On a Discrete task, rule k takes the k-th action from the end."""

    def __init__(self, env: gymnasium.Env, rules: int, past: bool, scaling: np.ndarray, numbers: np.ndarray) -> None:
        self._env, self._past, (self._centre, self._scale) = env, past, scaling
        rows = numbers.reshape(-1, len(self._centre) + 1)
        self._tests, self._laws = rows[: rules - 1], np.split(rows[rules - 1 :], rules)
        self.inputs: list[np.ndarray] = []

    def __call__(self, observation: Any) -> Any:
        inputs = spaces.flatten(self._env.observation_space, observation).astype(float)
        if self._past:
            inputs = np.concatenate([inputs, inputs - self.inputs[-1][: len(inputs)] if self.inputs else 0 * inputs])
        self.inputs.append(inputs)
        standard = np.append((inputs - self._centre) / self._scale, 1)
        rule = [*(self._tests @ standard > 0), True].index(True)
        space: Any = self._env.action_space
        if isinstance(space, spaces.Discrete):
            return int(space.n - 1 - rule)
        share = (np.clip(self._laws[rule] @ standard, -1, 1) + 1) / 2
        return (space.low + share * (space.high - space.low)).astype(space.dtype)


def search(env: gymnasium.Env, rules: int, past: bool, seed: int) -> Iterator[tuple[int, Callable[[], DenseList]]]:
    """After each generation: the steps so far, and a maker of controllers from the mean."""
    width, parts = spaces.flatdim(env.observation_space) * (1 + past), sum(env.action_space.shape or ())
    options = {"seed": seed + 1, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy(np.zeros((rules - 1 + rules * parts) * (width + 1)), SIGMA, options)
    scaling, moments, steps = np.array([np.zeros(width), np.ones(width)]), np.zeros((2, width)), 0
    while True:
        candidates, losses = strategy.ask(), []
        for numbers in candidates:
            control = DenseList(env, rules, past, scaling, numbers)
            losses.append(-_episode(env, control, seed * 10**5 + strategy.countiter))
            inputs = np.array(control.inputs)
            moments, steps = moments + np.sum([inputs, inputs**2], axis=1), steps + len(inputs)
        strategy.tell(candidates, losses)
        mean, square = moments / steps
        scaling = np.array([mean, np.sqrt(np.maximum(square - mean**2, 1e-12))])
        yield steps, partial(DenseList, env, rules, past, scaling, strategy.mean.copy())


def _episode(env: gymnasium.Env, control: DenseList, seed: int) -> float:
    observation, _ = env.reset(seed=seed)
    total, ended = 0.0, False
    while not ended:
        observation, reward, terminated, truncated, _ = env.step(control(observation))
        total, ended = total + float(reward), terminated or truncated
    return total
