"""The arrays of a soft ART network: making, describing and saving them."""

from collections.abc import Iterator

import numpy as np

from resonant.networks.soft_art import vote
from resonant.networks.soft_art.adapt import ALL_RELEVANCE, MEAN, VARIANCE, Trainee
from resonant.networks.soft_art.vote import ATTENTION, DIGIT, FLAG, INPUT, NUMBER, TALLY, TEMPLATE, Net
from resonant.spaces.features import Features
from resonant.storage.arrays import Arrays

MOST_FLAGS = 64  # a category feature with more values is read as binary digits
MOST_WEIGHTS = 2**23  # in all the planes, which bounds the capacity on very wide tasks
FEWEST_CATEGORIES = 8


class SoftART:
    def __init__(self, features: Features, outputs: int, capacity: int) -> None:
        inputs = np.array([(*way, 0, 0, 0) for way in _ways_to_read(features)], INPUT)
        size = (outputs + 1) * (len(inputs) + 1)
        slots = min(capacity, max(MOST_WEIGHTS // size, FEWEST_CATEGORIES)) + 1
        shapes = np.zeros((2, len(inputs), slots), np.float32)
        shapes[ATTENTION, :, -1] = ALL_RELEVANCE / len(inputs)
        net = Net(inputs, np.zeros(1, TALLY), shapes, np.zeros((slots, size), np.float32))
        moments = np.zeros((slots, 2, len(inputs)), np.float32)
        moments[-1, VARIANCE] = 0.1
        self.features, self.tally = features, net.tally[0]
        self.settled = net._replace(shapes=shapes.copy(), planes=np.zeros((slots, size), np.float32))
        rooms = vote.new_ballot(net), np.zeros(slots), np.zeros((2, len(inputs) + 1), np.float32)
        self.trainee = Trainee(net, self.settled, moments, np.zeros(slots), *rooms)

    def __len__(self) -> int:
        return int(self.tally["count"])

    def outputs(self, slots: np.ndarray, point: np.ndarray) -> np.ndarray:
        """What the settled planes of each slot give at a point: the inputs, then 1."""
        planes = self.settled.planes[slots].reshape(len(slots), len(self.trainee.ballot.outputs) + 1, len(point))
        heights = planes.astype(float) @ point
        return heights[:, :-1] + heights[:, -1:]

    def typical_outputs(self, slots: np.ndarray) -> np.ndarray:
        """The vote amid the points that each category was taught at. Its own planes may only offset another's."""
        ballot = vote.new_ballot(self.settled)
        outputs = np.empty((len(slots), len(ballot.outputs)))
        vote.vote_at(self.settled, ballot, np.ascontiguousarray(self.trainee.moments[slots, MEAN]), outputs)
        return outputs

    def boxes(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The lows and highs between which most of each category's points lie, and its middle, in the task's units.

        A side is open where it reaches the end of the range. A category feature is bound only if one value prevails.
        """
        lows = np.full((len(slots), len(self.features)), -np.inf)
        highs, middles = -lows, np.zeros_like(lows)
        means, variances = self.trainee.moments[slots].astype(float).transpose(1, 2, 0)
        overall = self.trainee.moments[-1, VARIANCE]
        for way, mean, variance, usual in zip(self.settled.inputs, means, variances, overall, strict=True):
            column, reach = way["feature"], 1.5 * np.sqrt(variance)
            if way["kind"] == FLAG:
                lows[mean > 0.25, column] = highs[mean > 0.25, column] = way["code"]
                if self.features[column].high - self.features[column].low == 1:
                    lows[mean < -0.25, column] = highs[mean < -0.25, column] = way["code"] - 1
            elif way["kind"] == NUMBER:
                middle, span, matters = (way["low"] + way["high"]) / 2, way["high"] - way["low"], variance < 0.7 * usual
                lows[:, column] = np.where(matters & (mean - reach > -0.5), middle + (mean - reach) * span, -np.inf)
                highs[:, column] = np.where(matters & (mean + reach < 0.5), middle + (mean + reach) * span, np.inf)
                middles[:, column] = middle + mean * span
        return lows, highs, np.where(lows == highs, lows, middles)

    def _weights(self) -> Iterator[tuple[str, np.ndarray, float, float]]:
        """Each array with a row for each slot, and the bounds of its numbers."""
        trainee, largest = self.trainee, float(np.finfo(np.float32).max)
        for name, net in (("training", trainee.net), ("settled", trainee.settled)):
            yield f"{name}.templates", net.shapes[TEMPLATE].T, -4, 4
            yield f"{name}.attention", net.shapes[ATTENTION].T, 1e-9, 1e4
            yield f"{name}.planes", net.planes, -largest, largest
        yield "means", trainee.moments[:, MEAN], -4, 4
        yield "variances", trainee.moments[:, VARIANCE], 0, 64
        yield "visits", trainee.visits, 0, 1e18

    def arrays(self) -> dict[str, np.ndarray]:
        inputs, used = self.settled.inputs, [*range(len(self)), -1]
        return {
            **{f"network.{name}": array[used] for name, array, _, _ in self._weights()},
            "network.ranges": np.array([inputs["low"], inputs["high"], inputs["scale"]]),
            "network.tally": np.array(self.tally.item(), float),
        }

    def restore(self, arrays: Arrays) -> None:
        count, wait, *running = arrays.take("network.tally", float, (len(self.tally),), -1e18, 1e100).tolist()
        ranges = arrays.take("network.ranges", float, (3, len(inputs := self.settled.inputs)), -1e31, 1e201)
        inputs["low"], inputs["high"], inputs["scale"] = low, high, scale = ranges
        if not 0 <= count < len(self.trainee.visits) or min(running) < 0 or (np.sign(high - low) != (scale > 0)).any():
            raise ValueError("its network's counts and ranges do not fit together")
        self.settled.tally[0] = (count, wait, *running)
        used = [*range(len(self)), -1]
        for name, array, least, most in self._weights():
            array[used] = arrays.take(f"network.{name}", array.dtype, (len(used), *array.shape[1:]), least, most)


def _ways_to_read(features: Features) -> Iterator[tuple[int, int, int]]:
    for index, feature in enumerate(features):
        if feature.kind != "category":
            yield index, NUMBER, 0
        elif (size := int(feature.high - feature.low) + 1) > MOST_FLAGS:
            yield from ((index, DIGIT, digit) for digit in range((size - 1).bit_length()))
        else:  # one flag tells two values apart
            yield from ((index, FLAG, code) for code in range(int(feature.low) + (size == 2), int(feature.high) + 1))
