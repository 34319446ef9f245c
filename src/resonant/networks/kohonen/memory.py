"""The associative memory: storing and recalling patterns (Osana, section 2)."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resonant.messages import number_within, whole_number
from resonant.networks.kohonen.areas import FIRST_RADIUS, MAX_RADIUS, MIN_RADIUS
from resonant.networks.kohonen.sheet import FREE, Area, Sheet
from resonant.storage.arrays import Arrays, Saved

Vector = NDArray[np.float64]

DECIMALS = 9  # values that agree to this many decimals are the same (theta^t)
MAX_VALUE = 1e9  # far short of where squared distances overflow
MAX_INDEXES = 16  # each one costs memory, and time at every store


class Cue(NamedTuple):
    """A cue or a pattern that has been checked, and so is quick to use again."""

    values: Vector
    supplied: bytes  # a flag for each unit
    key: bytes  # the values of those units


class KohonenMemory:
    """Stores each pattern in an elliptical area of a map, and recalls it as often as that area is large.

    Args:
        size: Units in a pattern.
        shape: Rows and columns of a map that never grows, and evicts its smallest area when full.
            By default the map grows instead.
        binary: Patterns hold only 0 and 1, and recall thresholds its output (equation 8).
        max_radius: The long radius at which an area stops growing.
        tolerance: How near a cue's unit must be to a weight to agree with it (theta^d of equation 7).
            At 0, only exact matches fire.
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
        self.max_radius = number_within("max_radius", max_radius, MIN_RADIUS, 30)
        self.tolerance = (
            (0.5 if binary else 0.1) if tolerance is None else number_within("tolerance", tolerance, 0, 1e9)
        )
        self.threshold = None if threshold is None else number_within("threshold", threshold, 0, 1 - 1e-9)
        self._random = np.random.Generator(np.random.SFC64(seed))  # its state is an array, so it is plain to save
        self._sheet = Sheet(self.size, self.max_radius, self._random)
        least = self._sheet.least_shape
        if shape is not None and (np.shape(shape) != (2,) or np.less(shape, least).any()):
            raise ValueError(f"shape must be (rows, columns), at least {least} to hold one area, not {shape!r}")
        self._sheet.extend((2 * least[0], 2 * least[1]) if shape is None else [whole_number("shape", n) for n in shape])
        self._areas: dict[int, Area] = {}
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
        checked = self.cue(pattern, whole=True)
        radius = min(FIRST_RADIUS, self.max_radius) if radius is None else radius
        number_within("radius", radius, MIN_RADIUS, self.max_radius)
        if known := self.find(checked):
            return known[0]
        while (centre := self._sheet.nearest_site(checked.values)) is None:
            self._make_room()
        return self._place(checked.values, centre, radius)

    def resize(self, pattern: ArrayLike | Area, change: float) -> Area | None:
        """Add `change` to a stored pattern's radii, up to `max_radius`. Below 1 the area is released, giving None."""
        area = self._area_of(pattern)
        radius = min(round(area.radius + number_within("change", change, -math.inf, math.inf), 12), self.max_radius)
        if radius < MIN_RADIUS:
            self.release(area)
            return None
        self._sheet.set_radius(area, radius)
        return area

    def release(self, pattern: ArrayLike | Area) -> None:
        """Forget a stored pattern and free its neurons."""
        area = self._area_of(pattern)
        self._sheet.set_radius(area, 0.0)
        self._sheet.reserve(area.centre, -1)
        del self._areas[area.number]
        for supplied, index in self._indexes.items():
            key = _key(area.pattern, supplied)
            index[key].remove(area)
            if not index[key]:
                del index[key]

    def damage(self, share: float) -> None:
        """Destroy each neuron with this probability. It never fires again."""
        share = number_within("share", share, 0, 1)
        self._sheet.damaged |= self._random.random(self.owners.shape) < share
        for area in self._areas.values():
            area.cells = area.cells[~self._sheet.damaged[tuple(area.cells.T)]]

    def recall(self, cue: ArrayLike | Cue, where: Callable[[Area], Any] | None = None) -> Vector | None:
        """The pattern of one neuron, drawn from those that fire (equation 5), or None if none does.

        A cue has None or NaN for the units that it leaves open. Only areas that pass `where` may answer.
        """
        groups = [area.cells for area in self._firing(cue) if where is None or where(area)]
        winner = int(self._random.random() * sum(map(len, groups)))
        for cells in groups:
            if winner < len(cells):
                weights = self._sheet.weights[cells[winner, 0], cells[winner, 1]]
                return (weights >= 0.5).astype(np.float64) if self.binary else weights.copy()  # equations 8 and 9
            winner -= len(cells)
        return None

    def probabilities(self, cue: ArrayLike | Cue) -> dict[Area, float]:
        """The chance that `recall` answers this cue from each area."""
        areas = self._firing(cue)
        total = sum(area.neurons for area in areas)
        return {area: area.neurons / total for area in areas}

    def scan(self, cue: ArrayLike | Cue) -> NDArray[np.bool_]:
        """Which neurons fire, found neuron by neuron (equations 6 and 7). Free and damaged neurons never do."""
        values, sheet = self.cue(cue).values, self._sheet
        supplied = ~np.isnan(values)
        working = (sheet.owners != FREE) & ~sheet.damaged
        weights = sheet.weights[working][:, supplied]
        exact = _rounded(weights) == _rounded(values[supplied])
        agreement = (exact | (np.abs(weights - values[supplied]) < self.tolerance)).mean(axis=1)
        if self.threshold is not None:
            fires = agreement > self.threshold
        elif not (fires := exact.all(axis=1)).any() and self.tolerance:
            fires = (agreement == agreement.max(initial=0)) & (agreement > 0.5)
        working[working] = fires
        return working

    def find(self, cue: ArrayLike | Cue) -> list[Area]:
        """The areas that match a cue exactly, in a time that does not depend on the map's size."""
        _, supplied, key = self.cue(cue)
        if (index := self._indexes.get(supplied)) is None:
            index = {}
            for area in self._areas.values():
                index.setdefault(_key(area.pattern, supplied), []).append(area)
            self._indexes = dict([(supplied, index), *self._indexes.items()][:MAX_INDEXES])
        return list(index.get(key, ()))

    def cue(self, given: Any, *, whole: bool = False) -> Cue:
        """Check a cue, or a `whole` pattern."""
        if type(given) is Cue and not whole:
            return given
        name = "pattern" if whole else "cue"
        try:
            values = np.array(given, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"a {name} must be a flat sequence of {self.size} numbers") from error
        if values.shape != (self.size,):
            raise ValueError(f"a {name} must be a flat sequence of {self.size} numbers, not of shape {values.shape}")
        if not (supplied := ~np.isnan(values)).any():
            raise ValueError(f"the {name} gives no unit; give at least one number")
        wrong, expected = ~(np.abs(values) <= MAX_VALUE) & (supplied | whole), f"a number within {MAX_VALUE:g} of zero"
        if whole and self.binary:
            wrong, expected = (values != 0) & (values != 1), "0 or 1"
        if wrong.any():
            raise ValueError(f"unit {wrong.argmax()} of the {name} is {values[wrong.argmax()]}; it must be {expected}")
        return Cue(values, supplied.tobytes(), _key(values, supplied.tobytes()))

    def saved(self) -> dict[str, Saved]:
        """The whole map. An area's pattern is the weights of its centre."""
        centres = np.array([area.centre for area in self.areas], np.int64).reshape(-1, 2)
        return self._declared(centres, np.array([area.radius for area in self.areas], float))

    def _declared(self, centres: NDArray[np.int64], radii: Vector) -> dict[str, Saved]:
        return {
            "memory.weights": Saved(self._sheet.weights, -MAX_VALUE, MAX_VALUE),
            "memory.damaged": Saved(self._sheet.damaged),
            "memory.centres": Saved(centres, 0, MAX_VALUE),
            "memory.radii": Saved(radii, MIN_RADIUS, self.max_radius),
            "memory.random": Saved(self._random.bit_generator.state["state"]["state"]),
        }

    def restore(self, arrays: Arrays) -> None:
        """Undo `saved` on a new memory."""
        self._sheet.extend(arrays.take("memory.damaged", bool, (None, None)).shape)
        count, generator = arrays.rows("memory.radii"), self._random.bit_generator
        arrays.fill(saved := self._declared(centres := np.zeros((count, 2), np.int64), radii := np.zeros(count)))
        generator.state = {**generator.state, "state": {"state": saved["memory.random"].array}}
        for (row, column), radius in zip(centres.tolist(), radii.tolist(), strict=True):
            self._place(self._sheet.weights[row, column].copy(), (row, column), radius)

    def _firing(self, cue: ArrayLike | Cue) -> list[Area]:
        """The areas whose neurons `scan` finds; from the index if the cue is exact."""
        cue = self.cue(cue)
        if self.threshold is None and ((areas := [a for a in self.find(cue) if len(a.cells)]) or not self.tolerance):
            return areas
        return [self._areas[number] for number in np.unique(self._sheet.owners[self.scan(cue)])]

    def _area_of(self, pattern: Any) -> Area:
        if isinstance(pattern, Area) and self._areas.get(pattern.number) is pattern:
            return pattern
        if isinstance(pattern, Area) or not (known := self.find(self.cue(pattern, whole=True))):
            raise ValueError("that pattern is not in the memory; store it first")
        return known[0]

    def _place(self, pattern: Vector, centre: tuple[int, int], radius: float) -> Area:
        number = next(reversed(self._areas), -1) + 1
        area = self._areas[number] = Area(number, _read_only(pattern), centre)
        self._sheet.reserve(centre, +1)
        self._sheet.set_radius(area, radius)
        for supplied, index in self._indexes.items():
            index.setdefault(_key(pattern, supplied), []).append(area)
        return area

    def _make_room(self) -> None:
        if self._fixed:
            self.release(min(self._areas.values(), key=lambda area: area.radius))
            return
        rows, columns = self.owners.shape
        more = max(self._sheet.least_shape[0], rows // 16)  # a small step, as storing searches all the free neurons
        self._sheet.extend((rows + more, columns) if 4 * rows < 3 * columns else (rows, columns + more))


def _rounded(values: Vector) -> Vector:
    return values.round(DECIMALS) + 0.0  # adding zero turns -0.0, which has other bytes, into 0.0


def _key(values: Vector, supplied: bytes) -> bytes:
    return _rounded(values[np.frombuffer(supplied, np.bool_)]).tobytes()


def _read_only(array: NDArray) -> NDArray:
    view = array.view()
    view.flags.writeable = False
    return view
