"""FALCON's codes: fusion ART over a state, an action and a value, in the task's own units.

A complement-coded template (w, w') is the box from w to 1 - w', so for M features |w| = M - the box's size and
|x ^ w| = M - its extent, the size that it would have with x in it. A one-hot feature behaves as a side of length 0
or, once it has met two values, 1. Storing boxes rather than weights lets ranges widen without changing what a code
means, and makes a discrete feature one comparison however many values it has. A side that a code has not met yet runs
from infinity to minus infinity, and takes no part.

Codes are kept in order of a key made from their discrete features and their action, so a search reads only the few
that could resonate.
"""

import numpy as np

from resonant.agents.falcon.network import BOX, KEY, KNOWN, LEAST, MOST, SIZE, TINY, USED, VISITS, Network, Search
from resonant.compiled import kernel
from resonant.networks.fusion_art.equations import NONE, choice, compete, inner, learnt, resonates, tracked

# A polynomial hash, with two primes small enough that a key is a whole number in double precision.
MULTIPLIER, MODULUS = 1_000_003, 4_294_967_291


@inner
def value(net: Network, code: int) -> float:
    return 0.5 * (net.codes[LEAST, code] + net.codes[MOST, code])


@inner
def _scale(net: Network, i: int) -> float:
    """Features are scaled by the range met so far, as declared bounds may be missing, loose or wrong."""
    met = net.ranges[i]
    return 1.0 if met.is_discrete else 1 / max(met.high - met.low, 1e-200)  # finite, even for a constant


@inner
def _key(net: Network, state: np.ndarray, actions: int) -> float:
    """The key for this state and action 0. Where codes may span discrete values, it is the same for all states."""
    group = 0
    for i in range(len(state)):
        if net.ranges[i].is_discrete and net.parameters[0].differing < 1:
            group = (group * MULTIPLIER + int(max(-1e15, min(state[i], 1e15)))) % MODULUS
    return group * (actions + 1.0)


@inner
def _rivals(net: Network, search: Search, action: int) -> tuple[int, int]:
    """The codes that meet the action channel's vigilance for this action; for NONE, all."""
    if action != NONE and net.parameters[0].action_vigilance > 0:
        return search.starts[action], search.starts[action + 1]
    return search.starts[0], search.starts[-1]


@kernel(_nrt=False, no_cpython_wrapper=True, fastmath={"nnan", "nsz"})
def measure(net: Network, search: Search, state: np.ndarray, action: int, differing: float) -> None:
    """Find the state's codes, and the extents of the action's rivals: infinite where more discrete features differ."""
    keys, key = net.codes[KEY, : net.progress[0].count], _key(net, state, len(search.winners))
    code = np.searchsorted(keys, key)
    for each in range(len(search.starts)):
        for stride in (64, 8, 1):  # the next action's codes are near, so this is quicker than bisecting again
            while code + stride <= len(keys) and keys[code + stride - 1] < key + each:
                code += stride
        search.starts[each] = code
    first, last = _rivals(net, search, action)
    extents = search.extents[first:last]
    extents[:] = 0.0
    for discrete in (True, False):
        for i in range(len(state)):
            if net.ranges[i].is_discrete == discrete:
                low, high = net.codes[BOX + 2 * i, first:last], net.codes[BOX + 2 * i + 1, first:last]
                x, scale = state[i], _scale(net, i)
                for j in range(len(extents)):
                    extents[j] += min(1.0, (max(high[j], x) - min(low[j], x)) * scale)
        if discrete:
            for j in range(len(extents)):
                extents[j] = np.inf if extents[j] > differing else extents[j]


@inner
def _reward_overlap(net: Network, code: int, least: float, most: float) -> float:
    """|x ^ w| on the reward channel, where x = (least, 1 - most) on the scale of values."""
    extent = max(net.codes[MOST, code], most) - min(net.codes[LEAST, code], least)
    return 1 - extent / (net.progress[0].high - net.progress[0].low)


@inner
def find(net: Network, search: Search, action: int, vigilance: float, q: float, direct: bool) -> tuple[int, float]:
    """The measured code that wins for this action, or NONE for the uncommitted node, and its choice value.

    The reward channel is shown (q, 1 - q), or (1, 1) where q is NaN. In `direct` access, the action channel is shown
    all actions at once. At a vigilance of minus infinity, the nearest code wins however badly it fits.
    """
    given, alpha, nearest = net.parameters[0], net.parameters[0].choice, vigilance == -np.inf
    least, most = (net.progress[0].high, net.progress[0].low) if np.isnan(q) else (q, q)
    gamma, floor = (1.0, 0.0 if nearest else given.floor) if direct else (given.reward_contribution, 0.0)
    actions = len(search.winners)
    uncommitted = choice(net.progress[0].features, given.inputs, alpha, 1.0)
    uncommitted += choice(actions if direct else 1, actions, alpha, 1.0) + choice(1 + np.isnan(q), 2, alpha, gamma)
    winner, best = NONE, -1.0 if nearest else uncommitted
    first, last = _rivals(net, search, action)
    extents, known = search.extents[first:last], net.codes[KNOWN, first:last]
    for j in range(len(extents)):
        if resonates(known[j] - extents[j], known[j], vigilance):
            code = first + j
            total = choice(known[j] - extents[j], known[j] - net.codes[SIZE, code], alpha, 1.0)
            total += choice(search.starts[action] <= code < search.starts[action + 1], 1, alpha, 1.0)
            if gamma > 0:
                overlap = _reward_overlap(net, code, least, most)
                if not resonates(overlap, 1, floor):
                    continue
                total += choice(overlap, _reward_overlap(net, code, np.inf, -np.inf), alpha, gamma)
            winner, best = compete(winner, best, code, total, TINY)
    return winner, best


@inner
def learn(net: Network, search: Search, state: np.ndarray, action: int, q: float, target: float, rate: float) -> bool:
    """Present the measured state, the action and its new Q. Say whether all boxes stayed as they were.

    Averaged values move towards the TD target instead, at their own rate times this one.
    """
    codes, given, vigilance = net.codes, net.parameters[0], net.parameters[0].state_vigilance
    while True:
        code = find(net, search, action, vigilance, q, np.bool_(False))[0]
        if code == NONE:
            _commit(net, search, state, action, q)
            return False
        extent, known = search.extents[code], codes[KNOWN, code]
        inside = extent < codes[SIZE, code] + TINY
        agrees = resonates(_reward_overlap(net, code, q, q), 1, given.reward_vigilance)
        # Where the state matches perfectly, match tracking could only add a twin, so the code's value gives way.
        accepted = agrees or (extent < TINY and given.overwrite > 0)
        if given.averaged and (accepted or inside):
            _average(net, code, target, rate)
        elif agrees:
            _stretch(codes, LEAST, code, q, given.learning_rate)
        elif accepted:
            codes[LEAST, code] = codes[MOST, code] = q
        if accepted:
            _take_in(net, code, state)
            if code < search.starts[-2] and not search.starts[action] <= code < search.starts[action + 1]:
                _refile(net, search, code, state, len(search.winners))  # two one-hot actions have nothing in common
            return inside and known == len(state)
        vigilance = tracked(known - extent, known)


@inner
def _average(net: Network, code: int, target: float, rate: float) -> None:
    """A running mean that forgets. A single point has no spread of states to average over, so it forgets sooner."""
    codes, visits = net.codes, net.codes[VISITS, code] + 1
    rate *= max(net.parameters[0].averaging_rate, 1 / visits if codes[SIZE, code] > 0 else 1 / np.sqrt(visits))
    codes[LEAST, code] = codes[MOST, code] = value(net, code) + rate * (target - value(net, code))


@inner
def _commit(net: Network, search: Search, state: np.ndarray, action: int, q: float) -> None:
    """A new code, which in a full network replaces the one longest out of use."""
    codes, code = net.codes, net.progress[0].count
    if code < net.parameters[0].max_codes:
        net.progress[0].count += 1
    else:
        code = np.argmin(codes[USED, :code])
    codes[BOX::2, code], codes[BOX + 1 :: 2, code] = np.inf, -np.inf
    codes[LEAST, code], codes[MOST, code], codes[VISITS, code] = q, q, 0
    _take_in(net, code, state)
    _refile(net, search, code, state, action)


@inner
def _stretch(codes: np.ndarray, row: int, code: int, x: float, beta: float) -> None:
    """Equation 4 on one side of a box. A side that is new to the code learns at rate 1."""
    low, high = codes[row, code], codes[row + 1, code]
    codes[row, code], codes[row + 1, code] = (x, x) if low > high else (learnt(low, x, beta), -learnt(-high, -x, beta))


@inner
def _take_in(net: Network, code: int, state: np.ndarray) -> None:
    net.codes[VISITS, code] += 1
    net.codes[USED, code] = net.progress[0].clock
    for i in range(len(state)):
        beta = 1.0 if net.ranges[i].is_discrete else net.parameters[0].learning_rate
        _stretch(net.codes, BOX + 2 * i, code, state[i], beta)
    _resize(net, code)


@inner
def _refile(net: Network, search: Search, code: int, state: np.ndarray, action: int) -> None:
    """Give a code of the measured state this action, and move it to the end of those that have it."""
    net.codes[KEY, code] = _key(net, state, len(search.winners)) + action
    place = search.starts[action + 1] - (code < search.starts[action + 1])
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
def _resize(net: Network, code: int) -> None:
    known, size = 0, 0.0
    for i in range(len(net.ranges)):
        side = net.codes[BOX + 2 * i + 1, code] - net.codes[BOX + 2 * i, code]
        if side >= 0:
            known, size = known + 1, size + min(1.0, side * _scale(net, i))
    net.codes[KNOWN, code], net.codes[SIZE, code] = known, size


@inner
def widen(net: Network, state: np.ndarray) -> None:
    widened = False
    for i, x in enumerate(state):
        met = net.ranges[i]
        widened = widened or not (met.is_discrete or met.low <= x <= met.high)
        met.low, met.high = min(met.low, x), max(met.high, x)
    for code in range(net.progress[0].count if widened else 0):
        _resize(net, code)


@kernel(_nrt=False)
def rebuild(net: Network, code_actions: np.ndarray, actions: int) -> None:
    """Work out what a saved model leaves out."""
    for code in range(net.progress[0].count):
        _resize(net, code)
        net.codes[KEY, code] = _key(net, net.codes[BOX::2, code], actions) + code_actions[code]
