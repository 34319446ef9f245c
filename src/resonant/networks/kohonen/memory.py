"""The associative memory: storing and recalling patterns (Osana, section 2)."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resonant.messages import whole_number
from resonant.networks.kohonen.areas import FIRST_RADIUS, MAX_RADIUS, MIN_RADIUS
from resonant.networks.kohonen.sheet import FREE, Sheet

Vector = NDArray[np.float64]

# Equations 3 and 4 with alpha_0 = 0.5 and T = 100: the share of a weight's error that outlasts all T updates.
_ERROR_LEFT = float(np.prod(1 - 0.5 * (100 - np.arange(100)) / 100))
_DECIMALS = 9  # values that agree to this many decimals are the same (theta^t)
_MAX_VALUE = 1e9
_MAX_INDEXES = 16


@dataclass(eq=False)
class Area:
    """A stored pattern and its place on the map. Change it through the memory."""

    number: int  # what `KohonenMemory.owners` holds for its neurons
    pattern: Vector
    centre: tuple[int, int]
    radius: float = 0.0
    cells: NDArray[np.int64] = field(default_factory=lambda: np.empty((0, 2), np.int64), repr=False)

    @property
    def neurons(self) -> int:
        """How many of its neurons work; `cells` lists them."""
        return len(self.cells)


class KohonenMemory:
    """Stores each pattern in an elliptical area of a map, and recalls it as often as that area is large.

    Args:
        size: Units in a pattern.
        shape: Rows and columns of a map that never grows, and evicts its smallest area when full.
            By default the map grows instead.
        binary: Patterns hold only 0 and 1, and recall thresholds its output (equation 8).
        max_radius: The long radius at which an area stops growing.
        tolerance: How near a cue's unit must be to a weight to agree with it (theta^d of equation 7).
        threshold: The share of a cue's units that a neuron must exceed to fire (theta^map of equation 6).
            By default only the neurons that agree best fire, provided that is on over half of the units.
        seed: Makes the map and its recalls repeatable.
    """

    def __init__(
        self,
        size: int,
        *,
        shape: tuple[int, int] | None = None,
        binary: bool = False,
        max_radius: float = MAX_RADIUS,
        tolerance: float | None = None,
        threshold: float | None = None,
        seed: int | None = None,
    ) -> None:
        self.size, self.binary, self._fixed = whole_number("size", size, least=1), binary, shape is not None
        self.max_radius = _within("max_radius", max_radius, MIN_RADIUS, 30)
        self.tolerance = (0.5 if binary else 0.1) if tolerance is None else _within("tolerance", tolerance, 1e-6, 1e9)
        self.threshold = None if threshold is None else _within("threshold", threshold, 0, 1 - 1e-9)
        self._random = np.random.default_rng(seed)
        self._sheet = Sheet((0, 0), self.size, self.max_radius, self._random)
        least = self._sheet.least_shape
        if shape is not None and not (
            np.shape(shape) == (2,)
            and all(isinstance(n, int | np.integer) and n >= m for n, m in zip(shape, least, strict=True))
        ):
            raise ValueError(f"shape must be (rows, columns), at least {least} to hold one area, not {shape!r}")
        self._sheet.extend((2 * least[0], 2 * least[1]) if shape is None else shape)
        self._areas: dict[int, Area] = {}
        self._stored = 0
        # For each set of units that cues have supplied: the areas by their values on those units.
        self._indexes: dict[bytes, dict[bytes, list[Area]]] = {}

    def __len__(self) -> int:
        return len(self._areas)

    @property
    def areas(self) -> list[Area]:
        """The stored patterns, oldest first."""
        return list(self._areas.values())

    @property
    def weights(self) -> Vector:
        """Every neuron's weights, as rows x columns x units; read-only."""
        return _read_only(self._sheet.weights)

    @property
    def owners(self) -> NDArray[np.int64]:
        """The number of the area that each neuron belongs to, or -1; read-only."""
        return _read_only(self._sheet.owners)

    def store(self, pattern: ArrayLike, radius: float | None = None) -> Area:
        """Learn a pattern in a new area, leaving the others as they are. A known pattern keeps the area that it has."""
        values = self._checked(pattern, whole=True)
        radius = min(FIRST_RADIUS, self.max_radius) if radius is None else radius
        _within("radius", radius, MIN_RADIUS, self.max_radius)
        if known := self._exact(values):
            return known[0]
        while (centre := self._sheet.nearest_site(values)) is None:
            self._make_room()
        area = self._areas[self._stored] = Area(self._stored, _read_only(values), centre)
        self._stored += 1
        self._sheet.reserve(centre, +1)
        self._set_radius(area, radius)
        for supplied, index in self._indexes.items():
            index.setdefault(_key(values, supplied), []).append(area)
        return area

    def resize(self, pattern: ArrayLike, change: float) -> Area | None:
        """Add `change` to a stored pattern's radii, up to `max_radius`. Below 1 the area is released, giving None."""
        area = self._area_of(pattern)
        radius = min(round(area.radius + _within("change", change, -math.inf, math.inf), 12), self.max_radius)
        if radius < MIN_RADIUS:
            self.release(pattern)
            return None
        self._set_radius(area, radius)
        return area

    def release(self, pattern: ArrayLike) -> None:
        """Forget a stored pattern and free its neurons."""
        area = self._area_of(pattern)
        self._set_radius(area, 0.0)
        self._sheet.reserve(area.centre, -1)
        del self._areas[area.number]
        for supplied, index in self._indexes.items():
            key = _key(area.pattern, supplied)
            index[key].remove(area)
            if not index[key]:
                del index[key]

    def damage(self, share: float) -> None:
        """Destroy each neuron with this probability. It never fires again."""
        self._sheet.damaged |= self._random.random(self.owners.shape) < _within("share", share, 0, 1)
        for area in self._areas.values():
            self._set_radius(area, area.radius)

    def recall(self, cue: ArrayLike) -> Vector | None:
        """The pattern of one neuron, drawn from those that fire (equation 5), or None if none does.

        A cue has None or NaN for the units that it leaves open.
        """
        groups = self._firing(self._checked(cue))
        if not groups:
            return None
        winner = int(self._random.integers(sum(map(len, groups))))
        for cells in groups:
            if winner < len(cells):
                break
            winner -= len(cells)
        weights = self._sheet.weights[tuple(cells[winner])]
        return (weights >= 0.5).astype(np.float64) if self.binary else weights.copy()  # equations 8 and 9

    def probabilities(self, cue: ArrayLike) -> dict[Area, float]:
        """The chance that `recall` answers this cue from each area."""
        cells = [cell for group in self._firing(self._checked(cue)) for cell in group]
        counts = Counter(int(self._sheet.owners[tuple(cell)]) for cell in cells)
        return {self._areas[number]: count / len(cells) for number, count in counts.items()}

    def scan(self, cue: ArrayLike) -> NDArray[np.bool_]:
        """Which neurons fire, found neuron by neuron (equations 6 and 7). Free and damaged neurons never do."""
        values, sheet = self._checked(cue), self._sheet
        supplied = ~np.isnan(values)
        working = (sheet.owners != FREE) & ~sheet.damaged
        weights = sheet.weights[working][:, supplied]
        agreement = (np.abs(weights - values[supplied]) < self.tolerance).mean(axis=1)
        if self.threshold is not None:
            fires = agreement > self.threshold
        elif not (fires := (_rounded(weights) == _rounded(values[supplied])).all(axis=1)).any():
            fires = (agreement == agreement.max(initial=0)) & (agreement > 0.5)
        working[working] = fires
        return working

    def _firing(self, cue: Vector) -> list[NDArray[np.int64]]:
        """The cells of the neurons that `scan` finds, in groups; from the index if the cue is exact."""
        if self.threshold is None and (groups := [area.cells for area in self._exact(cue) if area.neurons]):
            return groups
        cells = np.argwhere(self.scan(cue))
        return [cells] if len(cells) else []

    def _exact(self, cue: Vector) -> list[Area]:
        supplied = (~np.isnan(cue)).tobytes()
        index = self._indexes.pop(supplied, None)
        if index is None:
            index = {}
            for area in self._areas.values():
                index.setdefault(_key(area.pattern, supplied), []).append(area)
        self._indexes[supplied] = index  # at the end, so that the least recently used goes first
        if len(self._indexes) > _MAX_INDEXES:
            del self._indexes[next(iter(self._indexes))]
        return index.get(_key(cue, supplied), [])

    def _area_of(self, pattern: ArrayLike) -> Area:
        if not (known := self._exact(self._checked(pattern, whole=True))):
            raise ValueError("that pattern is not in the memory; store it first")
        return known[0]

    def _set_radius(self, area: Area, radius: float) -> None:
        """Train the neurons that join an area; give those that leave it random weights again."""
        sheet = self._sheet
        old, new = sheet.cells(area.centre, area.radius), sheet.cells(area.centre, radius)
        joining, leaving = tuple(new[len(old) :].T), tuple(old[len(new) :].T)
        trained = area.pattern + _ERROR_LEFT * (sheet.weights[joining] - area.pattern)
        # Training has converged, so drop what is left, which would show as 1e-14 in place of 0.
        sheet.weights[joining] = np.where(np.isclose(trained, area.pattern), area.pattern, trained)
        sheet.weights[leaving] = self._random.random((len(leaving[0]), self.size))
        sheet.owners[joining], sheet.owners[leaving] = area.number, FREE
        area.radius, area.cells = radius, new[~sheet.damaged[tuple(new.T)]]

    def _make_room(self) -> None:
        if self._fixed:
            self.release(min(self._areas.values(), key=lambda area: area.radius).pattern)
            return
        rows, columns = self.owners.shape
        more = max(self._sheet.least_shape[0], rows // 16)
        self._sheet.extend((rows + more, columns) if 4 * rows < 3 * columns else (rows, columns + more))

    def _checked(self, given: ArrayLike, *, whole: bool = False) -> Vector:
        name = "pattern" if whole else "cue"
        try:
            values = np.array(given, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"a {name} must be a flat sequence of {self.size} numbers") from error
        if values.shape != (self.size,):
            raise ValueError(f"a {name} must be a flat sequence of {self.size} numbers, not of shape {values.shape}")
        if np.isnan(values).all():
            raise ValueError(f"the {name} gives no unit; give at least one number")
        wrong = ~(np.abs(values) <= _MAX_VALUE) if whole else np.abs(values) > _MAX_VALUE
        if whole and self.binary:
            wrong = (values != 0) & (values != 1)
        if wrong.any():
            expected = "0 or 1" if whole and self.binary else f"a number within {_MAX_VALUE:g} of zero"
            raise ValueError(f"unit {wrong.argmax()} of the {name} is {values[wrong.argmax()]}; it must be {expected}")
        return values


def _rounded(values: Vector) -> Vector:
    return values.round(_DECIMALS) + 0.0  # adding zero turns -0.0, which has other bytes, into 0.0


def _key(values: Vector, supplied: bytes) -> bytes:
    return _rounded(values[np.frombuffer(supplied, np.bool_)]).tobytes()


def _read_only(array: NDArray) -> NDArray:
    view = array.view()
    view.flags.writeable = False
    return view


def _within(name: str, value: Any, low: float, high: float) -> float:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low:g} to {high:.10g}, not {value!r}")
    return float(value)
