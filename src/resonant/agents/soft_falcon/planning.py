"""Kernels that plan over exact categories: nodes, whose links count where each action has led.

A node's value is the return of the best action that has been tried. Its optimistic value is the same sum with every
action that is not yet known taken for the best imaginable, as in R-max (Brafman and Tennenholtz, 2002), so acting on
it leads straight to whatever is unknown, however far away. Where outcomes vary, both rest on posterior means.
"""

from math import inf, log, sqrt
from typing import NamedTuple

import numpy as np

from resonant.agents.soft_falcon.choice import select
from resonant.agents.soft_falcon.shrinkage import COUNT, OPTIMISTIC, SQUARE, VALUE, analyse_variance, inner, shrink
from resonant.compiled import kernel, uniform

NODE = np.dtype([("link", np.int64), ("value", float), ("optimistic", float)])  # `link` is its newest, or NONE
LINK = np.dtype(
    [
        ("older", np.int32),  # the same node's link before this one, or NONE
        ("action", np.int32),
        ("target", np.int32),  # NONE for the end of an episode
        ("count", float),  # with old steps fading
        ("shelved", float),  # the count as it was before an alarm, which may yet be withdrawn
        ("reward", float),  # the mean
        ("variance", float),  # of the reward
    ]
)
STATS = np.dtype(
    [
        *((name, np.int64) for name in ("steps", "nodes", "links")),
        ("cursor", np.int64),  # the next node to back up
        ("noise", float),  # how often, lately, an action that was tried again did something else
        ("shrinks", np.int64),  # 1 from the first step learnt; until then a model of format 1 decides by plain means
        *((name, float) for name in ("discount", "least_reward", "most_reward", "most_value")),
        ("most_ongoing", float),  # the highest reward of a step that did not end its episode
    ]
)
NONE = -1

EFFORT = 400  # links and actions gone over after each step: about as long as a quick environment's own step takes
MOST_OUTCOMES = 64  # of one action in one node, which bounds the cost of a backup
MOST_COUNT = 2000.0  # past this, old steps fade, so that slow drift is followed; the error is then 2% of the noise
MOST_TRIES = (
    12  # where all is noise, before an action is known in a node whose outcomes have so far been worth the same
)
EFFECT_WINDOW = 2000  # tries over which an action's effect is averaged, which leaves an error of 2% of the noise
OUTLIER = 10.0  # a lead is cut off here, as values that are still settling can dwarf the noise


class Model(NamedTuple):
    stats: np.ndarray  # one STATS
    nodes: np.ndarray
    links: np.ndarray
    allowed: np.ndarray  # each node's latest mask
    effects: np.ndarray  # of each action, over all nodes: its lead over a node's mean, in units of that node's noise


class Summary(NamedTuple):
    """What the actions of one node have in common."""

    mean: float  # of all returns
    noise: float  # the standard deviation of one action's returns
    prior: float  # how many tries of an action count for as much as the other actions' evidence
    links: int


@inner
def look_ahead(model: Model, node: int, q: np.ndarray) -> Summary:
    """Fill in `q` from the values one step ahead."""
    stats, nodes, actions = model.stats[0], model.nodes, q.shape[1]
    for action in range(actions):
        q[COUNT, action] = q[VALUE, action] = q[OPTIMISTIC, action] = q[SQUARE, action] = 0.0
    index, followed = nodes[node]["link"] if node != NONE else np.int64(NONE), 0
    while index != NONE:
        link = model.links[index]
        value = optimistic = link["reward"]
        if link["target"] != NONE:
            value += stats["discount"] * nodes[link["target"]]["value"]
            optimistic += stats["discount"] * nodes[link["target"]]["optimistic"]
        q[COUNT, link["action"]] += link["count"]
        q[VALUE, link["action"]] += link["count"] * value
        q[OPTIMISTIC, link["action"]] += link["count"] * optimistic
        q[SQUARE, link["action"]] += link["count"] * (value * value + link["variance"])
        index, followed = np.int64(link["older"]), followed + 1
    for action in range(actions):
        if q[COUNT, action] > 0:
            for row in (VALUE, OPTIMISTIC, SQUARE):
                q[row, action] /= q[COUNT, action]
    mean, noise, prior = analyse_variance(q)
    if noise > 0 and stats["shrinks"]:
        shrink(q, model.effects, noise, prior)

    spread = max(stats["most_reward"] - stats["least_reward"], stats["most_value"])
    # The unknown must beat the best reward for ever, or a rewarded way to another unknown would always be preferred.
    imaginable = max(stats["most_value"], stats["most_ongoing"] / (1 - stats["discount"])) + (spread or 1.0)
    # All the tries are asked for once a quarter of repeats differ. Where noise shows, the confidence bound takes over.
    known = 1 if noise > 0 else 1 + int(min(1.0, 4 * stats["noise"]) * (MOST_TRIES - 1) + 0.9)
    lowest = nodes[node]["value"] if node != NONE else 0.0
    for action in range(actions):
        if q[COUNT, action] > 0:
            lowest = min(lowest, q[VALUE, action])
        if q[COUNT, action] < known:
            q[OPTIMISTIC, action] = imaginable
    for action in range(actions):
        if q[COUNT, action] == 0:  # just below all that were tried, so that it never outranks one of them
            q[VALUE, action] = lowest - 1e-3 * spread - 1e-9 * abs(lowest)
    return Summary(mean, noise, prior, followed)


@inner
def back_up(model: Model, node: int, q: np.ndarray) -> Summary:
    """One step of value iteration on one node."""
    summary = look_ahead(model, node, q)
    value = optimistic = -inf
    for action in range(q.shape[1]):
        if model.allowed[node, action]:
            optimistic = max(optimistic, q[OPTIMISTIC, action])
            if q[COUNT, action] > 0:
                value = max(value, q[VALUE, action])
    model.nodes[node]["optimistic"] = optimistic
    if value > -inf:
        model.nodes[node]["value"] = value
        model.stats[0]["most_value"] = max(model.stats[0]["most_value"], value)
    return summary


@inner
def _count(model: Model, node: int, action: int, reward: float, target: int) -> None:
    """Count one more step along a link, which is made if need be. There must be room for one."""
    stats, nodes, links = model.stats[0], model.nodes, model.links
    index, same, rarest, outcomes, total = nodes[node]["link"], np.int64(NONE), np.int64(NONE), 0, 0.0
    while index != NONE:
        if links[index]["action"] == action:
            outcomes, total = outcomes + 1, total + links[index]["count"]
            if links[index]["target"] == target:
                same = index
            if rarest == NONE or links[index]["count"] < links[rarest]["count"]:
                rarest = index
        index = np.int64(links[index]["older"])
    if total >= 1:
        is_different = outcomes > 1 or same == NONE or links[same]["reward"] != reward
        stats["noise"] += (is_different - stats["noise"]) / 500  # over enough steps to be steady
    index = nodes[node]["link"] if total > MOST_COUNT else np.int64(NONE)
    while index != NONE:
        if links[index]["action"] == action:
            links[index]["count"] *= 0.9
        index = np.int64(links[index]["older"])

    if same == NONE:
        same = rarest if outcomes == MOST_OUTCOMES else stats["links"]
        if same == stats["links"]:
            links[same]["older"], nodes[node]["link"] = nodes[node]["link"], same
            stats["links"] += 1
        links[same]["action"], links[same]["target"], links[same]["count"] = action, target, 0.0
        links[same]["shelved"] = 0.0
    link = links[same]
    link["count"] += 1
    share, surprise = 1 / link["count"], reward - link["reward"]
    link["reward"] = link["reward"] + share * surprise if share < 1 else reward
    link["variance"] = (1 - share) * (link["variance"] + share * surprise * surprise)
    stats["least_reward"], stats["most_reward"] = min(stats["least_reward"], reward), max(stats["most_reward"], reward)
    if target != NONE:
        stats["most_ongoing"] = max(stats["most_ongoing"], reward)


@kernel(_nrt=False)
def learn(model: Model, q: np.ndarray, node: int, action: int, reward: float, target: int) -> int:
    """Take in a step, then go on with the endless sweep over all nodes, newest first. Returns how many links."""
    stats = model.stats[0]
    stats["steps"], stats["shrinks"] = stats["steps"] + 1, 1
    _count(model, node, action, reward, target)
    if target != NONE and model.nodes[target]["link"] == NONE:
        back_up(model, target, q)
    summary = back_up(model, node, q)
    if summary.noise > 0:
        sample = reward + (stats["discount"] * model.nodes[target]["value"] if target != NONE else 0.0)
        lead = max(-OUTLIER, min((sample - summary.mean) / summary.noise, OUTLIER))
        model.effects[action] += (lead - model.effects[action]) / EFFECT_WINDOW
    effort = summary.links + q.shape[1]
    for _ in range(stats["nodes"]):
        if effort >= EFFORT:
            break
        stats["cursor"] = (stats["cursor"] - 1) % stats["nodes"]
        effort += back_up(model, stats["cursor"], q).links + q.shape[1]
    return stats["links"]


@kernel(_nrt=False)
def explore(model: Model, q: np.ndarray, node: int, allowed: np.ndarray, stream: np.ndarray) -> int:
    """The highest optimistic value, each raised by an upper confidence bound where outcomes vary. Ties go by lot."""
    summary, visits = look_ahead(model, node, q), 1.0
    for count in q[COUNT]:
        visits += count
    bonus, chosen, best, ties = summary.noise * sqrt(log(visits)), 0, -inf, 0
    for action in range(len(allowed)):
        score = q[OPTIMISTIC, action] + bonus / sqrt(max(q[COUNT, action] + summary.prior, 1.0))
        if allowed[action] and score >= best:
            best, ties = score, ties + 1 if score == best else 1
            if ties == 1 or uniform(stream) * ties < 1:
                chosen = action
    return chosen


@kernel(_nrt=False)
def decide(model: Model, q: np.ndarray, node: int, allowed: np.ndarray, draw: float) -> int:
    look_ahead(model, node, q)
    visits = 0.0
    for count in q[COUNT]:
        visits += count
    return select(q[VALUE], allowed, draw, 1 / (1 + visits))
