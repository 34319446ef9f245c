"""Actions as the indices 0 to n - 1, whatever their space."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import product
from math import isfinite, prod
from typing import Any

import numpy as np

from resonant.messages import listing, suggestion, whole_number
from resonant.spaces.features import Feature, check_names
from resonant.spaces.layout import Array, Group, Layout, Number

MAX_ACTIONS = 1024


class Actions:
    """Every combination of the parts' levels, numbered with the last part running fastest.

    Without a layout, an action is a whole number if it has one discrete part, and otherwise an array of its parts.
    """

    def __init__(
        self, parts: Sequence[Feature], levels: Sequence[Sequence[float]] | None = None, layout: Layout | None = None
    ) -> None:
        self.parts = tuple(parts)
        check_names([part.name for part in parts])
        levels = default_levels(parts) if levels is None else levels
        _check_count([len(values) for values in levels])
        self.levels = tuple(tuple(map(part.rounded, values)) for part, values in zip(parts, levels, strict=True))
        self.table = np.array(list(product(*self.levels)))  # one row an action, one column a part
        self.is_simple = len(parts) == 1 and not parts[0].is_real
        dtype = "float32" if any(part.is_real for part in parts) else "int64"
        self.layout = layout or (Number() if self.is_simple else Array((len(parts),), dtype))
        self.everything = np.ones(len(self.table), bool)  # the mask that allows all; shared, so never write to it
        self._numbers = [int(row[0]) for row in self.table] if isinstance(self.layout, Number) else None

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Each action for people: ``push_left``, ``3``, or ``steer = -1 AND throttle = 0.5``."""
        if self.is_simple:
            return tuple(self.parts[0].format(value) for value in self.levels[0])
        return tuple(
            " AND ".join(f"{part.name} = {part.format(value)}" for part, value in zip(self.parts, row, strict=True))
            for row in self.table
        )

    def decode(self, index: int) -> Any:
        """The action as the environment takes it."""
        return self._numbers[index] if self._numbers else self.layout.write(iter(self.table[index]))

    def decode_batch(self, indices: np.ndarray) -> Any:
        return _gather(self.layout, [self.decode(index) for index in range(len(self))], indices)

    def encode(self, action: Any) -> int:
        """The index of an action, by name or as the environment takes it. Real parts go to the nearest level."""
        if isinstance(action, str):
            folded = [name.casefold() for name in self.names]
            if action.casefold() not in folded:
                raise ValueError(f"there is no action {action}; {suggestion(action, self.names)}")
            return folded.index(action.casefold())
        try:
            values = self.layout.read(action)
        except (ValueError, TypeError, LookupError) as error:
            raise ValueError(f"{action!r} is not an action of this task: {error}") from None
        index = 0
        for part, levels, value in zip(self.parts, self.levels, values, strict=True):
            if not isfinite(value) or not (part.is_real or value in levels):
                raise ValueError(f"{part.name} cannot be {value:g}; choose from {listing(map(part.format, levels))}")
            index = index * len(levels) + int(np.abs(np.subtract(levels, value)).argmin())
        return index

    def mask(self, mask: Any, batch: tuple[int, ...] = ()) -> np.ndarray:
        """One flag for each action. Where actions have several parts, the mask may also give each part's flags."""
        if len(self.parts) > 1:
            mask = self._joined(mask)
        flags = np.array(mask, bool, order="C")
        if flags.shape != (*batch, len(self.table)):
            if flags.shape != (len(self),):
                raise ValueError(f"the action mask has shape {flags.shape} instead of {(*batch, len(self))}")
            flags = np.tile(flags, (*batch, 1))
        return flags

    def _joined(self, mask: Any) -> np.ndarray:
        sizes = [len(levels) for levels in self.levels]
        flags = np.concatenate(mask, axis=-1) if isinstance(mask, tuple) and np.ndim(mask[0]) else np.asarray(mask)
        if flags.shape[-1:] != (sum(sizes),):
            return flags
        return reduce(
            lambda joint, part: (joint[..., :, None] & part[..., None, :]).reshape(*flags.shape[:-1], -1),
            np.split(flags.astype(bool), np.cumsum(sizes)[:-1], axis=-1),
        )


def default_levels(parts: Sequence[Feature], count: int | None = None) -> list[Sequence[float]]:
    """Every value of each discrete part, and `count` evenly spaced values of each continuous one."""
    if count is None:
        count = 5 if sum(part.is_real for part in parts) <= 2 else 3
    count = whole_number("action_levels", count, least=2)
    for part in parts:
        if not part.high - part.low < 1e30:
            raise ValueError(f"the action {part.name} has no usable bounds; give its space a finite low and high")
    _check_count([count if part.is_real else int(part.high - part.low + 1) for part in parts])
    return [
        sorted({part.low, *(float(f"{x:.7g}") for x in np.linspace(part.low, part.high, count)[1:-1]), part.high})
        if part.is_real
        else range(int(part.low), int(part.high) + 1)
        for part in parts
    ]


def _check_count(sizes: list[int]) -> None:
    if not sizes or not 1 <= prod(sizes) <= MAX_ACTIONS:
        raise ValueError(
            f"the actions come to {listing(sizes).replace(',', ' x')} combinations, and the limit is {MAX_ACTIONS:,}; "
            "use fewer parts, or a smaller action_levels for continuous ones"
        )


def _gather(layout: Layout, choices: list[Any], indices: np.ndarray) -> Any:
    if not isinstance(layout, Group):
        return np.array(choices)[indices]
    parts = {key: _gather(member, [choice[key] for choice in choices], indices) for key, member in layout.members}
    return parts if layout.is_dict else tuple(parts.values())
