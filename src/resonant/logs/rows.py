"""A log's rows as arrays, and the episodes that they make up."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import gymnasium
import numpy as np

from resonant.logs.network import has_few_levels
from resonant.logs.reward import RewardFormula
from resonant.messages import listing
from resonant.spaces.actions import Actions
from resonant.spaces.features import Feature
from resonant.spaces.task import Task

BLOCK = 2000  # rows that stay together when a long log is thinned: enough for slow lags to show


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """A row is a state, the action taken in it, and the reward that followed. A category is held as its number."""

    task: Task
    observation_space: gymnasium.Space
    action_space: gymnasium.Space
    table: np.ndarray  # each row's features, and then its action's parts
    rewards: np.ndarray | None
    terminated: np.ndarray  # the task ended with this row
    truncated: np.ndarray  # the episode was stopped after this row
    begins: np.ndarray  # this row is the first of an episode
    continues: np.ndarray  # the next row is the next step: no end, gap or missing value lies between
    reward_formula: RewardFormula | None = None
    left_out: str = ""  # what reading dropped, in words

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        features, parts = listing(self.task.features.names), listing(part.name for part in self.task.actions.parts)
        stretches = f"{self.starts.sum():,} unbroken stretch{'es' * bool(self.starts.sum() != 1)}"
        return f"{len(self):,} rows in {stretches}; features {features}; actions {parts}" + (
            f"; {self.left_out}" if self.left_out else ""
        )

    @property
    def states(self) -> np.ndarray:
        return self.table[:, : len(self.task.features)]

    @property
    def actions(self) -> np.ndarray:
        return self.table[:, len(self.task.features) :]

    @cached_property
    def starts(self) -> np.ndarray:
        """Whether each row begins an unbroken stretch."""
        return np.r_[True, ~self.continues[:-1]]

    @cached_property
    def stretches(self) -> np.ndarray:
        """The first row of each unbroken stretch, and the row after its last."""
        return np.column_stack([np.flatnonzero(self.starts), np.flatnonzero(~self.continues) + 1])

    @cached_property
    def episodes(self) -> np.ndarray:
        """The stretches that are whole episodes."""
        first, end = self.stretches.T
        return self.stretches[self.begins[first] & (self.terminated | self.truncated)[end - 1]]

    @property
    def columns(self) -> list[Feature]:
        return [*self.task.features, *self.task.actions.parts]

    @cached_property
    def task_as_used(self) -> Task:
        """The task with levels for each numeric action that took only a few values: of others the log says nothing."""
        actions = self.task.actions
        seen = zip(actions.levels, self.actions.T, has_few_levels(self.actions), strict=True)
        levels = [own or (np.unique(values).tolist() if is_few else ()) for own, values, is_few in seen]
        return replace(self.task, actions=Actions(actions.parts, levels, actions.layout))

    def table_of(self, columns: list[Feature]) -> np.ndarray:
        """The columns of these names, with their labels numbered as there."""
        own = {each.name.casefold(): (each, values) for each, values in zip(self.columns, self.table.T, strict=True)}
        if missing := [each.name for each in columns if each.name.casefold() not in own]:
            raise ValueError(f"the log lacks {listing(missing)}; it has {listing(each.name for each in self.columns)}")
        return np.column_stack([_relabelled(*own[each.name.casefold()], each) for each in columns])

    def checked_rewards(self) -> np.ndarray:
        if self.rewards is None:
            raise ValueError(
                'the log has no reward; give reward= (--reward) a column\'s name or a formula, such as "-ABS(T - 50)"'
            )
        return self.rewards

    def returns(self, spans: np.ndarray) -> np.ndarray:
        """The sum of the rewards in each span of rows."""
        totals = np.r_[0, np.cumsum(self.checked_rewards())]
        return totals[spans[:, 1]] - totals[spans[:, 0]]

    def select(self, is_kept: np.ndarray) -> Self:
        """The marked rows. A stretch is cut wherever one is missing."""
        arrays = {name: value[is_kept] for name, value in vars(self).items() if name in _BY_ROW and value is not None}
        return replace(self, **arrays, continues=(self.continues & np.r_[is_kept[1:], False])[is_kept])

    def first(self, count: int) -> Self:
        return self.select(np.arange(len(self)) < count)

    def thinned(self, most: int) -> Self:
        """At most about so many rows, in blocks from all over the log."""
        blocks = np.arange(len(self)) // min(BLOCK, most)
        return self if len(self) <= most else self.select(blocks * most % len(self) < most)


def _relabelled(own: Feature, values: np.ndarray, other: Feature) -> np.ndarray:
    if not own.labels:
        return values
    return np.array([other.parse(label) for label in own.labels])[(values - own.low).astype(int)]


_BY_ROW = "table", "rewards", "terminated", "truncated", "begins"
