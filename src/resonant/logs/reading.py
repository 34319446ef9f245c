"""`read_log`: from a table's columns to states, actions and rewards, cut wherever a step is missing."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
import pandas as pd

from resonant.logs.cells import holds_dates, read_flags, read_times, read_values
from resonant.logs.log import Log
from resonant.logs.minari_data import read_minari
from resonant.logs.reward import RewardFormula
from resonant.logs.spaces import Column, checked_values, space_of, task_of
from resonant.logs.table import Table, read_table
from resonant.messages import listing
from resonant.spaces.features import Feature

GAP = 1.5  # usual steps: a longer wait is nearer to two steps than to one, so a row is missing


def read_log(
    source: Any,
    actions: str | Sequence[str] | None = None,
    features: str | Sequence[str] | None = None,
    reward: str | None = None,
    *,
    time: str | None = None,
    episode: str | None = None,
    terminated: str | None = None,
    truncated: str | None = None,
    observation_space: gymnasium.Space | None = None,
    action_space: gymnasium.Space | None = None,
    decimal: str | None = None,
) -> Log:
    """Read a CSV or Parquet file, a data frame, or a local Minari data set. See docs/logs.md.

    `reward` is a column's name, or a formula over the action and the next row's features. The keywords from `time` to
    `truncated` name columns; one that is called just that is found by itself, as are `action` and `reward`.
    """
    if dataset := read_minari(source):
        source = dataset.frame
        action_space = action_space or (None if actions else dataset.action_space)
        observation_space = observation_space or (None if features or actions else dataset.observation_space)
        actions = actions or dataset.actions
    action_names = _names("action" if actions is None else actions, "actions")
    feature_names = None if features is None else _names(features, "features")
    table = read_table(source, [*action_names, *(feature_names or ())], decimal)
    if table.frame.empty:
        raise ValueError(f"{table.origin} has no rows")
    formula = reward if reward is not None and not table.find(reward) else None
    asked = {"time": time, "episode": episode, "terminated": terminated, "truncated": truncated}
    roles = _roles(table, {**asked, "reward": None if formula else reward}, [*action_names, *(feature_names or ())])
    parts = list(map(table.index, action_names))
    sensed, skipped = _features(table, feature_names, parts, roles)
    try:
        log = _assemble(table, sensed, parts, roles, observation_space, action_space)
        if formula:
            log = _with_reward(log, RewardFormula(formula, log.task))
    except ValueError as error:
        raise ValueError(f"{table.origin}: {error}") from None
    notes = [f"left out the mostly empty column {name}" for name in skipped]
    if lost := len(table.frame) - len(log):
        notes.append(f"left out {lost:,} row{'s' * (lost != 1)} with a missing value")
    if notes:
        warnings.warn(f"{table.origin}: {'; '.join(notes)}", stacklevel=2)
    return replace(log, left_out="; ".join(notes))


def simulator_of(path: str, steps: int | None = None, **reading: Any) -> gymnasium.Env:
    """What the id ``resonant/Log-v0`` makes. `steps` is the length of its episodes."""
    return read_log(path, **reading).simulator(steps)


def _names(names: str | Sequence[str], keyword: str) -> list[str]:
    if not (listed := [names] if isinstance(names, str) else [str(name) for name in names]):
        raise ValueError(f"{keyword} must name at least one column")
    return listed


def _roles(table: Table, asked: dict[str, str | None], chosen: list[str]) -> dict[str, int]:
    """The column that plays each special part. One that the user chose for something else is not found by itself."""
    taken = set(map(table.index, chosen))
    roles = {role: table.index(name) for role, name in asked.items() if name is not None}
    for role in asked.keys() - roles.keys():
        if table.find(role) and table.index(role) not in taken:
            roles[role] = table.index(role)
    if "time" not in roles:
        dates = (index for index in range(len(table.names)) if index not in taken and holds_dates(table.column(index)))
        if (index := next(dates, None)) is not None:
            roles["time"] = index
    return roles


def _features(
    table: Table, names: list[str] | None, parts: list[int], roles: dict[str, int]
) -> tuple[list[int], list[str]]:
    """The columns that are features, and the names of any that are too empty to be one unasked."""
    if names is not None:
        sensed, skipped = list(map(table.index, names)), []
    else:
        others = [index for index, name in enumerate(table.names) if name and index not in {*parts, *roles.values()}]
        others = [index for index in others if not holds_dates(table.column(index))]
        sensed = [index for index in others if 2 * table.column(index).count() > len(table.frame)]
        skipped = [table.names[index] for index in others if index not in sensed]
    if not sensed:
        raise ValueError(f"{table.origin} has no column left to be a feature; it has {listing(table.names)}")
    for name, count in Counter(table.names[index].casefold() for index in (*sensed, *parts)).items():
        if count > 1:
            raise ValueError(f"{table.origin}: {name} is used {count} times among the features and actions")
    return sensed, skipped


def _assemble(
    table: Table,
    sensed: list[int],
    parts: list[int],
    roles: dict[str, int],
    observation_space: gymnasium.Space | None,
    action_space: gymnasium.Space | None,
) -> Log:
    wanted = [*sensed, *parts, *([roles["reward"]] if "reward" in roles else [])]
    columns = [Column(table.names[index], *read_values(table.column(index), table.decimal)) for index in wanted]
    order, course = _course(table, roles)
    is_whole = ~np.any([np.isnan(column.values) for column in columns], axis=0)[order]
    if not is_whole.any():
        emptiest = max(columns, key=lambda column: np.isnan(column.values).sum())
        raise ValueError(f"every row has a missing value, most often in column {emptiest.name}")
    course["continues"] &= np.r_[is_whole[1:], False]
    order, course = order[is_whole], {name: flags[is_whole] for name, flags in course.items()}
    columns = [column._replace(values=column.values[order]) for column in columns]
    row_numbers = table.frame.index.to_numpy()[order]

    rewards = None
    if "reward" in roles:
        if (paid := columns.pop()).labels:
            raise ValueError(f"column {paid.name} holds text, but a reward must be a number")
        rewards = checked_values([paid], [Feature(paid.name, "float64")], row_numbers)[:, 0]
    features, actions = columns[: len(sensed)], columns[len(sensed) :]
    observation_space = space_of(features, False) if observation_space is None else observation_space
    action_space = space_of(actions, True) if action_space is None else action_space
    task = task_of(features, actions, observation_space, action_space)
    values = checked_values(columns, [*task.features, *task.actions.parts], row_numbers)
    for part, column in zip(task.actions.parts, values.T[len(sensed) :], strict=True):
        if (wrong := (column < part.low) | (column > part.high)).any():
            raise ValueError(
                f"column {part.name}, row {row_numbers[wrong.argmax()]}: {column[wrong.argmax()]:g} is outside "
                f"action_space, which runs from {part.low:g} to {part.high:g}"
            )
    return Log(task, observation_space, action_space, values, rewards, reward_formula=None, left_out="", **course)


def _course(table: Table, roles: dict[str, int]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The order in which the rows happened and, in that order, where episodes begin, end and are cut."""
    count = len(table.frame)
    order, never = np.arange(count), np.zeros(count, bool)
    times = read_times(table.column(roles["time"]), table.decimal) if "time" in roles else order
    labels = pd.factorize(table.column(roles["episode"]).ffill())[0] if "episode" in roles else never
    if 2 * np.count_nonzero(np.diff(labels)) > count:  # several machines, logged in turn
        order = np.argsort(labels, kind="stable")
    if 2 * np.count_nonzero(np.diff(times[order]) < 0) > count:  # the newest row is first
        order = order[::-1]
    terminated, truncated = (
        read_flags(table.column(roles[role]), table.decimal)[order] if role in roles else never
        for role in ("terminated", "truncated")
    )
    truncated = (truncated | np.r_[np.diff(labels[order]) != 0, False]) & ~terminated
    is_end, waits = terminated | truncated, np.diff(times[order])
    forward = waits[(waits > 0) & ~is_end[:-1]]
    is_on_time = (waits >= 0) & (waits <= GAP * (np.median(forward) if len(forward) else 0))
    continues, begins = np.r_[is_on_time, False] & ~is_end, np.r_[True, is_end[:-1]]
    return order, {"terminated": terminated, "truncated": truncated, "begins": begins, "continues": continues}


def _with_reward(log: Log, formula: RewardFormula) -> Log:
    """The last row of a stretch has no next row, so its own features stand in."""
    next_states = log.states[np.arange(len(log)) + log.continues]
    return replace(log, rewards=formula.over(next_states, log.actions, log.starts), reward_formula=formula)
