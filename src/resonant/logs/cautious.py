"""A simulator to learn in, which pays nothing for going where the log gives no evidence."""

from typing import Any

import numpy as np

from resonant.logs.simulator import Simulator


class CautiousSimulator(Simulator):
    """An unsupported step ends the episode at the cost of a bad one, as in MOReL (Kidambi and others, 2020). A
    reward is lowered by its standard error, as in MOPO (Yu and others, 2020).

    Given a `rollout`, episodes last only that long, and half of them begin anywhere in the log.
    """

    def __init__(self, plain: Simulator, rollout: int | None = None) -> None:
        log, rewards = plain.log, plain.log.checked_rewards()
        super().__init__(log, plain.identified, min(plain.max_episode_steps, rollout or plain.max_episode_steps))
        if rollout:
            anywhere = self._start_points(log.continues)
            pairs = zip(self._starts, anywhere, strict=True)
            rows, memories = (np.concatenate([np.resize(own, other.shape), other]) for own, other in pairs)
            self._starts = rows, memories
        bad_step = np.quantile(rewards[~log.terminated], 0.01)
        self._cost = min(bad_step, 0) * self.max_episode_steps + rewards[log.terminated].min(initial=0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = super().step(action)
        if info["is_supported"]:
            return observation, reward - info["reward_error"], terminated, truncated, info
        return observation, self._cost, True, False, info
