"""Fusion ART's search and learning (Subagdja, equations 1-4).

Resets need no loop of their own: the first category to resonate, in order of choice value, is the best of those that
resonate. One pass over a single-precision sketch of the weights finds the few categories that could be it, and those
are compared in double precision, so the result is that of the plain equations.
"""

from typing import NamedTuple

import numpy as np

from resonant.compiled import kernel
from resonant.networks.fusion_art.lanes import LANES, OUT, next_reaching, overlap, weigh

NONE = -1
TRACKING_STEP = 0.001  # by how much match tracking overshoots
SLACK = 1e-12  # a match that equals the vigilance passes, however the sums were rounded
SMALLEST = 1e-20  # stands in for a denominator of zero

# A channel's weights run from `first` to `last`, and its inputs start at `column`.
CHANNEL = np.dtype(
    [(name, np.int64) for name in ("index", "first", "last", "column", "size")]
    + [(name, float) for name in ("vigilance", "choice", "learning_rate", "contribution")]
)

inner = kernel(_nrt=False, no_cpython_wrapper=True, forceinline=True, fastmath={"nnan", "nsz", "reassoc"})


class Work(NamedTuple):
    """A network, and the search for one pattern in it."""

    channels: np.ndarray
    weights: np.ndarray  # categories x weights
    sketch: np.ndarray  # blocks x (weights, then each channel's contribution / (choice + |w|)) x LANES
    x: np.ndarray
    rough_x: np.ndarray
    needs: np.ndarray  # for each channel, the |x ^ w| that resonates
    overlaps: np.ndarray  # blocks x channels x LANES: about |x ^ w|
    choices: np.ndarray  # blocks x LANES: about T, or OUT where the category cannot resonate
    peaks: np.ndarray  # each block's highest choice
    vacant: np.ndarray  # LANES zeros, then LANES times OUT


@kernel
def present(
    channels: np.ndarray,
    weights: np.ndarray,
    sketch: np.ndarray,
    count: int,
    inputs: np.ndarray,
    categories: np.ndarray,
    learning: bool,
    tracking: bool,
) -> tuple[int, int]:
    """Find each row's category, until the network needs more room. Return the rows done and the categories' count.

    Only the given channels take part.
    """
    width, blocks = weights.shape[1], len(sketch)
    work = Work(
        channels,
        weights,
        sketch,
        np.empty(width),
        np.empty(width, np.float32),
        np.empty(len(channels)),
        np.empty((blocks, len(channels), LANES), np.float32),
        np.empty((blocks, LANES), np.float32),
        np.empty(blocks, np.float32),
        np.empty(2 * LANES, np.float32),
    )
    for lane in range(2 * LANES):
        work.vacant[lane] = 0 if lane < LANES else OUT
    for row in range(len(inputs)):
        if learning and count == len(weights):
            return row, count
        category = _search(work, count, inputs, row, learning, tracking)
        if learning:
            fresh = category == NONE
            if fresh:
                category, count = count, count + 1
            _learn(work, category, fresh)
        categories[row] = category
    return len(inputs), count


@inner
def _search(work: Work, count: int, inputs: np.ndarray, row: int, learning: bool, tracking: bool) -> int:
    channels, x, needs = work.channels, work.x, work.needs
    uncommitted, scale, first_norm, unchecked = 0.0, 0.0, 0.0, not learning
    for k in range(len(channels)):
        channel = channels[k]
        given = inputs[row, channel.column : channel.column + channel.size]
        part, rough = x[channel.first : channel.last], work.rough_x[channel.first : channel.last]
        norm = 0.0
        for i in range(len(given)):
            part[i] = rough[i] = given[i]
            norm += given[i]
        if len(part) > len(given):
            part, rough, norm = part[len(given) :], rough[len(given) :], len(given)
            for i in range(len(given)):
                part[i] = rough[i] = 1 - given[i]
        # With match tracking, only the first channel decides which category is tested next.
        needs[k] = 0.0 if tracking and k > 0 else (channel.vigilance - SLACK) * norm
        unchecked = unchecked and channel.vigilance == 0
        first_norm = norm if k == 0 else first_norm
        uncommitted += channel.contribution * norm / (channel.choice + channel.last - channel.first)
        scale += channel.contribution
        for block in range((count + LANES - 1) // LANES):
            overlap(work.sketch[block], work.rough_x, channel.first, channel.last, work.overlaps[block, k])
    rounding = (len(x) + 8) * 2.0**-24  # at most, relative to a sum in single precision
    while True:
        _screen(work, count, 1 - rounding)
        winner = _compete(work, count, uncommitted - SLACK if learning else -0.5, rounding * scale, unchecked)
        if winner == NONE or not tracking or _others_resonate(work, winner):
            return winner
        needs[0] = _overlap(work, winner, 0) + TRACKING_STEP * max(first_norm, SLACK)


@inner
def _screen(work: Work, count: int, leniency: float) -> None:
    """Roughly, equation 1 for every category that may pass equation 3."""
    for block in range((count + LANES - 1) // LANES):
        before = work.vacant[max(0, (block + 1) * LANES - count) :]
        for k in range(len(work.channels)):
            gains, need = work.sketch[block, len(work.x) + work.channels[k].index], np.float32(work.needs[k] * leniency)
            work.peaks[block] = weigh(before, work.overlaps[block, k], gains, need, work.choices[block])
            before = work.choices[block]


@inner
def _compete(work: Work, count: int, bar: float, error: float, unchecked: bool) -> int:
    """Equation 2, exactly: the first category with the highest choice value above the bar, of those that resonate."""
    peaks, top = work.peaks[: (count + LANES - 1) // LANES], np.float32(-1)
    for peak in peaks:
        top = max(top, peak)
    cut: float = max(np.float64(top) - 2 * error, bar - error)
    if unchecked:  # with no vigilance and no bar, a clear leader has won
        contenders = leader = 0
        for block in range(len(peaks)):
            if peaks[block] >= np.float32(cut):
                lane = next_reaching(work.choices[block], np.float32(cut), 0)
                contenders += 1 + (next_reaching(work.choices[block], np.float32(cut), lane + 1) < LANES)
                leader = block * LANES + lane
        if contenders == 1:
            return leader
    while True:
        winner, best = NONE, bar
        for block in range(len(peaks)):
            if peaks[block] >= np.float32(cut):
                lane = next_reaching(work.choices[block], np.float32(cut), 0)
                while lane < LANES:
                    choice = _choice(work, block * LANES + lane)
                    if choice > best:
                        winner, best = block * LANES + lane, choice
                    lane = next_reaching(work.choices[block], np.float32(cut), lane + 1)
        if best - error >= cut:
            return winner
        cut = best - error  # the favourites fell just short of the vigilance


@inner
def _overlap(work: Work, category: int, k: int) -> float:
    first, last = work.channels[k].first, work.channels[k].last
    x, w, total = work.x[first:last], work.weights[category, first:last], 0.0
    for i in range(len(x)):
        total += min(x[i], w[i])
    return total


@inner
def _choice(work: Work, category: int) -> float:
    """Equation 1, or -1 if equation 3 fails."""
    choice = 0.0
    for k in range(len(work.channels)):
        channel, shared = work.channels[k], _overlap(work, category, k)
        if shared < work.needs[k]:
            return -1.0
        choice += shared * _gain(channel, work.weights[category, channel.first : channel.last])
    return choice


@inner
def _gain(channel: np.void, w: np.ndarray) -> float:
    norm = 0.0
    for weight in w:
        norm += weight
    return channel["contribution"] / max(channel["choice"] + norm, SMALLEST)


@inner
def _others_resonate(work: Work, category: int) -> bool:
    for k in range(1, len(work.channels)):
        channel, norm = work.channels[k], 0.0
        for i in range(channel.first, channel.last):
            norm += work.x[i]
        if _overlap(work, category, k) < (channel.vigilance - SLACK) * norm:
            return False
    return True


@inner
def _learn(work: Work, category: int, fresh: bool) -> None:
    """Equation 4. An uncommitted node, whose weights are all 1, learns at rate 1."""
    block, lane = category // LANES, category % LANES
    for k in range(len(work.channels)):
        channel = work.channels[k]
        x, w = work.x[channel.first : channel.last], work.weights[category, channel.first : channel.last]
        sketch, keep = work.sketch[block, channel.first : channel.last], 1 - channel.learning_rate
        for i in range(len(x)):
            w[i] = x[i] if fresh else min(w[i], x[i] + keep * (w[i] - x[i]))
            sketch[i, lane] = w[i]
        work.sketch[block, len(work.x) + k, lane] = _gain(channel, w)
