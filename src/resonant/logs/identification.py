"""Fitting a plant to a log: as many lags and as much curvature as a free run on held-out rows can justify."""

from functools import partial
from typing import NamedTuple

import numpy as np

from resonant.compiled import random_stream
from resonant.logs.fitting import fit
from resonant.logs.model import FEATURE, Dynamics, Endings, Support, doubts, foresee, remember, run
from resonant.logs.network import Coding, coding_of, encode, has_few_levels, opinions, predict
from resonant.logs.rows import Rows

FEWEST_STEPS = 50
MOST_ROWS, MOST_NUMBERS = 200_000, 20_000_000  # fitted to; the descent meets no more than these anyway
MOST_INPUTS, MOST_LAGGED = 2000, 64  # of a point, in which a category takes one for each value
MEMBERS, WIDTH, STEPS = 5, 48, 2500
TRIAL_STEPS = 800
LAGS = (), (1, 2), (2, 8), (4, 16), (8, 32), (16, 64), (32, 256)  # time constants, in steps; more would overfit
HELD_OUT = 0.2  # the share of the log, at its end, on which candidates are run
WINDOW, WINDOWS = 100, 100  # steps in each of those runs, and their number
WORTH = 0.1  # the fall in the error's logarithm that pays for lags; curvature, which is riskier, needs twice that
SELDOM, JUMP = 0.05, 0.4  # a set-point changes on fewer rows than this, and by more of its spread than a sensor ticks
SAMPLES = 256  # of the values that it may take
ENDING_SHARE = 0.15  # endings are rare, so they are repeated until they make up this share of their fit's rows
MARGIN, DOUBT = 0.1, 3.0  # support reaches this share beyond the log's ranges, and this many times its disagreement


class Identified(NamedTuple):
    dynamics: Dynamics
    endings: Endings
    support: Support
    errors: np.ndarray  # of each feature in free runs on held-out rows: the RMS, or how often a category was wrong
    error_steps: int  # the length of those runs
    is_linear: bool


def identify(log: Rows) -> Identified:
    if log.continues.sum() < FEWEST_STEPS:
        raise ValueError(
            f"a simulator needs at least {FEWEST_STEPS} rows that lead on to the next, and the log has "
            f"{log.continues.sum()}; if it has more rows than that, check that its times are evenly spaced"
        )
    coding = coding_of(log.table, np.array([c.kind == "category" for c in log.columns]))
    if (width := len(coding.levels)) > MOST_INPUTS:
        raise ValueError(f"the log's columns and categories come to {width:,} inputs; the limit is {MOST_INPUTS:,}")
    fitter = _Fitter(log.thinned(min(MOST_ROWS, MOST_NUMBERS // width)), coding)
    lags, is_linear, errors, error_steps = fitter.choose()
    dynamics = fitter.fit(lags, is_linear, fitter.steps, STEPS, MEMBERS)
    inputs = inputs_of(dynamics, fitter.log.table, fitter.log.starts)
    endings, support = _fit_endings(fitter.log, dynamics, inputs, fitter.rng), _find_support(dynamics, inputs)
    return Identified(dynamics, endings, support, errors, error_steps, is_linear)


def inputs_of(dynamics: Dynamics, table: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """What the dynamics see on each row of states and actions."""
    points = encode(dynamics.coding, table)
    return remember(points, dynamics.rates, starts, at_rest(dynamics, points[starts]))


def memories_at(dynamics: Dynamics, table: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Rows x filters x inputs: the plant's memory on some rows of a log."""
    if not len(dynamics.rates):
        return np.empty((len(rows), 0, len(dynamics.coding.levels)))
    inputs = inputs_of(dynamics, table, starts)[rows].reshape(len(rows), 1 + len(dynamics.rates), -1).astype(float)
    return inputs[:, :1] + inputs[:, 1:]


def at_rest(dynamics: Dynamics, points: np.ndarray) -> np.ndarray:
    """Each point with the action that would best have held its state still, as nothing earlier is known."""
    columns, network, resting = dynamics.coding.columns, dynamics.network, points.astype(float)
    own = dynamics.features["column"]
    is_number = network.coding.columns["size"][own] == 0
    slopes = network.linear.mean(axis=0)[:, own[is_number]] / columns["scale"][: len(own)][is_number]
    first, width = columns["start"][len(own)], points.shape[1]
    drift = resting @ slopes[:width] + slopes[-1]
    resting[:, first:] -= drift @ np.linalg.pinv(slopes[first:width], rtol=0.01)
    resting[:, first:] = resting[:, first:].clip(*dynamics.action_range)
    return resting


class _Fitter:
    def __init__(self, log: Rows, coding: Coding) -> None:
        self.log, self.rng = log, np.random.default_rng(0)  # a log always gives the same simulator
        self.steps = np.flatnonzero(log.continues)
        self._coding, self._rows = coding, log.table
        self._points = encode(coding, self._rows)
        count = len(log.task.features)
        self._has_levels = has_few_levels(log.states) | (coding.columns["size"][:count] > 0)
        order = np.argsort(self._has_levels, kind="stable")  # numbers first, as they may be kept linear
        rewards = np.zeros(len(log)) if log.rewards is None else log.rewards
        outcomes = np.roll(log.states, -1, axis=0) - np.where(self._has_levels, 0, log.states)
        jumps = np.where(self._has_levels, 0, _jump_rates(outcomes[self.steps], log.states))
        self._targets = np.column_stack([np.where(jumps, 0, outcomes)[:, order], rewards])
        self._kinds = np.r_[self._has_levels[order], has_few_levels(rewards[self.steps, None])]

        self._features = features = np.zeros(count, FEATURE)
        low, high = log.states.min(axis=0), log.states.max(axis=0)
        features["column"], features["is_whole"] = np.argsort(order), [not each.is_real for each in log.task.features]
        features["jumps"], self._samples = jumps, log.states[self.rng.integers(len(log), size=SAMPLES)]
        features["low"] = np.maximum(low - (high - low), np.minimum(low, [each.low for each in log.task.features]))
        features["high"] = np.minimum(high + (high - low), np.maximum(high, [each.high for each in log.task.features]))

    def fit(self, lags: tuple[int, ...], is_linear: bool, rows: np.ndarray, steps: int, members: int = 1) -> Dynamics:
        rates, straight = 1 / np.array(lags, float), is_linear * int((~self._has_levels).sum())
        actions = self._points[:, self._coding.columns["start"][len(self._features)] :]
        action_range = np.array([actions.min(axis=0), actions.max(axis=0)], float)

        def refit(inputs: np.ndarray, steps: int, members: int) -> Dynamics:
            examples = inputs[rows], self._targets[rows], self._kinds
            network = fit(*examples, self.rng, steps=steps, members=members, width=WIDTH, straight=straight)
            return Dynamics(self._coding, rates, action_range, self._features, self._samples, network)

        inputs = self._points
        if lags:  # the memory's start rests on the fit, and the fit on that start
            resting = self._points[self.log.starts].astype(float)
            resting = at_rest(refit(inputs, 0, 1), resting)
            inputs = remember(self._points, rates, self.log.starts, resting)
            inputs = inputs_of(refit(inputs, 0, 1), self._rows, self.log.starts)
        return refit(inputs, steps, members)

    def choose(self) -> tuple[tuple[int, ...], bool, np.ndarray, int]:
        """The lags, whether to stay linear, and that choice's errors in runs of so many steps."""
        early, late = np.split(self.steps, [int(len(self.steps) * (1 - HELD_OUT))])
        firsts = np.unique(late[np.linspace(0, max(len(late) - WINDOW, len(late) // 2), WINDOWS).astype(int)])
        ends = self.log.stretches[np.searchsorted(self.log.stretches[:, 0], firsts, "right") - 1, 1]
        windows = np.column_stack([firsts, np.minimum(ends, firsts + WINDOW + 1)])

        def cost(lags: tuple[int, ...], is_linear: bool, dynamics: Dynamics) -> float:
            # Every feature and scale of time counts alike: only a long run shows a bias.
            squares = self._free_run(dynamics, windows, self._has_levels) / self._coding.columns["scale"][:count] ** 2
            squares = np.minimum(squares[:, 2 ** np.arange(squares.shape[1].bit_length()) - 1], 4)
            logarithms = np.log(np.nanmean(squares, axis=0) + 1e-10)[:, is_free] / 2
            return logarithms.sum() / max(logarithms.size, 1) + WORTH * (bool(lags) + 2 * (not is_linear))

        is_free = ~self._has_levels & (self._features["jumps"] == 0)
        count, may_lag = len(self._features), self._points.shape[1] <= MOST_LAGGED and not self._has_levels.all()
        sample = early[:: 1 + len(early) // 5000]
        best = min(LAGS if may_lag else [()], key=lambda lags: cost(lags, True, self.fit(lags, True, sample, 0)))
        trials = [(best, True, self.fit(best, True, early, TRIAL_STEPS * self._has_levels.any()))]
        if not self._has_levels.all():
            trials += [(lags, False, self.fit(lags, False, early, TRIAL_STEPS)) for lags in {(), best}]
        lags, is_linear, dynamics = min(trials, key=lambda trial: cost(*trial))
        squares = self._free_run(dynamics, windows, np.zeros(count, bool))
        means, is_category = np.nanmean(squares, axis=(0, 1)), self._coding.columns["size"][:count] > 0
        return lags, is_linear, means ** np.where(is_category, 1, 0.5), squares.shape[1]

    def _free_run(self, dynamics: Dynamics, windows: np.ndarray, is_given: np.ndarray) -> np.ndarray:
        """Windows x steps x features: the squared errors, or 1 for a wrong category; NaN past a window's end."""
        memories, count = memories_at(dynamics, self._rows, self.log.starts, windows[:, 0]), len(is_given)
        squares = np.full((len(windows), np.diff(windows).max() - 1, count), np.nan)
        for window, (first, end), memory in zip(squares, windows, memories, strict=True):
            rows = self._rows[first:end].copy()
            run(dynamics, rows, memory, is_given, random_stream(0))
            errors = (rows - self._rows[first:end])[1:, :count]
            window[: len(errors)] = np.where(self._coding.columns["size"][:count] > 0, errors != 0, errors**2)
        return squares


def _jump_rates(changes: np.ndarray, states: np.ndarray) -> np.ndarray:
    """How often each feature that acts like a set-point changes: seldom, and then by much. Zero for the others."""
    counts = np.count_nonzero(changes, axis=0)
    is_far = np.abs(changes).sum(axis=0) > JUMP * counts * states.std(axis=0)
    return counts / len(changes) * (is_far & (counts < SELDOM * len(changes)))


def _fit_endings(log: Rows, dynamics: Dynamics, inputs: np.ndarray, rng: np.random.Generator) -> Endings:
    if not log.terminated.any():
        return Endings(dynamics.network, 0.0, dynamics.network)
    known = log.continues | log.terminated | log.truncated
    rows, ends = log.table[known], log.terminated[known]
    ahead = foresee(dynamics, rows, predict(dynamics.network, inputs[known]), random_stream(0))
    repeats = max(1, int(ENDING_SHARE / ends.mean()))
    small = partial(fit, rng=rng, members=MEMBERS, width=16)
    chance = small(ahead, ends[:, None] * 1.0, np.ones(1, bool), steps=1500, repeats=np.where(ends, repeats, 1))
    rewards = (np.zeros(len(log)) if log.rewards is None else log.rewards)[log.terminated, None]
    return Endings(chance, float(repeats), small(ahead[ends], rewards, has_few_levels(rewards), steps=400))


def _find_support(dynamics: Dynamics, inputs: np.ndarray) -> Support:
    columns, points = dynamics.coding.columns, inputs[:, : len(dynamics.coding.levels)]
    low, high = points.min(axis=0).astype(float), points.max(axis=0).astype(float)
    numbers = columns["start"][columns["size"] == 0]
    centred = points[:, numbers] - (middle := points[:, numbers].mean(axis=0, dtype=float))
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    whitening = np.ascontiguousarray((axes / np.sqrt(np.abs(variances) + 1e-4)).T)  # no axis is thinner than 1%
    margin = MARGIN * (high - low) + 1e-6
    support = Support(low - margin, high + margin, middle, whitening, numbers, np.zeros(2))
    sample = inputs[:: 1 + len(inputs) // 3000]
    disagreements = [doubts(dynamics, support, row, opinions(dynamics.network, row))[1] for row in sample]
    distance = np.linalg.norm(centred @ whitening.T, axis=1).max()
    support.limits[:] = (1 + 2 * MARGIN) * distance, max(DOUBT * np.quantile(disagreements, 0.99), 0.01)
    return support
