"""FALCON's network: fusion ART over a state, an action and a value (Subagdja, equations 1-4), in the task's units.

A complement-coded template (w, w') is the box from w to 1 - w', so for M features |w| = M - the box's size and
|x ^ w| = M - its extent, the size that it would have with x in it. A one-hot feature behaves as a side of length 0
or, once it has met two values, 1. Storing boxes rather than weights lets ranges widen without changing what a code
means, and makes a discrete feature one comparison however many values it has.

Codes are kept in order of a key made from their discrete features and their action, so a search reads only the few
that could resonate.
"""

from typing import Any, NamedTuple

import numpy as np

from resonant.agents.falcon.dials import TINY
from resonant.compiled import kernel

# The rows of `codes`, which has a column for each code. Feature i's side runs from row BOX + 2i to the next.
KEY, LEAST, MOST, SIZE, VISITS, USED, BOX = range(7)
# The rows of `frame`, which has a column for each feature.
LOW, HIGH, SCALE, DISCRETE = range(4)

NONE = -1
TRACKING_STEP = 0.001  # by how much match tracking overshoots

# These kernels allocate nothing, and counting references to their many arrays would take longer than their work.
inner = kernel(_nrt=False, no_cpython_wrapper=True)


class Network(NamedTuple):
    codes: np.ndarray
    frame: np.ndarray
    dials: Any  # a record of `DIALS`
    # For the state in hand: where each action's codes begin, then those that have lost their action, then the end.
    starts: np.ndarray
    extents: np.ndarray  # of each code


@inner
def value(net: Network, code: int) -> float:
    return 0.5 * (net.codes[LEAST, code] + net.codes[MOST, code])


@inner
def first_key(frame: np.ndarray, dials: Any, state: np.ndarray, actions: int) -> int:
    """The key for this state and action 0. Where codes may span discrete values, it is the same for all states."""
    group = 0
    if dials.discrete_limit < 1:
        for i in range(len(state)):
            if frame[DISCRETE, i]:
                group = (group * 1_000_003 + int(max(-1e15, min(state[i], 1e15)))) % 4_294_967_291
    return group * (actions + 1)


@inner
def locate(net: Network, state: np.ndarray) -> None:
    key, low = first_key(net.frame, net.dials, state, len(net.starts) - 2), np.int64(0)
    for action in range(len(net.starts)):
        low = net.starts[action] = _place(net.codes[KEY], low, net.dials.count, key + action)


@inner
def _place(keys: np.ndarray, low: int, end: int, key: float) -> int:
    """The first place from low on whose key is not smaller. It is usually near, so the strides start short."""
    stride = 1
    while low + stride <= end and keys[low + stride - 1] < key:
        low, stride = low + stride, 2 * stride
    while stride > 1:
        stride //= 2
        if low + stride <= end and keys[low + stride - 1] < key:
            low += stride
    return low


@inner
def rivals(net: Network, action: int) -> tuple[int, int]:
    """The codes that meet the action channel's vigilance."""
    if net.dials.action_vigilance > 0:
        return net.starts[action], net.starts[action + 1]
    return net.starts[0], net.starts[-1]


@kernel(_nrt=False, no_cpython_wrapper=True, fastmath={"nnan", "nsz"})
def measure(net: Network, state: np.ndarray, first: int, last: int, discrete_limit: float) -> None:
    """Find the extents of these codes: infinite where more discrete features differ than the limit allows."""
    extents = net.extents[first:last]
    for j in range(len(extents)):
        extents[j] = 0.0
    for discrete in (1.0, 0.0):
        for i in range(len(state)):
            if net.frame[DISCRETE, i] == discrete:
                low, high = net.codes[BOX + 2 * i, first:last], net.codes[BOX + 2 * i + 1, first:last]
                x, scale = state[i], net.frame[SCALE, i]
                for j in range(len(extents)):
                    extents[j] += min(1.0, (max(high[j], x) - min(low[j], x)) * scale)
        if discrete:
            for j in range(len(extents)):
                extents[j] = np.inf if extents[j] > discrete_limit else extents[j]


@inner
def reward_match(net: Network, code: int, least: float, most: float) -> float:
    """|x ^ w| on the reward channel, where x = (least, 1 - most) on the scale of values."""
    extent = max(net.codes[MOST, code], most) - min(net.codes[LEAST, code], least)
    return 1 - extent / (net.dials.high - net.dials.low)


@inner
def compete(
    net: Network, action: int, limit: float, least: float, most: float, weight: float, floor: float, bar: float
) -> tuple[int, float]:
    """Equations 1-3: the measured code with the highest choice value, and that value.

    It must have an extent within the limit, match the values from least to most up to the floor, and reach the bar
    that the uncommitted node sets; otherwise the winner is NONE. `weight` is the reward channel's contribution.
    """
    features, alpha = net.frame.shape[1], net.dials.choice
    first, last = rivals(net, action)
    extents, winner = net.extents[first:last], NONE
    for j in range(len(extents)):
        if extents[j] <= limit:
            code = first + j
            choice = (features - extents[j]) / (alpha + features - net.codes[SIZE, code])
            if net.starts[action] <= code < net.starts[action + 1]:
                choice += 1 / (alpha + 1)
            if weight > 0:
                match = reward_match(net, code, least, most)
                if match < floor - TINY:
                    continue
                choice += weight * match / (alpha + reward_match(net, code, np.inf, -np.inf))
            if choice > bar + TINY:
                winner, bar = code, choice
    return winner, bar


@inner
def predict(net: Network, action: int, limit: float) -> int:
    """The code that gives Q(s, a) in Algorithm 1, which presents (1, 1) to the reward channel."""
    dials = net.dials
    weight = dials.reward_contribution
    bar = dials.blank_state + 1 / (dials.choice + len(net.starts) - 2) + weight * 2 / (dials.choice + 2)
    return compete(net, action, limit, dials.high, dials.low, weight, 0.0, bar if limit < np.inf else -1.0)[0]


@inner
def retrieve(net: Network, action: int, limit: float) -> tuple[int, float]:
    """This action's entry in Algorithm 2, which presents all actions at once and the highest value, (1, 0)."""
    dials, actions = net.dials, len(net.starts) - 2
    bar = dials.blank_state + actions / (dials.choice + actions) + 1 / (dials.choice + 2)
    if limit < np.inf:
        return compete(net, action, limit, dials.high, dials.high, 1.0, dials.floor, bar)
    return compete(net, action, limit, dials.high, dials.high, 1.0, 0.0, -1.0)


@inner
def learn(net: Network, state: np.ndarray, action: int, lesson: float, target: float, damping: float) -> bool:
    """Present the measured state, the action and the lesson (its new Q). Say whether any box changed.

    Averaged values move towards the target itself, at their own rate times the damping.
    """
    codes, dials, features = net.codes, net.dials, len(state)
    weight, limit = dials.reward_contribution, dials.state_limit
    bar = dials.blank_state + 1 / (dials.choice + len(net.starts) - 2) + weight / (dials.choice + 2)
    while True:
        code = compete(net, action, limit, lesson, lesson, weight, -np.inf, bar)[0]
        if code == NONE:
            _commit(net, state, action, lesson)
            return True
        inside = net.extents[code] < codes[SIZE, code] + TINY
        agrees = reward_match(net, code, lesson, lesson) >= dials.reward_vigilance - TINY
        # Where the state matches perfectly, match tracking has nowhere to go, so the code's value must give way.
        resonates = agrees or net.extents[code] < TINY
        if dials.averaged and (resonates or inside):
            _average(net, code, target, damping)
        elif agrees:
            _stretch(codes, LEAST, code, lesson, dials.learning_rate)
        elif resonates:
            codes[LEAST, code] = codes[MOST, code] = lesson
        if resonates:
            break
        limit = net.extents[code] - TRACKING_STEP * features
    codes[VISITS, code] += 1
    codes[USED, code] = dials.clock
    for i in range(features):
        _stretch(codes, BOX + 2 * i, code, state[i], 1.0 if net.frame[DISCRETE, i] else dials.learning_rate)
    if not inside:
        codes[SIZE, code] = _size(codes, net.frame, code)
    if code < net.starts[-2] and not net.starts[action] <= code < net.starts[action + 1]:
        _refile(net, code, state, len(net.starts) - 2)  # two one-hot actions have nothing in common
        return True
    return not inside


@inner
def _average(net: Network, code: int, target: float, damping: float) -> None:
    """A running mean that forgets. A single point has no spread of states to average over, so it forgets sooner."""
    codes, visits = net.codes, net.codes[VISITS, code] + 1
    rate = damping * max(net.dials.averaging_rate, 1 / visits if codes[SIZE, code] > 0 else 1 / np.sqrt(visits))
    codes[LEAST, code] = codes[MOST, code] = value(net, code) + rate * (target - value(net, code))


@inner
def _stretch(codes: np.ndarray, row: int, code: int, x: float, rate: float) -> None:
    """Equation 4 on one side of a box."""
    if x < codes[row, code]:
        codes[row, code] = (1 - rate) * codes[row, code] + rate * x
    elif x > codes[row + 1, code]:
        codes[row + 1, code] = (1 - rate) * codes[row + 1, code] + rate * x


@inner
def _commit(net: Network, state: np.ndarray, action: int, lesson: float) -> None:
    codes, code = net.codes, net.dials.count
    if code < min(net.dials.max_codes, codes.shape[1]):
        net.dials.count += 1
    else:
        code = 0
        for other in range(net.dials.count):
            if codes[USED, other] < codes[USED, code]:
                code = other
    for i in range(len(state)):
        codes[BOX + 2 * i, code] = codes[BOX + 2 * i + 1, code] = state[i]
    codes[LEAST, code] = codes[MOST, code] = lesson
    codes[SIZE, code], codes[VISITS, code], codes[USED, code] = 0, 1, net.dials.clock
    _refile(net, code, state, action)


@inner
def _refile(net: Network, code: int, state: np.ndarray, action: int) -> None:
    """Give a code of the located state this action, and move it to the end of those that have it."""
    net.codes[KEY, code] = first_key(net.frame, net.dials, state, len(net.starts) - 2) + action
    place = net.starts[action + 1] - (code < net.starts[action + 1])
    for row in range(len(net.codes)):
        span = net.codes[row, min(code, place) : max(code, place) + 1]
        moved, last = net.codes[row, code], len(span) - 1
        if place < code:
            for j in range(last):
                span[np.uint64(last - j)] = span[np.uint64(last - j - 1)]  # unsigned, so the loop is a plain copy
        else:
            for j in range(last):
                span[j] = span[j + 1]
        net.codes[row, place] = moved


@inner
def _size(codes: np.ndarray, frame: np.ndarray, code: int) -> float:
    size = 0.0
    for i in range(frame.shape[1]):
        size += min(1.0, (codes[BOX + 2 * i + 1, code] - codes[BOX + 2 * i, code]) * frame[SCALE, i])
    return size


@inner
def _rescale(codes: np.ndarray, frame: np.ndarray, count: int) -> None:
    for i in range(frame.shape[1]):
        frame[SCALE, i] = 1.0 if frame[DISCRETE, i] else 1 / max(frame[HIGH, i] - frame[LOW, i], 1e-200)
    for code in range(count):
        codes[SIZE, code] = _size(codes, frame, code)


@inner
def widen(net: Network, state: np.ndarray) -> None:
    """Features are scaled by the range met so far, as declared bounds may be missing, loose or wrong."""
    frame, widened = net.frame, False
    for i in range(len(state)):
        if not frame[LOW, i] <= state[i] <= frame[HIGH, i]:
            widened = widened or not frame[DISCRETE, i]
            frame[LOW, i], frame[HIGH, i] = min(frame[LOW, i], state[i]), max(frame[HIGH, i], state[i])
    if widened:
        _rescale(net.codes, frame, net.dials.count)


@kernel(_nrt=False)
def rebuild(codes: np.ndarray, frame: np.ndarray, dials: np.ndarray, actions: int, corners: np.ndarray) -> None:
    """Work out what a saved model leaves out. Each key holds only the code's action; a corner is a state in its box."""
    _rescale(codes, frame, len(corners))
    for code in range(len(corners)):
        codes[KEY, code] += first_key(frame, dials[0], corners[code], actions)
