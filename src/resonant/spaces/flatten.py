"""From a Gymnasium space to its layout and its features, one case for each kind of space."""

from dataclasses import replace
from math import prod

import numpy as np
from gymnasium import spaces

from resonant.spaces.features import MAX_FEATURES, Feature, Kind
from resonant.spaces.layout import Array, Group, Layout, Number


def flatten(space: spaces.Space, stem: str) -> tuple[Layout, list[Feature]]:
    """Features are named after Dict keys, and otherwise by the stem and their position: ``x0``, ``x1``, ..."""
    layout, features = _flatten(space, "")
    return layout, [replace(feature, name=feature.name or f"{stem}{index}") for index, feature in enumerate(features)]


def _flatten(space: spaces.Space, name: str) -> tuple[Layout, list[Feature]]:
    if prod(getattr(space, "shape", None) or ()) > MAX_FEATURES:
        raise ValueError(
            f"a space of shape {space.shape} is far too large: rules name their features, and the limit is "
            f"{MAX_FEATURES:,}. Wrap the task so that it reports a few measurements rather than images"
        )
    match space:
        case spaces.Discrete():
            return Number(), [Feature(name, "category", float(space.start), float(space.start) + float(space.n) - 1)]
        case spaces.MultiDiscrete():
            return _array(space, name, "category", space.start, space.start + space.nvec.astype(float) - 1)
        case spaces.MultiBinary():
            return _array(space, name, "category", np.zeros(space.shape), np.ones(space.shape))
        case spaces.Box():
            real: Kind = "float32" if space.dtype == np.float32 else "float64"
            return _array(space, name, real if space.low.dtype.kind == "f" else "integer", space.low, space.high)
        case spaces.Dict():
            return _group({key: (member, f"{name}_{key}" if name else str(key)) for key, member in space.items()}, True)
        case spaces.Tuple():
            return _group({key: (member, name and f"{name}_{key}") for key, member in enumerate(space.spaces)}, False)
    raise ValueError(
        f"a {type(space).__name__} space has no fixed list of numbers to name; use Box, Discrete, MultiDiscrete, "
        "MultiBinary, or a Tuple or Dict of those"
    )


def _array(
    space: spaces.Space, name: str, kind: Kind, low: np.ndarray, high: np.ndarray
) -> tuple[Layout, list[Feature]]:
    features = [
        Feature(f"{name}_{index}" if name and np.size(low) > 1 else name, kind, float(least), float(most))
        for index, (least, most) in enumerate(zip(np.ravel(low), np.ravel(high), strict=True))
    ]
    return Array(np.shape(low), str(space.dtype)), features


def _group(members: dict, is_dict: bool) -> tuple[Layout, list[Feature]]:
    flat = {key: _flatten(*member) for key, member in members.items()}
    layout = Group(tuple((key, layout) for key, (layout, _) in flat.items()), is_dict)
    return layout, [feature for _, features in flat.values() for feature in features]
