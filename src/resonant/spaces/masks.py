"""Action masks in the forms that Gymnasium's `Space.sample` and Stable-Baselines3 take, read into flags."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate, islice, product
from math import prod
from typing import Any

import numpy as np

from resonant.messages import listing
from resonant.spaces.layout import Array, Group, Layout

_BOOL = np.dtype(bool)


class MaskReader:
    """`sizes` counts each part's levels. Joint flags are one for each combination; otherwise parts have their own."""

    def __init__(self, layout: Layout, sizes: Sequence[int], is_joint: bool) -> None:
        self._layout, self._sizes, self._is_joint = layout, list(sizes), is_joint
        self._count = prod(sizes) if is_joint else sum(sizes)
        self._plain_shape = (self._count,) if len(sizes) == 1 else None
        self.are_switches = isinstance(layout, Array) and set(sizes) == {2}  # as MultiBinary's parts are

    def read(self, mask: Any, batch: tuple[int, ...] = ()) -> np.ndarray:
        """Flags of shape ``(*batch, count)``; one mask may serve for a whole batch."""
        if type(mask) is np.ndarray and mask.shape == self._plain_shape and not batch:
            # The usual case, at every step of a masked task. A byte is ASCII unless it is negative.
            return mask.astype(_BOOL) if mask.dtype.char in "?b" and mask.tobytes().isascii() else _flags(mask)
        try:
            flags = self._read(mask, bool(batch))
        except (ValueError, TypeError, LookupError) as error:
            raise ValueError(f"the action mask does not fit: {error}") from None
        if flags.shape[:-1] not in ((), batch):
            raise ValueError(f"the action mask has shape {flags.shape} instead of {(*batch, self._count)}")
        return np.array(np.broadcast_to(flags, (*batch, self._count)), order="C")

    def sources(self, length: int) -> list[tuple[int, ...]]:
        """For each flag, the entries of a flat mask of this length that must all be set."""
        if self._is_joint and length == sum(self._sizes):
            starts = accumulate(self._sizes, initial=0)
            return list(
                product(*(range(start, start + size) for start, size in zip(starts, self._sizes, strict=False)))
            )
        if length != self._count:
            raise ValueError(f"the action mask has {length} entries, but {self._lengths()}")
        return [(index,) for index in range(length)]

    def barriers(self, length: int) -> list[tuple[int, int, float]]:
        """``(flag, entry, value)``: a flag is cleared where that entry of a flat mask this long has the value."""
        if not self._count:
            return []
        if not (self.are_switches and length == len(self._sizes)):
            return [(flag, entry, 0.0) for flag, entries in enumerate(self.sources(length)) for entry in entries]
        # A switch that is held off rules out its second value, and one that is held on its first.
        pairs = enumerate(self.sources(2 * length))
        return [(flag, entry // 2, 1.0 - entry % 2) for flag, entries in pairs for entry in entries]

    def _read(self, mask: Any, batched: bool) -> np.ndarray:
        if batched and isinstance(mask, list) and mask and isinstance(mask[0], tuple | Mapping):
            return np.array([self._read(each, False) for each in mask])
        if not _is_nested(mask) or (batched and isinstance(mask, list)):
            parts = self._flat(np.asarray(mask))
        else:
            parts = _nested(self._layout, mask, iter(self._sizes))
        lead = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
        parts = [np.broadcast_to(part, (*lead, part.shape[-1])) for part in parts]
        if not self._is_joint:
            return np.concatenate(parts, axis=-1)
        return reduce(lambda joint, part: (joint[..., :, None] & part[..., None, :]).reshape(*lead, -1), parts)

    def _flat(self, mask: np.ndarray) -> list[np.ndarray]:
        """Where a length fits both readings, as with two parts of two values, it is read part by part."""
        if self.are_switches and _ends_in(mask, shape := getattr(self._layout, "shape", ())):
            return _switches(mask, shape)
        if mask.shape[-1:] == (sum(self._sizes),):
            return np.split(_flags(mask), np.cumsum(self._sizes)[:-1], axis=-1)
        if mask.shape[-1:] == (self._count,):
            return [_flags(mask)]
        raise ValueError(f"it has shape {mask.shape}, but {self._lengths()}")

    def _lengths(self) -> str:
        if not self._count:
            return "these actions are numbers with no levels; limit them with NEVER lines"
        if self._is_joint and self._count != sum(self._sizes):
            return f"takes {self._count} flags, one for each action, or {sum(self._sizes)}, part by part"
        return f"takes {self._count} flags"


def _is_nested(mask: Any) -> bool:
    if isinstance(mask, list | tuple):
        return any(each is None or not np.isscalar(each) for each in mask)
    return isinstance(mask, Mapping)


def _nested(layout: Layout, mask: Any, sizes: Iterator[int]) -> list[np.ndarray]:
    """Each part's flags, from a mask that is nested as the action is."""
    if isinstance(layout, Group) and (isinstance(mask, Mapping) or (mask is not None and not layout.is_dict)):
        if len(mask) == len(layout.members):
            return [flags for key, member in layout.members for flags in _nested(member, mask[key], sizes)]
        if isinstance(mask, Mapping):
            raise ValueError(f"it has the keys {listing(mask)} instead of {listing(dict(layout.members))}")
    own = list(islice(sizes, layout.size))
    if mask is None:
        return [np.ones(size, bool) for size in own]
    if isinstance(layout, Array) and set(own) == {2} and not _is_nested(mask) and _ends_in(mask, layout.shape):
        return _switches(np.asarray(mask), layout.shape)
    leaves = _leaves(mask)
    if len(leaves) != len(own):
        raise ValueError(f"it has {len(leaves)} parts instead of {len(own)}")
    parts = [np.ones(size, bool) if leaf is None else _flags(leaf) for leaf, size in zip(leaves, own, strict=True)]
    for flags, size in zip(parts, own, strict=True):
        if flags.shape[-1:] != (size,):
            raise ValueError(f"a part with {size} values has a mask of shape {flags.shape}")
    return parts


def _leaves(mask: Any) -> list[Any]:
    if isinstance(mask, list | tuple) and _is_nested(mask):
        return [leaf for each in mask for leaf in _leaves(each)]
    return [mask]


def _ends_in(mask: Any, shape: tuple[int, ...]) -> bool:
    return bool(shape) and np.shape(mask)[-len(shape) :] == shape


def _switches(mask: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
    """MultiBinary's form: 0 holds a switch off, 1 holds it on, and 2 leaves it free."""
    if mask.dtype == bool or not np.isin(mask, (0, 1, 2)).all():
        raise ValueError("with one entry for each switch, 0 holds it off, 1 holds it on and 2 leaves it free")
    flat = mask.reshape(*mask.shape[: -len(shape)], -1)
    return list(np.moveaxis(np.stack([flat != 1, flat != 0], axis=-1), -2, 0))


def _flags(mask: Any) -> np.ndarray:
    array = np.asarray(mask)
    # A mask of 0 and -inf, as is added to logits, would otherwise be read the wrong way round.
    if array.dtype.kind != "b" and not (array.dtype.kind in "iuf" and _are_flags(array)):
        raise ValueError(f"a mask holds 1 or True for what is allowed and 0 or False for the rest, not {mask!r:.60}")
    return array.astype(bool, order="C")


def _are_flags(array: np.ndarray) -> bool:
    is_short = array.ndim == 1 and array.dtype.kind != "f"  # for which a list is five times as quick
    return min(array.tolist(), default=0) >= 0 if is_short else bool((array >= 0).all())
