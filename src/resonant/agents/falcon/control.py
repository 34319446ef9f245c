"""Acting and temporal-difference learning on FALCON's network (Subagdja, Algorithms 1, 2 and 4, equations 5-6)."""

from typing import Any, NamedTuple

import numpy as np

from resonant.agents.falcon.codes import (
    LEAST,
    MOST,
    NONE,
    USED,
    VISITS,
    Network,
    inner,
    learn,
    measure,
    predict,
    retrieve,
    rivals,
    value,
    widen,
)
from resonant.compiled import kernel, pick, uniform
from resonant.rules.table import first_match

Q_LEARNING, BOUNDED, SARSA = range(3)
ADAPTIVE, EPSILON_GREEDY, SOFTMAX = range(3)

# What training changes besides the codes. Values lie from low to high; until a reward other than zero shows their
# unit (`scaled`), that range is 0 to 1. `idle` is the worth of the best reward that ended no episode, paid for ever.
PROGRESS = ("low", "high", "scaled", "idle", "error", "clock", "episodes")
DIALS = np.dtype(
    [(name, float) for name in PROGRESS]
    + [(name, float) for name in ("state_limit", "discrete_limit", "action_vigilance", "reward_vigilance", "floor")]
    + [(name, float) for name in ("choice", "reward_contribution", "learning_rate", "blank_state", "max_codes")]
    + [(name, float) for name in ("discount", "td_rate", "averaging_rate")]
    + [(name, float) for name in ("curiosity", "epsilon", "temperature", "decay_episodes")]
    + [(name, np.int64) for name in ("update", "exploration", "direct", "averaged", "rule")]
)

# An inserted rule's node. Its agreement is a running share of the times that experience bore it out.
ADVICE = np.dtype([("action", np.int64), ("q", float), ("agreement", float), ("uses", np.int64)])
AGREEMENT_RATE = 0.01
OVERRULED = 0.5  # the agreement below which a rule counts for nothing
PATIENCE = 100  # the visits of a code that halve the weight of advice on it
FAILURE = 0.05  # the share of the range of values, from the bottom, in which an action is known to fail


class Survey(NamedTuple):
    """The inserted rules, and what they and the network say of each action in one state."""

    table: np.ndarray
    advice: np.ndarray
    winners: np.ndarray  # the code that speaks for the action, or NONE
    scores: np.ndarray  # what the choice goes by
    odds: np.ndarray


@kernel(inline="always")
def _open(
    codes: np.ndarray, starts: np.ndarray, frame: np.ndarray, dials: np.ndarray, table: np.ndarray, advice: np.ndarray
) -> tuple[Network, Survey]:
    count, actions = starts[-1] + 1, len(starts) - 2
    room = np.empty(count + 3 * actions)
    winners, scores, odds = room[:actions].view(np.int64), room[actions : 2 * actions], room[2 * actions : 3 * actions]
    return Network(codes, starts, frame, dials[0], room[3 * actions :]), Survey(table, advice, winners, scores, odds)


@inner
def _unknown(dials: Any) -> float:
    """The worth of an action that no code speaks for: halfway from idling to the best. On the minefield it is 0.5."""
    return dials.high if dials.idle == -np.inf else 0.5 * (dials.idle + dials.high)


@inner
def _failure(dials: Any) -> float:
    return dials.low + FAILURE * (dials.high - dials.low)


@inner
def _worth(net: Network, survey: Survey, rule: int, action: int, code: int) -> float:
    """Q(s, a), by the learnt code, else by the inserted rule."""
    if code != NONE:
        return value(net, code)
    if rule != NONE and survey.advice[rule].action == action and not np.isnan(survey.advice[rule].q):
        return survey.advice[rule].q
    return _unknown(net.dials)


@inner
def _assess(net: Network, survey: Survey, state: np.ndarray, allowed: np.ndarray, exploring: bool) -> tuple:
    """Score every action. Return the rule that applies, what it adds to its action, and whether a code resonated."""
    dials, winners, scores = net.dials, survey.winners, survey.scores
    rule = first_match(survey.table, survey.advice["action"], state, allowed)
    limit, discrete_limit, known = dials.state_limit, dials.discrete_limit, False
    # A policy at work prefers whatever it knows, short of failure, to an action that it has never tried.
    unknown = _unknown(dials) if exploring else dials.low + 0.1 * (_failure(dials) - dials.low)
    while True:
        measure(net, state, net.starts[0], net.starts[-1], discrete_limit)
        for action in range(len(allowed)):
            if dials.direct and rule == NONE:
                winners[action], choice = retrieve(net, action, limit)
                scores[action] = 0.0 if winners[action] == NONE else choice
            else:
                winners[action] = predict(net, action, limit)
                scores[action] = unknown if winners[action] == NONE else value(net, winners[action])
            known = known or (allowed[action] and winners[action] != NONE)
        if known or exploring or rule != NONE or limit == np.inf:
            break
        limit = discrete_limit = np.inf  # with nothing better to go on, ask the nearest codes
    bonus = 0.0
    if rule != NONE:
        action = survey.advice[rule].action
        trust = max(0.0, (survey.advice[rule].agreement - OVERRULED) / (1 - OVERRULED))
        if winners[action] != NONE:
            trust *= PATIENCE / (PATIENCE + net.codes[VISITS, winners[action]])
        elif trust > 0:
            scores[action] = _worth(net, survey, rule, action, winners[action])
        # At full trust, advice outranks an untried action unless it is known to fail.
        bonus = trust * max(_unknown(dials) - _failure(dials), _failure(dials) - dials.low)
        scores[action] += bonus
    return rule, bonus, known and limit < np.inf


@inner
def _best(scores: np.ndarray, allowed: np.ndarray) -> int:
    best = NONE
    for action in range(len(scores)):
        if allowed[action] and (best == NONE or scores[action] > scores[best]):
            best = action
    return best


@inner
def _sample(dials: Any, survey: Survey, rule: int, allowed: np.ndarray, draw: float) -> int:
    """Draw an action. Ties are broken at random, which is all of Algorithm 4: with no code, all actions tie."""
    left = max(0.0, 1 - dials.episodes / dials.decay_episodes)
    epsilon = dials.epsilon * left if dials.exploration == EPSILON_GREEDY else 0.0
    unit = 1.0 if dials.direct and rule == NONE else dials.high - dials.low
    temperature = dials.temperature * left * unit if dials.exploration == SOFTMAX else 0.0
    scores, odds = survey.scores, survey.odds
    top = scores[_best(scores, allowed)]
    for action in range(len(odds)):
        if not allowed[action]:
            odds[action] = 0.0
        elif draw < epsilon or scores[action] == top:
            odds[action] = 1.0
        else:
            odds[action] = np.exp((scores[action] - top) / temperature) if temperature > 0 else 0.0
    return pick(odds, draw / epsilon if draw < epsilon else (draw - epsilon) / (1 - epsilon))


@inner
def _visits(net: Network, code: int) -> float:
    return 0.0 if code == NONE else net.codes[VISITS, code]


@inner
def _select(net: Network, survey: Survey, rule: int, allowed: np.ndarray, stream: np.ndarray) -> int:
    """The action to train with in the assessed state."""
    dials, winners = net.dials, survey.winners
    dials.rule = rule
    if rule != NONE:
        _judge(net, survey, rule, allowed)
    for code in winners:
        if code != NONE:
            net.codes[USED, code] = dials.clock
    chosen = _sample(dials, survey, rule, allowed, uniform(stream))
    if dials.exploration == ADAPTIVE and uniform(stream) < dials.curiosity:
        # A good enough action would otherwise keep a better one untried, or unlucky once, for ever.
        for action in range(len(winners)):
            neglected = _visits(net, winners[action]) ** NEGLECT < _visits(net, winners[chosen])
            survey.odds[action] = allowed[action] and neglected
        other = pick(survey.odds, uniform(stream))
        return chosen if other == NONE else other
    return chosen


NEGLECT = 3.0


@inner
def _judge(net: Network, survey: Survey, rule: int, allowed: np.ndarray) -> None:
    """Experience contradicts a rule where its action fails, or another is known to be better beyond the noise."""
    node, winners = survey.advice[rule], survey.winners
    if winners[node.action] == NONE:
        return
    advised = value(net, winners[node.action])
    agrees = advised > _failure(net.dials)
    for action in range(len(winners)):
        if allowed[action] and winners[action] != NONE:
            agrees = agrees and value(net, winners[action]) <= advised + 0.5 * net.dials.error
    node.agreement += AGREEMENT_RATE * (agrees - node.agreement)


@kernel(_nrt=False)
def include(codes: np.ndarray, dials: np.ndarray, worth: float) -> None:
    """Widen the range of values to hold this one, so that nothing is ever clipped."""
    dial = dials[0]
    if worth != 0 and not dial.scaled:
        # All rewards so far were zero, so every value is a share of the range's top, and moves with it.
        dial.scaled, dial.high = 1.0, max(worth, 0.0)
        dial.error *= dial.high
        for code in range(codes.shape[1]):
            codes[LEAST, code] *= dial.high
            codes[MOST, code] *= dial.high
    dial.low, dial.high = min(dial.low, worth), max(dial.high, worth)


@kernel
def choose(
    codes: np.ndarray,
    starts: np.ndarray,
    frame: np.ndarray,
    dials: np.ndarray,
    table: np.ndarray,
    advice: np.ndarray,
    stream: np.ndarray,
    state: np.ndarray,
    allowed: np.ndarray,
) -> int:
    net, survey = _open(codes, starts, frame, dials, table, advice)
    widen(net, state)
    return _select(net, survey, _assess(net, survey, state, allowed, np.bool_(True))[0], allowed, stream)


@kernel
def step(
    codes: np.ndarray,
    starts: np.ndarray,
    frame: np.ndarray,
    dials: np.ndarray,
    table: np.ndarray,
    advice: np.ndarray,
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
    net, survey = _open(codes, starts, frame, dials, table, advice)
    dial, exploring = net.dials, np.bool_(True)
    rule, next_rule, next_action = dial.rule, np.int64(NONE), NONE
    if rule != NONE and advice[rule].action == action:
        advice[rule].uses += 1
    # Every discounted return lies between the final rewards and the other rewards paid for ever.
    worth = reward if terminated else reward / (1 - dial.discount)
    include(codes, dials, worth)
    target = reward
    if not terminated:
        dial.idle = max(dial.idle, worth)
        widen(net, next_state)
        next_rule = _assess(net, survey, next_state, allowed, exploring)[0]
        if dial.update == SARSA:
            ahead = next_action = _select(net, survey, next_rule, allowed, stream)
        else:
            ahead = _best(survey.scores, allowed)
        target += dial.discount * _worth(net, survey, next_rule, ahead, survey.winners[ahead])  # equation 5

    first, last = rivals(net, action)
    measure(net, state, first, last, dial.discrete_limit)
    q = _worth(net, survey, rule, action, predict(net, action, dial.state_limit))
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
        return NONE, starts[-1]
    if next_action == NONE:
        if changed:
            _assess(net, survey, next_state, allowed, exploring)
        next_action = _select(net, survey, next_rule, allowed, stream)
    return next_action, starts[-1]


@kernel
def decide(
    codes: np.ndarray,
    starts: np.ndarray,
    frame: np.ndarray,
    dials: np.ndarray,
    table: np.ndarray,
    advice: np.ndarray,
    state: np.ndarray,
    allowed: np.ndarray,
    draw: float,
) -> int:
    net, survey = _open(codes, starts, frame, dials, table, advice)
    rule = _assess(net, survey, state, allowed, np.bool_(False))[0]
    return _best(survey.scores, allowed) if draw < 0 else _sample(net.dials, survey, rule, allowed, draw)


@kernel
def decide_many(
    codes: np.ndarray,
    starts: np.ndarray,
    frame: np.ndarray,
    dials: np.ndarray,
    table: np.ndarray,
    advice: np.ndarray,
    states: np.ndarray,
    allowed: np.ndarray,
    draws: np.ndarray,
) -> np.ndarray:
    actions = np.empty(len(states), np.int64)
    for row in range(len(states)):
        actions[row] = decide(codes, starts, frame, dials, table, advice, states[row], allowed[row], draws[row])
    return actions


@kernel
def inspect(
    codes: np.ndarray,
    starts: np.ndarray,
    frame: np.ndarray,
    dials: np.ndarray,
    table: np.ndarray,
    advice: np.ndarray,
    state: np.ndarray,
    allowed: np.ndarray,
) -> tuple:
    """What `decide` goes by: the rule, its bonus, whether the state is familiar, the winners, scores and extents."""
    net, survey = _open(codes, starts, frame, dials, table, advice)
    rule, bonus, familiar = _assess(net, survey, state, allowed, np.bool_(False))
    return rule, bonus, familiar, survey.winners, survey.scores, net.extents
