"""Falcon's training step: temporal-difference learning (Subagdja, equations 5 and 6)."""

from typing import Any

import numpy as np

from resonant.agents.falcon.choice import FAILURE, assess, best, failure, select, unpack, worth
from resonant.agents.falcon.codes import LEAST, MOST, NONE, inner, learn, locate, measure, predict, rivals, widen
from resonant.compiled import kernel

Q_LEARNING, BOUNDED, SARSA = range(3)


@inner
def _include(codes: np.ndarray, dial: Any, bound: float) -> None:
    """Widen the range of values to hold this one, so that nothing is ever clipped."""
    if bound != 0 and not dial.scaled:
        # All rewards so far were zero, so every value is a share of the range's top, and moves with it.
        dial.scaled, dial.high = 1.0, max(bound, 0.0)
        dial.error *= dial.high
        dial.caution *= dial.high
        for code in range(codes.shape[1]):
            codes[LEAST, code] *= dial.high
            codes[MOST, code] *= dial.high
    dial.low, dial.high = min(dial.low, bound), max(dial.high, bound)


@kernel(_nrt=False, nogil=False)
def choose(
    codes: np.ndarray,
    frame: np.ndarray,
    dials: np.ndarray,
    table: np.ndarray,
    advice: np.ndarray,
    room: np.ndarray,
    stream: np.ndarray,
    state: np.ndarray,
    allowed: np.ndarray,
) -> int:
    net, survey = unpack(codes, frame, dials, table, advice, room)
    widen(net, state)
    return select(net, survey, assess(net, survey, state, allowed, np.bool_(True))[0], allowed, stream)


@kernel(_nrt=False, nogil=False)
def step(
    codes: np.ndarray,
    frame: np.ndarray,
    dials: np.ndarray,
    table: np.ndarray,
    advice: np.ndarray,
    room: np.ndarray,
    stream: np.ndarray,
    state: np.ndarray,
    action: int,
    reward: float,
    next_state: np.ndarray,
    allowed: np.ndarray,
    terminated: bool,
    truncated: bool,
) -> tuple[int, int]:
    """Learn from one step. Return the next action (NONE after an episode's last) and the number of codes."""
    net, survey = unpack(codes, frame, dials, table, advice, room)
    dial, exploring = net.dials, np.bool_(True)
    rule, next_rule, next_action = dial.rule, np.int64(NONE), NONE
    if rule != NONE and advice[rule].action == action:
        advice[rule].uses += 1
    # Every discounted return lies between the final rewards and the other rewards paid for ever.
    bound = reward if terminated else reward / (1 - dial.discount)
    _include(codes, dial, bound)
    target, caution = reward, dial.caution
    if not terminated:
        dial.idle = max(dial.idle, bound)
        widen(net, next_state)
        next_rule = assess(net, survey, next_state, allowed, exploring)[0]
        if dial.update == SARSA:
            ahead = next_action = select(net, survey, next_rule, allowed, stream)
        else:
            ahead = best(survey.scores, allowed)
        target += dial.discount * worth(net, survey, next_rule, ahead, survey.winners[ahead])  # equation 5

    locate(net, state)
    first, last = rivals(net, action)
    measure(net, state, first, last, dial.discrete_limit)
    code = predict(net, action, dial.state_limit)
    q = worth(net, survey, rule, action, code) - (caution if code == NONE else 0.0)
    damping = 1.0
    if dial.update == BOUNDED and not terminated:
        # Equation 6, except that a value at the very top can still fall.
        damping = max((dial.high - q) / (dial.high - dial.low), FAILURE if target < q else 0.0)
    lesson = reward if terminated else q + dial.td_rate * damping * (target - q)
    changed = learn(net, state, action, lesson, target, damping)
    dial.error += 0.01 * (abs(target - q) - dial.error)
    dial.clock += 1

    if terminated or truncated:
        dial.episodes += 1
        dial.arriving += 0.3 * ((terminated and reward > failure(dial)) - dial.arriving)
        return NONE, dial.count
    if next_action == NONE:
        if changed:
            assess(net, survey, next_state, allowed, exploring)
        next_action = select(net, survey, next_rule, allowed, stream)
    return next_action, dial.count
