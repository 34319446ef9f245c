"""A first look at a task, by playing at random."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from resonant.experience.runner import Actor, Episode
from resonant.rules.policy import Policy
from resonant.search.arena import Arena
from resonant.search.budget import Budget
from resonant.search.race import repeats


@dataclass
class RandomPlay:
    """Any action that the policy's NEVER lines allow."""

    policy: Policy
    rng: np.random.Generator
    stays_here = True  # as its generator moves on

    def actor(self) -> Actor:
        return self.policy.random_actor(self.rng)


def survey(arena: Arena, limits: Policy, budget: Budget) -> list[Episode]:
    """Random episodes. The first few repeat the same actions, which tells the arena whether seeds matter."""
    (script,) = arena.seeds(1)
    episodes = repeats(arena, lambda: RandomPlay(limits, np.random.default_rng(script)))
    return episodes + arena.watch(RandomPlay(limits, arena.rng), budget)


def usual_reward(episodes: list[Episode]) -> float:
    """For one more step of random play; 0 where every episode is as long as the others, and so it cannot matter."""
    if len({len(episode.rewards) for episode in episodes}) == 1 and len(episodes[0].rewards) > 1:
        return 0.0
    # The last reward of an episode is often a prize or a penalty.
    rewards = [reward for episode in episodes for reward in episode.rewards[:-1]]
    if not rewards:
        return 0.0
    # Where steps cost, nearly any step should beat the baseline, or ending the episode would still pay.
    return float(median if (median := np.median(rewards)) >= 0 else np.quantile(rewards, 0.05))
