"""Changing a soft ART network: growth on novelty, and gradient steps on the error."""

from math import exp, log, sqrt
from typing import NamedTuple

import numpy as np
from numpy import float32

from resonant.networks.soft_art.vote import ATTENTION, NUMBER, TEMPLATE, Ballot, Net, height, inner, scan, vote

MEAN, VARIANCE = 0, 1

WAIT = 0.7  # states between new categories, for each that exists: attention is learnt while there are still few
WEAR = 40.0  # visits after which half the distance counts as novel
INHERITANCE = 0.3  # how much of its neighbours' attention a new category takes on
FIRST_VARIANCE, LEAST_VARIANCE = 0.02, float32(0.004)
OUTLIER = 4.0  # errors are cut off at this many times their root mean square

# Step sizes. Most of an error goes to the plane that all outputs share, so that their small differences survive.
COMMON, OWN = float32(0.5), float32(0.06)
TREND_COMMON, TREND_OWN = float32(0.01), float32(0.01)
SLOPES = float32(0.65)
MOMENTS, TREND_MOMENTS = float32(0.005), float32(0.0003)
MOVE, FOCUS, RELEVANCE = float32(0.3), float32(0.6), float32(0.05)
LEAST_SHARE = float32(0.03)  # smaller voters are not worth teaching
ATTENTION_LIMITS, LEAST_RELEVANCE = (float32(0.01), float32(100)), float32(0.3)
ALL_RELEVANCE = float32(1 / 0.19**2)  # a point is at distance 1 if it differs by 19% of the range in every input


class Trainee(NamedTuple):
    """A network with what only its training needs."""

    net: Net
    settled: Net  # a running average of `net`, which answers once training is over
    moments: np.ndarray  # slot x MEAN or VARIANCE x input: of the points that each category has been taught at
    visits: np.ndarray
    ballot: Ballot
    opinions: np.ndarray  # room for a number for each voter
    pulls: np.ndarray  # room for two numbers for each input


@inner
def meet(trainee: Trainee, state: np.ndarray, novelty: float, visit: bool) -> float:
    """Vote on a state really met, making a category for it if it is novel. Returns the voters' mean visits.

    A state is novel if the nearest category is farther than `novelty`. While there is room, vigilance rises with
    the visits, so that categories are finest where most time is spent.
    """
    net, ballot, tally = trainee.net, trainee.ballot, trainee.net.tally[0]
    _widen(trainee, state)
    elected, nearest = vote(net, ballot, state)
    tally["wait"] -= 1
    has_room = tally["count"] < len(net.planes) - 1
    if tally["wait"] <= 0 and nearest * (1 + has_room * familiarity(ballot, elected, trainee.visits) / WEAR) > novelty:
        slot = tally["count"] if has_room else _crowded(trainee, nearest / 2)
        if slot >= 0:
            _commit(trainee, slot, elected)
        tally["count"] = max(tally["count"], slot + 1)
        tally["wait"] = WAIT * tally["count"]
        elected, nearest = vote(net, ballot, state)
    known = familiarity(ballot, elected, trainee.visits)
    for k in range(elected):
        trainee.visits[ballot.voters[k]] += ballot.shares[k] * visit
    return known


@inner
def familiarity(ballot: Ballot, elected: int, visits: np.ndarray) -> float:
    total = 0.0
    for k in range(elected):
        total += ballot.shares[k] * visits[ballot.voters[k]]
    return total


@inner
def _widen(trainee: Trainee, state: np.ndarray) -> None:
    """Stretch each range to hold the state, but to no more than double, so that one wild reading does little harm."""
    inputs, count = trainee.net.inputs, trainee.net.tally[0]["count"]
    for i in range(len(inputs)):
        way = inputs[i]
        value, low, high = state[way["feature"]], way["low"], way["high"]
        if way["kind"] != NUMBER or (count and low <= value <= high):
            continue
        if not count:
            low = high = value
        elif high > low:
            value = max(low - (high - low), min(value, high + (high - low)))
        way["low"], way["high"] = min(low, value), max(high, value)
        scale = 1 / max(way["high"] - way["low"], 1e-200) if way["high"] > way["low"] else 0.0
        stretch = scale / way["scale"] if high > low else 0.0
        shift = ((low - way["low"]) + (high - way["high"])) / 2 * scale
        way["scale"] = scale
        # Templates stay where they are in the task's units, and each plane keeps its height amid its points.
        for j in range(len(trainee.visits)):
            if j < count or j == len(trainee.visits) - 1:
                before = trainee.moments[j, MEAN, i]
                trainee.moments[j, MEAN, i] = before * stretch + shift
                for net in (trainee.net, trainee.settled):
                    net.shapes[TEMPLATE, i, j] = net.shapes[TEMPLATE, i, j] * stretch + shift
                    for start in range(0, net.planes.shape[1], len(inputs) + 1):
                        moved = before - trainee.moments[j, MEAN, i]
                        net.planes[j, start + len(inputs)] += net.planes[j, start + i] * moved


@inner
def _crowded(trainee: Trainee, limit: float) -> int:
    """The category best covered by another, which inherits its visits; or -1 if none is nearer than the limit."""
    shapes, count, distances = trainee.net.shapes, trainee.net.tally[0]["count"], trainee.ballot.distances
    point, slot, heir = trainee.pulls[0], -1, -1
    for j in range(count):
        for i in range(shapes.shape[1]):
            point[i] = shapes[TEMPLATE, i, j]
        scan(shapes, count, point, distances)
        for other in range(count):
            if distances[other] < limit and other != j:
                limit, slot, heir = distances[other], j, other
    if slot >= 0:
        trainee.visits[heir] += trainee.visits[slot]
    return slot


@inner
def _commit(trainee: Trainee, slot: int, elected: int) -> None:
    """A new category starts at the outputs just voted, so that growth disturbs nothing."""
    net, settled, ballot = trainee.net, trainee.settled, trainee.ballot
    for i in range(len(net.inputs)):
        inherited = 0.0
        for k in range(elected):
            inherited += ballot.shares[k] * log(net.shapes[ATTENTION, i, ballot.voters[k]])
        net.shapes[ATTENTION, i, slot] = settled.shapes[ATTENTION, i, slot] = exp(INHERITANCE * inherited)
        net.shapes[TEMPLATE, i, slot] = settled.shapes[TEMPLATE, i, slot] = ballot.point[i]
        trainee.moments[slot, MEAN, i], trainee.moments[slot, VARIANCE, i] = ballot.point[i], FIRST_VARIANCE
    for n in range(len(ballot.blend)):
        net.planes[slot, n] = ballot.blend[n] - net.planes[-1, n]
        settled.planes[slot, n] = ballot.blend[n] - settled.planes[-1, n]
    trainee.visits[slot] = 0


@inner
def teach(
    trainee: Trainee, elected: int, output: int, error: float, rival: int, push: float, pace: float, reshape: bool
) -> None:
    """One gradient step at the point just voted on: the output should be higher by `error`.

    Beyond that, it is pushed up and its rival down by `push` times the typical error.
    """
    net, ballot, tally = trainee.net, trainee.ballot, trainee.net.tally[0]
    tally["lessons"] += 1
    rate = max(1 / tally["lessons"], 0.001)
    tally["error"] += rate * (error * error - tally["error"])
    typical = sqrt(tally["error"])
    error = max(-OUTLIER * typical, min(error, OUTLIER * typical))
    if reshape:
        _reshape(trainee, elected, output, error * pace, rate)

    point, slopes, inputs = ballot.point, trainee.pulls[0], len(net.inputs)
    common = np.uint64(len(ballot.outputs) * len(point))
    own, other = np.uint64(output * len(point)), np.uint64(rival * len(point))
    for k in range(elected + 1):
        is_trend = k == elected
        slot = np.uint32(len(net.planes) - 1) if is_trend else ballot.voters[k]
        share = float32(1) if is_trend else ballot.shares[k]
        if share < LEAST_SHARE:
            continue
        # Normalised least mean squares on inputs standardised among the category's own points.
        moments, planes = trainee.moments[slot], net.planes[slot]
        drift, length, offset = TREND_MOMENTS if is_trend else MOMENTS * share, float32(0), float32(0)
        for i in range(inputs):
            gap = point[i] - moments[MEAN, i]
            mean = moments[MEAN, i] = moments[MEAN, i] + drift * gap
            variance = moments[VARIANCE, i] = moments[VARIANCE, i] + drift * (gap * gap - moments[VARIANCE, i])
            slope = slopes[i] = SLOPES * gap / ((variance + LEAST_VARIANCE) * float32(inputs))
            length += slope * gap
            offset += slope * mean
        slopes[inputs] = float32(1) - offset
        step = float32(pace) * share / (float32(1) + float32(0.75) * length)
        for_all, for_one = (TREND_COMMON, TREND_OWN) if is_trend else (COMMON, OWN)
        _add(planes, common, step * for_all * float32(error), slopes)
        _add(planes, own, step * for_one * float32(error + push * typical), slopes)
        if push:
            _add(planes, other, -step * for_one * float32(push * typical), slopes)


@inner
def _add(planes: np.ndarray, start: int, step: float, direction: np.ndarray) -> None:
    for i in range(len(direction)):
        planes[start + np.uint64(i)] += step * direction[i]


@inner
def _reshape(trainee: Trainee, elected: int, output: int, error: float, rate: float) -> None:
    """Voters that leant the right way move closer and attend less narrowly; the others do the opposite."""
    net, ballot, tally, opinions = trainee.net, trainee.ballot, trainee.net.tally[0], trainee.opinions
    shapes, point, blame, trend = net.shapes, ballot.point, trainee.pulls[1], np.uint64(len(net.planes) - 1)
    mean = discord = 0.0
    for k in range(elected):
        planes = net.planes[ballot.voters[k]]
        opinions[k] = height(planes, output, point) + height(planes, len(ballot.outputs), point)
        mean += ballot.shares[k] * opinions[k]
    for k in range(elected):
        discord += ballot.shares[k] * (opinions[k] - mean) ** 2
    tally["discord"] += rate * (discord - tally["discord"])
    gain = error / (tally["error"] + tally["discord"] + discord + 1e-300)  # free of the outputs' units

    for i in range(len(net.inputs)):
        blame[i] = 0
    for k in range(elected):
        if ballot.shares[k] < LEAST_SHARE:
            continue
        j, pull = ballot.voters[k], float32(max(-0.1, min(0.1, gain * ballot.shares[k] * (opinions[k] - mean))))
        for i in range(len(net.inputs)):
            gap, attention = point[i] - shapes[TEMPLATE, i, j], shapes[ATTENTION, i, j]
            part = pull * min(gap * gap * attention * shapes[ATTENTION, i, trend], float32(9))
            shapes[TEMPLATE, i, j] = _within(shapes[TEMPLATE, i, j] + MOVE * pull * gap, (float32(-3), float32(3)))
            shapes[ATTENTION, i, j] = _within(attention * (float32(1) - FOCUS * part), ATTENTION_LIMITS)
            blame[i] += part

    # The inputs compete for a fixed sum of relevance, so one that never matters stops making states look novel.
    total, least = float32(0), LEAST_RELEVANCE * ALL_RELEVANCE / float32(len(net.inputs))
    for i in range(len(net.inputs)):
        shapes[ATTENTION, i, trend] = max(least, shapes[ATTENTION, i, trend] * (float32(1) - RELEVANCE * blame[i]))
        total += shapes[ATTENTION, i, trend]
    for i in range(len(net.inputs)):
        shapes[ATTENTION, i, trend] *= ALL_RELEVANCE / total


@inner
def _within(value: float, limits: tuple[float, float]) -> float:
    return max(limits[0], min(value, limits[1]))


@inner
def settle(trainee: Trainee, rate: float) -> None:
    """Move the settled network this share of the way to the one in training (Polyak averaging)."""
    net, settled, step = trainee.net, trainee.settled, float32(rate)
    count, trend = net.tally[0]["count"], len(net.planes) - 1
    for i in range(len(net.inputs)):
        for row in (TEMPLATE, ATTENTION):
            for j in range(count):
                settled.shapes[row, i, j] += step * (net.shapes[row, i, j] - settled.shapes[row, i, j])
        settled.shapes[ATTENTION, i, trend] += step * (
            net.shapes[ATTENTION, i, trend] - settled.shapes[ATTENTION, i, trend]
        )
    for j in range(count + 1):
        live, average = net.planes[j if j < count else trend], settled.planes[j if j < count else trend]
        for n in range(len(live)):
            average[n] += step * (live[n] - average[n])
