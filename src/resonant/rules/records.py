"""Tasks and rules as JSON values for a model's header, and back again with every index checked."""

from dataclasses import asdict, is_dataclass
from math import isfinite, isnan, prod
from operator import index
from typing import Any, get_args

import numpy as np

from resonant.messages import whole_number
from resonant.rules.rule import Limit, Rule, Veto
from resonant.spaces.actions import Actions
from resonant.spaces.features import Feature, Features, Kind
from resonant.spaces.formula import (
    MAX_DEPTH,
    MIRRORED,
    Change,
    Comparison,
    Condition,
    Constant,
    Duration,
    Formula,
    LastAction,
    Let,
    Operation,
    Previous,
    Spans,
    Sum,
    Test,
    Variable,
    Within,
)
from resonant.spaces.layout import Array, Group, Layout, Number, Rounded
from resonant.spaces.levels import checked_levels, is_named
from resonant.spaces.source import Source
from resonant.spaces.task import Task, defined_by, starts_within

Record = dict[str, Any]
_OPERANDS = dict.fromkeys("+-*/", range(2, 3)) | dict.fromkeys(("NEG", "ABS", "SQRT"), range(1, 2))
_OPERANDS |= dict.fromkeys(("MIN", "MAX"), range(2, MAX_DEPTH + 2))


def task_record(task: Task) -> Record:
    return {
        "features": [asdict(feature) for feature in task.features],
        "observation_layout": _layout_record(task.features.layout),
        "action_parts": [asdict(part) for part in task.actions.parts],
        "action_levels": task.actions.levels,
        "action_layout": _layout_record(task.actions.layout),
        "source": task.source and asdict(task.source),
        "max_episode_steps": task.max_episode_steps,
        "lets": rule_record(task.lets),
    }


def read_task(record: Record) -> Task:
    features, parts = ([_read_feature(item) for item in record[key]] for key in ("features", "action_parts"))
    layout, size = _read_layout(record["observation_layout"])
    action_layout, action_size = _read_layout(record["action_layout"])
    if (size, action_size) != (len(features), len(parts)):
        raise ValueError("its spaces do not match its features and actions")
    for part, levels in zip(parts, record["action_levels"], strict=True):
        if (levels or is_named(part)) and checked_levels(part, levels) != list(levels):
            raise ValueError(f"the levels of {part.name} are not in rising order")
    source = record["source"] and Source(**record["source"] | {"args": dict(record["source"]["args"])})
    cap = record["max_episode_steps"] and whole_number("max_episode_steps", record["max_episode_steps"])
    actions = Actions(parts, record["action_levels"], action_layout)
    task, lets = Task(Features(features, layout), actions, source, max_episode_steps=cap), []
    for let in record.get("lets", ()):
        lets.append(Let(let["name"], _TreeReader(task, features).formula(let["formula"]), index(let["line"])))
        features = [*features, defined_by(lets[-1], features, actions)]
    return task.with_lets(lets)


def rule_record(node: Any) -> Any:
    """A line, or a piece of one. A plain condition is a pair, and all else an object that names its kind."""
    if type(node) is tuple:
        return list(map(rule_record, node))
    if not is_dataclass(node):
        return node
    return {"kind": type(node).__name__} | {
        name: rule_record(each) for name, each in vars(node).items() if name != "at"
    }


def read_rule(record: Record, task: Task) -> Rule:
    q = None if record["q"] is None else float(record["q"])
    if not isfinite(q or 0):
        raise ValueError(f"a rule has Q = {q}")
    reader, written = _TreeReader(task), record["action"]
    action = tuple(map(reader.formula, written)) if isinstance(written, list) else _within(written, len(task.actions))
    if isinstance(action, tuple) and len(action) != len(task.actions.parts):
        raise ValueError("a rule's action has the wrong number of parts")
    return Rule(reader.tests(record["conditions"]), action, q, str(record["note"]), index(record.get("line", 0)))


def read_veto(record: Record, task: Task) -> Veto:
    reader = _TreeReader(task)
    barred = (
        tuple(map(reader.limit, each)) if isinstance(each, list) else _within(each, len(task.actions))
        for each in record["actions"]
    )
    return Veto(reader.tests(record["conditions"]), tuple(barred), index(record.get("line", 0)))


class _TreeReader:
    """Kernels trust every index in a tree, so nothing else may come out of a file."""

    def __init__(self, task: Task, variables: list[Feature] | None = None) -> None:
        self._actions, self._variables = task.actions, variables or task.variables

    def formula(self, record: Record, depth: int = 0) -> Formula:
        if depth > MAX_DEPTH:
            raise ValueError("a formula is nested too deeply")

        def inner(key: str) -> Any:
            return self.formula(record[key], depth + 1)

        match record["kind"]:
            case "Constant" if not isnan(value := float(record["value"])):
                return Constant(value, bool(record["tunable"]))
            case "Variable":
                return Variable(_within(record["index"], len(self._variables)))
            case "Operation" if len(record["operands"]) in _OPERANDS[record["operator"]]:
                return Operation(record["operator"], tuple([self.formula(x, depth + 1) for x in record["operands"]]))
            case "Previous":
                return self._started(Previous(inner("of"), inner("start") if record["start"] else None))
            case "LastAction":
                part = _within(record["part"], len(self._actions.parts))
                return self._started(LastAction(part, inner("start") if record["start"] else None))
            case "Change":
                return Change(inner("of"))
            case "Sum":
                return Sum(inner("of"), inner("low"), inner("high"))
            case "Duration":
                return Duration(self.tests(record["conditions"], depth + 1))
        raise ValueError("a formula cannot be read")

    def tests(self, records: list[Any], depth: int = 0) -> tuple[Test, ...]:
        return tuple([self._test(record, depth) for record in records])

    def limit(self, record: Any) -> Limit | Condition:
        count = len(self._actions.parts)
        if not isinstance(record, dict):
            return Condition(_within(record[0], count), _read_spans(record[1]))
        return Limit(_within(record["part"], count), _read_sign(record), self.formula(record["bound"]))

    def _test(self, record: Any, depth: int) -> Test:
        if not isinstance(record, dict):
            return Condition(_within(record[0], len(self._variables)), _read_spans(record[1]))
        if record["kind"] == "Within":
            return Within(self.formula(record["of"], depth), _read_spans(record["spans"]))
        return Comparison(self.formula(record["left"], depth), _read_sign(record), self.formula(record["right"], depth))

    def _started(self, node: Previous | LastAction) -> Formula:
        if node.start and not starts_within(node, self._variables, self._actions):
            raise ValueError("a category starts at a value that it does not have")
        return node


def _read_sign(record: Record) -> str:
    if record["operator"] not in MIRRORED:
        raise ValueError("a rule has an unknown comparison")
    return record["operator"]


def _read_spans(record: list[Any]) -> Spans:
    spans = tuple((float(low), float(high)) for low, high in record)
    if not spans or not all(low <= high for low, high in spans):
        raise ValueError("a rule has a condition that cannot hold")
    return spans


def _within(number: int, count: int) -> int:
    if not 0 <= index(number) < count:
        raise ValueError(f"a rule refers to number {number} of {count} features or actions")
    return int(number)


def _read_feature(record: Record) -> Feature:
    if record["kind"] not in get_args(Kind):
        raise ValueError(f"a feature is of the unknown kind {record['kind']!r}")
    return Feature(record["name"], record["kind"], float(record["low"]), float(record["high"]), tuple(record["labels"]))


def _layout_record(layout: Layout) -> Record:
    if isinstance(layout, Rounded):
        return {"inner": _layout_record(layout.inner), "single": layout.single}
    if isinstance(layout, Group):
        return {"members": [[key, _layout_record(member)] for key, member in layout.members], "is_dict": layout.is_dict}
    return {"shape": layout.shape, "dtype": layout.dtype} if isinstance(layout, Array) else dict(vars(layout))


def _read_layout(record: Record) -> tuple[Layout, int]:
    """The layout, and how many numbers it holds."""
    if "inner" in record:
        inner, size = _read_layout(record["inner"])
        if len(record["single"]) != size:
            raise ValueError("its precisions do not match its features")
        return Rounded(inner, tuple(map(bool, record["single"]))), size
    if "members" in record:
        members = {key: _read_layout(member) for key, member in record["members"]}
        group = Group(tuple((key, member) for key, (member, _) in members.items()), bool(record["is_dict"]))
        return group, sum(size for _, size in members.values())
    sizes = tuple(map(index, record["shape"] if "shape" in record else record["digits"]))
    if min(sizes, default=1) < 1 or np.dtype(record.get("dtype", "int64")).kind not in "biuf":
        raise ValueError("it describes a space that cannot exist")
    return (Array(sizes, record["dtype"]), prod(sizes)) if "shape" in record else (Number(sizes), len(sizes) or 1)
