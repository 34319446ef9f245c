"""States within the features' declared ranges, in numbers that are easy to read."""

from collections.abc import Sequence

import numpy as np

from resonant.rules.spans import nearest, tidy
from resonant.spaces.features import MAX_MAGNITUDE, Feature

DIGITS = (1, 2, 3, 4, 6, 9)  # to which an example is rounded, if it still shows what it should; 9 hold any float32


class Ranges:
    def __init__(self, features: Sequence[Feature]) -> None:
        self.low, self.high = np.array([_range(feature) for feature in features]).T
        self._is_single = np.array([feature.kind == "float32" for feature in features])
        self._is_whole = np.array([not feature.is_real for feature in features])

    def held(self, states: np.ndarray) -> np.ndarray:
        """The nearest states that the features can take."""
        states = states.clip(self.low, self.high)
        return np.where(self._is_whole, states.round(), np.where(self._is_single, states.astype("f"), states)) + 0.0

    def rounded(self, states: np.ndarray, digits: int) -> np.ndarray:
        scale = 10.0 ** (digits - 1 - np.floor(np.log10(np.maximum(np.abs(states), 1e-300))).clip(-290))
        return self.held(np.round(states * scale) / scale)

    def near(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Versions of an episode: rounded, as it is, and moved a little, since a solver's point is often marginal."""
        sizes = np.repeat([1e-3, 1e-7, 2e-16], 32)[:, None, None]  # a visible step, and the last bit of either float
        moved = states * (1 + sizes * rng.integers(-2, 3, (len(sizes), *states.shape)))
        return self.held(np.array([*(self.rounded(states, digits) for digits in DIGITS), states, *moved]))

    def random(self, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
        """Episodes in which features change at every step, or seldom, or never, so that totals and durations grow."""
        shape, centre = (count, length, len(self.low)), np.clip(0, self.low, self.high)
        spread = centre + rng.normal(size=shape) * 10.0 ** rng.integers(-2, 4, shape)
        is_bounded = self.high - self.low < MAX_MAGNITUDE / 2
        states = self.rounded(np.where(is_bounded, rng.uniform(self.low, self.high, shape), spread), 3)
        changes = rng.random(shape) < rng.choice([1, 0.1, 0], (count, 1, 1))
        return np.take_along_axis(states, np.maximum.accumulate(changes * np.arange(length)[:, None], axis=1), axis=1)

    def special(self, count: int, numbers: Sequence[float], rng: np.random.Generator) -> np.ndarray:
        """Episodes of one step, made of the list's own numbers, the ranges' ends, and values that a sum rounds away."""
        shape = count, 1, len(self.low)
        extremes = rng.choice([0, 1, 1e-20, MAX_MAGNITUDE], shape)
        chosen = np.where(rng.random(shape) < 0.5, extremes, rng.choice([0, *numbers], shape))
        return self.held(chosen * rng.choice([-1, 1], shape))


def _range(feature: Feature) -> tuple[float, float]:
    ends = max(nearest(feature, feature.low), -MAX_MAGNITUDE), min(nearest(feature, feature.high), MAX_MAGNITUDE)
    if not (spans := tidy(feature, [ends])):
        raise ValueError(f"{feature.name} can take no value from {feature.low:g} to {feature.high:g}; mend its range")
    return spans[0]
