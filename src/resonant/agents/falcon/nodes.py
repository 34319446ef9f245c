"""Algorithm 3: an inserted rule as a node that resonates only where the rule holds, and weighs in beside the codes."""

from typing import NamedTuple

import numpy as np

from resonant.agents.falcon.codes import value
from resonant.agents.falcon.network import TINY, VISITS, Network, Search
from resonant.compiled import kernel
from resonant.networks.fusion_art.equations import NONE, inner

FORGETTING = 0.01  # the rate of running means; a rule falls after 70 contradictions, more than bad luck gives
OVERRULED = 0.5  # the dissent above which a rule counts for nothing: it is wrong more often than right
PATIENCE = 100  # the visits of a code that halve the weight of advice on it; by then its Q has settled
FAILURE = 0.05  # the lowest share of the range of values counts as failure, as a mean never quite gets to the bottom


class Node(NamedTuple):
    """The rule that holds in the state in hand."""

    action: int
    q: float
    dissent: float  # the share of recent uses in which experience contradicted it


NO_NODE = Node(NONE, np.nan, 1.0)


@inner
def _untried(net: Network) -> float:
    """Halfway from idling to the best. On the minefield it is 0.5, which an uncommitted node reads out."""
    progress = net.progress[0]
    return progress.high if progress.idle == -np.inf else 0.5 * (progress.idle + progress.high)


@inner
def _failure(net: Network) -> float:
    return net.progress[0].low + FAILURE * (net.progress[0].high - net.progress[0].low)


@inner
def estimate(net: Network, search: Search, node: Node, action: int) -> float:
    """Q(s, a): by the action's code, else by the inserted rule, else that of an untried action."""
    progress = net.progress[0]
    if search.winners[action] != NONE:
        return value(net, search.winners[action])
    # A Q beyond what the rewards so far could add up to was meant for another discount, and says nothing here.
    if node.action == action and progress.low <= node.q <= progress.high:
        return node.q
    # Where steps cost, the values of a long way sink towards that of idling, however well it is chosen. Optimism alone
    # would then overturn advice that works.
    if node.dissent <= OVERRULED and progress.idle < 0 and search.winners[node.action] != NONE:
        advised = value(net, search.winners[node.action])
        if progress.idle * (1 + TINY) <= advised < _untried(net):
            return advised
    return _untried(net)


@kernel(_nrt=False)
def warns(net: Network, q: float) -> bool:
    """As in the paper, a rule whose Q is that of failure teaches the agent to avoid its action.

    Where the lowest value is that of paying for steps, it marks a long way to go, not a failure.
    """
    return net.progress[0].low <= q <= _failure(net) and not -np.inf < net.progress[0].idle < min(0.0, _failure(net))


@inner
def weigh(net: Network, search: Search, node: Node) -> float:
    """Add the node's weight to the score of its action, and return it."""
    code, trust = search.winners[node.action], max(0.0, 1 - node.dissent / OVERRULED)
    if code != NONE:
        trust *= PATIENCE / (PATIENCE + net.codes[VISITS, code])
    elif trust > 0:
        search.scores[node.action] = estimate(net, search, node, node.action)
    # At full trust, advice outranks an untried action unless it is known to fail.
    weight = trust * max(_untried(net) - _failure(net), _failure(net) - net.progress[0].low)
    weight = -weight if warns(net, node.q) else weight
    search.scores[node.action] += weight
    return weight


@inner
def judge(net: Network, search: Search, node: Node, allowed: np.ndarray) -> float:
    """The node's new dissent. Experience contradicts a rule where its action leads nowhere, or another is better."""
    if node.action == NONE or search.winners[node.action] == NONE:
        return node.dissent
    advised = value(net, search.winners[node.action])
    agrees = advised > _failure(net)
    noise = 0.5 * net.progress[0].error  # without this margin, luck overrules good advice on CartPole
    for action, code in enumerate(search.winners):
        if allowed[action] and code != NONE:
            agrees = agrees and value(net, code) <= advised + noise
    return node.dissent + FORGETTING * ((agrees == warns(net, node.q)) - node.dissent)
