"""Changing a soft ART network: growth on novelty, and gradient steps on the error."""

from math import exp, log, sqrt
from typing import NamedTuple

import numpy as np
from numpy import float32

from resonant.networks.soft_art.forward import (
    ATTENTION,
    TEMPLATE,
    TREND,
    Weights,
    Workspace,
    encode,
    forward,
    height,
    inner,
    measure,
)
from resonant.networks.soft_art.ranges import FARTHEST, widen

MEAN, VARIANCE = 0, 1

WAIT = 0.7  # states between new categories, for each that exists: attention is learnt while there are still few
WEAR = 40.0  # visits after which half the distance counts as novel: long runs need finer categories where time is spent
INHERITANCE = 0.3  # of its neighbours' log attention, for a new category; with none, a few runs start slowly
ALL_RELEVANCE = float32(1 / 0.19**2)  # a point is at distance 1 if it differs by 19% of the range in every input
FIRST_VARIANCE = 0.02  # of a new category's points: about that of the region in which it is active
LEAST_VARIANCE = float32(0.004)  # or an input that hardly varies would get a slope without bound
OUTLIER = 4.0  # errors are cut off at this many times their root mean square, so that no one step undoes the rest
LEAST_ACTIVATION = float32(0.03)  # below this, an update would cost as much and change next to nothing

# Step sizes, found by search over the benchmark's tasks. Most of an error goes to the plane that all outputs share, so
# that their small differences survive. The trend is updated at every point, so it takes far smaller steps.
COMMON, OWN, SLOPES, MOMENTS = float32(0.5), float32(0.06), float32(0.65), float32(0.005)
TREND_PLANES, TREND_MOMENTS = float32(0.01), float32(0.0003)
MOVE, FOCUS, RELEVANCE = float32(0.3), float32(0.6), float32(0.05)
TEMPLATE_LIMITS = float32(-FARTHEST), float32(FARTHEST)  # a template that is pushed away would otherwise never stop
# Attention and relevance change by factors, so they could never come back from zero.
ATTENTION_LIMITS, LEAST_RELEVANCE = (float32(0.01), float32(100)), float32(0.3)


class Network(NamedTuple):
    online: Weights
    averaged: Weights  # a running average of those, which answers once training is over
    moments: np.ndarray  # slot x MEAN or VARIANCE x input: of the points at which each category has been updated
    work: Workspace
    heights: np.ndarray  # scratch: a number for each active category
    scratch: np.ndarray  # a number for each input, and one more


@inner
def visit(network: Network, state: np.ndarray, novelty: float, weight: float) -> None:
    """Count a visit to a state, making a category for it if the nearest is farther than `novelty`."""
    net, work, stats = network.online, network.work, network.online.stats[0]
    widen(net, network.averaged, network.moments[:, MEAN], state)
    encode(net.inputs, state, work.point)
    count, nearest = forward(net, work)
    stats["wait"] -= 1
    has_room = stats["size"] < len(net.planes)
    if stats["wait"] <= 0 and nearest * (1 + has_room * familiarity(net, work, count) / WEAR) > novelty:
        slot = stats["size"] if has_room else _merge(network, nearest / 2)
        stats["size"] += has_room
        stats["wait"] = WAIT * (stats["size"] - 1)
        if slot != TREND:
            _commit(network, slot, count)
        count, _ = forward(net, work)
    for k in range(count):
        net.visits[work.active[k]] += work.activations[k] * weight


@inner
def familiarity(net: Weights, work: Workspace, count: int) -> float:
    """The mean visits of the active categories."""
    total = 0.0
    for k in range(count):
        total += work.activations[k] * net.visits[work.active[k]]
    return total


@inner
def _merge(network: Network, limit: float) -> int:
    """Free the category best covered by another, which inherits its visits. TREND if none is nearer than the limit."""
    fields, size, distances = network.online.fields, network.online.stats[0]["size"], network.work.distances
    point, slot, heir = network.scratch, TREND, TREND
    for j in range(1, size):
        for i in range(fields.shape[1]):
            point[i] = fields[TEMPLATE, i, j]
        measure(fields, size, point, distances)
        for other in range(1, size):
            if distances[other] < limit and other != j:
                limit, slot, heir = distances[other], j, other
    network.online.visits[heir] += network.online.visits[slot]
    return slot


@inner
def _commit(network: Network, slot: int, count: int) -> None:
    """A new category starts at the outputs just worked out, so that growth disturbs nothing."""
    online, averaged, work = network.online, network.averaged, network.work
    for i in range(len(online.inputs)):
        inherited = 0.0
        for k in range(count):
            inherited += work.activations[k] * log(online.fields[ATTENTION, i, work.active[k]])
        online.fields[ATTENTION, i, slot] = averaged.fields[ATTENTION, i, slot] = exp(INHERITANCE * inherited)
        online.fields[TEMPLATE, i, slot] = averaged.fields[TEMPLATE, i, slot] = work.point[i]
        network.moments[slot, MEAN, i], network.moments[slot, VARIANCE, i] = work.point[i], FIRST_VARIANCE
    for n in range(len(work.blend)):
        online.planes[slot, n] = work.blend[n] - online.planes[TREND, n]
        averaged.planes[slot, n] = work.blend[n] - averaged.planes[TREND, n]
    online.visits[slot] = 0


@inner
def update(network: Network, count: int, output: int, error: float, rival: int, scale: float, reshape: bool) -> None:
    """One gradient step at the last forward pass: the output should be higher by `error`. `scale` scales every rate.

    If there is a rival (not -1), the output is also pushed up, and the rival down, by the typical error.
    """
    net, work, stats = network.online, network.work, network.online.stats[0]
    stats["updates"] += 1
    rate = max(1 / stats["updates"], 0.001)  # a plain mean at first, and then over the last thousand or so
    stats["error"] += rate * (error * error - stats["error"])
    typical = sqrt(stats["error"])
    error, push = _within(error, (-OUTLIER * typical, OUTLIER * typical)), typical * (rival >= 0)
    if reshape:
        _reshape(network, count, output, error * scale, rate)

    point, slopes, inputs = work.point, network.scratch, len(net.inputs)
    for k in range(count + 1):
        is_trend = k == count
        slot, activation = (np.uint32(TREND), float32(1)) if is_trend else (work.active[k], work.activations[k])
        if activation < LEAST_ACTIVATION:
            continue
        # Normalised least mean squares on inputs standardised among the category's own points.
        moments, planes = network.moments[slot], net.planes[slot]
        drift, length, offset = TREND_MOMENTS if is_trend else MOMENTS * activation, float32(0), float32(0)
        for i in range(inputs):
            gap = point[i] - moments[MEAN, i]
            mean = moments[MEAN, i] = moments[MEAN, i] + drift * gap
            variance = moments[VARIANCE, i] = moments[VARIANCE, i] + drift * (gap * gap - moments[VARIANCE, i])
            slope = slopes[i] = SLOPES * gap / ((variance + LEAST_VARIANCE) * float32(inputs))
            length += slope * gap
            offset += slope * mean
        slopes[inputs] = float32(1) - offset
        step = float32(scale) * activation / (float32(1) + float32(0.75) * length)
        for_all, for_one = (TREND_PLANES, TREND_PLANES) if is_trend else (COMMON, OWN)
        _add(planes, len(work.outputs), step * for_all * float32(error), slopes)
        _add(planes, output, step * for_one * float32(error + push), slopes)
        if push:
            _add(planes, rival, -step * for_one * float32(push), slopes)


@inner
def _add(planes: np.ndarray, which: int, step: float, direction: np.ndarray) -> None:
    start = np.uint64(which * len(direction))
    for i in range(len(direction)):
        planes[start + np.uint64(i)] += step * direction[i]


@inner
def _reshape(network: Network, count: int, output: int, error: float, rate: float) -> None:
    """Categories that leant the right way move closer and attend less narrowly; the others do the opposite."""
    net, work, stats, heights = network.online, network.work, network.online.stats[0], network.heights
    fields, point, blame = net.fields, work.point, network.scratch
    mean = variance = 0.0
    for k in range(count):
        planes = net.planes[work.active[k]]
        heights[k] = height(planes, output, point) + height(planes, len(work.outputs), point)
        mean += work.activations[k] * heights[k]
    for k in range(count):
        variance += work.activations[k] * (heights[k] - mean) ** 2
    stats["disagreement"] += rate * (variance - stats["disagreement"])
    gain = error / (stats["error"] + stats["disagreement"] + variance + 1e-300)  # free of the outputs' units

    for i in range(len(net.inputs)):
        blame[i] = 0
    for k in range(count):
        if work.activations[k] < LEAST_ACTIVATION:
            continue
        # Both factors of `part` are bounded, so that attention stays above zero.
        j, pull = work.active[k], float32(_within(gain * work.activations[k] * (heights[k] - mean), (-0.1, 0.1)))
        for i in range(len(net.inputs)):
            gap, attention = point[i] - fields[TEMPLATE, i, j], fields[ATTENTION, i, j]
            part = pull * min(gap * gap * attention * fields[ATTENTION, i, TREND], float32(9))
            fields[TEMPLATE, i, j] = _within(fields[TEMPLATE, i, j] + MOVE * pull * gap, TEMPLATE_LIMITS)
            fields[ATTENTION, i, j] = _within(attention * (float32(1) - FOCUS * part), ATTENTION_LIMITS)
            blame[i] += part

    # The inputs compete for a fixed sum of relevance, so one that never matters stops making states look novel.
    total, least = float32(0), LEAST_RELEVANCE * ALL_RELEVANCE / float32(len(net.inputs))
    for i in range(len(net.inputs)):
        fields[ATTENTION, i, TREND] = max(least, fields[ATTENTION, i, TREND] * (float32(1) - RELEVANCE * blame[i]))
        total += fields[ATTENTION, i, TREND]
    for i in range(len(net.inputs)):
        fields[ATTENTION, i, TREND] *= ALL_RELEVANCE / total


@inner
def _within(value: float, limits: tuple[float, float]) -> float:
    return max(limits[0], min(value, limits[1]))


@inner
def average(network: Network, rate: float) -> None:
    """Move the averaged weights this share of the way to the online ones (Polyak averaging)."""
    online, averaged, step = network.online, network.averaged, float32(rate)
    for row in (TEMPLATE, ATTENTION):
        for i in range(len(online.inputs)):
            for j in range(online.stats[0]["size"]):
                averaged.fields[row, i, j] += step * (online.fields[row, i, j] - averaged.fields[row, i, j])
    for j in range(online.stats[0]["size"]):
        for n in range(online.planes.shape[1]):
            averaged.planes[j, n] += step * (online.planes[j, n] - averaged.planes[j, n])
