"""Finding a PI loop in a log: its error, its gains, and the limits on its running total and on its output.

The gains come first from how the action changes while it is off its limits, which is the same under any anti-windup.
"""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from resonant.compiled import kernel
from resonant.logs.rows import Rows
from resonant.spaces.formula import Change, Constant, Formula, LastAction, Operation, Sum, Variable, linear

SPAN, BLUR = 8, 5  # changes are taken over so many steps, between means of so many, so that they stand out from noise
MARGIN = 0.1  # of the action's range: nearer to its ends than this, it may be at a limit
MOST_FEATURES = 60  # whose pairs are tried as the error
WHITE = 1.3  # errors within this factor of their step-to-step noise show that a form of loop is the right one
CLEARLY = 1.15  # the factor by which a term must lower the error, to count as part of the law
RARE = 0.002  # the share of rows beyond the first guess at each limit


class Loop(NamedTuple):
    """The action is offset + gain * error + reset * total, where error = setpoint + sign @ features."""

    offset: float
    gain: float
    reset: float
    setpoint: float
    least_total: float
    most_total: float
    least: float
    most: float


class Found(NamedTuple):
    error: Formula
    loop: Loop
    incremental: Loop  # for the velocity form, whose offset is its first action and which has no total
    is_evident: bool  # off its limits the action follows this law, whatever happens at them

    def total(self, error: Formula) -> Formula:
        return Sum(error, Constant(self.loop.least_total), Constant(self.loop.most_total))

    def position_form(self, error: Formula, total: Formula) -> Formula:
        return _limited(linear([(self.loop.gain, error), (self.loop.reset, total)], self.loop.offset), self.loop)

    def velocity_form(self, error: Formula, part: int) -> Formula:
        loop = self.incremental
        terms: list[tuple[float, Formula]] = [
            (1, LastAction(part, Constant(loop.offset))),
            (loop.gain, Change(error)),
            (loop.reset, error),
        ]
        return _limited(linear(terms), loop)


def find_loop(log: Rows, part: int) -> Found | None:
    """The PI loop that best explains one part of the action; None if the log shows too little of it."""
    actions, bounds = log.actions[:, part], (log.task.actions.low[part], log.task.actions.high[part])
    numbers = [index for index, each in enumerate(log.task.features) if each.kind != "category"][:MOST_FEATURES]
    low, high = np.quantile(actions, [RARE, 1 - RARE])
    is_free = (actions > low + MARGIN * (high - low)) & (actions < high - MARGIN * (high - low))
    breaks = np.cumsum(~is_free | log.starts)
    firsts = np.flatnonzero(is_free[: -SPAN - BLUR] & (breaks[SPAN + BLUR :] == breaks[: -SPAN - BLUR]))
    if len(firsts) < 4 * SPAN or not numbers:
        return None
    states = log.states[:, numbers]
    changes, sums, bends, moves = (
        np.mean([column[firsts + SPAN + step] - column[firsts + step] for step in range(BLUR)], axis=0)
        for column in (states, np.cumsum(states, axis=0), np.diff(states, axis=0, prepend=states[:1]), actions)
    )
    signs, gain, reset, setpoint = _from_changes(changes, sums, moves)
    if not reset:
        return None
    signal, begins = states @ signs, np.ascontiguousarray(log.begins)
    first = Loop(0.0, gain, reset, setpoint, -np.inf, np.inf, low, high)

    def misses(loop: Loop) -> np.ndarray:
        error = loop.setpoint + signal
        total = _running_total(error, begins, loop.least_total, loop.most_total)
        return np.clip(loop.offset + loop.gain * error + loop.reset * total, loop.least, loop.most) - actions

    noise = np.median(abs(moves - gain * changes @ signs - reset * (sums @ signs + SPAN * setpoint)))
    noise, fixed = max(noise, 1e-4 * (high - low)), ["setpoint"] * int(signs.sum() == 0)
    starts = _starts(first, actions - gain * (setpoint + signal), is_free)
    loop = min((_refined(misses, start, fixed, noise) for start in starts), key=lambda each: _cost(misses(each), noise))
    jitter = np.median(abs(np.diff(misses(loop))[is_free[1:]])) / 2**0.5
    is_white = np.median(abs(misses(loop)[is_free])) <= WHITE * max(jitter, noise)
    if not is_white:
        # Another anti-windup is at work, which would bias all that the changes have shown.
        loop = loop._replace(gain=gain, reset=reset, setpoint=setpoint, least=low, most=high)
        loop = _refined(misses, loop, ["gain", "reset", "setpoint", "least", "most"], noise)
    loop = _rounded(lambda each: _cost(np.clip(misses(each) + actions, *bounds) - actions, noise), loop, bounds)
    pairs = sorted(zip(signs.tolist(), numbers, strict=True), reverse=True)
    error = linear([(sign, Variable(index)) for sign, index in pairs], loop.setpoint)
    offset, gain, reset = (float(f"{value:.3g}") for value in (actions[begins].mean(), gain, reset))
    own = np.column_stack([changes @ signs, sums @ signs])
    is_needed = all(
        _cost(misses(each), noise) > CLEARLY * _cost(misses(loop), noise) for each in _halves(loop, actions)
    )
    is_evident = bool(is_white and is_needed) or _is_evident(own, np.hstack([changes, sums, bends]), moves)
    return Found(error, loop, loop._replace(offset=offset, gain=gain, reset=reset), is_evident)


def _from_changes(changes: np.ndarray, sums: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, float, float, float]:
    """The error, as a difference of features or a constant less one, and its gains, which best explain the moves."""
    unit = np.eye(changes.shape[1])

    def design(signs: np.ndarray, rows: slice) -> np.ndarray:
        constant = np.full(len(moves[rows]), SPAN * abs(signs.sum()))
        return np.column_stack([changes[rows] @ signs, sums[rows] @ signs, constant])

    def cost(signs: np.ndarray) -> float:
        inputs = design(signs, sample)
        # A constant set-point is one more number, so a difference wins a tie.
        return abs(inputs @ np.linalg.lstsq(inputs, moves[sample])[0] - moves[sample]).mean() * (1 - signs.sum() / 50)

    sample = slice(None, None, 1 + len(moves) // 1000)
    signs = min([*-unit, *(one - other for one, other in combinations(unit, 2))], key=cost)
    inputs, weights = design(signs, slice(None)), np.ones(len(moves))
    for _ in range(20):  # reweighted least squares with Cauchy errors, as a held total or an override breaks the law
        gain, reset, drift = fit = np.linalg.lstsq(inputs * weights[:, None], moves * weights)[0]
        errors = abs(inputs @ fit - moves)
        weights = 1 / np.hypot(1, errors / (3 * np.median(errors) + 1e-9 * abs(moves).max() + 1e-300))
    if signs.sum() == 0 and gain < 0:
        return -signs, -gain, -reset, 0.0
    return signs, gain, reset, drift / reset if reset else 0.0


def _halves(loop: Loop, actions: np.ndarray) -> tuple[Loop, Loop]:
    """The loop without its running total, and with nothing but that."""
    return loop._replace(reset=0.0, offset=float(actions.mean())), loop._replace(gain=0.0)


def _is_evident(own: np.ndarray, others: np.ndarray, moves: np.ndarray) -> bool:
    """Whether the moves need both of the loop's terms, and no further feature or derivative would help."""

    def error(inputs: np.ndarray) -> float:
        inputs = np.column_stack([inputs, np.ones(len(moves))])
        return np.median(abs(inputs @ np.linalg.lstsq(inputs, moves)[0] - moves)) + 1e-3 * moves.std()

    return error(own) < CLEARLY * error(others) and CLEARLY * error(own) < min(error(own[:, :1]), error(own[:, 1:]))


def _starts(loop: Loop, rests: np.ndarray, is_free: np.ndarray) -> list[Loop]:
    """Guesses at the total's limits, from what is left of the action without its proportional part."""
    low, high = np.quantile(rests[is_free], [0.01, 0.99])
    guesses = []
    for offset in (rests[is_free.argmax()], 0.0, (loop.least + loop.most) / 2):
        for ends in ((low, high), (loop.least, loop.most), (2 * low - high, 2 * high - low)):
            least, most = sorted((np.array(ends) - offset) / loop.reset)
            guesses.append(loop._replace(offset=offset, least_total=least, most_total=most))
    return guesses


def _refined(misses: Callable[[Loop], np.ndarray], loop: Loop, fixed: list[str], noise: float) -> Loop:
    free, span = [name for name in Loop._fields if name not in fixed], loop.most - loop.least
    reach = span / abs(loop.reset)
    units = Loop(span, abs(loop.gain), abs(loop.reset), reach / 1000, reach, reach, span, span)

    def moved(steps: np.ndarray) -> Loop:
        changed = {
            name: getattr(loop, name) + step * getattr(units, name) for name, step in zip(free, steps, strict=True)
        }
        new = loop._replace(**changed)
        return new._replace(
            least_total=min(new.least_total, 0.0), most_total=max(new.most_total, 0.0)
        )  # it starts at 0

    fit = least_squares(lambda steps: misses(moved(steps)) / noise, np.zeros(len(free)), loss="soft_l1", max_nfev=25)
    return moved(fit.x)


def _cost(misses: np.ndarray, noise: float) -> float:
    return np.hypot(noise, misses).mean()


def _rounded(cost: Callable[[Loop], float], loop: Loop, bounds: tuple[float, float]) -> Loop:
    """Each number as plain as it can be while fitting all but as well: no limit at all, or else few digits."""
    for name in ("least", "most", *Loop._fields[:-2]):
        value, limit = getattr(loop, name), 1.003 * cost(loop)
        # A total needs limits. Where the log shows none, they are those at which it alone would reach the bounds.
        reach = float(f"{max(abs(bound - loop.offset) for bound in bounds) / abs(loop.reset):.1g}")
        plain = {"least": -np.inf, "most": np.inf, "offset": 0.0, "least_total": -reach, "most_total": reach}
        shorter = [float(f"{value:.{digits}g}") for digits in range(2, 9)]
        loops = [loop._replace(**{name: each}) for each in [plain.get(name, shorter[0]), *shorter]]
        loop = next((each for each in loops if cost(each) <= limit), loops[-1])
    return loop


def _limited(formula: Formula, loop: Loop) -> Formula:
    for operator, limit in (("MAX", loop.least), ("MIN", loop.most)):
        formula = Operation(operator, (formula, Constant(limit))) if np.isfinite(limit) else formula
    return formula


@kernel
def _running_total(errors: np.ndarray, begins: np.ndarray, least: float, most: float) -> np.ndarray:
    totals, total = np.empty(len(errors)), 0.0
    for row in range(len(errors)):
        total = totals[row] = max(least, min(errors[row] + (0.0 if begins[row] else total), most))
    return totals
