"""Small neural networks that predict the distribution of some columns: reading them. `fitting` makes them.

A column is a number, which gets a normal distribution, or takes one of a few levels, which get probabilities. A
number's mean is a linear function of the inputs plus what two hidden layers add. Several members, each fitted to its
own resample of the log, disagree where the log says little (Chua and others, 2018).
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from resonant.compiled import kernel, pick, uniform

# A column takes `size` slots from `start` on, one for each level; or, if it is a number, its size is 0.
COLUMN = np.dtype([("start", np.int64), ("size", np.int64), ("mean", float), ("scale", float)])
LOG_SPREADS = -6.0, 1.5  # the limits of a predicted standard deviation's logarithm, in units of the column's scale
FEW_LEVELS = 8  # a number with no more values than these, each met often, is taken to have no others
ALL = -1  # in place of a member: the mean of all


class Coding(NamedTuple):
    """How columns of values are laid out in a vector."""

    columns: np.ndarray  # of COLUMN
    levels: np.ndarray  # the value that each slot stands for


class Network(NamedTuple):
    """Each layer is members x (inputs, then a bias) x outputs. A number has two slots: its mean, and its spread."""

    coding: Coding
    linear: np.ndarray
    first: np.ndarray
    second: np.ndarray
    last: np.ndarray
    slips: np.ndarray  # for each column, the share of its values that are pure chance
    noise: np.ndarray  # rows of real errors in units of their predicted spread, so that draws keep their shape


def has_few_levels(values: np.ndarray) -> np.ndarray:
    return np.array([len(np.unique(column)) <= min(FEW_LEVELS, max(len(column) // 10, 1)) for column in values.T])


def coding_of(values: np.ndarray, has_levels: np.ndarray, slots: int = 1) -> Coding:
    """A coding in which each number is standardised, and takes so many slots."""
    columns, levels = np.zeros(values.shape[1], COLUMN), list[float]()
    for index, column in enumerate(values.T):
        distinct = np.unique(column).tolist() if has_levels[index] else []
        columns[index] = len(levels), len(distinct), column.mean(), column.std() if np.ptp(column) else 1.0
        levels += distinct or [0.0] * slots
    return Coding(columns, np.array(levels))


@kernel
def encode(coding: Coding, rows: np.ndarray) -> np.ndarray:
    points = np.zeros((len(rows), len(coding.levels)), float32)
    for row in range(len(rows)):
        for index in range(len(coding.columns)):
            column, value = coding.columns[index], rows[row, index]
            if column["size"] == 0:
                points[row, column["start"]] = (value - column["mean"]) / column["scale"]
            for slot in range(column["start"], column["start"] + column["size"]):
                points[row, slot] = value == coding.levels[slot]
    return points


@kernel(fastmath=True)
def _layer(weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    outputs = np.zeros(weights.shape[1], float32)
    for i in range(len(weights)):
        value = inputs[i] if i < len(inputs) else float32(1)
        if value != 0:
            for j in range(len(outputs)):
                outputs[j] += value * weights[i, j]
    return outputs


@kernel(fastmath=True)
def _activated(sums: np.ndarray) -> np.ndarray:
    """Shaped like SiLU, but with a square root, which is far quicker than an exponential."""
    for j in range(len(sums)):
        sums[j] *= float32(0.5) + float32(0.5) * sums[j] / np.sqrt(float32(1) + sums[j] * sums[j])
    return sums


@kernel
def opinions(network: Network, inputs: np.ndarray) -> np.ndarray:
    """Members x slots: each number's mean and standard deviation in its own units, and each level's probability."""
    result = np.empty((len(network.last), len(network.coding.levels)))
    for member in range(len(result)):
        hidden = _activated(_layer(network.second[member], _activated(_layer(network.first[member], inputs))))
        raw, linear = _layer(network.last[member], hidden), _layer(network.linear[member], inputs)
        out = result[member]
        for index in range(len(network.coding.columns)):
            column = network.coding.columns[index]
            start, end = column["start"], column["start"] + column["size"]
            if start == end:
                out[start] = linear[index] + column["scale"] * raw[start]
                out[start + 1] = column["scale"] * np.exp(max(LOG_SPREADS[0], min(raw[start + 1], LOG_SPREADS[1])))
            top, total = -np.inf, 0.0
            for slot in range(start, end):
                top = max(top, raw[slot])
            for slot in range(start, end):
                out[slot] = np.exp(raw[slot] - top)
                total += out[slot]
            for slot in range(start, end):
                out[slot] /= total
    return result


@kernel
def opinion(each: np.ndarray, member: int) -> np.ndarray:
    """One member's row of `opinions`, or the mean of ALL."""
    result = np.zeros(each.shape[1])
    for row in range(len(each)):
        share = 1 / len(each) if member == ALL else 1.0 * (row == member)
        for slot in range(len(result)):
            result[slot] += share * each[row, slot]
    return result


@kernel
def predict(network: Network, rows: np.ndarray) -> np.ndarray:
    """The members' mean opinion on each row of inputs."""
    result = np.empty((len(rows), len(network.coding.levels)))
    for row in range(len(rows)):
        mean = opinion(opinions(network, rows[row]), np.int64(ALL))
        for slot in range(len(mean)):
            result[row, slot] = mean[slot]
    return result


@kernel
def expected(coding: Coding, slots: np.ndarray, index: int) -> float:
    """The mean of one column."""
    start, size = coding.columns[index]["start"], coding.columns[index]["size"]
    total = 0.0 if size else slots[start]
    for slot in range(start, start + size):
        total += slots[slot] * coding.levels[slot]
    return total


@kernel
def draw(network: Network, slots: np.ndarray, stream: np.ndarray, is_noisy: bool) -> np.ndarray:
    """A value for each column: drawn at random, or else the likeliest."""
    columns, levels = network.coding
    values, noise = np.empty(len(columns)), network.noise[int(uniform(stream) * len(network.noise))]
    for index in range(len(columns)):
        start, end = columns[index]["start"], columns[index]["start"] + columns[index]["size"]
        if start == end:
            values[index] = slots[start] + is_noisy * slots[start + 1] * noise[index]
        elif not is_noisy:
            values[index] = levels[start + slots[start:end].argmax()]
        elif uniform(stream) < network.slips[index]:
            values[index] = levels[start + int(uniform(stream) * (end - start))]
        else:
            values[index] = levels[start + pick(slots[start:end], uniform(stream))]
    return values
