"""Actions, whatever their space: the indices 0 to n - 1 where they can be listed, and else one value for each part."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, product
from math import isfinite, prod
from typing import Any

import numpy as np

from resonant.messages import listing, suggestion
from resonant.spaces.features import MAX_MAGNITUDE, Feature, check_names
from resonant.spaces.layout import Array, Layout, Number
from resonant.spaces.levels import MAX_ACTIONS, check_bounded, choose_levels
from resonant.spaces.masks import MaskReader

MAX_WHOLE = 2.0**52  # float64 holds every whole number up to here, and every half

Action = Any  # an int where the actions are enumerated, and otherwise a float64 array


class Actions:
    """A part with levels is listed, and one with none is free to take any value (any whole one, for integers).

    Where all parts are listed and their combinations few, these are enumerated, the last part running fastest.
    Without a layout, an action is a whole number if it has one discrete part, and otherwise an array of its parts.
    """

    def __init__(
        self,
        parts: Sequence[Feature],
        levels: Sequence[Sequence[float]] | None = None,
        layout: Layout | None = None,
    ) -> None:
        if not parts:
            raise ValueError("a task needs at least one action")
        self.parts = tuple(parts)
        check_names([part.name for part in parts])
        levels = choose_levels(parts) if levels is None else levels
        self.levels = tuple(tuple(map(part.rounded, values)) for part, values in zip(parts, levels, strict=True))
        sizes = [len(values) for values in self.levels]
        self.is_enumerated = 1 <= prod(sizes) <= MAX_ACTIONS
        self.is_simple = len(parts) == 1 and not parts[0].is_real
        self.is_free = np.array([not size for size in sizes])
        self.is_whole = np.array([not part.is_real for part in parts])
        self.low, self.high = map(np.array, zip(*map(_range, parts, self.levels), strict=True))
        self.layout = layout or (Number() if self.is_simple else Array((len(parts),), _common_type(parts)))
        self.starts = (0, *accumulate(sizes))  # of each part's flags, where actions are not enumerated
        self.n_flags = prod(sizes) if self.is_enumerated else sum(sizes)
        self.everything = np.ones(self.n_flags, bool)  # the flags that allow all; shared, so never write to it
        self.masks = MaskReader(self.layout, sizes, self.is_enumerated)
        numbered = self.is_enumerated and isinstance(self.layout, Number)
        self._numbers = [int(level) for level in self.levels[0]] if numbered else None

    def __len__(self) -> int:
        self.check_enumerated()
        return self.n_flags

    def __bool__(self) -> bool:
        return True

    def check_enumerated(self) -> None:
        if not self.is_enumerated:
            sizes = listing(len(levels) or "any number of" for levels in self.levels).replace(",", " x")
            raise ValueError(
                f"the actions come to {sizes} combinations, and the limit is {MAX_ACTIONS:,}; "
                "use fewer parts, or a smaller action_levels for numeric ones"
            )

    def check_bounded(self) -> None:
        for part, free in zip(self.parts, self.is_free, strict=True):
            if free:
                check_bounded(part)

    @cached_property
    def table(self) -> np.ndarray:
        """One row for each enumerated action, one column for each part."""
        self.check_enumerated()
        return np.array(list(product(*self.levels)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(map(self.format, range(len(self))))

    @cached_property
    def resting(self) -> np.ndarray:
        """What counts as the last action at an episode's start: each number nearest zero, each category's first."""
        values = np.clip(0.0, self.low, self.high)
        for index, (part, levels) in enumerate(zip(self.parts, self.levels, strict=True)):
            if levels:
                values[index] = levels[0] if part.kind == "category" else min(levels, key=abs)
        return values

    def values(self, action: Action) -> np.ndarray:
        """The value of each part, for one action or a batch."""
        return self.table[action] if self.is_enumerated else action

    def distance(self, one: Action, other: Action) -> float:
        """From 0 to 1: the largest share of its range by which a free part differs, or 1 if a listed one does."""
        if self.is_enumerated:
            return float(one != other)
        apart = np.abs(one - other)
        return float(np.where(self.is_free, apart / np.maximum(self.high - self.low, 1e-300), apart > 0).max())

    def format(self, action: Action) -> str:
        """The action for people: ``push_left``, ``3``, or ``steer = -1 AND throttle = 0.5``."""
        pairs = zip(self.parts, self.values(action), strict=True)
        return " AND ".join(
            part.format(v) if self.is_simple else f"{part.name} = {part.format(v)}" for part, v in pairs
        )

    def decode(self, action: Action) -> Any:
        """The action as the environment takes it."""
        if self._numbers:
            return self._numbers[action]
        return self.layout.write(self.table[action] if self.is_enumerated else action)

    def decode_batch(self, actions: np.ndarray) -> Any:
        """A batch, stacked as Gymnasium's vector environments take it."""
        return self.layout.write_batch(self.values(actions))

    def encode(self, action: Any) -> Action:
        """An action given by name or as the environment takes it. Real parts go to the nearest level or bound."""
        if isinstance(action, str) and self.is_enumerated:
            folded = [name.casefold() for name in self.names]
            if action.casefold() not in folded:
                raise ValueError(f"there is no action {action}; {suggestion(action, self.names)}")
            return folded.index(action.casefold())
        try:
            values = self.layout.read(action)
        except (ValueError, TypeError, LookupError) as error:
            raise ValueError(f"{action!r} is not an action of this task: {error}") from None
        for part, value in zip(self.parts, values, strict=True):
            if not isfinite(value) or not (part.is_real or (value % 1 == 0 and part.low <= value <= part.high)):
                raise ValueError(f"{part.name} cannot be {value:g}; it runs from {part.low:g} to {part.high:g}")
        return self.from_values(values)

    def from_values(self, values: Sequence[float] | np.ndarray) -> Action:
        """The action nearest to one finite value for each part."""
        index, nearest = 0, np.clip(values, self.low, self.high)
        for part, levels in enumerate(self.levels):
            if levels:
                place = int(np.abs(np.subtract(levels, nearest[part])).argmin())
                index, nearest[part] = index * len(levels) + place, levels[place]
        return index if self.is_enumerated else nearest

    def mask(self, mask: Any, batch: tuple[int, ...] = ()) -> np.ndarray:
        """A user's mask as flags: one for each enumerated action, or else the listed parts' own, end to end."""
        return self.masks.read(mask, batch)


def _range(part: Feature, levels: Sequence[float]) -> tuple[float, float]:
    if levels:
        return levels[0], levels[-1]
    most = part.rounded(MAX_MAGNITUDE) if part.is_real else MAX_WHOLE
    return max(part.low, -most), min(part.high, most)


def _common_type(parts: Sequence[Feature]) -> str:
    kinds = {part.kind for part in parts}
    if not any(part.is_real for part in parts):
        return "int64"
    return "float64" if kinds & {"float64", "integer"} else "float32"
