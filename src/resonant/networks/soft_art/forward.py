"""Reading a soft ART network: from a state to inputs, from inputs to activations, and from those to outputs.

A category has a template, an attention weight for each input, and a plane for each output. Its distance is

    d_j = sum_i relevance_i * attention_ij * (input_i - template_ij)^2

and its activation is in proportion to (nearest + reach - d_j)^4, or zero where that would be below zero. An output is
the activation-weighted mean of the categories' planes for it, plus a trend: one more plane, which holds everywhere.
"""

from math import copysign, log
from typing import NamedTuple

import numpy as np
from numpy import float32

from resonant.compiled import kernel

inner = kernel(_nrt=False, fastmath=True, no_cpython_wrapper=True, forceinline=True)

NUMBER, FLAG, DIGIT = range(3)  # an input is a feature's number, a flag for one of its values, or one binary digit
# An input's range, and one over its width; the states visited since it has had a width; the width at which it stops
# widening, once that is settled; and, once it has stopped, how far past either end the input has been.
RANGE = ["low", "high", "scale", "age", "widest", "below", "above"]
INPUT = np.dtype([("feature", np.int64), ("kind", np.int64), ("code", np.int64), *((name, float) for name in RANGE)])
STATS = np.dtype(
    [
        ("size", np.int64),  # the slots in use: the trend's, then one for each category
        ("wait", float),  # states to visit before the next category may be made
        ("updates", float),
        ("error", float),  # the running mean of the squared error
        ("disagreement", float),  # the running mean of the variance among the active categories' outputs
    ]
)
TEMPLATE, ATTENTION = 0, 1
TREND = 0  # the first slot. Its attention is the relevance of each input, which all categories share.

REACH = float32(3.0)  # the fourth power then follows the Gaussian exp(-4 d / 3), but ends, so few categories are active
MOST_ACTIVE = 12  # bounds the cost of a step
LEEWAY = 1.5  # inputs run from -0.5 to 0.5 over their range, and are cut off so far past any seen, or planes run away


class Weights(NamedTuple):
    """The online and the averaged weights share the first three arrays."""

    inputs: np.ndarray  # of INPUT
    stats: np.ndarray  # one STATS
    visits: np.ndarray  # to each slot
    fields: np.ndarray  # the receptive fields: TEMPLATE or ATTENTION x input x slot
    planes: np.ndarray  # slot x (a plane for each output, then one common to all; each is its slopes, then its height)


class Workspace(NamedTuple):
    """What one forward pass fills in."""

    point: np.ndarray  # the inputs, then 1
    distances: np.ndarray
    active: np.ndarray  # slots
    activations: np.ndarray  # of those; they sum to 1
    blend: np.ndarray  # the planes, mixed by activation
    outputs: np.ndarray


def new_workspace(net: Weights) -> Workspace:
    (slots, size), width = net.planes.shape, len(net.inputs) + 1
    return Workspace(
        point=np.ones(width, float32),
        distances=np.empty(slots, float32),
        active=np.empty(slots, np.uint32),
        activations=np.empty(slots, float32),
        blend=np.empty(size, float32),
        outputs=np.empty(size // width - 1, np.float64),
    )


@inner
def encode(inputs: np.ndarray, state: np.ndarray, point: np.ndarray) -> None:
    for i in range(len(inputs)):
        each = inputs[i]
        value = state[np.uint64(each["feature"])]
        if each["kind"] == NUMBER:
            value = (value - (each["low"] + each["high"]) / 2) * each["scale"]
            if abs(value) > 0.5 and each["below"] + each["above"] > 0:
                value = compress(value)
            point[i] = max(-0.5 - each["below"] - LEEWAY, min(value, 0.5 + each["above"] + LEEWAY))
        elif each["kind"] == FLAG:
            point[i] = (value == each["code"]) - 0.5
        else:
            point[i] = (np.int64(value) >> each["code"] & 1) - 0.5


@inner
def compress(value: float) -> float:
    """Past a range that has stopped widening, the scale is logarithmic: as fine as if it had widened just that far."""
    return copysign(0.5 + 0.5 * log(min(2 * abs(value), 1e300)), value)


@inner
def measure(fields: np.ndarray, size: int, point: np.ndarray, distances: np.ndarray) -> None:
    lanes = min(size + 7 & -8, fields.shape[2])  # whole vectors are quicker than a ragged end
    for j in range(lanes):
        distances[j] = 0
    for i in range(fields.shape[1]):
        value, relevance = point[i], fields[ATTENTION, i, TREND]
        for j in range(lanes):
            gap = fields[TEMPLATE, i, j] - value
            distances[j] += gap * gap * fields[ATTENTION, i, j] * relevance


@inner
def _activate(net: Weights, work: Workspace) -> tuple[np.int64, float32]:
    size, distances, active, activations = net.stats[0]["size"], work.distances, work.active, work.activations
    measure(net.fields, size, work.point, distances)
    nearest = distances[TREND] = float32(1e30)
    for j in range(size):
        nearest = distances[j] if distances[j] < nearest else nearest
    reach, count = REACH, np.uint64(0)
    for j in range(1, size):
        active[count] = j
        count += np.uint64(distances[np.uint64(j)] - nearest < reach)
    while count > MOST_ACTIVE and reach > 0.05:  # where categories crowd, activations get sharper rather than dearer
        reach, crowd, count = reach * float32(0.7), np.int64(count), np.uint64(0)
        for k in range(crowd):
            slot = active[count] = active[k]
            count += np.uint64(distances[slot] - nearest < reach)
    total = float32(0)
    for k in range(np.int64(count)):
        closeness = reach - (distances[active[k]] - nearest)
        activations[k] = closeness * closeness * closeness * closeness
        total += activations[k]
    for k in range(np.int64(count)):
        activations[k] /= total
    return np.int64(count), nearest


@inner
def forward(net: Weights, work: Workspace) -> tuple[int, float]:
    """Fill in the workspace from its point. Returns how many categories are active, and the nearest's distance."""
    planes, point, blend, outputs = net.planes, work.point, work.blend, work.outputs
    count, nearest = _activate(net, work)
    for n in range(len(blend)):
        blend[n] = planes[TREND, n]
    for k in range(count):
        slot, activation = work.active[k], work.activations[k]
        for n in range(len(blend)):
            blend[n] += activation * planes[slot, n]
    common = height(blend, len(outputs), point)
    for output in range(len(outputs)):
        outputs[output] = common + height(blend, output, point)
    return count, nearest


@kernel(_nrt=False, fastmath=True)
def evaluate(net: Weights, work: Workspace, state: np.ndarray | None) -> tuple[int, float]:
    """`forward` for callers in Python: at a state, or else at the workspace's point."""
    if state is not None:
        encode(net.inputs, state, work.point)
    return forward(net, work)


@inner
def height(planes: np.ndarray, which: int, point: np.ndarray) -> float:
    total, start = float32(0), np.uint64(which * len(point))
    for i in range(len(point)):
        total += planes[start + np.uint64(i)] * point[i]
    return np.float64(total)
