"""Saved arrays. Each is declared once, and that declaration serves for writing it and for checking it when read."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

LARGEST = float(np.finfo(float).max)


class Saved(NamedTuple):
    """An array, or a view into one, and the range of its numbers. They are finite unless a bound is infinite."""

    array: np.ndarray
    low: float = -LARGEST
    high: float = LARGEST


def columns(prefix: str, records: np.ndarray, **bounds: tuple[float, float]) -> dict[str, Saved]:
    """Each field of a record array, with the bounds given under its name."""
    return {f"{prefix}.{name}": Saved(records[name], *bounds.get(name, ())) for name in records.dtype.names or ()}


class Arrays:
    """Arrays from a file. Each is checked as it is taken, because kernels trust what they are given."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = arrays

    def rows(self, name: str) -> int:
        return len(self._named(name))

    def fill(self, declared: Mapping[str, Saved]) -> None:
        """Copy into each declared array, which already has its type and shape."""
        for name, (array, low, high) in declared.items():
            array[...] = self.take(name, array.dtype, array.shape, low, high)

    def take(
        self, name: str, dtype: DTypeLike, shape: tuple[int | None, ...], low: float = -LARGEST, high: float = LARGEST
    ) -> np.ndarray:
        """A copy of the array. None in the shape is any length."""
        array = self._named(name)
        fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
        if array.dtype != dtype or not fits:
            raise ValueError(f"{name} is {array.dtype} of shape {array.shape}, not {np.dtype(dtype)} of shape {shape}")
        if array.size and not low <= array.min().item() <= array.max().item() <= high:
            raise ValueError(f"{name} holds numbers that are out of range")
        return array.copy()

    def _named(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            raise ValueError(f"the array {name} is missing")
        return self._arrays[name]
