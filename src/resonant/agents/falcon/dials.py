"""The settings and the running totals, as one record that kernels can read and write."""

from dataclasses import asdict
from math import floor, prod

import numpy as np

from resonant.agents.falcon.settings import EXPLORATIONS, UPDATES, FalconSettings
from resonant.spaces.features import Feature, Features

TINY = 1e-9  # rounding error in a match
FEW_VALUES = 32  # whole numbers with no more values than this, such as the rows of a grid, are told apart exactly
CELLS = 320  # the default state vigilance lets about this many of the largest boxes tile the states,
LEAST_CELLS = 40  # and at least this many tile the ordered features

PROGRESS = (
    "low",  # values lie from low to high
    "high",
    "scaled",  # 0 until a reward other than zero has shown its unit; until then the range is 0 to 1
    "idle",  # the worth of the best reward that ended no episode, if it were paid for ever
    "error",  # the mean size of recent TD errors
    "arriving",  # the share of recent episodes that ended, and not in failure, before time ran out
    "clock",  # steps
    "episodes",  # since epsilon or the temperature was at its first value
)
_NETWORK = ("action_vigilance", "reward_vigilance", "floor", "choice", "reward_contribution", "learning_rate")
_CONTROL = ("discount", "td_rate", "averaging_rate", "curiosity", "epsilon", "temperature", "decay_episodes")
_DERIVED = ("state_limit", "discrete_limit", "blank_state", "caution")
DIALS = np.dtype(
    [(name, float) for name in (*PROGRESS, *_NETWORK, *_CONTROL, *_DERIVED)]
    + [(name, np.int64) for name in ("update", "exploration", "direct", "averaged")]
    + [(name, np.int64) for name in ("actions", "max_codes", "count", "rule")]
)


def is_discrete(feature: Feature) -> bool:
    return feature.kind == "category" or (feature.kind == "integer" and feature.high - feature.low < FEW_VALUES)


def first_dials(settings: FalconSettings, features: Features, actions: int) -> np.ndarray:
    sizes = [int(feature.high - feature.low) + 1 for feature in features if is_discrete(feature)]
    ordered = len(features) - len(sizes)
    # Equation 3, as the largest extents that resonate.
    state_limit = discrete_limit = float(floor((1 - settings.category_vigilance) * len(sizes) + TINY))
    if settings.state_vigilance is not None:
        state_limit = (1 - settings.state_vigilance) * len(features)
    elif ordered:
        cells = max(LEAST_CELLS, CELLS // prod(sizes))
        state_limit += ordered * min(0.5, max(0.05, cells ** (-1 / ordered)))
    values = asdict(settings) | {
        "state_limit": state_limit + TINY,
        "discrete_limit": min(discrete_limit, state_limit) + TINY,
        "blank_state": len(features) / (settings.choice + sum(sizes) + 2 * ordered),  # equation 1 on weights of 1
        "update": UPDATES.index(settings.update),
        "exploration": EXPLORATIONS.index(settings.exploration),
        "direct": settings.access == "direct",
        "averaged": settings.values == "averaged",
        "actions": actions,
        "high": 1,
        "arriving": 1,
        "idle": -np.inf,
        "rule": -1,  # the inserted rule that held at the last choice
    }
    return np.array([tuple(values.get(name, 0) for name in DIALS.names or ())], DIALS)
