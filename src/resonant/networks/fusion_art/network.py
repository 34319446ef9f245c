"""Fusion ART as a clustering and pattern-completion network in its own right."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from math import inf, prod
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from resonant.compiled.internals import LANES, OUT
from resonant.messages import whole_number
from resonant.networks.fusion_art.equations import NONE
from resonant.networks.fusion_art.search import CHANNEL, present

Inputs = Sequence[ArrayLike | None]
CACHE_LINE = 64  # bytes


@dataclass(frozen=True)
class Channel:
    """One input field of `size` numbers from 0 to 1, counted before complement coding."""

    size: int
    _: KW_ONLY
    vigilance: float = 0.75  # rho: how closely a category must match
    choice: float = 0.1  # alpha: how much specific categories are preferred to general ones
    learning_rate: float = 1.0  # beta
    contribution: float = 1.0  # gamma: this channel's weight in the competition
    complement: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", whole_number("size", self.size, least=1))
        for name, most in (("vigilance", 1), ("choice", inf), ("learning_rate", 1), ("contribution", 1)):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) <= min(most, 1e9):
                raise ValueError(f"{name} must be a number from 0 to {min(most, 1e9):g}, not {value!r}")

    @property
    def width(self) -> int:
        """The number of weights that each category has for this channel."""
        return 2 * self.size if self.complement else self.size


class FusionART:
    """Groups patterns that span several channels into categories, adding one whenever none matches.

    Inputs are lists with an array for each channel: one row a pattern, or a single pattern. With `match_tracking`,
    a category that fits the first channel but not the others raises the first's vigilance for the rest of that
    search. If the others' contribution is 0 as well, this is ARTMAP: the first channel learns to predict them.
    """

    def __init__(self, channels: Sequence[Channel], *, match_tracking: bool = False) -> None:
        if not isinstance(channels, Sequence) or not channels or not all(isinstance(c, Channel) for c in channels):
            raise ValueError("channels must be a list of one or more Channel, such as [Channel(4), Channel(2)]")
        self.channels, self.match_tracking = tuple(channels), bool(match_tracking)
        self._table = np.zeros(len(channels), (np.record, CHANNEL))
        for name in ("vigilance", "choice", "learning_rate", "contribution"):
            self._table[name] = [getattr(channel, name) for channel in channels]
        self._table["index"], self._table["inputs"] = range(len(channels)), [channel.size for channel in channels]
        self._table["last"] = np.cumsum([channel.width for channel in channels])
        self._table["first"][1:] = self._table["last"][:-1]
        width = int(self._table["last"][-1])
        self._count = 0
        self._weights = np.zeros((0, width))
        self._sketch = np.zeros((0, width, LANES), np.uint16)
        self._totals = np.zeros((0, len(channels), 2, LANES), np.float32)

    @property
    def n_categories(self) -> int:
        return self._count

    @property
    def weights(self) -> list[np.ndarray]:
        """A copy of each channel's templates, one row a category, complements last."""
        return np.split(self._weights[: self._count].copy(), self._table["first"][1:], axis=1)

    def partial_fit(self, inputs: Inputs) -> Self:
        """Learn from the patterns, in order."""
        self.learn(inputs)
        return self

    def learn(self, inputs: Inputs) -> np.ndarray:
        """`partial_fit`, returning the category that took in each pattern."""
        table, rows = self._join(inputs)
        if len(table) < len(self.channels):
            raise ValueError("learning needs every channel; only predict and recall take None")
        return self._present(table, rows, learning=True)

    def predict(self, inputs: Inputs, *, resonance: bool = False) -> np.ndarray:
        """Each pattern's category: the one with the highest choice value over the channels that are not None.

        With `resonance`, it is the best of those that meet these channels' vigilance, or -1 where none does.
        """
        table, rows = self._join(inputs)
        if not resonance:
            if not self._count:
                raise ValueError("the network has no categories yet; call partial_fit first")
            table["vigilance"] = 0
        return self._present(table, rows, learning=False)

    def recall(self, inputs: Inputs, *, resonance: bool = False) -> list[np.ndarray]:
        """Read out every channel, the missing ones included, from each pattern's category; NaN where it has none.

        A complement-coded channel gives the middle of the category's box, and any other its weights.
        """
        categories = self.predict(inputs, resonance=resonance)
        templates = np.full((len(categories), self._weights.shape[1]), np.nan)
        templates[categories != NONE] = self._weights[categories[categories != NONE]]
        return [
            (w[:, : channel.size] + (1 - w[:, channel.size :])) / 2 if channel.complement else w
            for channel, w in zip(self.channels, np.split(templates, self._table["first"][1:], axis=1), strict=True)
        ]

    def _join(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The channels that are given, and their checked inputs side by side."""
        if not isinstance(inputs, Sequence) or len(inputs) != len(self.channels):
            raise ValueError(f"give a list with an array or None for each of the {len(self.channels)} channels")
        given = [index for index, part in enumerate(inputs) if part is not None]
        if not given:
            raise ValueError("every channel is None; give at least one")
        parts = [_checked(inputs[index], index, self.channels[index].size) for index in given]
        if len({len(part) for part in parts}) > 1:
            raise ValueError(f"each channel needs as many patterns, but they have {[len(part) for part in parts]}")
        table = self._table[given]
        table["column"] = table["inputs"].cumsum() - table["inputs"]
        return table, np.ascontiguousarray(np.hstack(parts) if len(parts) > 1 else parts[0])

    def _present(self, table: np.ndarray, rows: np.ndarray, learning: bool) -> np.ndarray:
        found, done, tracking = np.empty(len(rows), np.int64), 0, learning and self.match_tracking
        while done < len(rows):
            if learning and self._count == len(self._weights):
                # Double the room. A vacant place has a negative norm, so it meets no vigilance.
                blocks = max(1, 2 * len(self._sketch))
                self._weights = _extended(self._weights, blocks * LANES, 0)
                self._sketch, self._totals = _extended(self._sketch, blocks, 0), _extended(self._totals, blocks, OUT)
            net = self._weights, self._sketch, self._totals
            more, self._count = present(table, net, self._count, rows[done:], found[done:], learning, tracking)
            done += more
        return found


def _extended(array: np.ndarray, rows: int, fill: float) -> np.ndarray:
    """A longer copy that starts on a cache line: a load that straddles two costs double."""
    size = rows * prod(array.shape[1:])
    room = np.full(size + CACHE_LINE, fill, array.dtype)
    longer = room[-room.ctypes.data % CACHE_LINE // room.itemsize :][:size].reshape(rows, *array.shape[1:])
    longer[: len(array)] = array
    return longer


def _checked(part: ArrayLike | None, index: int, size: int) -> np.ndarray:
    try:
        array = np.asarray(part, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"channel {index} is not an array of numbers: {error}") from None
    if array.ndim < 2 and (size == 1 or array.size == size):
        array = array.reshape(-1, size)
    if array.ndim != 2 or array.shape[1] != size:
        raise ValueError(f"channel {index} has shape {array.shape}, but needs ({size},) or (patterns, {size})")
    if not 0 <= array.min(initial=0) <= array.max(initial=0) <= 1:
        row, column = np.argwhere(~((array >= 0) & (array <= 1)))[0]
        raise ValueError(
            f"channel {index} has {array[row, column]} in row {row}, column {column}; scale its inputs to 0..1"
        )
    return array
