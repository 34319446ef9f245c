"""Simulators to learn in, which keep a learner where the log gives evidence."""

from typing import Any

import numpy as np

from resonant.logs.behaviour import Behaviour
from resonant.logs.estimate import UNSUPPORTED, logged_returns
from resonant.logs.simulator import Simulator

LONGER = 3  # times the median logged episode, which leaves a better controller time to finish
PATIENCE = 2.0  # standard deviations of the logged returns that the errors in an episode's rewards may add up to
TETHER = 0.5  # typical rewards that a full departure costs; with more, agreeing would count for more than succeeding


class CautiousSimulator(Simulator):
    """An unsupported step ends the episode at the cost of a bad one, as in MOReL (Kidambi and others, 2020). A
    reward is lowered by its standard error, as in MOPO (Yu and others, 2020).

    Given a `rollout`, episodes last only that long, and half of them begin anywhere in the log. Otherwise, a log
    with no episodes is allowed a few unsupported steps in each run.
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
        # A long run from anywhere in a log may begin at its very edge. The cost of that would drown a search's returns.
        self._allowance = 0 if rollout or plain.is_episodic else UNSUPPORTED * self.max_episode_steps
        self._strays = 0  # unsupported steps in this episode

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = super().step(action)
        self._strays = (not info["is_supported"]) + (self._strays if self._steps > 1 else 0)
        if self._strays <= self._allowance:
            return observation, reward - info["reward_error"], terminated, truncated, info
        return observation, self._cost, True, False, info


class TetheredSimulator(Simulator):
    """For a log whose simulator a search would exploit: each departure from the usual action costs, and episodes are
    cut off before they last far longer than the logged ones. Compare TD3+BC (Fujimoto and Gu, 2021).

    It also stops once its rewards' errors add up, so that lingering where the model is too generous earns little.
    """

    def __init__(self, plain: Simulator, behaviour: Behaviour) -> None:
        log, rewards = plain.log, plain.log.checked_rewards()
        longest = LONGER * np.median(np.diff(log.episodes)) if plain.is_episodic else np.inf
        super().__init__(log, plain.identified, int(min(plain.max_episode_steps, longest)))
        self._paid = self._doubt = 0.0  # in this episode
        self._behaviour, self._cost = behaviour, TETHER * (np.abs(rewards[~log.terminated]).mean() or rewards.std())
        self._patience = PATIENCE * logged_returns(plain).std() or np.inf

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        state = self._row[: self._count].copy()
        observation, reward, terminated, truncated, info = super().step(action)
        cost = self._cost * self._behaviour.departure(state, self._row[self._count :])
        self._paid = cost + (self._paid if self._steps > 1 else 0)
        self._doubt = info["reward_error"] + (self._doubt if self._steps > 1 else 0)
        truncated = truncated or self._doubt > self._patience
        # The steps that are left cost as those before did, or ending early would be a way out.
        if terminated or truncated:
            cost += self._paid / self._steps * (self.max_episode_steps - self._steps)
        reward -= cost
        return observation, reward, terminated, truncated, info
