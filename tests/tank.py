"""A small regulator for the tests of design and tuning."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box

NAMES = {"feature_names": ["level", "wanted", "noise"], "action_names": ["flow"]}


class Tank(gymnasium.Env):
    """The flow adds to the level and a leak takes 0.3 away, so flow = 0.3 + wanted - level is exact."""

    observation_space = Box(0, 100, (3,), np.float64)
    action_space = Box(-2, 2, (1,), np.float64)

    def __init__(self, most_flow=2.0, fails_at=None, error=RuntimeError):
        self.most_flow, self.fails_at, self.error, self.steps = most_flow, fails_at, error, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.wanted, self.time = self.np_random.uniform(45, 55), 0
        self.level = self.wanted + self.np_random.uniform(-1, 1)
        return self._seen(), {}

    def step(self, action):
        assert action[0] <= self.most_flow
        self.steps, self.time = self.steps + 1, self.time + 1
        if self.steps == self.fails_at:
            raise self.error("the pump broke")
        self.level += action[0] - 0.3
        return self._seen(), -abs(self.level - self.wanted), False, self.time == 8, {}

    def _seen(self):
        return np.array([self.level, self.wanted, self.np_random.random()])


def exact(observation):
    return np.clip([0.3 + observation[1] - observation[0]], -2, 2)


gymnasium.register("Tank-v0", Tank)
