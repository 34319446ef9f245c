"""The map layer: a sheet of neurons, their weights, and where there is room for another area."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from resonant.networks.kohonen.areas import growth_order, keep_out

MAX_WEIGHTS = 40_000_000  # 320 MB
FREE = -1


@dataclass(eq=False)
class Area:
    """A stored pattern and its place on the map. Change it through the memory."""

    number: int  # what `KohonenMemory.owners` holds for its neurons
    pattern: NDArray[np.float64]
    centre: tuple[int, int]
    radius: float = 0.0
    cells: NDArray[np.int64] = field(default_factory=lambda: np.empty((0, 2), np.int64), repr=False)

    @property
    def neurons(self) -> int:
        """How many of its neurons work; `cells` lists them."""
        return len(self.cells)


class Sheet:
    """Neurons in rows and columns. Each centre reserves the largest ellipse, so areas can grow and never meet."""

    def __init__(self, size: int, max_radius: float, random: np.random.Generator) -> None:
        self._random = random
        self._offsets, self._joining_radii = growth_order(max_radius)
        self._keep_out = keep_out(max_radius)
        self._margin = self._offsets.max(axis=0)
        self.least_shape = tuple(int(side) for side in 2 * self._margin + 1)
        self.weights = np.empty((0, 0, size))
        self.owners = np.empty((0, 0), np.int64)
        self.damaged = np.empty((0, 0), np.bool_)
        # How many centres forbid each place. It has a border as wide as they reach, for when the sheet grows.
        self._border = self._keep_out.max(axis=0)
        self._forbidden = np.zeros(2 * self._border, np.int8)

    def extend(self, shape: Sequence[int]) -> None:
        """Add free neurons with random weights below and to the right."""
        rows, columns, size = self.weights.shape
        if shape[0] * shape[1] * size > MAX_WEIGHTS:
            raise ValueError(
                f"a map of {shape[0]} x {shape[1]} neurons with {size} weights each is over the limit of "
                f"{MAX_WEIGHTS:,} weights; fix a smaller shape, which evicts when full, or lower max_radius"
            )
        weights = self._random.random((*shape, size))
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

    def set_radius(self, area: Area, radius: float) -> None:
        """Train the neurons that join an area; give those that leave it random weights again."""
        old, new = bisect(self._joining_radii, area.radius), bisect(self._joining_radii, radius)
        area.radius = radius
        if new != old:
            cells = self._offsets + area.centre
            changing = tuple(cells[min(old, new) : max(old, new)].T)
            # Where equations 3 and 4 lead: with alpha_0 = 0.5 and T = 100, they leave 1e-13 of a weight's error.
            self.weights[changing] = area.pattern if new > old else self._random.random((old - new, len(area.pattern)))
            self.owners[changing] = area.number if new > old else FREE
            area.cells = cells[:new][~self.damaged[tuple(cells[:new].T)]]
