"""The arrays of a soft ART network: making, describing and saving them."""

from collections.abc import Iterator

import numpy as np

from resonant.networks.soft_art import forward
from resonant.networks.soft_art.forward import ATTENTION, DIGIT, FLAG, NUMBER, TEMPLATE, TREND, Weights, new_workspace
from resonant.networks.soft_art.ranges import FARTHEST
from resonant.networks.soft_art.training import ALL_RELEVANCE, MEAN, VARIANCE, Network
from resonant.spaces.features import Features
from resonant.storage.arrays import Arrays, Saved, columns

MOST_FLAGS = 64  # a category feature with more values is read as binary digits, since each input slows every step
USUAL_WEIGHTS = 2**23  # in all the planes (32 MB): a wide task gets fewer categories
FEWEST_CATEGORIES, MOST_WEIGHTS = 8, 2**26  # but never fewer than these, and is refused where they would pass 256 MB


class SoftART:
    def __init__(self, features: Features, outputs: int, capacity: int) -> None:
        inputs = np.array([each + (0,) * len(forward.RANGE) for each in input_layout(features)], forward.INPUT)
        size = self.check_size(features, outputs)
        slots = 1 + min(capacity, max(USUAL_WEIGHTS // size, FEWEST_CATEGORIES))
        fields = np.zeros((2, len(inputs), slots), np.float32)
        fields[ATTENTION, :, TREND] = ALL_RELEVANCE / len(inputs)
        stats = np.array([(1, 0, 0, 0, 0)], forward.STATS)
        online = Weights(inputs, stats, np.zeros(slots), fields, np.zeros((slots, size), np.float32))
        moments = np.zeros((slots, 2, len(inputs)), np.float32)
        moments[TREND, VARIANCE] = 0.1  # about that of points spread evenly over a range
        self.features = features
        self.averaged = online._replace(fields=fields.copy(), planes=np.zeros((slots, size), np.float32))
        scratch = new_workspace(online), np.zeros(slots), np.zeros(len(inputs) + 1, np.float32)
        self.network = Network(online, self.averaged, moments, *scratch)

    @staticmethod
    def check_size(features: Features, outputs: int) -> int:
        """The number of weights in one category's planes; ValueError if a network of them would not fit."""
        inputs = sum(1 for _ in input_layout(features))
        if (size := (outputs + 1) * (inputs + 1)) * (FEWEST_CATEGORIES + 1) > MOST_WEIGHTS:
            raise ValueError(
                f"{inputs:,} inputs (a category takes one for each of its values) by {outputs:,} actions are too many "
                "to learn; use fewer of either, or declare features that are quantities as a Box"
            )
        return size

    def __len__(self) -> int:
        return int(self.averaged.stats[0]["size"]) - 1

    def has_seen(self, point: np.ndarray, margin: float) -> bool:
        """Whether every input is within this margin of the values that it has taken."""
        inputs = self.averaged.inputs
        return bool((np.maximum(point[:-1] - inputs["above"], -point[:-1] - inputs["below"]) < 0.5 + margin).all())

    def local_outputs(self, slots: np.ndarray, point: np.ndarray) -> np.ndarray:
        """What each category's averaged planes give at a point, with the trend."""
        planes = self.averaged.planes[slots].astype(float) + self.averaged.planes[TREND]
        heights = planes.reshape(len(slots), len(self.network.work.outputs) + 1, len(point)) @ point
        return heights[:, :-1] + heights[:, -1:]

    def typical_outputs(self, slot: int) -> np.ndarray:
        """The whole network's outputs amid a category's points, as its own planes may only offset another's."""
        work = new_workspace(self.averaged)
        work.point[:-1] = self.network.moments[slot, MEAN]
        forward.evaluate(self.averaged, work, None)
        return work.outputs

    def boxes(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The lows and highs between which most of each category's points lie, and its middle, in the task's units.

        A side is open where it reaches the end of the range. A category feature is bound only if one value prevails.
        """
        lows = np.full((len(slots), len(self.features)), -np.inf)
        highs, middles = -lows, np.zeros_like(lows)
        means, variances = self.network.moments[slots].astype(float).transpose(1, 2, 0)
        overall = self.network.moments[TREND, VARIANCE]
        for each, mean, variance, usual in zip(self.averaged.inputs, means, variances, overall, strict=True):
            column, reach = each["feature"], 1.5 * np.sqrt(variance)  # which holds seven points in eight
            if each["kind"] == FLAG:  # a value prevails with three points in four
                lows[mean > 0.25, column] = highs[mean > 0.25, column] = each["code"]
                if self.features[column].high - self.features[column].low == 1:
                    lows[mean < -0.25, column] = highs[mean < -0.25, column] = each["code"] - 1
            elif each["kind"] == NUMBER:
                low, high = mean - reach, mean + reach
                matters = variance < 0.7 * usual  # a bound that most points meet anyway would only be clutter
                lows[:, column] = np.where(matters & (low > -0.5 - each["below"]), _in_units(each, low), -np.inf)
                highs[:, column] = np.where(matters & (high < 0.5 + each["above"]), _in_units(each, high), np.inf)
                middles[:, column] = _in_units(each, mean)
        return lows, highs, np.where(lows == highs, lows, middles)

    def saved(self) -> dict[str, Saved]:
        network, size, inputs = self.network, len(self) + 1, self.averaged.inputs
        bounds = dict.fromkeys(("updates", "error", "disagreement"), (0, 1e100))
        limits = {"low": (-1e31, 1e31), "high": (-1e31, 1e31), "below": (0, FARTHEST), "above": (0, FARTHEST)}
        declared = {
            **columns("network", self.averaged.stats, size=(size, size), **bounds),
            **columns("network", inputs[forward.RANGE], **limits),
            "network.means": Saved(network.moments[:size, MEAN], -2 * FARTHEST, 2 * FARTHEST),
            "network.variances": Saved(network.moments[:size, VARIANCE], 0),
            "network.visits": Saved(network.online.visits[:size], 0, 1e18),
        }
        for name, net in (("online", network.online), ("averaged", network.averaged)):
            declared[f"network.{name}.templates"] = Saved(net.fields[TEMPLATE].T[:size], -2 * FARTHEST, 2 * FARTHEST)
            declared[f"network.{name}.attention"] = Saved(net.fields[ATTENTION].T[:size], 1e-9, 1e4)
            declared[f"network.{name}.planes"] = Saved(net.planes[:size])
        return declared

    def restore(self, arrays: Arrays) -> None:
        self.averaged.stats["size"] = arrays.take("network.size", np.int64, (1,), 1, len(self.averaged.visits))
        arrays.fill(self.saved())
        inputs = self.averaged.inputs
        if (np.sign(inputs["high"] - inputs["low"]) != (inputs["scale"] > 0)).any():
            raise ValueError("its network's ranges and scales do not fit together")


def _in_units(each: np.void, value: np.ndarray) -> np.ndarray:
    """The inverse of `encode` for a number."""
    if each["below"] + each["above"] > 0:
        value = np.where(abs(value) > 0.5, np.sign(value) * np.exp(2 * abs(value) - 1) / 2, value)
    return (each["low"] + each["high"]) / 2 + value * (each["high"] - each["low"])


def input_layout(features: Features) -> Iterator[tuple[int, int, int]]:
    """The feature, kind and code of each input."""
    for index, feature in enumerate(features):
        if feature.kind != "category":
            yield index, NUMBER, 0
        elif (size := int(feature.high - feature.low) + 1) > MOST_FLAGS:
            yield from ((index, DIGIT, digit) for digit in range((size - 1).bit_length()))
        else:  # one flag tells two values apart
            yield from ((index, FLAG, code) for code in range(int(feature.low) + (size == 2), int(feature.high) + 1))
