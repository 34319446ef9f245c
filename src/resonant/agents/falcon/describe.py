"""Falcon's codes as rules, and a decision as the sum of its parts."""

from typing import cast

import numpy as np

from resonant.agents.falcon.choice import assess
from resonant.agents.falcon.network import BOX, KNOWN, LEAST, MOST, SIZE, VISITS, Network, new_search
from resonant.agents.falcon.nodes import Node
from resonant.networks.fusion_art.equations import NONE, choice
from resonant.rules.explanation import Explanation, Part, few, reading
from resonant.rules.rule import Condition, Rule
from resonant.spaces.task import Task


def as_rule(task: Task, net: Network, code: int, action: int) -> Rule:
    """A code's box, less the sides that take in everything met so far."""
    column, conditions = net.codes[:, code].tolist(), []
    for index, (least, most, discrete) in enumerate(net.ranges[: int(column[KNOWN])].tolist()):
        feature, low, high = task.variables[index], column[BOX + 2 * index], column[BOX + 2 * index + 1]
        if low == high if discrete else low > least or high < most:
            low, high = (feature.rounded(end if feature.is_real else round(end)) for end in (low, high))
            span = (low, high) if low == high else (low if low > least else -np.inf, high if high < most else np.inf)
            conditions.append(Condition(index, (span,)))
    q = float(f"{(column[LEAST] + column[MOST]) / 2:.4g}")
    return Rule(tuple(conditions), action, q, f"visits: {column[VISITS]:,.0f}")


def _described(task: Task, rule: Rule, state: np.ndarray) -> str:
    """A code by its box, which need not hold the state."""
    sides, is_inside = [], True
    for index, ((low, high),) in cast("tuple[Condition, ...]", rule.conditions):
        feature, is_inside = task.variables[index], is_inside and low <= state[index] <= high
        start, end = (reading(feature, each) if np.isfinite(each) else "" for each in (low, high))
        span = f"= {start}" if low == high else f"{start or 'up'} to {end}" if end else f"from {start}"
        sides.append(f"{feature.name} {span}")
    return f"{'category' if is_inside else 'nearby category'} for {few(sides) or 'all states'}"


def explain(task: Task, net: Network, state: np.ndarray, allowed: np.ndarray, node: Node, advice: str) -> Explanation:
    search, own = new_search(net, len(allowed)), np.arange(len(allowed))
    best, weight, familiar = assess(net, search, state.copy(), allowed.copy(), node, False)
    parts, rest = [], search.scores
    if weight:
        share = rest[node.action] if search.winners[node.action] == NONE else weight
        parts.append(Part(f"advice: {advice}", 1.0, share * (own == node.action), None, node.action))
        rest[node.action] -= share
    for action in np.flatnonzero(search.winners != NONE).tolist():
        code = search.winners[action]
        known, size = net.codes[[KNOWN, SIZE], code]
        fit = choice(known - search.extents[code], known - size, net.parameters[0].choice, 1.0)
        rule = as_rule(task, net, code, action)
        parts.append(Part(_described(task, rule, state), fit, rest * (own == action), rule, action))
        rest[action] = 0
    if rest.any() or not parts:
        parts.append(Part("a default, for actions that no category covers here", 0.0, rest))
    meaning = "expected return, plus the weight of advice" if weight else "expected return"
    meaning = "choice value" if net.parameters[0].direct and node.action == NONE else meaning
    low, high = net.ranges["low"], net.ranges["high"]
    is_far_outside = ((np.maximum(low - state, state - high) > high - low) & (low <= high)).any()
    return Explanation(task, state, allowed, best, parts, meaning, familiar and not is_far_outside)
