"""Falcon's training step: temporal-difference learning (Subagdja, equations 5 and 6)."""

import numpy as np

from resonant.agents.falcon.choice import choose
from resonant.agents.falcon.codes import find, learn, measure, widen
from resonant.agents.falcon.network import LEAST, MOST, Network, Search
from resonant.agents.falcon.nodes import FORGETTING, Node, estimate, judge
from resonant.compiled import kernel
from resonant.experience.transitions import ADVISED, Transition
from resonant.networks.fusion_art.equations import NONE, inner


@inner
def _include(net: Network, reward: float, is_final: bool) -> bool:
    """Widen the range of values to hold what this reward can add up to, so that nothing is clipped. Say if it grew."""
    progress = net.progress[0]
    before = progress.low, progress.high, progress.idle
    # Every discounted return lies between the final rewards and the other rewards paid for ever.
    bound = reward if is_final else reward / (1 - net.parameters[0].discount)
    if bound != 0 and not progress.scaled:
        # All rewards so far were zero, so every value is a share of the range's top, and moves with it.
        progress.scaled, progress.high = 1.0, max(bound, 0.0)
        progress.error *= progress.high
        for code in range(progress.count):
            net.codes[LEAST, code] *= progress.high
            net.codes[MOST, code] *= progress.high
    progress.low, progress.high = min(progress.low, bound), max(progress.high, bound)
    progress.idle = progress.idle if is_final else max(progress.idle, bound)
    return before != (progress.low, progress.high, progress.idle)


@kernel(_nrt=False, nogil=False)
def update(net: Network, search: Search, stream: np.ndarray, step: Transition, node: Node, next_node: Node) -> tuple:
    """Return the next action (NONE to choose anew), the codes' count, the node's dissent, and if the range grew."""
    given, progress = net.parameters[0], net.progress[0]
    widened = _include(net, step.reward, step.terminated)
    widen(net, step.state)
    target, next_action = step.reward, NONE
    if not step.terminated:
        widen(net, step.next_state)
        next_action, best = choose(net, search, stream, step.next_state, step.next_allowed, next_node)
        target += given.discount * estimate(net, search, next_node, next_action if given.sarsa else best)

    # A rule is judged against every action; otherwise only the one taken matters.
    measure(net, search, step.state, step.action if node.action == NONE else NONE, given.differing)
    for action in range(len(search.winners)):
        if action == step.action or node.action != NONE:
            search.winners[action] = find(net, search, action, given.state_vigilance, np.nan, np.bool_(False))[0]
    dissent = judge(net, search, node, step.allowed)
    q, outright = estimate(net, search, node, step.action), step.terminated and given.final_reward > 0
    rate = 1.0
    if given.bounded and not outright:
        rate = (progress.high - q) / (progress.high - progress.low)  # equation 6
    new_q = target if outright else q + given.td_rate * rate * (target - q)  # equation 5
    unchanged = learn(net, search, step.state, step.action, new_q, target, rate)
    progress.error += FORGETTING * (abs(target - q) - progress.error)
    progress.advised += FORGETTING * ((step.origin == ADVISED) - progress.advised)
    progress.clock += 1
    progress.episodes += step.terminated or step.truncated
    # One mean that moved a little is not worth a second search, and SARSA has counted on its choice.
    stands = given.sarsa > 0 or (unchanged and given.averaged > 0)
    return next_action if stands and not step.truncated else NONE, progress.count, dissent, widened
