"""The map layer: a sheet of neurons, their weights, and where there is room for another area."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from resonant.networks.kohonen.areas import growth_order, keep_out

MAX_WEIGHTS = 40_000_000  # 320 MB
FREE = -1


class Sheet:
    """Neurons in rows and columns. Each centre reserves the largest ellipse, so areas can grow and never meet."""

    def __init__(self, shape: tuple[int, int], size: int, max_radius: float, random: np.random.Generator) -> None:
        self.random = random
        self.offsets, self.joining_radii = growth_order(max_radius)
        self._keep_out = keep_out(max_radius)
        self._margin = self.offsets.max(axis=0)
        self.least_shape = tuple(int(side) for side in 2 * self._margin + 1)
        self.weights = np.empty((0, 0, size))
        self.owners = np.empty((0, 0), np.int64)
        self.damaged = np.empty((0, 0), np.bool_)
        # How many centres forbid each place. It has a border as wide as they reach, for when the sheet grows.
        self._border = self._keep_out.max(axis=0)
        self._forbidden = np.zeros(2 * self._border, np.int8)
        self.extend(shape)

    def extend(self, shape: tuple[int, int]) -> None:
        """Add free neurons with random weights below and to the right."""
        rows, columns, size = self.weights.shape
        if shape[0] * shape[1] * size > MAX_WEIGHTS:
            raise ValueError(
                f"a map of {shape[0]} x {shape[1]} neurons with {size} weights each is over the limit of "
                f"{MAX_WEIGHTS:,} weights; fix a smaller shape, which evicts when full, or lower max_radius"
            )
        weights = self.random.random((*shape, size))
        weights[:rows, :columns] = self.weights
        self.weights = weights
        padding = ((0, shape[0] - rows), (0, shape[1] - columns))
        self.owners = np.pad(self.owners, padding, constant_values=FREE)
        self.damaged = np.pad(self.damaged, padding)
        self._forbidden = np.pad(self._forbidden, padding)

    def nearest_site(self, pattern: NDArray[np.float64]) -> tuple[int, int] | None:
        """Equation 1: of the neurons with room for an area around them, the one whose weights are nearest."""
        top, left = self._border + self._margin
        inner = self._forbidden[top:-top, left:-left] == 0
        rows, columns = np.divmod(np.flatnonzero(inner), inner.shape[1]) + self._margin[:, None]
        if not len(rows):
            return None
        gaps = self.weights[rows, columns] - pattern
        best = np.einsum("ij,ij->i", gaps, gaps).argmin()
        return int(rows[best]), int(columns[best])

    def reserve(self, centre: tuple[int, int], change: int) -> None:
        """Claim (+1) or give up (-1) the room around a centre."""
        self._forbidden[tuple((self._keep_out + self._border + centre).T)] += change

    def cells(self, centre: tuple[int, int], radius: float) -> NDArray[np.int64]:
        """The (row, column) of each neuron in an ellipse, from the centre outwards."""
        return self.offsets[: np.searchsorted(self.joining_radii, radius, "right")] + centre
