"""Where each number sits in an observation or action: the way between Gymnasium's nested values and flat lists."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np


class Layout:
    @property
    def size(self) -> int:
        """How many numbers it holds."""
        raise NotImplementedError

    def read(self, value: Any) -> list[float]:
        raise NotImplementedError

    def read_batch(self, values: Any) -> np.ndarray:
        """One row for each value of a batch that is stacked as Gymnasium's vector environments do it."""
        raise NotImplementedError

    def is_batch(self, value: Any) -> bool:
        raise NotImplementedError

    def write(self, numbers: np.ndarray) -> Any:
        raise NotImplementedError

    def write_batch(self, rows: np.ndarray) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Array(Layout):
    shape: tuple[int, ...]
    dtype: str

    @property
    def size(self) -> int:
        return prod(self.shape)

    @cached_property
    def _precision(self) -> np.dtype:
        # Whole numbers are read as floats too, so that a NaN or a fraction is seen and not cast away.
        return np.dtype(np.float32 if self.dtype == "float32" else np.float64)

    def read(self, value: Any) -> list[float]:
        array = np.asarray(value, self._precision)
        if array.shape != self.shape:
            raise ValueError(f"it has shape {array.shape} instead of {self.shape}")
        return (array if array.ndim == 1 else array.ravel()).tolist()

    def read_batch(self, values: Any) -> np.ndarray:
        array = np.asarray(values, self._precision)
        if array.shape[1:] != self.shape:
            raise ValueError(f"it has shape {array.shape} instead of {self.shape} or a batch of that")
        return array.reshape(len(array), prod(self.shape))

    def is_batch(self, value: Any) -> bool:
        return np.asarray(value).ndim > len(self.shape)

    def write(self, numbers: np.ndarray) -> Any:
        array = numbers.astype(self.dtype)
        return array if len(self.shape) == 1 else array.reshape(self.shape)

    def write_batch(self, rows: np.ndarray) -> Any:
        return rows.astype(self.dtype).reshape(len(rows), *self.shape)


@dataclass(frozen=True)
class Number(Layout):
    """A Discrete value. With `digits`, it packs several features, the most significant first."""

    digits: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return len(self.digits) or 1

    def read(self, value: Any) -> list[float]:
        return self._unpack(float(value)) if self.digits else [float(value)]

    def read_batch(self, values: Any) -> np.ndarray:
        return np.column_stack(self._unpack(Array((), "int64").read_batch(values)[:, 0]))

    def is_batch(self, value: Any) -> bool:
        return not isinstance(value, int) and np.ndim(value) > 0

    def write(self, numbers: np.ndarray) -> Any:
        return int(numbers[0])

    def write_batch(self, rows: np.ndarray) -> Any:
        return rows[:, 0].astype(np.int64)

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

    @property
    def size(self) -> int:
        return sum(member.size for _, member in self.members)

    def places(self) -> Iterator[tuple[str | int, Layout, slice]]:
        """Each member's key and layout, and where its numbers are."""
        start = 0
        for key, member in self.members:
            yield key, member, slice(start, start := start + member.size)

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
        """A batch is a tuple or dict with one column for each member, or else a list of whole values."""
        if isinstance(values, Mapping) or (isinstance(values, tuple) and self._could_be_columns(values)):
            return self._read_columns(values)
        if not self._could_be_columns(values) or all(isinstance(row, tuple) for row in values):
            return self._read_rows(values)
        readings = []
        for read in self._read_columns, self._read_rows:
            with suppress(ValueError, TypeError, LookupError):
                readings.append(read(values))
        if len(readings) == 2 and not np.array_equal(readings[0], readings[1]):
            raise ValueError("this batch can be read two ways; give a list of tuples, or a tuple of columns")
        return readings[0] if readings else self._read_rows(values)

    def is_batch(self, value: Any) -> bool:
        if isinstance(value, Mapping) or (isinstance(value, tuple) and self._could_be_columns(value)):
            key, member = self.members[0]
            return member.is_batch(value[key])  # type: ignore[index]
        with suppress(ValueError, TypeError, LookupError):
            self.read(value)
            return False
        return isinstance(value, list | tuple | np.ndarray) and len(value) > 0 and not np.isscalar(value[0])

    def write(self, numbers: np.ndarray) -> Any:
        parts = {key: member.write(numbers[place]) for key, member, place in self.places()}
        return parts if self.is_dict else tuple(parts.values())

    def write_batch(self, rows: np.ndarray) -> Any:
        parts = {key: member.write_batch(rows[:, place]) for key, member, place in self.places()}
        return parts if self.is_dict else tuple(parts.values())

    def _could_be_columns(self, values: Any) -> bool:
        return not self.is_dict and len(values) == len(self.members)

    def _read_columns(self, values: Any) -> np.ndarray:
        return np.hstack([member.read_batch(values[key]) for key, member in self.members])

    def _read_rows(self, values: Any) -> np.ndarray:
        return np.array([self.read(row) for row in values]).reshape(-1, self.size)


@dataclass(frozen=True)
class Rounded(Layout):
    """Another layout, with the marked numbers rounded to single precision as a rule file's header declares."""

    inner: Layout
    single: tuple[bool, ...]

    @property
    def size(self) -> int:
        return self.inner.size

    def read(self, value: Any) -> list[float]:
        return self._round(np.array(self.inner.read(value))).tolist()

    def read_batch(self, values: Any) -> np.ndarray:
        return self._round(self.inner.read_batch(values))

    def is_batch(self, value: Any) -> bool:
        return self.inner.is_batch(value)

    def _round(self, numbers: np.ndarray) -> np.ndarray:
        return np.where(self.single, numbers.astype(np.float32), numbers)
