"""From a state to a mixture's inputs: 1, and then each feature in standard deviations from its mean."""

import numpy as np

from resonant.compiled import kernel
from resonant.networks.mixture.passes import loops
from resonant.networks.soft_art.forward import FLAG, NUMBER
from resonant.networks.soft_art.network import input_layout
from resonant.spaces.features import Features
from resonant.storage.arrays import Saved, columns

INPUT = np.dtype([("feature", np.int64), ("kind", np.int64), ("code", np.int64), ("mean", float), ("gain", float)])
FARTHEST = 20.0  # standard deviations at which an input is cut off, so that a wild reading does bounded harm


class Inputs:
    """An input that has never varied has no gain, and so reads as zero."""

    def __init__(self, features: Features) -> None:
        self.table = np.array([(*each, 0, 0) for each in input_layout(features)], INPUT)

    def __len__(self) -> int:
        return 1 + len(self.table)

    def points(self, states: np.ndarray) -> np.ndarray:
        """The inputs of each state, as columns."""
        points = np.empty((len(self), len(states)), np.float32)
        _encode_all(self.table, np.ascontiguousarray(states, float), points)
        return points

    def raw(self, states: np.ndarray) -> np.ndarray:
        """The inputs but the first, before they are standardised, with a row for each state."""
        values, kinds, codes = states[:, self.table["feature"]], self.table["kind"], self.table["code"]
        flags, digits = kinds == FLAG, (kinds != FLAG) & (kinds != NUMBER)
        values[:, flags] = values[:, flags] == codes[flags]
        values[:, digits] = values[:, digits].astype(np.int64) >> codes[digits] & 1
        return values

    def standardise(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take the means and spreads from these states. Returns the stretch and shift for `Mixture.substitute`."""
        values, old = self.raw(states), self.table.copy()
        low, high = np.quantile(values, [0.01, 0.99], axis=0)
        margin = np.where(high > low, 3 * (high - low), np.inf)  # beyond which a reading is taken for a fault
        values = values.clip(low - margin, high + margin)
        span = np.ptp(values, axis=0)
        spread = np.maximum(values.std(axis=0), span / 10)  # a rare event is not to become a huge input
        varies = span > 1e-100
        self.table["mean"][varies] = values.mean(axis=0)[varies]
        self.table["gain"][varies] = 1 / spread[varies]
        stretch = np.divide(old["gain"], self.table["gain"], out=np.ones(len(old)), where=old["gain"] > 0)
        return stretch, (self.table["mean"] - old["mean"]) * old["gain"]

    def saved(self, name: str) -> dict[str, Saved]:
        return columns(name, self.table[["mean", "gain"]], mean=(-1e31, 1e31), gain=(0, 1e102))


@loops
def encode(table: np.ndarray, state: np.ndarray, points: np.ndarray, column: int) -> None:
    points[0, column] = 1
    for i in range(len(table)):
        each = table[i]
        value = state[np.uint64(each["feature"])]
        if each["kind"] != NUMBER:
            value = 1.0 * (value == each["code"] if each["kind"] == FLAG else np.int64(value) >> each["code"] & 1)
        points[1 + i, column] = max(-FARTHEST, min((value - each["mean"]) * each["gain"], FARTHEST))


@kernel
def _encode_all(table: np.ndarray, states: np.ndarray, points: np.ndarray) -> None:
    for row in range(len(states)):
        encode(table, states[row], points, row)
