"""Each feature cut into cells at round numbers, so that a condition is a set of cells."""

from collections.abc import Iterable
from itertools import pairwise
from math import floor, inf, log10

import numpy as np

from resonant.rules.rule import Condition
from resonant.rules.spans import below, nearest, tidy
from resonant.spaces.features import Feature, Features

QUANTILES = 96  # cuts that follow where the states lie
EVEN_STEPS = 32  # cuts that cover the thin tails too
MAX_CATEGORY_CELLS = 4096  # every move of the search scans them all


class Grid:
    """The cells of all features are numbered in one run; a feature's begin at its entry of `starts`."""

    def __init__(self, features: Features, states: np.ndarray) -> None:
        self.features = features
        cuts = [_cuts(feature, column) for feature, column in zip(features, states.T, strict=True)]
        self.floors = np.array([value for some in cuts for value in (-inf, *(cut for cut, _ in some))])
        self.coarseness = np.array([value for some in cuts for value in (inf, *(place for _, place in some))])
        self.starts = np.cumsum([0, *(len(some) + 1 for some in cuts)])
        self.ordered = np.array([feature.kind != "category" for feature in features])
        self.owners = np.repeat(np.arange(len(features)), np.diff(self.starts))  # each cell's feature
        # Complex numbers sort by their real part first, so one bisection serves all features.
        self._keys = self.owners + 1j * np.nan_to_num(self.floors)
        self._adjoining = (self.owners[1:] == self.owners[:-1]) & self.ordered[self.owners[1:]]

    def __len__(self) -> int:
        return len(self.floors)

    def cells(self, states: np.ndarray) -> np.ndarray:
        """The cell of each feature of each state."""
        return self._keys.searchsorted(np.arange(states.shape[-1]) + 1j * states, side="right") - 1

    def of(self, feature: int) -> slice:
        return slice(self.starts[feature], self.starts[feature + 1])

    def constrained(self, boxes: np.ndarray) -> np.ndarray:
        """For each box and feature, whether the box leaves out any of the feature's cells."""
        return ~np.logical_and.reduceat(boxes, self.starts[:-1], axis=-1)

    def edges(self, boxes: np.ndarray) -> np.ndarray:
        """For each box and cell, whether a threshold on an ordered feature lies between that cell and the next."""
        return (boxes[:, 1:] != boxes[:, :-1]) & self._adjoining

    def thresholds(self, boxes: np.ndarray) -> list[tuple[int, int, slice]]:
        """Each threshold's box, the cell just above it, and all the cells of its feature."""
        return [(box, cell + 1, self.of(self.owners[cell])) for box, cell in np.argwhere(self.edges(boxes)).tolist()]

    def around(self, cells: np.ndarray, features: Iterable[int], rng: np.random.Generator) -> np.ndarray:
        """A box that ends at a state's cells in these features: on a random side if ordered, and else on both."""
        box = np.ones(len(self), bool)
        for feature in features:
            sides = slice(self.starts[feature], cells[feature]), slice(cells[feature] + 1, self.starts[feature + 1])
            for side in [sides[rng.integers(2)]] if self.ordered[feature] else sides:
                box[side] = False
        return box

    def stretched(self, box: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The least box that holds both this one and a state's cells."""
        box = box | np.isin(np.arange(len(self)), cells)
        for feature in np.flatnonzero(self.ordered).tolist():
            inside = np.flatnonzero(span := box[self.of(feature)])
            span[inside[0] : inside[-1]] = True
        return box

    def conditions(self, box: np.ndarray) -> tuple[Condition, ...]:
        conditions = []
        for index in np.flatnonzero(self.constrained(box)).tolist():
            feature, floors = self.features[index], [*self.floors[self.of(index)].tolist(), inf]
            spans = [(floors[cell], below(feature, floors[cell + 1])) for cell in np.flatnonzero(box[self.of(index)])]
            conditions.append(Condition(index, tidy(feature, spans)))
        return tuple(conditions)


def _cuts(feature: Feature, values: np.ndarray) -> list[tuple[float, float]]:
    """The roundest number between each pair of landmarks, with the decimal place of its last digit."""
    marks = np.unique(values)
    if feature.kind == "category" and feature.high - feature.low < 64:
        marks = np.arange(feature.low, feature.high + 1)
    elif len(marks) > (MAX_CATEGORY_CELLS if feature.kind == "category" else QUANTILES + EVEN_STEPS):
        quantiles = np.quantile(values, np.linspace(0, 1, QUANTILES), method="nearest")
        zero = np.clip(0, marks[0], marks[-1])
        marks = np.concatenate([quantiles, np.linspace(marks[0], marks[-1], EVEN_STEPS), [zero]])
        marks = np.unique([nearest(feature, mark) for mark in marks.tolist()] if feature.is_real else marks.round())
    return [_roundest(feature, low, high) for low, high in pairwise(marks.tolist())]


def _roundest(feature: Feature, low: float, high: float) -> tuple[float, float]:
    if low < 0 <= high:
        return 0.0, inf
    top = floor(log10(max(abs(low), abs(high)))) + 1
    for place in range(top, top - 18, -1):
        for near in ((low + high) / 2, high):
            if low < (cut := nearest(feature, round(near, -place))) <= high:
                return cut, place
    return high, -inf
