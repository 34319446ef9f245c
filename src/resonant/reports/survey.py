"""The states in which a report looks at a policy: from play if it can, else remembered or spread evenly."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import isfinite
from typing import Literal

import gymnasium
import numpy as np

from resonant.agents.agent import Agent
from resonant.evaluation import Evaluation
from resonant.experience.runner import Episode, Moment, Runner
from resonant.reports.allowance import Allowance
from resonant.rules.policy import Policy
from resonant.rules.rule import Condition, Rule, Veto
from resonant.rules.rule_list import RuleList
from resonant.spaces.features import Feature

SECONDS = 1.5
EPISODES = 100
STATES = 2000
NO_ACTION = -1
LOOSE = 1e6  # a declared bound this far out says nothing of where states lie


class _NoEpisodeEnded(Exception):
    """Time ran out within the first episode, so there is no score."""


@dataclass(frozen=True)
class Survey:
    origin: Literal["play", "memory", "spread"]
    states: np.ndarray
    allowed: np.ndarray
    actions: np.ndarray
    evaluation: Evaluation | None = None
    lengths: tuple[int, ...] = ()  # of the episodes that were begun, as far as they were played
    problem: str = ""  # why play stopped with an error


def survey_play(policy: Policy, env: gymnasium.Env, seed: int) -> Survey:
    """Play greedy episodes for as long as time allows, keeping an even sample of their states."""
    sample: list[tuple[np.ndarray, np.ndarray, int]] = []
    generator, lengths = np.random.default_rng(0), [0]

    def watched(moments: Iterator[Moment]) -> Iterator[Episode]:
        allowance, steps, rewards = None, 0, []
        for now, action in moments:
            allowance = allowance or Allowance(SECONDS)  # from the first step, which may have had to load a kernel
            rewards.append(now.reward)
            if action is None:
                yield Episode(None, [], [], [], rewards[1:], now)
                lengths.append(0)
                rewards = []
            else:
                slot = steps if steps < STATES else int(generator.random() * (steps + 1))  # reservoir sampling
                if slot < STATES:
                    sample[slot : slot + 1] = [(now.state, policy.allowed(now.state, now.mask), action)]
                steps += 1
                lengths[-1] += 1
            # Stopping within an episode favours short ones, so one that has begun gets some time to end.
            if allowance.used > (0.7 if action is None else 1):
                if len(lengths) == 1:
                    raise _NoEpisodeEnded
                return

    evaluation, problem = None, ""
    try:
        evaluation = Evaluation.of(watched(episodes(policy, env, EPISODES, seed)))
    except _NoEpisodeEnded:
        pass
    except ValueError as error:  # as when no rule of a list decides: the page says so, and shows the rest
        problem = str(error)
    if not sample:
        return survey_alone(policy, problem)
    states, allowed, actions = map(np.array, zip(*sample, strict=True))
    return Survey("play", states, allowed, actions, evaluation, tuple(filter(None, lengths)), problem)


def survey_alone(policy: Policy, problem: str = "") -> Survey:
    """With no environment: the states that an agent remembers, or else some spread over the features' ranges."""
    origin: Literal["memory", "spread"]
    if isinstance(policy, Agent) and policy.seen.count:
        origin, states, masks = "memory", policy.seen.states, policy.seen.allowed
    else:
        generator, marks = np.random.default_rng(0), thresholds(policy)
        columns = [_spread(feature, marks[index], generator) for index, feature in enumerate(policy.task.features)]
        origin, states = "spread", np.column_stack(columns)
        masks = np.ones((STATES, len(policy.task.actions)), bool)
    order = np.random.default_rng(0).permutation(len(states))
    decisions(policy, states[:1])  # loads the kernel before the clock starts
    allowance, chosen = Allowance(SECONDS), []
    for rows in np.array_split(order, -(-len(order) // 32)):
        chosen += decisions(policy, states[rows], masks[rows]).tolist()
        if allowance.used > 1:
            break
    states, masks = states[order[: len(chosen)]], masks[order[: len(chosen)]]
    return Survey(origin, states, policy.vetoes.restrict(states, masks), np.array(chosen), problem=problem)


def episodes(policy: Policy, env: gymnasium.Env, count: int, seed: int) -> Iterator[Moment]:
    runner = Runner(policy.task, env)
    for number in range(count):
        yield from runner.moments(policy.actor(), None if number else seed)


def decisions(policy: Policy, states: np.ndarray, masks: np.ndarray | None = None) -> np.ndarray:
    """The greedy action in each state. Where `decide_many` would raise because nothing decides, NO_ACTION."""
    return policy.decide_many(states, masks, required=False)


def thresholds(policy: Policy) -> list[list[float]]:
    """For each feature, the numbers that written rules compare it with."""
    written: Iterable[Rule | Veto] = policy.rules if isinstance(policy, RuleList) else getattr(policy, "advice", ())
    marks: list[list[float]] = [[] for _ in policy.task.features]
    for rule in (*policy.vetoes.lines, *written)[:1000]:
        for test in rule.conditions:
            if isinstance(test, Condition) and test.feature < len(marks):
                marks[test.feature] += [end for span in test.spans for end in span if isfinite(end)]
    return marks


def extent(feature: Feature, points: list[float]) -> tuple[float, float]:
    """A range that holds the points with a margin, within the declared bounds unless the points exceed them."""
    if feature.kind == "category":
        return feature.low, feature.high
    low, high = min(points, default=0.0), max(points, default=0.0)
    if high - low > 1e-6 * max(abs(low), abs(high), 1e-30):
        margin = (high - low) / 8
    else:  # a single point gives no scale
        margin = feature.high - feature.low if 0 < feature.high - feature.low < LOOSE else max(abs(low), 1)
    start, end = max(low - margin, min(low, feature.low)), min(high + margin, max(high, feature.high))
    if not feature.is_real:
        return float(np.floor(start)), float(np.ceil(end))
    return (start, end) if start < end else (start - margin, end + margin)


def _spread(feature: Feature, marks: list[float], generator: np.random.Generator) -> np.ndarray:
    declared = [feature.low, feature.high] if feature.high - feature.low < LOOSE else []
    low, high = extent(feature, marks + declared)
    if feature.is_real:
        beyond = (high - low) / 20  # so that the ends themselves, which rules often single out, come up too
        return generator.uniform(low - beyond, high + beyond, STATES).clip(low, high).astype(feature.kind).astype(float)
    return np.minimum(np.floor(generator.uniform(low, high + 1, STATES)), high)
