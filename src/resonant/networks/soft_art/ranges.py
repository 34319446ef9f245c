"""Fitting each input's scale to the values that its feature is seen to take."""

import numpy as np

from resonant.networks.soft_art.forward import NUMBER, TEMPLATE, Weights, compress, inner

# Widening a range squeezes together what was learnt within it. That is harmless while little has been, and replay mends
# a little more. So a range may grow freely for so many steps, and then by this factor, which learning seldom needs.
SETTLING, GROWTH = 1000, 4.0
DOUBLING = 0.35  # on the logarithmic scale
FARTHEST = 16.0  # on that scale: 1e13 times the range, past which float32 templates would lose their fineness


@inner
def widen(online: Weights, averaged: Weights, means: np.ndarray, state: np.ndarray) -> None:
    """Make room for the state, but no more than double, so that one wild reading does little harm."""
    is_empty = online.stats[0]["size"] == 1
    for i in range(len(online.inputs)):
        each = online.inputs[i]
        value, low, high = state[each["feature"]], each["low"], each["high"]
        each["age"] += high > low
        if each["age"] == SETTLING:
            each["widest"] = GROWTH * (high - low)
        if each["kind"] != NUMBER or (low <= value <= high and not is_empty):
            continue
        if is_empty:
            each["low"] = each["high"] = value
        elif each["below"] + each["above"] > 0 or 0 < each["widest"] < max(high, value) - min(low, value):
            past = min(abs(compress((value - (low + high) / 2) * each["scale"])), FARTHEST) - 0.5
            if value > high:
                each["above"] = max(each["above"], min(past, each["above"] + DOUBLING))
            else:
                each["below"] = max(each["below"], min(past, each["below"] + DOUBLING))
        else:
            if high > low:
                value = max(low - (high - low), min(value, high + (high - low)))
            _rescale(online, averaged, means, i, min(low, value), max(high, value))


@inner
def _rescale(online: Weights, averaged: Weights, means: np.ndarray, i: int, low: float, high: float) -> None:
    """Templates stay where they are in the task's units, and each plane keeps its height amid its points."""
    each, inputs, scale = online.inputs[i], len(online.inputs), 1 / max(high - low, 1e-200)
    stretch = (each["high"] - each["low"]) * scale
    shift = ((each["low"] - low) + (each["high"] - high)) / 2 * scale
    each["low"], each["high"], each["scale"] = low, high, scale
    for j in range(online.stats[0]["size"]):
        before = means[j, i]
        after = means[j, i] = before * stretch + shift
        for net in (online, averaged):
            net.fields[TEMPLATE, i, j] = net.fields[TEMPLATE, i, j] * stretch + shift
            for start in range(0, net.planes.shape[1], inputs + 1):
                net.planes[j, start + inputs] += net.planes[j, start + i] * (before - after)
