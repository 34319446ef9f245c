"""Where each number sits in an observation or action: the way between Gymnasium's nested values and flat lists."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np


class Layout:
    def read(self, value: Any) -> list[float]:
        raise NotImplementedError

    def read_batch(self, values: Any) -> np.ndarray:
        """One row for each value of a batch that is stacked as Gymnasium's vector environments do it."""
        raise NotImplementedError

    def is_batch(self, value: Any) -> bool:
        raise NotImplementedError

    def write(self, numbers: Iterator[float]) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Array(Layout):
    shape: tuple[int, ...]
    dtype: str

    @cached_property
    def _precision(self) -> np.dtype:
        # Whole numbers are read as floats too, so that a NaN or a fraction is seen and not cast away.
        return np.dtype(np.float32 if self.dtype == "float32" else np.float64)

    def read(self, value: Any) -> list[float]:
        array = np.asarray(value, self._precision)
        if array.shape != self.shape:
            raise ValueError(f"it has shape {array.shape} instead of {self.shape}")
        return array.ravel().tolist()

    def read_batch(self, values: Any) -> np.ndarray:
        array = np.asarray(values, self._precision)
        if array.shape[1:] != self.shape:
            raise ValueError(f"it has shape {array.shape} instead of {self.shape} or a batch of that")
        return array.reshape(len(array), prod(self.shape))

    def is_batch(self, value: Any) -> bool:
        return np.asarray(value).ndim > len(self.shape)

    def write(self, numbers: Iterator[float]) -> Any:
        return np.fromiter(numbers, self.dtype, prod(self.shape)).reshape(self.shape)


@dataclass(frozen=True)
class Number(Layout):
    """A Discrete value. With `digits`, it packs several features, the most significant first."""

    digits: tuple[int, ...] = ()

    def read(self, value: Any) -> list[float]:
        return self._unpack(float(value)) if self.digits else [float(value)]

    def read_batch(self, values: Any) -> np.ndarray:
        return np.column_stack(self._unpack(Array((), "int64").read_batch(values)[:, 0]))

    def is_batch(self, value: Any) -> bool:
        return not isinstance(value, int) and np.ndim(value) > 0

    def write(self, numbers: Iterator[float]) -> Any:
        return int(next(numbers))

    def _unpack(self, number: Any) -> list[Any]:
        lower = []
        for base in self.digits[:0:-1]:
            number, digit = divmod(number, base)
            lower.append(digit)
        return [number, *reversed(lower)]


@dataclass(frozen=True)
class Group(Layout):
    """A Dict, or a Tuple (whose keys are its positions)."""

    members: tuple[tuple[str | int, Layout], ...]
    is_dict: bool

    def read(self, value: Any) -> list[float]:
        if len(value) != len(self.members):
            raise ValueError(f"it has {len(value)} parts instead of {len(self.members)}")
        numbers = []
        try:
            for key, member in self.members:
                numbers += member.read(value[key])
        except ValueError as error:
            raise ValueError(f"at {key!r}, {error}") from None
        return numbers

    def read_batch(self, values: Any) -> np.ndarray:
        return np.hstack([member.read_batch(values[key]) for key, member in self.members])

    def is_batch(self, value: Any) -> bool:
        key, member = self.members[0]
        return member.is_batch(value[key])

    def write(self, numbers: Iterator[float]) -> Any:
        parts = {key: member.write(numbers) for key, member in self.members}
        return parts if self.is_dict else tuple(parts.values())


@dataclass(frozen=True)
class Rounded(Layout):
    """Another layout, with the marked numbers rounded to single precision as a rule file's header declares."""

    inner: Layout
    single: tuple[bool, ...]

    def read(self, value: Any) -> list[float]:
        return self._round(np.array(self.inner.read(value))).tolist()

    def read_batch(self, values: Any) -> np.ndarray:
        return self._round(self.inner.read_batch(values))

    def is_batch(self, value: Any) -> bool:
        return self.inner.is_batch(value)

    def _round(self, numbers: np.ndarray) -> np.ndarray:
        return np.where(self.single, numbers.astype(np.float32), numbers)
