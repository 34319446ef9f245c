"""Reading a soft ART network: from a state to inputs, from inputs to voters, and from voters to outputs.

A category has a template, an attention weight for each input, and a plane for each output. Its distance is

    d_j = sum_i relevance_i * attention_ij * (input_i - template_ij)^2

and its vote is in proportion to (nearest + reach - d_j)^4, or nothing where that would be below zero. An output is the
vote-weighted mean of the voters' planes for it, plus a trend: one more plane, which holds everywhere.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from resonant.compiled import kernel

inner = kernel(_nrt=False, fastmath=True, no_cpython_wrapper=True, forceinline=True)

# How one input is read from a feature: as a number, as a flag for one value, or as one binary digit.
NUMBER, FLAG, DIGIT = range(3)
INPUT = np.dtype(
    [("feature", np.int64), ("kind", np.int64), ("code", np.int64), ("low", float), ("high", float), ("scale", float)]
)
TALLY = np.dtype(
    [
        ("count", np.int64),  # of categories
        ("wait", float),  # states to meet before the next category may be made
        ("lessons", float),
        ("error", float),  # the running mean of the squared error
        ("discord", float),  # the running mean of the variance among voters
    ]
)
TEMPLATE, ATTENTION = 0, 1

REACH = float32(3.0)
MOST_VOTERS = 12
FARTHEST = 2.0  # inputs run from -0.5 to 0.5 over the range seen so far, and are cut off here


class Net(NamedTuple):
    """The last slot is the trend's. Its attention is the relevance of each input, which all categories share."""

    inputs: np.ndarray  # of INPUT
    tally: np.ndarray  # one TALLY
    shapes: np.ndarray  # TEMPLATE or ATTENTION x input x slot
    planes: np.ndarray  # slot x (a plane for each output, then one common to all; each is its slopes, then its height)


class Ballot(NamedTuple):
    """Room for one vote."""

    point: np.ndarray  # the inputs, then 1
    distances: np.ndarray
    voters: np.ndarray
    shares: np.ndarray
    blend: np.ndarray  # the planes, mixed as voted
    outputs: np.ndarray


def new_ballot(net: Net) -> Ballot:
    slots, size = net.planes.shape
    width = len(net.inputs) + 1
    return Ballot(
        np.empty(width, float32),
        np.empty(slots, float32),
        np.empty(slots, np.uint32),
        np.empty(slots, float32),
        np.empty(size, float32),
        np.empty(size // width - 1, np.float64),
    )


@inner
def sense(inputs: np.ndarray, state: np.ndarray, point: np.ndarray) -> None:
    for i in range(len(inputs)):
        way = inputs[i]
        value = state[np.uint64(way["feature"])]
        if way["kind"] == NUMBER:
            point[i] = max(-FARTHEST, min(FARTHEST, (value - (way["low"] + way["high"]) / 2) * way["scale"]))
        elif way["kind"] == FLAG:
            point[i] = (value == way["code"]) - 0.5
        else:
            point[i] = (np.int64(value) >> way["code"] & 1) - 0.5
    point[len(inputs)] = 1


@inner
def scan(shapes: np.ndarray, count: int, point: np.ndarray, distances: np.ndarray) -> None:
    trend = shapes.shape[2] - 1
    lanes = min(count + 7 & -8, trend)  # whole vectors are quicker than a ragged end
    for j in range(lanes):
        distances[j] = 0
    for i in range(shapes.shape[1]):
        value, relevance = point[i], shapes[ATTENTION, i, trend]
        for j in range(lanes):
            gap = shapes[TEMPLATE, i, j] - value
            distances[j] += gap * gap * shapes[ATTENTION, i, j] * relevance


@inner
def elect(net: Net, ballot: Ballot) -> tuple[np.int64, float32]:
    """Give out the shares of the vote at `ballot.point`. Returns the number of voters and the nearest's distance."""
    count, distances, voters, shares = net.tally[0]["count"], ballot.distances, ballot.voters, ballot.shares
    scan(net.shapes, count, ballot.point, distances)
    nearest = float32(1e30)
    for j in range(count):
        nearest = distances[j] if distances[j] < nearest else nearest
    reach, elected = REACH, np.uint64(0)
    for j in range(count):
        voters[elected] = j
        elected += np.uint64(distances[j] - nearest < reach)
    while elected > MOST_VOTERS and reach > 0.05:  # where categories crowd, the vote gets sharper rather than dearer
        reach, crowd, elected = reach * float32(0.7), np.int64(elected), np.uint64(0)
        for k in range(crowd):
            voter = voters[elected] = voters[k]
            elected += np.uint64(distances[voter] - nearest < reach)
    total = float32(0)
    for k in range(np.int64(elected)):
        closeness = reach - (distances[voters[k]] - nearest)
        shares[k] = closeness * closeness * closeness * closeness
        total += shares[k]
    for k in range(np.int64(elected)):
        shares[k] /= total
    return np.int64(elected), nearest


@inner
def vote(net: Net, ballot: Ballot, state: np.ndarray) -> tuple[int, float]:
    """Fill in the whole ballot. Returns the number of voters and the distance to the nearest category."""
    sense(net.inputs, state, ballot.point)
    return _vote_at_point(net, ballot)


@kernel(fastmath=True)
def vote_at(net: Net, ballot: Ballot, points: np.ndarray, outputs: np.ndarray) -> None:
    """The outputs at each row of inputs."""
    ballot.point[-1] = 1
    for row in range(len(points)):
        for i in range(points.shape[1]):
            ballot.point[i] = points[row, i]
        _vote_at_point(net, ballot)
        for output in range(outputs.shape[1]):
            outputs[row, output] = ballot.outputs[output]


@inner
def _vote_at_point(net: Net, ballot: Ballot) -> tuple[int, float]:
    planes, point, blend, outputs = net.planes, ballot.point, ballot.blend, ballot.outputs
    elected, nearest = elect(net, ballot)
    trend = np.uint64(len(planes) - 1)
    for n in range(len(blend)):
        blend[n] = planes[trend, n]
    for k in range(elected):
        voter, share = ballot.voters[k], ballot.shares[k]
        for n in range(len(blend)):
            blend[n] += share * planes[voter, n]
    common = height(blend, len(outputs), point)
    for output in range(len(outputs)):
        outputs[output] = common + height(blend, output, point)
    return elected, nearest


@inner
def height(planes: np.ndarray, which: int, point: np.ndarray) -> float:
    total, start = float32(0), np.uint64(which * len(point))
    for i in range(len(point)):
        total += planes[start + np.uint64(i)] * point[i]
    return np.float64(total)
