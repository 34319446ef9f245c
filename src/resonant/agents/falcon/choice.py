"""How Falcon picks an action (Subagdja, Algorithms 1, 2 and 4), and how far it heeds inserted rules."""

from typing import Any, NamedTuple

import numpy as np

from resonant.agents.falcon.codes import NONE, USED, VISITS, Network, inner, locate, measure, predict, retrieve, value
from resonant.agents.falcon.dials import TINY
from resonant.compiled import kernel, pick, uniform
from resonant.rules.table import first_match

ADAPTIVE, EPSILON_GREEDY, SOFTMAX = range(3)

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
def unpack(
    codes: np.ndarray, frame: np.ndarray, dials: np.ndarray, table: np.ndarray, advice: np.ndarray, room: np.ndarray
) -> tuple[Network, Survey]:
    """Name an agent's arrays, and divide up the room in which a search works."""
    actions = dials[0].actions
    scores, odds, extents = room[:actions], room[actions : 2 * actions], room[4 * actions + 2 :]
    places = room[2 * actions : 4 * actions + 2].view(np.int64)
    net = Network(codes, frame, dials[0], places[actions:], extents)
    return net, Survey(table, advice, places[:actions], scores, odds)


@kernel(inline="always")
def new_room(codes: np.ndarray, actions: int) -> np.ndarray:
    return np.empty(4 * actions + 2 + codes.shape[1])


@inner
def _unknown(dials: Any) -> float:
    """The worth of an action that no code speaks for: halfway from idling to the best. On the minefield it is 0.5."""
    return dials.high if dials.idle == -np.inf else 0.5 * (dials.idle + dials.high)


@inner
def failure(dials: Any) -> float:
    return dials.low + FAILURE * (dials.high - dials.low)


@inner
def worth(net: Network, survey: Survey, rule: int, action: int, code: int) -> float:
    """Q(s, a), by the learnt code, else by the inserted rule."""
    if code != NONE:
        return value(net, code)
    # A Q beyond what the rewards so far could add up to was meant for another discount, and says nothing here.
    if (
        rule != NONE
        and survey.advice[rule].action == action
        and net.dials.low <= survey.advice[rule].q <= net.dials.high
    ):
        return survey.advice[rule].q
    return _unknown(net.dials)


@inner
def _trust(node: Any) -> float:
    return max(0.0, (node.agreement - OVERRULED) / (1 - OVERRULED))


@inner
def _warns(dials: Any, node: Any) -> bool:
    """As in the paper, a rule whose Q is that of failure teaches the agent to avoid its action.

    Where the lowest value is that of paying for steps, it marks a long way to go, not a failure.
    """
    return dials.low <= node.q <= failure(dials) and not -np.inf < dials.idle < min(0.0, failure(dials))


@inner
def _caution(net: Network, survey: Survey, rule: int) -> float:
    """By how much to lower the hope in untried actions, so that hope alone does not overturn advice that works.

    That is a danger where steps cost: the values of a long way, however well chosen, sink towards that of idling.
    """
    dials = net.dials
    if rule == NONE or dials.idle >= 0 or dials.arriving < 0.5 or survey.advice[rule].agreement < OVERRULED:
        return 0.0
    code = survey.winners[survey.advice[rule].action]
    if code == NONE or value(net, code) < dials.idle * (1 + TINY):
        return 0.0
    return max(0.0, _unknown(dials) - value(net, code))


@inner
def assess(net: Network, survey: Survey, state: np.ndarray, allowed: np.ndarray, exploring: bool) -> tuple:
    """Score every action. Return the rule that applies, what it adds to its action, and whether a code resonated."""
    dials, winners, scores = net.dials, survey.winners, survey.scores
    rule = first_match(survey.table, survey.advice["action"], state, allowed)
    limit, discrete_limit, known = dials.state_limit, dials.discrete_limit, False
    # A policy at work prefers whatever it knows, short of failure, to an action that it has never tried.
    unknown = _unknown(dials) if exploring else dials.low + TINY * (dials.high - dials.low)
    locate(net, state)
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
        action, trust = survey.advice[rule].action, _trust(survey.advice[rule])
        if winners[action] != NONE:
            trust *= PATIENCE / (PATIENCE + net.codes[VISITS, winners[action]])
        elif trust > 0:
            scores[action] = worth(net, survey, rule, action, winners[action])
        # At full trust, advice outranks an untried action unless it is known to fail.
        bonus = trust * max(_unknown(dials) - failure(dials), failure(dials) - dials.low)
        bonus = -bonus if _warns(dials, survey.advice[rule]) else bonus
        scores[action] += bonus
        caution = _caution(net, survey, rule) if exploring else 0.0
        for other in range(len(scores)):
            scores[other] -= caution if winners[other] == NONE else 0.0
    return rule, bonus, known and limit < np.inf


@inner
def best(scores: np.ndarray, allowed: np.ndarray) -> int:
    leader = NONE
    for action in range(len(scores)):
        if allowed[action] and (leader == NONE or scores[action] > scores[leader]):
            leader = action
    return leader


@inner
def _sample(dials: Any, survey: Survey, rule: int, allowed: np.ndarray, draw: float) -> int:
    """Draw an action. Ties are broken at random, which is all of Algorithm 4: with no code, all actions tie."""
    left = max(0.0, 1 - dials.episodes / dials.decay_episodes)
    epsilon = dials.epsilon * left if dials.exploration == EPSILON_GREEDY else 0.0
    unit = 1.0 if dials.direct and rule == NONE else dials.high - dials.low
    temperature = dials.temperature * left * unit if dials.exploration == SOFTMAX else 0.0
    scores, odds = survey.scores, survey.odds
    top = scores[best(scores, allowed)]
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
def select(net: Network, survey: Survey, rule: int, allowed: np.ndarray, stream: np.ndarray) -> int:
    """The action to train with in the assessed state."""
    dials, winners = net.dials, survey.winners
    dials.rule, dials.caution = rule, _caution(net, survey, rule)
    if rule != NONE and winners[survey.advice[rule].action] != NONE:
        _judge(net, survey, survey.advice[rule], allowed)
    for code in winners:
        if code != NONE:
            net.codes[USED, code] = dials.clock
    chosen = _sample(dials, survey, rule, allowed, uniform(stream))
    if dials.exploration == ADAPTIVE and uniform(stream) < dials.curiosity:
        # A good enough action would otherwise keep a better one untried, or unlucky once, for ever.
        for action in range(len(winners)):
            neglected = _visits(net, winners[action]) ** 3 < _visits(net, winners[chosen])
            survey.odds[action] = allowed[action] and neglected
        other = pick(survey.odds, uniform(stream))
        return chosen if other == NONE else other
    return chosen


@inner
def _judge(net: Network, survey: Survey, node: Any, allowed: np.ndarray) -> None:
    """Experience contradicts a rule where its action leads nowhere, or another is better beyond the noise."""
    # Far from a goal all values are low, so that counts against a rule only while the goal is not being reached.
    winners = survey.winners
    advised = value(net, winners[node.action])
    agrees = advised > failure(net.dials) or net.dials.arriving > 0.5
    for action in range(len(winners)):
        if allowed[action] and winners[action] != NONE:
            agrees = agrees and value(net, winners[action]) <= advised + 0.5 * net.dials.error
    node.agreement += AGREEMENT_RATE * ((agrees != _warns(net.dials, node)) - node.agreement)


@kernel
def decide(
    codes: np.ndarray,
    frame: np.ndarray,
    dials: np.ndarray,
    table: np.ndarray,
    advice: np.ndarray,
    state: np.ndarray,
    allowed: np.ndarray,
    draw: float,
) -> int:
    net, survey = unpack(codes, frame, dials, table, advice, new_room(codes, len(allowed)))
    rule = assess(net, survey, state, allowed, np.bool_(False))[0]
    return best(survey.scores, allowed) if draw < 0 else _sample(net.dials, survey, rule, allowed, draw)


@kernel
def decide_many(
    codes: np.ndarray,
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
        actions[row] = decide(codes, frame, dials, table, advice, states[row], allowed[row], draws[row])
    return actions


@kernel
def inspect(
    codes: np.ndarray,
    frame: np.ndarray,
    dials: np.ndarray,
    table: np.ndarray,
    advice: np.ndarray,
    state: np.ndarray,
    allowed: np.ndarray,
) -> tuple:
    """What `decide` goes by: the rule, its bonus, whether the state is familiar, the winners, scores and extents."""
    net, survey = unpack(codes, frame, dials, table, advice, new_room(codes, len(allowed)))
    rule, bonus, familiar = assess(net, survey, state, allowed, np.bool_(False))
    return rule, bonus, familiar, survey.winners, survey.scores, net.extents
