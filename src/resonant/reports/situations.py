"""The situations in which a report looks at a policy: played or logged if it can, else remembered or spread evenly."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import isfinite
from typing import NamedTuple

import numpy as np

from resonant.agents.agent import Agent
from resonant.experience.runner import Episode
from resonant.rules.columns import widened
from resonant.rules.frame import Frames
from resonant.rules.policy import Policy
from resonant.rules.rule import Condition, Rule, Veto
from resonant.rules.rule_list import RuleList
from resonant.spaces.features import Feature

SAMPLE = 1000  # situations, which measure a share to within 3%
LOOSE = 1e6  # a declared bound this far out says nothing of where states lie


class Situations(NamedTuple):
    """All that a decision depends on, with one row for each."""

    states: np.ndarray  # the features, and then the LET values
    memories: np.ndarray
    flags: np.ndarray  # the task's own mask

    def take(self, rows: np.ndarray) -> Situations:
        return Situations(*(each[rows] for each in self))

    def actions(self, policy: Policy) -> np.ndarray:
        """The value of each part of the policy's action, or NaN where nothing decides."""
        chosen = policy.decide_many(self.states, self.flags, None, self.memories.copy(), required=False)
        values = policy.task.actions.values(chosen)
        return np.where(chosen[:, None] < 0, np.nan, values) if policy.task.actions.is_enumerated else values

    def matched(self, policy: Policy) -> Frames:
        """Frames that hold each row's limits, and the written rule that decides there."""
        program = policy.program
        frames = Frames(program, self.states, self.flags)
        frames.values[:, program.cells] = self.memories
        return frames.run(program.starts.sense, program.ends.match)


def evenly(count: int, most: int) -> np.ndarray:
    """At most so many of `count` rows, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def along(policy: Policy, episodes: Sequence[Episode], rows: np.ndarray) -> Situations:
    """These rows of the episodes, laid end to end. The policy remembers what was really done before each."""
    wanted, found, row = set(rows.tolist()), [], 0
    for episode in episodes:
        frame = policy.frame()
        for features, mask, action in zip(episode.states, episode.masks, episode.actions, strict=True):
            if policy.task.lets:  # or a LET line that fails would keep the last step's value
                frame.values[frame.program.variables] = np.nan
            memory, state = frame.memory().copy(), frame.sense(features, mask, required=False)[0]
            if row in wanted:
                found.append((state, memory, policy.task.actions.everything if mask is None else mask))
            frame.remember(action)
            row += 1
    return Situations(*map(np.array, zip(*found, strict=True)))


def sampled(policy: Policy, episodes: Sequence[Episode]) -> Situations:
    """At random and in no order, since a stride could fall into step with the episodes."""
    count, rng = sum(len(each.actions) for each in episodes), np.random.default_rng(0)
    met = along(policy, episodes, rng.permutation(count)[:SAMPLE])
    return met._replace(states=np.nan_to_num(met.states)).take(rng.permutation(len(met.states)))


def remembered(agent: Agent) -> Situations:
    states, rows = agent.seen.states, np.random.default_rng(0).permutation(len(agent.seen.states))[:SAMPLE]
    return Situations(states, np.zeros((len(states), len(agent.program.recalled))), agent.seen.allowed).take(rows)


def spread(policy: Policy) -> Situations:
    """Over the features' ranges, each as an episode's first step."""
    task, generator, marks = policy.task, np.random.default_rng(0), thresholds(policy)
    columns = [_spread(feature, marks[index], generator) for index, feature in enumerate(task.features)]
    memories, flags = np.zeros((SAMPLE, len(policy.program.recalled))), np.ones((SAMPLE, task.actions.n_flags), bool)
    return Situations(widened(task, np.column_stack(columns)), memories, flags)


def thresholds(policy: Policy) -> list[list[float]]:
    """For each variable, the numbers that written rules compare it with."""
    written: Iterable[Rule | Veto] = policy.rules if isinstance(policy, RuleList) else getattr(policy, "advice", ())
    marks: list[list[float]] = [[] for _ in policy.task.variables]
    for rule in (*policy.vetoes.lines, *written)[:1000]:
        for test in rule.conditions:
            if isinstance(test, Condition):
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
        return generator.uniform(low - beyond, high + beyond, SAMPLE).clip(low, high).astype(feature.kind).astype(float)
    return np.minimum(np.floor(generator.uniform(low, high + 1, SAMPLE)), high)
