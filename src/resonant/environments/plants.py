"""Two small plants of the kind that engineers control by hand: a tank with a pump, and a room with a boiler."""

from math import sqrt
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces


class Tank(gymnasium.Env):
    """Hold a tank's level, in metres, at a target that jumps now and then.

    The pump's flow follows its setting with a lag. The tank drains by Torricelli's law, through a valve whose opening
    is not measured and differs between episodes, so a proportional controller leaves an offset.
    """

    observation_space = spaces.Box(0, 2, (2,))
    action_space = spaces.Box(0, 1, (1,))
    HOLD = 100  # steps between new targets: about five times as long as a good controller takes to settle

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.level, self.target = self.np_random.uniform(0.5, 1.5, 2)
        self.valve, self.flow, self.steps = self.np_random.uniform(0.2, 0.6), 0.0, 0
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.flow += 0.5 * (min(max(float(action[0]), 0.0), 1.0) - self.flow)
        self.level = min(max(self.level + 0.1 * (self.flow - self.valve * sqrt(self.level)), 0.0), 2.0)
        reward = -abs(self.target - self.level)
        self.steps += 1
        if self.steps % self.HOLD == 0:
            self.target = self.np_random.uniform(0.5, 1.5)
        return self._observe(), float(reward), False, False, {}

    def _observe(self) -> np.ndarray:
        return np.array([self.level, self.target], np.float32)


class Room(gymnasium.Env):
    """Keep a room near 21 °C with a boiler that is off or on. A step is five minutes, and the thermometer is noisy.

    Each start of the boiler costs as much as being a degree off for a quarter of an hour.
    """

    observation_space = spaces.Box(-30, 50, (2,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.room, self.outside, self.boiler = self.np_random.uniform(18, 23), self.np_random.uniform(-5, 12), 0
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        starts, self.boiler = action > self.boiler, int(action)
        self.room += 0.01 * (self.outside - self.room) + 0.35 * self.boiler
        return self._observe(), float(-abs(self.room - 21) - 3 * starts), False, False, {}

    def _observe(self) -> np.ndarray:
        return np.array([self.room + self.np_random.normal(0, 0.1), self.outside], np.float32)
