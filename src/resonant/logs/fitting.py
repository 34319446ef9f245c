"""Fitting a network's members by maximum likelihood, each to its own resample of the rows."""

from itertools import pairwise

import numpy as np
from numpy import float32

from resonant.logs.network import LOG_SPREADS, Coding, Network, coding_of, predict

BATCH, RATE, WARM_UP = 128, 0.015, 50
CHECK_EVERY, CHECKED_ROWS = 200, 1024  # each member keeps the weights that did best on the rows that it was not given
LINEAR_ROWS = 20_000  # ample for a linear fit
RIDGES = 1e-9, 1e-5, 1e-3, 1e-1, 1e3  # from none to speak of, to a constant
OUTLIER = 5.0  # standard deviations beyond which an error pulls no harder
SPREAD_PACE = 0.1  # spreads learn more slowly than means, or they would explain away what is merely hard to fit
FIRST_SLIPS, MOST_SLIPS = 0.2, 0.9


def fit(
    inputs: np.ndarray,
    targets: np.ndarray,
    has_levels: np.ndarray,
    rng: np.random.Generator,
    *,
    steps: int,
    members: int = 1,
    width: int = 32,
    repeats: np.ndarray | None = None,
    straight: int = 0,
    may_slip: bool = False,
) -> Network:
    """`repeats` counts each row so often, and the means of the first `straight` columns stay linear.

    With `may_slip`, some share of the targets is taken for pure chance, and the fit is to the rest.
    """
    coding = coding_of(targets, has_levels, slots=2)
    given, spared = zip(*(_resample(len(inputs), repeats, members, rng) for _ in range(members)), strict=True)
    linear = np.zeros((members, inputs.shape[1] + 1, targets.shape[1]), float32)
    if not has_levels.all():
        linear[:] = [_ridge(inputs, targets, *rows) for rows in zip(given, spared, strict=True)]
    # The hidden layers see what the linear part leaves, at a scale of 1.
    errors = targets.astype(float32) - _affine(inputs, linear)
    coding.columns["scale"] = np.maximum(errors[0].std(axis=0, dtype=float), 1e-5 * coding.columns["scale"])
    likelihood = _Likelihood(coding, targets, errors, straight, may_slip)
    sizes = inputs.shape[1], width, width, len(coding.levels)
    steps = min(steps, 300 + len(inputs) // 3)  # a short log is soon learnt by heart
    first, second, last = _descend(inputs, likelihood, sizes, given, spared, steps, rng)
    network = Network(coding, linear, first, second, last, likelihood.slips, np.zeros((1, targets.shape[1])))

    rows = rng.integers(len(inputs), size=CHECKED_ROWS)
    slots, starts = predict(network, inputs[rows]), coding.columns["start"][~has_levels]
    noise = np.zeros((len(rows), targets.shape[1]))
    noise[:, ~has_levels] = (targets[rows][:, ~has_levels] - slots[:, starts]) / slots[:, starts + 1]
    if not may_slip:
        noise = np.clip(noise, -OUTLIER, OUTLIER)
        noise -= noise.mean(axis=0)
    return network._replace(noise=noise)


def _resample(
    count: int, repeats: np.ndarray | None, members: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to fit to, and some others to check on. Neighbouring rows are alike, so they are drawn in blocks."""
    blocks = np.arange(count) // np.clip(count // 200, 1, 50)
    size = blocks[-1] + 1
    draws = (rng.poisson(size=size) if members > 1 else rng.random(size) > 0.1)[blocks].astype(int)
    repeats = np.ones(count, int) if repeats is None else repeats
    given, spared = (np.repeat(np.arange(count), times * repeats) for times in (draws, draws == 0))
    if not (len(given) and len(spared)):
        given = spared = np.arange(count)
    return rng.permutation(given), rng.choice(spared, CHECKED_ROWS)


def _affine(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return inputs @ weights[..., :-1, :] + weights[..., -1:, :]


def _ridge(inputs: np.ndarray, targets: np.ndarray, given: np.ndarray, spared: np.ndarray) -> np.ndarray:
    """Ridge regression, with the penalty for each column that does best on the spared rows."""
    x, y = inputs[given[:LINEAR_ROWS]].astype(float), targets[given[:LINEAR_ROWS]]
    x_mean, y_mean = x.mean(axis=0), y.mean(axis=0)
    x -= x_mean
    variances, axes = np.linalg.eigh(x.T @ x / len(x))
    moments = axes.T @ (x.T @ (y - y_mean)) / len(x)
    slopes = np.array([axes @ (moments / (np.abs(variances[:, None]) + ridge)) for ridge in RIDGES])
    fits = np.concatenate([slopes, (y_mean - x_mean @ slopes)[:, None]], axis=1)
    errors = np.square(_affine(inputs[spared], fits) - targets[spared]).mean(axis=1)
    # Shrinking a slope biases every long run, so it has to gain more than chance would.
    chosen = (errors <= 1.02 * errors.min(axis=0)).argmax(axis=0)
    return np.take_along_axis(fits, chosen[None, None], axis=0)[0]


class _Likelihood:
    """The negative log-likelihood of the targets in some rows, and the way down it."""

    def __init__(self, coding: Coding, targets: np.ndarray, errors: np.ndarray, straight: int, may_slip: bool) -> None:
        columns = coding.columns
        self.slips = np.full(len(columns), FIRST_SLIPS * may_slip)
        self._may_slip, self._numbers = may_slip, np.flatnonzero(columns["size"] == 0)
        self._means, self._is_curved = columns["start"][self._numbers], self._numbers >= straight
        self._errors = np.ascontiguousarray((errors / columns["scale"].astype(float32))[..., self._numbers])
        ranges = np.maximum(np.ptp(targets, axis=0) / columns["scale"], 1)
        self._chance = 1 / np.where(columns["size"], columns["size"], ranges)  # the density of a slip
        self._choices = [
            (index, slots, np.searchsorted(coding.levels[slots], targets[:, index]))
            for index, (start, size) in enumerate(columns[["start", "size"]].tolist())
            if size and (slots := slice(start, start + size))
        ]

        self.priors = np.zeros(len(coding.levels))  # the outputs to start from: each level as likely as it is common
        for _, slots, levels in self._choices:
            self.priors[slots] = np.log(np.bincount(levels) / len(levels))

    def __call__(self, outputs: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss of each member, and a gradient for each output."""
        gradient, loss = np.empty_like(outputs), np.zeros(len(outputs))
        if len(self._numbers):
            log_spread = np.clip(outputs[..., self._means + 1], *LOG_SPREADS)
            z = (outputs[..., self._means] - self._errors[np.arange(len(rows))[:, None], rows]) * np.exp(-log_spread)
            pull = np.clip(z, -OUTLIER, OUTLIER)
            surprise, weight = self._allow_for_slips(log_spread + pull * pull / 2 + 0.919, self._numbers)  # log √(2π)
            # Times the spread, so that hard regions are not given up: beta-NLL (Seitzer and others, 2022).
            gradient[..., self._means] = weight * pull * self._is_curved
            gradient[..., self._means + 1] = weight * SPREAD_PACE * (1 - pull * pull)
            loss += surprise.sum(axis=(1, 2))
        for index, slots, levels in self._choices:
            # Levels go first, as NumPy is slow to sum along a short last axis.
            logits = np.ascontiguousarray(outputs[..., slots].transpose(2, 0, 1))
            shares = np.exp(logits - logits.max(axis=0))
            shares /= shares.sum(axis=0)
            is_taken = np.arange(len(shares))[:, None, None] == levels[rows]
            surprise, weight = self._allow_for_slips(-np.log((shares * is_taken).sum(axis=0) + 1e-20), index)
            gradient[..., slots] = (weight * (shares - is_taken)).transpose(1, 2, 0)
            loss += surprise.sum(axis=1)
        return loss, gradient

    def _allow_for_slips(self, surprise: np.ndarray, columns: np.ndarray | int) -> tuple[np.ndarray, np.ndarray | int]:
        """One step of online EM for a mixture with pure chance. Returns its loss, and the odds of being no slip."""
        if not self._may_slip:
            return surprise, 1
        meant = (1 - self.slips[columns]) * np.exp(-surprise)
        either = meant + self.slips[columns] * self._chance[columns] + 1e-20
        slipped = 1 - (meant / either).mean(axis=(0, 1))
        self.slips[columns] = np.minimum(0.99 * self.slips[columns] + 0.01 * slipped, MOST_SLIPS)
        return -np.log(either), meant / either


def _descend(
    inputs: np.ndarray,
    likelihood: _Likelihood,
    sizes: tuple[int, ...],
    given: tuple[np.ndarray, ...],
    spared: tuple[np.ndarray, ...],
    steps: int,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Adam (Kingma and Ba, 2015) on all members at once, at a rate that falls to nothing. Returns the layers."""
    shapes = [(before + 1, after) for before, after in pairwise(sizes)]
    ends = np.cumsum([rows * columns for rows, columns in shapes])
    weights, gradient, momentum, power, best = np.zeros((5, len(given), ends[-1]), float32)

    def layers_of(flat: np.ndarray) -> list[np.ndarray]:
        return [part.reshape(-1, *shape) for part, shape in zip(np.split(flat, ends[:-1], 1), shapes, strict=True)]

    layers, gradients, least = layers_of(weights), layers_of(gradient), np.full(len(given), np.inf)
    lengths = np.square(inputs[given[0][:CHECKED_ROWS]]).sum(axis=1).mean() + 1, sizes[1]
    for layer, length in zip(layers[:2], lengths, strict=True):  # the last starts at zero, so at the linear fit
        layer[:] = rng.normal(size=layer.shape) / np.sqrt(length)
    layers[2][:, -1] = likelihood.priors
    batches = np.array([np.resize(rows, (steps, BATCH)) for rows in given], np.int32)
    for step in range(steps + 1):
        if step % CHECK_EVERY == 0 or step in (CHECK_EVERY // 8, CHECK_EVERY // 4, CHECK_EVERY // 2, steps):
            checked = np.array(spared)
            loss = likelihood(_forward(layers, inputs[checked])[0][-1], checked)[0]
            best[loss < least], least = weights[loss < least], np.fmin(loss, least)
        if step == steps:
            break
        values, slopes = _forward(layers, inputs[batches[:, step]])
        pull = likelihood(values[-1], batches[:, step])[1]
        for depth in (2, 1, 0):
            np.matmul(values[depth].mT, pull, out=gradients[depth][:, :-1])
            np.matmul(np.ones(BATCH, float32), pull, out=gradients[depth][:, -1])
            if depth:
                pull = pull @ np.ascontiguousarray(layers[depth][:, :-1].mT) * slopes[depth - 1]
        momentum += 0.1 * (gradient - momentum)
        power += 0.01 * (gradient * gradient - power)
        rate = RATE * min(1, (step + 1) / WARM_UP) * (1 - step / steps) * (1 - 0.99 ** (step + 1)) ** 0.5
        weights -= rate * momentum / (np.sqrt(power) + 1e-6)
    return [layer.copy() for layer in layers_of(best)]


def _forward(layers: list[np.ndarray], inputs: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The values in every layer, and the slope of each hidden one's activation, which `network` defines."""
    values, slopes = [inputs], []
    for layer in layers[:-1]:
        sums = _affine(values[-1], layer)
        inverse = 1 / (1 + sums * sums)
        half = 0.5 * sums * np.sqrt(inverse)
        gate = 0.5 + half
        values.append(sums * gate)
        slopes.append(gate + half * inverse)
    return [*values, _affine(values[-1], layers[-1])], slopes
