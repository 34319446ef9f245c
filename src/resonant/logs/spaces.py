"""The task that a log's columns stand for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from resonant.messages import listing
from resonant.spaces.features import Feature, Features
from resonant.spaces.task import Task


class Column(NamedTuple):
    name: str
    values: np.ndarray
    labels: tuple[str, ...] = ()  # of a column of text, whose values index them


def space_of(columns: Sequence[Column], is_action: bool) -> spaces.Space:
    """Text is a category. A number is continuous: unbounded as a feature, and within its logged range as an action."""
    sizes = [len(column.labels) for column in columns]
    low = np.array([column.values.min() if is_action else -np.inf for column in columns])
    high = np.array([column.values.max() if is_action else np.inf for column in columns])
    if not any(sizes):
        return spaces.Box(low, high, dtype=np.float64)
    if all(sizes):
        return spaces.Discrete(sizes[0]) if is_action and len(sizes) == 1 else spaces.MultiDiscrete(sizes)
    return spaces.Tuple(
        spaces.Discrete(size) if size else spaces.Box(least, most, (), np.float64)
        for size, least, most in zip(sizes, low.tolist(), high.tolist(), strict=True)
    )


def task_of(
    features: Sequence[Column], parts: Sequence[Column], observation_space: spaces.Space, action_space: spaces.Space
) -> Task:
    plain = Task.from_spaces(observation_space, action_space, continuous=True)
    named = _named(list(plain.features), features, "observation_space")
    names = {part.name: part.labels for part in _named(plain.actions.parts, parts, "action_space")}
    task = Task.from_spaces(observation_space, action_space, action_names=names, continuous=True)
    # A flat layout says nothing of nesting or exact bounds, so the task then fits any environment with such numbers.
    is_flat = isinstance(observation_space, spaces.Box) and len(observation_space.shape) == 1
    return replace(task, features=Features(named, None if is_flat else plain.features.layout))


def checked_values(columns: Sequence[Column], features: Sequence[Feature], row_numbers: np.ndarray) -> np.ndarray:
    """The columns side by side, each as its feature holds it."""
    table = np.column_stack([column.values for column in columns])
    for index, (column, feature) in enumerate(zip(columns, features, strict=True)):
        values = table[:, index]
        values += feature.low if column.labels else 0
        for row in {values.argmin(), values.argmax(), (values % 1).argmax()}:
            try:
                feature.check(values[row])
            except ValueError as error:
                raise ValueError(f"column {column.name}, row {row_numbers[row]}: {error}") from None
        if feature.kind == "float32":
            values[:] = values.astype(np.float32)
    return table


def _named(features: Sequence[Feature], columns: Sequence[Column], keyword: str) -> list[Feature]:
    if len(features) != len(columns):
        names = listing(column.name for column in columns)
        raise ValueError(f"{keyword} has {len(features)} numbers, but there are {len(columns)} columns: {names}")
    for feature, column in zip(features, columns, strict=True):
        if column.labels and (feature.is_real or feature.high - feature.low + 1 != len(column.labels)):
            raise ValueError(
                f"column {column.name} holds the texts {listing(column.labels)}, "
                f"so {keyword} needs a Discrete({len(column.labels)}) for it"
            )
    return [replace(each, name=own.name, labels=own.labels) for each, own in zip(features, columns, strict=True)]
