"""Small environments for the tests."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Noise(gymnasium.Env):
    """Random observations from any space. It insists on valid actions."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.observation_space.sample(), self.np_random.normal(), self.np_random.random() < 0.1, False, {}


class Doors(gymnasium.Env):
    """A sign shows which of three doors pays. The door after that one is locked, and trying it is an error."""

    observation_space = spaces.Discrete(3, start=10)
    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, prize=1.0, fail_after=None):
        self.prize, self.fail_after, self.steps = prize, fail_after, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign = int(self.np_random.integers(3))
        return 10 + self.sign, {"action_mask": (np.arange(3) != (self.sign + 1) % 3).astype(np.int8)}

    def step(self, action):
        assert action + 1 != (self.sign + 1) % 3, "that door is locked"
        self.steps += 1
        if self.steps == self.fail_after:
            raise ValueError("the hinge broke")
        won = action + 1 == self.sign
        return 10 + self.sign, self.prize * won, True, False, {"is_success": won}


class Treadmill(gymnasium.Env):
    """It never ends, and pays 1 a step."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, {}


gymnasium.register("Doors-v0", entry_point=Doors)
gymnasium.register("Treadmill-v0", entry_point=Treadmill, max_episode_steps=10)
