"""A task as a policy sees it: its features, its actions, and where its environment comes from."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from resonant.messages import listing
from resonant.spaces.actions import Actions
from resonant.spaces.features import Feature, Features, Names, renamed
from resonant.spaces.flatten import flatten
from resonant.spaces.formula import Change, Constant, Formula, LastAction, Let, Previous, Variable
from resonant.spaces.layout import Group, Layout, Number, Rounded
from resonant.spaces.levels import Levels, choose_levels
from resonant.spaces.names import KnownNames, known_names
from resonant.spaces.source import Source, spaces_of


@dataclass(frozen=True)
class Task:
    features: Features
    actions: Actions
    source: Source | None = None  # how to make its environment, where that was made from an id
    lets: tuple[Let, ...] = ()
    env: Any = field(default=None, compare=False, repr=False)  # or else the very environment, which no file holds
    max_episode_steps: int | None = None  # the user's cap

    @cached_property
    def variables(self) -> Features:
        """What rules and learners see: the features, and then the LET names."""
        if not self.lets:
            return self.features
        known = list(self.features)
        for let in self.lets:
            known.append(defined_by(let, known, self.actions))
        return Features(known)

    @cached_property
    def observed_mask(self) -> range:
        """The features that are a Dict observation's ``action_mask``."""
        layout = self.features.layout
        layout = layout.inner if isinstance(layout, Rounded) else layout
        places = layout.places() if isinstance(layout, Group) else ()
        return next((range(at.start, at.stop) for key, _, at in places if key == "action_mask"), range(0))

    def __deepcopy__(self, _: Any) -> Task:
        return self  # it never changes, and a copy of a user's environment could lose their changes

    def with_lets(self, lets: Iterable[Let]) -> Task:
        return replace(self, lets=(*self.lets, *lets))

    def with_past(self) -> Task:
        """The task with a LET name for each feature's change (a category's last value), and for the last action."""
        wanted: list[tuple[str, Formula]] = [
            (f"{feature.name}_before", Previous(Variable(index)))
            if feature.kind == "category"
            else (f"{feature.name}_change", Change(Variable(index)))
            for index, feature in enumerate(self.features)
        ]
        wanted += [(f"{part.name}_before", LastAction(index)) for index, part in enumerate(self.actions.parts)]
        taken = {each.name.casefold() for each in (*self.variables, *self.actions.parts)}
        lets = list(self.lets)
        for name, formula in wanted:
            if Let(name, formula) not in self.lets:
                while name.casefold() in taken:
                    name += "_"
                taken.add(name.casefold())
                lets.append(Let(name, formula))
        return replace(self, lets=tuple(lets))

    @classmethod
    def from_env(cls, env: gymnasium.Env, source: Source | None = None, **naming: Any) -> Task:
        return cls.from_spaces(*spaces_of(env), known=known_names(env), **naming).at(env, source)

    def at(self, env: gymnasium.Env, source: Source | None) -> Task:
        """This task, belonging to an environment as `make` returns it."""
        return replace(self, source=source, env=None if source else env)

    @classmethod
    def from_spaces(
        cls,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        feature_names: Names | None = None,
        action_names: Names | None = None,
        action_levels: Levels | None = None,
        known: KnownNames | None = None,
        continuous: bool = False,
    ) -> Task:
        """Unless the task is `continuous`, numeric actions get levels and all actions must be enumerated."""
        layout, features = flatten(observation_space, "x")
        action_layout, parts = flatten(action_space, "action")
        if len(parts) == 1 and parts[0].name == "action0":
            parts = [replace(parts[0], name="action")]
        if known:
            if known.digits and observation_space == spaces.Discrete(prod(known.digits)):
                layout, features = _digits(known.digits)
            # A wrapper may have changed either space, and then the usual names no longer fit.
            with suppress(ValueError):
                features = renamed(features, known.features, "")
            with suppress(ValueError):
                parts = _named_parts(parts, known.actions)
        if feature_names is not None:
            features = renamed(features, feature_names, "feature_names")
        if action_names is not None:
            parts = _named_parts(parts, action_names)
        # Limits are exact in float32 and float64 alone, so half precision keeps to levels that it can hold.
        is_half = action_space.dtype == np.float16
        levels = choose_levels(parts, action_levels, continuous and not is_half)
        levels = [np.unique(np.array(values, np.float16)).tolist() for values in levels] if is_half else levels
        actions = Actions(parts, levels, action_layout)
        if not continuous:
            actions.check_enumerated()
        return cls(Features(features, layout), actions)

    def bind(self, env: gymnasium.Env) -> Task:
        """This task, able to read the environment's observations and write its actions; or an error on what differs."""
        observations, their_actions = spaces_of(env)
        theirs = Task.from_spaces(observations, their_actions, known=known_names(env, checked=False), continuous=True)
        layout, features = theirs.features.layout, list(theirs.features)
        ours = self.features.layout
        if isinstance(ours, Number) and isinstance(observations, spaces.Discrete):
            # Whether a Discrete value is unpacked follows this task, however the environment was made.
            packed = ours.digits and observations == spaces.Discrete(prod(ours.digits))
            layout, features = _digits(ours.digits) if packed else flatten(observations, "x")
        compare_kinds("feature", list(self.features), features)
        declared = isinstance(ours, Rounded)  # by a rule file or a log, which says nothing of how values are nested
        offered = list(theirs.actions.parts)
        for index, (our, levels) in enumerate(
            zip(self.actions.parts[: len(offered)], self.actions.levels, strict=False)
        ):
            if declared and our.is_real and levels and not any(level % 1 for level in levels):
                offered[index] = replace(offered[index], kind=our.kind, labels=())  # whole levels suit any kind
        compare_kinds("action part", list(self.actions.parts), offered)
        if not declared and _outline(ours) != _outline(layout):
            raise _differs(f"its observations are arranged as {_outline(layout)}, not {_outline(ours)}")
        for our, levels, part in zip(self.actions.parts, self.actions.levels, theirs.actions.parts, strict=True):
            least, most = map(part.rounded, (levels[0], levels[-1]) if declared and levels else (our.low, our.high))
            if not (part.low <= least and most <= part.high if declared else (least, most) == (part.low, part.high)):
                raise _differs(f"its {part.name} runs from {part.low:g} to {part.high:g}, not {least:g} to {most:g}")
        if self.features.single_precision != theirs.features.single_precision and any(self.features.single_precision):
            layout = Rounded(layout, self.features.single_precision) if declared else ours
        parts = list(map(_narrowed, self.actions.parts, self.actions.levels, theirs.actions.parts))
        if (
            declared
            and not isinstance(layout, Rounded)
            and list(map(_extent, parts)) != list(map(_extent, theirs.actions.parts))
        ):
            layout = Rounded(layout, self.features.single_precision)  # so that it still fits when it is bound again
        actions = Actions(parts, self.actions.levels, theirs.actions.layout)
        return replace(self, features=Features(list(self.features), layout), actions=actions)


def defined_by(let: Let, known: list[Feature], actions: Actions) -> Feature:
    """A LET name is a float64, unless it stands for a category."""
    if original := category_of(let.formula, known, actions):
        return replace(original, name=let.name)
    return Feature(let.name, "float64")


def category_of(formula: Formula, known: list[Feature] | Features, actions: Actions) -> Feature | None:
    """The category whose present or earlier value the formula is, if any."""
    while isinstance(formula, Previous):
        formula = formula.of
    if not isinstance(formula, Variable | LastAction):
        return None
    original = known[formula.index] if isinstance(formula, Variable) else actions.parts[formula.part]
    return original if original.kind == "category" else None


def starts_within(node: Previous | LastAction, known: list[Feature] | Features, actions: Actions) -> bool:
    """Whether the start of a category's earlier value is sure to be one of its values."""
    if not (node.start and (category := category_of(node, known, actions))):
        return True
    if isinstance(node.start, Constant):
        return node.start.value % 1 == 0 and category.low <= node.start.value <= category.high
    other = category_of(node.start, known, actions)
    return other is not None and category.low <= other.low and other.high <= category.high


def _narrowed(our: Feature, levels: tuple[float, ...], their: Feature) -> Feature:
    """A free part is rounded as the environment will round it, or that could take it past a NEVER line."""
    if levels or their.kind != "float32":
        return our
    return replace(our, kind=their.kind, low=their.rounded(our.low), high=their.rounded(our.high))


def _extent(part: Feature) -> tuple[bool, float, float]:
    return part.is_real, part.low, part.high


def _digits(digits: tuple[int, ...]) -> tuple[Layout, list[Feature]]:
    return Number(digits), flatten(spaces.MultiDiscrete(list(digits)), "x")[1]


def _named_parts(parts: list[Feature], names: Names) -> list[Feature]:
    """Names are those of the actions where there is one discrete part, and otherwise those of the parts.

    One name for a range of whole numbers is that of the part.
    """
    if len(parts) == 1 and not parts[0].is_real and not isinstance(names, str | dict):
        if parts[0].kind == "integer" and parts[0].low < parts[0].high and len(names) == 1:
            return renamed(parts, names, "action_names")
        return [replace(parts[0], labels=tuple(names))]
    return renamed(parts, names, "action_names")


def _outline(layout: Layout) -> str:
    """The nesting and shapes of a layout, without its number types."""
    if members := getattr(layout, "members", ()):
        return "{" + ", ".join(f"{key}: {_outline(member)}" for key, member in members) + "}"
    return str(getattr(layout, "shape", ()))


def compare_kinds(noun: str, ours: list[Feature], theirs: list[Feature]) -> None:
    names = [feature.name for feature in theirs]
    if len(ours) != len(theirs):
        expected = listing(feature.name for feature in ours)
        raise _differs(f"it has {len(theirs)} {noun}s ({listing(names)}), not {len(ours)} ({expected})")
    for our, their in zip(ours, theirs, strict=True):
        if _values(our) != _values(their):
            raise _differs(f"its {noun} {their.name} takes {_values(their)}, but {our.name} takes {_values(our)}")
        if our.name != their.name and our.name in names and not re.fullmatch(r"(x|action)\d*", their.name):
            raise _differs(f"its {noun}s come in the order {listing(names)}")


def _values(feature: Feature) -> str:
    if feature.kind == "category":
        return f"the values {feature.low:.0f} to {feature.high:.0f}"
    return "real numbers" if feature.is_real else "whole numbers"


def _differs(how: str) -> ValueError:
    return ValueError(f"the environment does not fit: {how}")
