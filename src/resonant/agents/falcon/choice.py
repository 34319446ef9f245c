"""How Falcon picks an action (Subagdja, Algorithms 1, 2 and 4)."""

import numpy as np

from resonant.agents.falcon.codes import find, measure
from resonant.agents.falcon.network import TINY, USED, VISITS, Network, Search
from resonant.agents.falcon.nodes import NO_NODE, Node, estimate, weigh
from resonant.compiled import kernel, pick, uniform
from resonant.networks.fusion_art.equations import NONE, inner


@kernel(_nrt=False)
def assess(net: Network, search: Search, state: np.ndarray, allowed: np.ndarray, node: Node, training: bool) -> tuple:
    """Score every action. Return the best allowed one, the node's weight, and whether any code resonated."""
    given, low, high = net.parameters[0], net.progress[0].low, net.progress[0].high
    direct = given.direct > 0 and node.action == NONE
    # With nothing better to go on, a policy at work asks the nearest codes.
    for vigilance, differing in ((given.state_vigilance, given.differing), (-np.inf, np.inf)):
        measure(net, search, state, np.int64(NONE), differing)
        known = False
        for action in range(len(allowed)):
            code, search.scores[action] = find(net, search, action, vigilance, high if direct else np.nan, direct)
            search.winners[action], known = code, known or (allowed[action] and code != NONE)
        if known or training or node.action != NONE:
            break
    for action, code in enumerate(search.winners):
        if direct:
            search.scores[action] *= code != NONE
        elif training or code != NONE:
            search.scores[action] = estimate(net, search, node, action)
        else:  # a policy at work prefers whatever it knows, short of failure, to an action that it has never tried
            search.scores[action] = low + TINY * (high - low)
    weight = 0.0 if node.action == NONE else weigh(net, search, node)
    best = NONE
    for action in range(len(allowed)):
        if allowed[action] and (best == NONE or search.scores[action] > search.scores[best]):
            best = action
    return best, weight, known and vigilance > -np.inf


@inner
def _sample(net: Network, scores: np.ndarray, best: int, allowed: np.ndarray, node: Node, draw: float) -> int:
    """Turn the scores into odds, and draw. Ties fall at random, which is all of Algorithm 4: with no code, all tie."""
    given, top = net.parameters[0], scores[best]
    left = max(0.0, 1 - net.progress[0].episodes / given.decay_episodes)
    epsilon = given.epsilon * left if given.epsilon_greedy else 0.0
    unit = 1.0 if given.direct and node.action == NONE else net.progress[0].high - net.progress[0].low
    temperature = given.temperature * left * unit if given.softmax else 0.0
    for action, score in enumerate(scores):
        if draw < epsilon or score == top or not allowed[action]:
            scores[action] = allowed[action]
        else:
            scores[action] = np.exp((score - top) / temperature) if temperature > 0 else 0.0
    return pick(scores, draw / epsilon if draw < epsilon else (draw - epsilon) / (1 - epsilon))


@kernel(_nrt=False, nogil=False)
def choose(
    net: Network, search: Search, stream: np.ndarray, state: np.ndarray, allowed: np.ndarray, node: Node
) -> tuple[int, int]:
    """The action to train with, and the best one."""
    best = assess(net, search, state, allowed, node, np.bool_(True))[0]
    chosen, visits = _sample(net, search.scores, best, allowed, node, uniform(stream)), search.scores
    for action, code in enumerate(search.winners):
        visits[action] = 0.0 if code == NONE else net.codes[VISITS, code]
        if code != NONE:
            net.codes[USED, code] = net.progress[0].clock
    # A good enough action would otherwise keep a better one untried, or unlucky once, for ever. The chance is for each
    # step of training, so it is higher where advice leaves few of them to the learner.
    given, own = net.parameters[0], 1 - net.progress[0].advised
    if given.adaptive and uniform(stream) * own < given.curiosity:
        usual = visits[chosen]
        for action in range(len(visits)):
            search.scores[action] = allowed[action] and visits[action] < usual
        other = pick(search.scores, uniform(stream))
        chosen = chosen if other == NONE else other
    return chosen, best


@kernel(_nrt=False)
def decide(net: Network, search: Search, state: np.ndarray, allowed: np.ndarray, node: Node, draw: float) -> int:
    best = assess(net, search, state, allowed, node, np.bool_(False))[0]
    return best if draw < 0 else _sample(net, search.scores, best, allowed, node, draw)


@kernel
def decide_many(net: Network, search: Search, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray:
    actions = np.empty(len(states), np.int64)
    for row in range(len(states)):
        actions[row] = decide(net, search, states[row], allowed[row], NO_NODE, draws[row])
    return actions
