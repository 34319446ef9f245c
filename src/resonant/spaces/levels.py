"""Which values each part of an action may take: a list of levels, or none for any value within its bounds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from resonant.messages import listing, suggestion, whole_number
from resonant.spaces.features import MAX_MAGNITUDE, Feature

MAX_ACTIONS = 1024  # that are numbered one by one; also the most levels of one part

Levels = int | Sequence[float] | Sequence[int | Sequence[float]] | Mapping[str, int | Sequence[float]]


def choose_levels(parts: Sequence[Feature], asked: Levels | None = None, continuous: bool = False) -> list[Any]:
    """Each part's levels. Numbers that `asked` says nothing of stay free if `continuous`, and else get the usual."""
    usual = 5 if sum(part.is_real for part in parts) <= 2 else 3  # so that six parts stay within MAX_ACTIONS
    levels: list[Sequence[float]] = []
    for part, wish in zip(parts, _for_each_part(parts, asked), strict=True):
        if is_named(part) or (wish is None and not continuous and not part.is_real):
            levels.append(every_value(part))
        elif wish is None:
            levels.append(() if continuous else _evenly_spaced(part, usual))
        elif np.ndim(wish) == 0:
            levels.append(_evenly_spaced(part, whole_number("action_levels", wish, least=2)))
        else:
            levels.append(checked_levels(part, wish))
    return levels


def is_named(part: Feature) -> bool:
    """Whether the part's values are choices rather than quantities."""
    return part.kind == "category" or bool(part.labels)


def every_value(part: Feature) -> Sequence[float]:
    check_bounded(part)
    _check_count(part, part.high - part.low + 1)
    return range(int(part.low), int(part.high) + 1)


def checked_levels(part: Feature, values: Any) -> list[float]:
    try:
        levels = sorted({part.rounded(value) for value in values})
    except (TypeError, ValueError):
        raise ValueError(f"the levels of {part.name} must be a list of numbers, not {values!r:.60}") from None
    _check_count(part, len(levels))
    for level in levels:
        part.check(level)
        if not part.low <= level <= part.high:
            bounds = f"{part.format(part.low)} to {part.format(part.high)}"
            raise ValueError(f"{part.name} cannot have the level {part.format(level)}, as it runs from {bounds}")
    return levels


def check_bounded(part: Feature) -> None:
    if not part.high - part.low < MAX_MAGNITUDE:
        fix = f"give its space a finite low and high, less than {MAX_MAGNITUDE:g} apart"
        raise ValueError(f"the action {part.name} has no usable bounds; {fix}")


def _for_each_part(parts: Sequence[Feature], asked: Any) -> list[Any]:
    if isinstance(asked, Mapping):
        numeric = [part.name for part in parts if not is_named(part)]
        for name in asked:
            if name not in numeric:
                fix = suggestion(str(name), numeric) if numeric else "this task's actions are not numbers"
                raise ValueError(f"action_levels names {name}, which is no numeric part of the action; {fix}")
        return [asked.get(part.name) for part in parts]
    if isinstance(asked, list | tuple | np.ndarray) and any(np.ndim(each) for each in asked):
        if len(asked) != len(parts):
            raise ValueError(f"action_levels must have one list for each of {listing(part.name for part in parts)}")
        return list(asked)
    if asked is not None and np.ndim(asked) == 0:
        whole_number("action_levels", asked, least=2)
    return [asked] * len(parts)


def _evenly_spaced(part: Feature, count: int) -> Sequence[float]:
    check_bounded(part)
    if not part.is_real and count > part.high - part.low:
        return every_value(part)
    _check_count(part, count)
    exact = np.linspace(part.low, part.high, count)[1:-1].tolist()
    if not part.is_real:
        return [part.low, *(float(round(value)) for value in exact), part.high]
    # Seven digits read well, and are used unless the range is too narrow for them.
    slack = (part.high - part.low) / (count - 1) / 4
    inner = (short if abs((short := float(f"{value:.7g}")) - value) < slack else value for value in exact)
    return sorted(set(map(part.rounded, (part.low, *inner, part.high))))


def _check_count(part: Feature, count: float) -> None:
    if not 1 <= count <= MAX_ACTIONS:
        fix = "split it into several parts" if is_named(part) else "choose some with action_levels"
        raise ValueError(f"the action {part.name} has {count:,.0f} values, and the limit is {MAX_ACTIONS:,}; {fix}")
