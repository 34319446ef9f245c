"""Observations as checked vectors of named numbers, in the task's own units."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import hypot, inf, prod
from typing import Any, Literal

import numpy as np

from resonant.messages import listing, suggestion
from resonant.spaces.layout import Array, Layout, Rounded

MAX_FEATURES = 1000
MAX_CATEGORIES = 2**24  # the whole numbers that single precision holds exactly
MAX_MAGNITUDE = 1e30  # leaves kernels room to add and subtract in single precision
MAX_NAME_LENGTH = 200
FEW_STATES = 4096
_FLOAT64 = np.dtype(float)

Kind = Literal["float32", "float64", "integer", "category"]
Names = Sequence[str] | Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Feature:
    """One named number. A category always lies within its bounds; for other kinds they are only the task's claim."""

    name: str
    kind: Kind = "float32"
    low: float = -inf
    high: float = inf
    labels: tuple[str, ...] = ()  # names of the values low, low + 1, ...

    def __post_init__(self) -> None:
        if self.kind == "category" and not -MAX_CATEGORIES <= self.low <= self.high <= MAX_CATEGORIES:
            raise ValueError(
                f"{self.name} runs from {self.low:.0f} to {self.high:.0f}, beyond the limit of {MAX_CATEGORIES:,} "
                "for a discrete value; split it into several features"
            )
        if self.labels and (self.is_real or len(self.labels) != self.high - self.low + 1):
            count = "no list of" if self.is_real else f"{self.high - self.low + 1:.0f}"
            raise ValueError(f"{self.name} has {count} values, but got {len(self.labels)} names for them")
        check_names(self.labels)

    @property
    def is_real(self) -> bool:
        return self.kind in ("float32", "float64")

    def rounded(self, value: float) -> float:
        """The value as this feature's precision holds it."""
        return float(np.float32(value)) if self.kind == "float32" else float(value)

    def format(self, value: float) -> str:
        """The value's name, or the shortest number that reads back as it."""
        if self.labels and self.low <= value <= self.high and value % 1 == 0:
            return self.labels[int(value - self.low)]
        return str(np.float32(value) if self.kind == "float32" else float(value)).removesuffix(".0")

    def parse(self, text: str) -> float:
        """The value that a user means by a name or a number."""
        labels = [label.casefold() for label in self.labels]
        if text.casefold() in labels:
            return self.low + labels.index(text.casefold())
        try:
            return self.rounded(float(text))
        except ValueError:
            fix = suggestion(text, self.labels) if labels else "give a number, with a point for decimals"
            raise ValueError(f"{self.name} has no value {text!r}; {fix}") from None

    def check(self, value: float) -> None:
        if not abs(value) <= MAX_MAGNITUDE:
            raise ValueError(f"{self.name} is {value}, but must be a finite number within ±{MAX_MAGNITUDE:g}")
        if not self.is_real and value % 1:
            raise ValueError(f"{self.name} is {value}, but must be a whole number")
        if self.kind == "category" and not self.low <= value <= self.high:
            raise ValueError(f"{self.name} is {value:.0f}, but must be from {self.low:.0f} to {self.high:.0f}")


class Features:
    """The features of a task, in order. Without a layout, an observation is simply their values in that order."""

    def __init__(self, features: Sequence[Feature], layout: Layout | None = None) -> None:
        if not 1 <= len(features) <= MAX_FEATURES:
            raise ValueError(f"a task needs from 1 to {MAX_FEATURES:,} features, not {len(features):,}")
        self._features = tuple(features)
        self.names = tuple(feature.name for feature in features)
        check_names(self.names)
        self.layout = layout or Rounded(Array((len(features),), "float64"), self.single_precision)
        self._whole = [
            (index, *((feature.low, feature.high) if feature.kind == "category" else (-inf, inf)))
            for index, feature in enumerate(features)
            if not feature.is_real
        ]
        flat = self.layout.inner if isinstance(self.layout, Rounded) else self.layout
        kinds, self._shape = {feature.kind for feature in features}, (len(features),)
        is_flat = flat in (Array(self._shape, "float64"), Array(self._shape, features[0].kind))
        self._type = np.dtype(kinds.pop()) if is_flat and kinds in ({"float32"}, {"float64"}) else None
        # Where there are only a few states, looking one up is three times as quick as checking it again.
        few = prod(each.high - each.low + 1 if each.kind == "category" else inf for each in features) <= FEW_STATES
        array = flat if few and isinstance(flat, Array) else None
        self._known: dict[bytes, np.ndarray] = {}
        self._known_type = np.dtype(array.dtype) if array else None
        self._known_shape = array.shape if array else None

    def __len__(self) -> int:
        return len(self._features)

    def __iter__(self) -> Iterator[Feature]:
        return iter(self._features)

    def __getitem__(self, index: int) -> Feature:
        return self._features[index]

    @property
    def single_precision(self) -> tuple[bool, ...]:
        return tuple(feature.kind == "float32" for feature in self)

    def encode_usual(self, observation: Any) -> np.ndarray | None:
        """`encode` in half the time for a flat array of real features in their own type, and None for all else."""
        if type(observation) is np.ndarray and observation.dtype is self._type and observation.shape == self._shape:
            return observation.astype(_FLOAT64) if hypot(*observation.tolist()) <= MAX_MAGNITUDE else None
        return None

    def encode(self, observation: Any) -> np.ndarray:
        """The state: a new float64 vector, every number of which has been checked."""
        if self._type is not None and (usual := self.encode_usual(observation)) is not None:
            return usual
        if type(observation) is not np.ndarray or observation.dtype is not self._known_type:
            return self._encode(observation)
        if (state := self._known.get(key := observation.tobytes())) is None or observation.shape != self._known_shape:
            state = self._known[key] = self._encode(observation)
        return state.copy()

    def _encode(self, observation: Any) -> np.ndarray:
        try:
            values = self.layout.read(observation)
        except (ValueError, TypeError, LookupError) as error:
            raise self._misshapen(error) from None
        if not hypot(*values) <= MAX_MAGNITUDE:  # much the quickest test for NaN on a short list
            self.check(values)
        for index, low, high in self._whole:
            if not low <= values[index] <= high or values[index] % 1:
                self.check(values)
        return np.array(values)

    def encode_batch(self, observations: Any) -> np.ndarray:
        try:
            states = np.ascontiguousarray(self.layout.read_batch(observations), np.float64)
        except (ValueError, TypeError, LookupError) as error:
            raise self._misshapen(error) from None
        self.check_batch(states)
        return states

    def is_batch(self, observation: Any) -> bool:
        try:
            return self.layout.is_batch(observation)
        except (ValueError, TypeError, LookupError) as error:
            raise self._misshapen(error) from None

    def check(self, state: Sequence[float] | np.ndarray) -> None:
        for feature, value in zip(self, state, strict=True):
            feature.check(value)

    def check_batch(self, states: np.ndarray) -> None:
        if not -MAX_MAGNITUDE <= states.min(initial=0) <= states.max(initial=0) <= MAX_MAGNITUDE:
            self.check(states[np.argmin((np.abs(states) <= MAX_MAGNITUDE).all(axis=1))])
        for index, low, high in self._whole:
            column = states[:, index]
            if (wrong := np.clip(np.floor(column), low, high) != column).any():
                self.check(states[wrong.argmax()])

    def format(self, state: np.ndarray) -> str:
        return ", ".join(
            f"{feature.name} = {feature.format(value)}" for feature, value in zip(self, state, strict=True)
        )

    def parse(self, named: Mapping[str, Any]) -> np.ndarray:
        """The state in which each named feature has the given number or named value."""
        known = {name.casefold() for name in self.names}
        for name in named:
            if name.casefold() not in known:
                raise ValueError(f"there is no feature {name}; {suggestion(name, self.names)}")
        given = {name.casefold(): str(value) for name, value in named.items()}
        if missing := [name for name in self.names if name.casefold() not in given]:
            raise ValueError(f"give a value for {listing(missing)} too")
        state = np.array([feature.parse(given[feature.name.casefold()]) for feature in self])
        self.check(state)
        return state

    def _misshapen(self, error: Exception) -> ValueError:
        cause = f"it has no part {error}" if isinstance(error, KeyError) else error
        return ValueError(f"the observation does not fit the features {listing(self.names)}: {cause}")


def check_names(names: Sequence[str]) -> None:
    for name in names:
        if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME_LENGTH:
            raise ValueError(f"a name must be text of 1 to {MAX_NAME_LENGTH} characters, not {name!r:.60}")
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            raise ValueError(f"the name {name!r} is used {count} times; names must differ in more than letter case")


def renamed(features: Sequence[Feature], names: Names, keyword: str) -> list[Feature]:
    """The features under new names. A mapping also names each feature's values."""
    if isinstance(names, str) or len(names) != len(features):
        raise ValueError(f"{keyword} must be a list of {len(features)} names, not {names!r:.200}")
    labels = names if isinstance(names, Mapping) else {}
    return [
        replace(feature, name=name, labels=tuple(labels.get(name) or feature.labels))
        for feature, name in zip(features, names, strict=True)
    ]
