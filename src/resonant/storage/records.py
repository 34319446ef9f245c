"""Tasks and rules as JSON values for a model's header, and back again with every index checked."""

from dataclasses import asdict
from math import isfinite, prod
from operator import index
from typing import Any, get_args

import numpy as np

from resonant.messages import whole_number
from resonant.rules.rule import Condition, Rule, Veto
from resonant.spaces.actions import Actions
from resonant.spaces.features import Feature, Features, Kind
from resonant.spaces.layout import Array, Group, Layout, Number
from resonant.spaces.source import Source
from resonant.spaces.task import Task

Record = dict[str, Any]


def task_record(task: Task) -> Record:
    return {
        "features": [asdict(feature) for feature in task.features],
        "observation_layout": _layout_record(task.features.layout),
        "action_parts": [asdict(part) for part in task.actions.parts],
        "action_levels": task.actions.levels,
        "action_layout": _layout_record(task.actions.layout),
        "source": task.source and asdict(task.source),
        "max_episode_steps": task.max_episode_steps,
    }


def read_task(record: Record) -> Task:
    features, parts = ([_read_feature(item) for item in record[key]] for key in ("features", "action_parts"))
    layout, size = _read_layout(record["observation_layout"])
    action_layout, action_size = _read_layout(record["action_layout"])
    if (size, action_size) != (len(features), len(parts)):
        raise ValueError("its spaces do not match its features and actions")
    for part, levels in zip(parts, record["action_levels"], strict=True):
        if len(set(levels)) != len(levels) or not all(part.low <= level <= part.high for level in levels):
            raise ValueError(f"the levels of {part.name} do not fit its range")
        for level in levels:
            part.check(level)
    source = record["source"] and Source(**record["source"] | {"args": dict(record["source"]["args"])})
    cap = record["max_episode_steps"] and whole_number("max_episode_steps", record["max_episode_steps"])
    actions = Actions(parts, record["action_levels"], action_layout)
    return Task(Features(features, layout), actions, source, max_episode_steps=cap)


def rule_record(rule: Rule | Veto) -> Record:
    return dict(vars(rule))


def read_rule(record: Record, task: Task) -> Rule:
    q = None if record["q"] is None else float(record["q"])
    if not isfinite(q or 0):
        raise ValueError(f"a rule has Q = {q}")
    return Rule(_read_conditions(record, task), _within(record["action"], len(task.actions)), q, str(record["note"]))


def read_veto(record: Record, task: Task) -> Veto:
    return Veto(_read_conditions(record, task), tuple(_within(each, len(task.actions)) for each in record["actions"]))


def _read_conditions(record: Record, task: Task) -> tuple[Condition, ...]:
    conditions = tuple(
        Condition(_within(feature, len(task.features)), tuple((float(low), float(high)) for low, high in spans))
        for feature, spans in record["conditions"]
    )
    if not all(spans and all(low <= high for low, high in spans) for _, spans in conditions):
        raise ValueError("a rule has a condition that cannot hold")
    return conditions


def _within(number: int, count: int) -> int:
    if not 0 <= index(number) < count:
        raise ValueError(f"a rule refers to number {number} of {count} features or actions")
    return int(number)


def _read_feature(record: Record) -> Feature:
    if record["kind"] not in get_args(Kind):
        raise ValueError(f"a feature is of the unknown kind {record['kind']!r}")
    return Feature(record["name"], record["kind"], float(record["low"]), float(record["high"]), tuple(record["labels"]))


def _layout_record(layout: Layout) -> Record:
    if isinstance(layout, Group):
        return {"members": [[key, _layout_record(member)] for key, member in layout.members], "is_dict": layout.is_dict}
    return {"shape": layout.shape, "dtype": layout.dtype} if isinstance(layout, Array) else dict(vars(layout))


def _read_layout(record: Record) -> tuple[Layout, int]:
    """The layout, and how many numbers it holds."""
    if "members" in record:
        members = {key: _read_layout(member) for key, member in record["members"]}
        group = Group(tuple((key, member) for key, (member, _) in members.items()), bool(record["is_dict"]))
        return group, sum(size for _, size in members.values())
    sizes = tuple(map(index, record["shape"] if "shape" in record else record["digits"]))
    if min(sizes, default=1) < 1 or np.dtype(record.get("dtype", "int64")).kind not in "biuf":
        raise ValueError("it describes a space that cannot exist")
    return (Array(sizes, record["dtype"]), prod(sizes)) if "shape" in record else (Number(sizes), len(sizes) or 1)
