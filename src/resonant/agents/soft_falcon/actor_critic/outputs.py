"""Actions as the networks see them: a number runs from -1 to 1, and a category has one score for each of its values."""

from math import cos, log, pi, sqrt

import numpy as np
from numpy import float32

from resonant.compiled import kernel, pick, uniform
from resonant.networks.mixture.inputs import encode
from resonant.networks.mixture.passes import forward, loops
from resonant.spaces.actions import Actions

OUTPUT = np.dtype(
    [
        ("part", np.int64),
        ("size", np.int64),  # the number of its category's scores, which lie side by side; 0 for a number
        ("flag", np.int64),  # a score's place among the action's flags
        ("middle", float),  # of a number's range; or the value that a score stands for
        ("half", float),  # of that range
        ("noise", float),  # the standard deviation with which it is explored
        ("least_noise", float),
    ]
)
MOST_NOISE = 0.4  # more is mostly cut off at the bounds
LEAST_NOISE = 0.003  # with less, the critic cannot tell what an action does
LEAST_STEPS = 0.3  # the least noise of a whole number, in steps: it then tries a neighbour one time in ten


def output_table(actions: Actions) -> np.ndarray:
    rows: list[tuple[float, ...]] = []
    for index, (part, levels) in enumerate(zip(actions.parts, actions.levels, strict=True)):
        if part.kind == "category" and levels:
            rows += [(index, len(levels), actions.starts[index] + k, each, 0, 0, 0) for k, each in enumerate(levels)]
            continue
        low, high = actions.low[index], actions.high[index]
        step = np.diff(levels).max() if len(levels) > 1 else float(actions.is_whole[index])
        least = max(LEAST_NOISE, LEAST_STEPS * 2 * step / (high - low) if high > low else 0)
        rows.append((index, 0, 0, (low + high) / 2, (high - low) / 2, max(least, MOST_NOISE), least))
    return np.array(rows, OUTPUT)


@loops
def scaled(table: np.ndarray, output: int, value: float) -> float:
    """What the critic is given for this output when its part has this value."""
    each = table[output]
    if each["size"]:
        return 1.0 * (value == each["middle"])
    return (value - each["middle"]) / each["half"] if each["half"] else 0.0


@loops
def best_score(table: np.ndarray, first: int, scores: np.ndarray, column: int, flags: np.ndarray) -> int:
    """The output with the highest score among the allowed values of the category that starts at `first`."""
    best = first
    for output in range(first + 1, first + table[first]["size"]):
        is_better = scores[output, column] > scores[best, column] or not flags[table[best]["flag"]]
        if flags[table[output]["flag"]] and is_better:
            best = output
    return best


@kernel(fastmath=True, forceinline=True)
def wish(
    weights: np.ndarray,
    inputs: np.ndarray,
    table: np.ndarray,
    state: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    flags: np.ndarray,
    boldness: float,
    chance: float,
    stream: np.ndarray,
) -> np.ndarray:
    """The actor's action, with that many times the usual noise, and that chance of a random value for a category."""
    point, action = np.empty((1 + len(inputs), 1), float32), np.empty(len(low))
    encode(inputs, state, point, 0)
    outputs = forward(weights, point)[1][0]
    output = 0
    while output < len(table):
        each = table[output]
        part = each["part"]
        if each["size"]:
            chosen = best_score(table, output, outputs, 0, flags)
            if chance and uniform(stream) < chance:
                chosen = output + max(0, pick(flags[each["flag"] : each["flag"] + each["size"]], uniform(stream)))
            action[part] = table[chosen]["middle"]
        else:
            action[part] = each["middle"] + each["half"] * outputs[output, 0]
            if boldness:  # from the nearest allowed value, or a law far past a limit would never be tried within it
                normal = sqrt(-2 * log(1 - uniform(stream))) * cos(2 * pi * uniform(stream))
                action[part] = max(low[part], min(action[part], high[part]))
                action[part] += each["half"] * boldness * each["noise"] * normal
        output += max(1, each["size"])
    return action


@kernel
def wishes(
    weights: np.ndarray,
    inputs: np.ndarray,
    table: np.ndarray,
    states: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    flags: np.ndarray,
    draws: np.ndarray,
    chance: float,
) -> np.ndarray:
    """A wish for each row: greedy where its draw is negative, and otherwise with noise that the draw seeds."""
    actions, stream = np.empty(low.shape), np.empty(1, np.uint64)
    for row in range(len(states)):
        boldness = 1.0 * (draws[row] >= 0)
        stream[0] = np.uint64(abs(draws[row]) * 2.0**53)
        action = wish(
            weights, inputs, table, states[row], low[row], high[row], flags[row], boldness, boldness * chance, stream
        )
        for part in range(len(action)):
            actions[row, part] = action[part]
    return actions
