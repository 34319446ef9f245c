"""What Falcon's kernels work on: its codes, the features' ranges, its parameters and its running totals."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from math import floor, prod
from typing import NamedTuple

import numpy as np

from resonant.agents.falcon.settings import FalconSettings
from resonant.spaces.features import Feature

TINY = 1e-9  # rounding error in a match or a choice value
FEW_VALUES = 32  # whole numbers with no more values, such as the rows of a grid, are seldom alike for being near

# By default, about this many of the largest boxes tile the states: few enough that each is visited often within
# thousands of steps. CartPole learns worse with 100, and if discrete values did not share them out, the minefield would
# need twice the codes.
BOXES = 320
LEAST_BOXES = 40  # for each combination of discrete values, however many there are
SIDES = 0.05, 0.5  # of the largest box, as a share of a range: 20 parts resolve any one feature, and 1 tells nothing

# The rows of `codes`. Q runs from LEAST to MOST, and feature i's side from row BOX + 2i to the next. KNOWN counts the
# features that the code has met, SIZE adds up their sides, and USED is the step at which it last won.
KEY, LEAST, MOST, KNOWN, SIZE, VISITS, USED, BOX = range(8)

RANGE = np.dtype((np.record, [("low", float), ("high", float), ("is_discrete", np.int64)]))  # as met so far
PROGRESS = [
    ("low", float),  # values lie from low to high
    ("high", float),
    ("scaled", float),  # 0 until a reward other than zero has shown its unit; until then the range is 0 to 1
    ("idle", float),  # the worth of the best reward that ended no episode, if it were paid for ever
    ("error", float),  # the mean size of recent TD errors
    ("advised", float),  # the share of recent steps that advice decided
    ("clock", float),  # steps
    ("episodes", float),  # since epsilon or the temperature was at its first value
    ("count", np.int64),  # of codes
    ("features", np.int64),  # at the start; any added later change no parameter
]


class Network(NamedTuple):
    codes: np.ndarray  # a column for each code
    ranges: np.ndarray  # each feature's `RANGE`
    parameters: np.ndarray  # one record of the settings, and of what follows from them
    progress: np.ndarray  # one record of `PROGRESS`


class Search(NamedTuple):
    """What is known of the state in hand."""

    starts: np.ndarray  # where each action's codes begin, then those that have lost their action, then the end
    extents: np.ndarray  # of each code
    winners: np.ndarray  # the code that speaks for each action, or NONE
    scores: np.ndarray  # of each action: what the choice goes by


def new_search(net: Network, actions: int) -> Search:
    return Search(np.empty(actions + 2, int), np.empty(net.codes.shape[1]), np.empty(actions, int), np.empty(actions))


def is_discrete(feature: Feature) -> bool:
    return feature.kind == "category" or (feature.kind == "integer" and feature.high - feature.low < FEW_VALUES)


def parameters(settings: FalconSettings, features: Sequence[Feature]) -> np.ndarray:
    sizes = [int(feature.high - feature.low) + 1 for feature in features if is_discrete(feature)]
    ordered, differing = len(features) - len(sizes), floor((1 - settings.category_vigilance) * len(sizes) + TINY)
    if settings.state_vigilance is None:
        sides = max(ordered, 1)  # with none, this leaves room for features that are added later
        extent = differing + sides * np.clip(max(LEAST_BOXES, BOXES // prod(sizes)) ** (-1 / sides), *SIDES)
    else:
        extent = (1 - settings.state_vigilance) * len(features)
    values = asdict(settings) | {
        "state_vigilance": 1 - (extent + TINY) / len(features),
        "differing": min(differing, extent) + TINY,  # how many discrete features may differ within a code
        "inputs": sum(sizes) + 2 * ordered,  # of the state channel, one-hot or complement coded
    }
    for setting in fields(settings):  # a choice becomes a flag for each of its options
        if options := setting.metadata["choices"]:
            chosen = values.pop(setting.name)
            values |= {option.replace("-", "_"): option == chosen for option in options}
    return np.array([tuple(values.values())], (np.record, [(name, float) for name in values]))
