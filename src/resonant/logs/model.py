"""One step of a fitted plant.

A state and an action make a point. A plant with lags also has a memory: the points so far, each through a few
first-order filters. The dynamics see the point and how far each filter trails it.
"""

from typing import NamedTuple

import numpy as np

from resonant.compiled import kernel, uniform
from resonant.logs.network import ALL, Coding, Network, draw, encode, expected, opinion, opinions

FEATURE = np.dtype(
    [
        ("column", np.int64),  # of the dynamics, which give a number's change, or the level that comes next
        ("is_whole", bool),
        ("jumps", float),  # for a set-point, which otherwise stays as it is: the chance of a new value at each step
        ("low", float),  # where it is held, so that no run can blow up
        ("high", float),
    ]
)


class Dynamics(NamedTuple):
    coding: Coding  # of a state, and then an action
    rates: np.ndarray  # of the filters
    action_range: np.ndarray  # the least and the most of each of an action's inputs
    features: np.ndarray  # of FEATURE
    samples: np.ndarray  # logged states, from which a set-point takes a new value
    network: Network  # its last column is the reward


class Endings(NamedTuple):
    """Both networks see the expected next state and the action, as a point."""

    chance: Network  # of the task's end
    repeats: float  # how much more often than in the log its fit met an ending; 0 where the log has none
    reward: Network


class Support(NamedTuple):
    """Where the log gives evidence."""

    low: np.ndarray  # of each input of a point
    high: np.ndarray
    middle: np.ndarray
    whitening: np.ndarray  # makes the Mahalanobis distance of a point's numbers from the middle a plain length
    numbers: np.ndarray  # their places in a point
    limits: np.ndarray  # of that distance, and of the members' disagreement


@kernel
def remember(points: np.ndarray, rates: np.ndarray, starts: np.ndarray, resting: np.ndarray) -> np.ndarray:
    """The inputs of the dynamics on each logged row. The memory starts from a resting point at each start."""
    inputs = np.empty((len(points), points.shape[1] * (1 + len(rates))), np.float32)
    memory, stretch = np.empty((len(rates), points.shape[1])), 0
    for row in range(len(points)):
        if starts[row]:
            for lag in range(len(rates)):
                for i in range(points.shape[1]):
                    memory[lag, i] = resting[stretch, i]
            stretch += 1
        _recall(points[row], rates, memory, inputs[row])
    return inputs


@kernel
def _recall(point: np.ndarray, rates: np.ndarray, memory: np.ndarray, inputs: np.ndarray) -> None:
    """Fill in the inputs, and then take the point into the memory."""
    for i in range(len(point)):
        inputs[i] = point[i]
        for lag in range(len(rates)):
            inputs[(1 + lag) * len(point) + i] = memory[lag, i] - point[i]
            memory[lag, i] += rates[lag] * (point[i] - memory[lag, i])


@kernel
def _consult(dynamics: Dynamics, row: np.ndarray, memory: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The point of a row of state and action, and each member's opinion on what follows."""
    point = encode(dynamics.coding, row.reshape(1, len(row)))[0]
    inputs = np.empty(len(point) * (1 + len(dynamics.rates)), np.float32)
    _recall(point, dynamics.rates, memory, inputs)
    return point, opinions(dynamics.network, inputs)


@kernel
def _move(dynamics: Dynamics, row: np.ndarray, outcome: np.ndarray) -> None:
    """Change the state at the head of the row by a value for each of the dynamics' columns."""
    for index in range(len(dynamics.features)):
        feature = dynamics.features[index]
        value = outcome[feature["column"]]
        if dynamics.network.coding.columns[feature["column"]]["size"] == 0:
            value = max(feature["low"], min(row[index] + value * (feature["jumps"] == 0), feature["high"]))
        row[index] = np.floor(value + 0.5) if feature["is_whole"] else value


@kernel
def run(dynamics: Dynamics, rows: np.ndarray, memory: np.ndarray, is_given: np.ndarray, stream: np.ndarray) -> None:
    """Overwrite the states after the first with a free run under the rows' actions, but for the given features.

    A set-point is always given, as nothing could foresee it.
    """
    for step in range(len(rows) - 1):
        row = rows[step].copy()
        slots = opinion(_consult(dynamics, row, memory)[1], np.int64(ALL))
        _move(dynamics, row, draw(dynamics.network, slots, stream, np.bool_(False)))
        for index in range(len(is_given)):
            if not (is_given[index] or dynamics.features[index]["jumps"]):
                rows[step + 1, index] = row[index]


@kernel
def _ahead(dynamics: Dynamics, row: np.ndarray, slots: np.ndarray, stream: np.ndarray) -> np.ndarray:
    """The point of the row once its numbers have made their expected change. Its levels stay as they were."""
    outcome, likely = draw(dynamics.network, slots, stream, np.bool_(False)), row.copy()
    for index in range(len(dynamics.features)):
        column = dynamics.features[index]["column"]
        likely[index] += outcome[column] * (dynamics.network.coding.columns[column]["size"] == 0)
    return encode(dynamics.coding, likely.reshape(1, len(row)))[0]


@kernel
def foresee(dynamics: Dynamics, rows: np.ndarray, slots: np.ndarray, stream: np.ndarray) -> np.ndarray:
    """What the endings' networks see on each row, given the dynamics' opinion there."""
    points = np.empty((len(rows), len(dynamics.coding.levels)), np.float32)
    for row in range(len(rows)):
        point = _ahead(dynamics, rows[row], slots[row], stream)
        for i in range(len(point)):
            points[row, i] = point[i]
    return points


@kernel
def doubts(dynamics: Dynamics, support: Support, point: np.ndarray, each: np.ndarray) -> tuple[np.float64, np.float64]:
    """How far a point is from the log's middle, and how much the members disagree on the next state."""
    distance = disagreement = 0.0
    for axis in support.whitening:
        length = 0.0
        for i in range(len(axis)):
            length += axis[i] * (point[support.numbers[i]] - support.middle[i])
        distance += length * length
    for index in range(len(dynamics.features)):
        column = dynamics.network.coding.columns[dynamics.features[index]["column"]]
        scale = 1.0 if column["size"] else dynamics.coding.columns[index]["scale"]
        for slot in range(column["start"], column["start"] + max(column["size"], 1)):
            total = squares = 0.0
            for member in range(len(each)):
                gap = (each[member, slot] - each[0, slot]) / scale
                total, squares = total + gap, squares + gap * gap
            disagreement += squares / len(each) - (total / len(each)) ** 2
    return np.sqrt(distance), np.sqrt(max(disagreement, 0.0))


@kernel
def _payment(network: Network, each: np.ndarray, member: int) -> tuple[float, float]:
    """The mean of a network's last column, and the members' standard deviation on that."""
    last, squares = len(network.coding.columns) - 1, 0.0
    mean = expected(network.coding, opinion(each, np.int64(ALL)), last)
    for slots in each:
        squares += (expected(network.coding, slots, last) - mean) ** 2
    return mean if member == ALL else expected(network.coding, each[member], last), np.sqrt(squares / (len(each) - 1))


@kernel
def advance(
    dynamics: Dynamics,
    endings: Endings,
    support: Support,
    row: np.ndarray,
    memory: np.ndarray,
    member: int,
    stream: np.ndarray,
) -> tuple[float, float, bool, bool]:
    """Step the row's state.

    Returns the expected reward, its standard error, whether the task ends, and whether there is support.
    """
    network = dynamics.network
    point, each = _consult(dynamics, row, memory)
    distance, disagreement = doubts(dynamics, support, point, each)
    is_supported = distance <= support.limits[0] and disagreement <= support.limits[1]
    for i in range(len(point)):
        is_supported &= support.low[i] <= point[i] <= support.high[i]

    slots, ends = opinion(each, member), False
    reward, error = _payment(network, each, member)
    if endings.repeats:
        ahead = _ahead(dynamics, row, slots, stream)
        share = expected(endings.chance.coding, opinion(opinions(endings.chance, ahead), member), np.int64(0))
        ends = uniform(stream) * (share + endings.repeats * (1 - share)) < share  # undoes the repeats
        if ends:
            reward, error = _payment(endings.reward, opinions(endings.reward, ahead), member)
    _move(dynamics, row, draw(network, slots, stream, np.bool_(True)))
    for index in range(len(dynamics.features)):
        if dynamics.features[index]["jumps"] and uniform(stream) < dynamics.features[index]["jumps"]:
            row[index] = dynamics.samples[int(uniform(stream) * len(dynamics.samples)), index]
    return reward, error, ends, is_supported
