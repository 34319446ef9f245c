"""FusionART's search for the category that resonates.

Resets need no loop of their own: the first category to resonate, in order of choice value, is the best of those that
resonate. One pass over a 16-bit sketch of the weights gives an upper bound on each choice value. Only the few
categories whose bound is high enough are then put to the equations, so the result is exactly theirs.
"""

from typing import NamedTuple

import numpy as np

from resonant.compiled import kernel
from resonant.compiled.internals import LANES, OUT, add_products, next_reaching, subtract_excess
from resonant.networks.fusion_art.equations import NONE, SLACK, choice, compete, learnt, resonates, tracked

SUMMED = 32  # weights that are added up in 16 bits at a time; more would need a coarser sketch
LEVELS = 2**16 // SUMMED - 1  # the sketch's steps from 0 to 1
ROUNDING = 2.0**-22  # the relative error of four operations in single precision

# A channel's weights run from `first` to `last`, and its `inputs` start at `column`. For the pattern in hand, `norm` is
# |x| and `screening` the vigilance by which categories are screened.
CHANNEL = np.dtype(
    [(name, np.int64) for name in ("index", "first", "last", "column", "inputs")]
    + [(name, float) for name in ("vigilance", "choice", "learning_rate", "contribution", "norm", "screening")]
)

inlined = kernel(_nrt=False, no_cpython_wrapper=True, forceinline=True, fastmath={"nnan", "nsz", "reassoc"})


class Search(NamedTuple):
    """A network, on the channels that take part, and what is known of each category's fit to one pattern."""

    channels: np.ndarray
    weights: np.ndarray  # categories x weights
    sketch: np.ndarray  # blocks x weights x LANES: in levels, rounded down
    totals: np.ndarray  # blocks x channels x 2 x LANES: |w| in levels, and the T of one level of overlap, rounded up
    x: np.ndarray
    levels: np.ndarray  # x in levels, rounded up
    overlaps: np.ndarray  # blocks x channels x LANES: at least |x ^ w|, in levels
    bounds: np.ndarray  # blocks x LANES: at least T, or OUT where the category cannot resonate
    peaks: np.ndarray  # each block's highest bound
    zeros: np.ndarray


@kernel
def present(
    channels: np.ndarray,
    net: tuple[np.ndarray, np.ndarray, np.ndarray],
    count: int,
    inputs: np.ndarray,
    categories: np.ndarray,
    learning: bool,
    tracking: bool,
) -> tuple[int, int]:
    """Find each row's category, until the network needs more room. Return the rows done and the categories' count."""
    blocks, width, _ = net[1].shape
    search = Search(
        channels,
        *net,
        np.empty(width),
        np.empty(width, np.uint16),
        np.empty((blocks, len(channels), LANES), np.float32),
        np.empty((blocks, LANES), np.float32),
        np.empty(blocks, np.float32),
        np.zeros(LANES, np.float32),
    )
    for row in range(len(inputs)):
        if learning and count == len(search.weights):
            return row, count
        category = _search(search, -(-count // LANES), inputs, row, learning, tracking)
        if learning:
            uncommitted = category == NONE
            if uncommitted:
                category, count = count, count + 1
            _learn(search, category, uncommitted)
        categories[row] = category
    return len(inputs), count


@inlined
def _search(search: Search, blocks: int, inputs: np.ndarray, row: int, learning: bool, tracking: bool) -> int:
    uncommitted = 0.0  # the choice value of the node whose weights are all 1
    for k in range(len(search.channels)):
        channel = search.channels[k]
        channel.norm = _encode(search, k, inputs[row, channel.column : channel.column + channel.inputs])
        uncommitted += choice(channel.norm, channel.last - channel.first, channel.choice, channel.contribution)
        # With match tracking, only the first channel decides which category is tested next.
        channel.screening = 0.0 if tracking and k > 0 else channel.vigilance
        # |x ^ w| is |w| less what the weights exceed their inputs by, which the sketch can only understate.
        for block in range(blocks):
            before, overlaps = search.totals[block, channel.index, 0], search.overlaps[block, k]
            for first in range(channel.first, channel.last, SUMMED):
                last = min(first + SUMMED, channel.last)
                subtract_excess(before, search.sketch[block], search.levels, first, last, overlaps)
                before = overlaps
    while True:
        winner = _winner(search, blocks, uncommitted - SLACK if learning else -SLACK)
        if winner == NONE or not tracking or _choice_value(search, winner, True) > OUT:
            return winner
        search.channels[0].screening = tracked(_sums(search, winner, 0)[0], search.channels[0].norm)


@inlined
def _encode(search: Search, k: int, given: np.ndarray) -> float:
    """Take in a channel's inputs, and their complements if it has them. Return |x|."""
    first, last = search.channels[k].first, search.channels[k].last
    x, levels, norm = search.x[first:last], search.levels[first:last], 0.0
    for i in range(len(given)):
        x[i], levels[i] = given[i], np.int32(given[i] * LEVELS) + 1
        norm += given[i]
    x, levels = x[len(given) :], levels[len(given) :]
    for i in range(len(x)):
        x[i], levels[i] = 1 - given[i], np.int32((1 - given[i]) * LEVELS) + 1
    return len(x) or norm


@inlined
def _winner(search: Search, blocks: int, bar: float) -> int:
    """Of the categories that resonate, the first with the highest choice value above the bar."""
    bounds, peaks, top, peak = search.bounds, search.peaks, NONE, np.float32(bar)
    for block in range(blocks):
        before = search.zeros
        for k in range(len(search.channels)):
            channel = search.channels[k]
            least = np.float32((channel.screening - ROUNDING) * channel.norm * LEVELS)
            gains = search.totals[block, channel.index, 1]
            peaks[block] = add_products(before, search.overlaps[block, k], gains, least, bounds[block])
            before = bounds[block]
        if peaks[block] >= peak:
            top, peak = block, peaks[block]
    if top == NONE:
        return NONE
    # The category with the highest bound usually wins, and its true choice value rules out nearly all the rest.
    favourite = top * LANES + next_reaching(bounds[top], peak, 0)
    favoured = _choice_value(search, favourite, False)
    winner, best, cut = NONE, bar, min(peak, np.float32(max(bar, favoured)))
    for block in range(blocks):
        lane = next_reaching(bounds[block], cut, 0) if peaks[block] >= cut else LANES
        while lane < LANES:
            category = block * LANES + lane
            value = favoured if category == favourite else _choice_value(search, category, False)
            winner, best = compete(winner, best, category, value, 0.0)
            lane = next_reaching(bounds[block], cut, lane + 1)
    return winner


@inlined
def _sums(search: Search, category: int, k: int) -> tuple[float, float]:
    """|x ^ w| and |w|."""
    first, last = search.channels[k].first, search.channels[k].last
    x, w, overlap, norm = search.x[first:last], search.weights[category, first:last], 0.0, 0.0
    for i in range(len(x)):
        overlap += min(x[i], w[i])
        norm += w[i]
    return overlap, norm


@inlined
def _choice_value(search: Search, category: int, strictly: bool) -> float:
    """T, or OUT for a category that fails the screening or, `strictly`, the channels' own vigilance."""
    value = 0.0
    for k in range(len(search.channels)):
        channel, (overlap, norm) = search.channels[k], _sums(search, category, k)
        if not resonates(overlap, channel.norm, channel.vigilance if strictly else channel.screening):
            return OUT
        value += choice(overlap, norm, channel.choice, channel.contribution)
    return value


@inlined
def _learn(search: Search, category: int, uncommitted: bool) -> None:
    block, lane = category // LANES, category % LANES
    for k in range(len(search.channels)):
        channel, norm = search.channels[k], 0.0
        x, w = search.x[channel.first : channel.last], search.weights[category, channel.first : channel.last]
        sketch = search.sketch[block, channel.first : channel.last]
        for i in range(len(x)):
            w[i] = x[i] if uncommitted else learnt(w[i], x[i], channel.learning_rate)
            norm += w[i]
        for i in range(len(x)):
            sketch[i, lane] = np.int32(w[i] * LEVELS)
        # Each further sum in single precision, of weights or of channels, needs its own margin.
        gain = choice(1 / LEVELS, norm, channel.choice, channel.contribution)
        search.totals[block, k, 0, lane] = norm * LEVELS * (1 + ROUNDING * (1 + len(x) // SUMMED / 4))
        search.totals[block, k, 1, lane] = gain * (1 + ROUNDING * len(search.channels))
