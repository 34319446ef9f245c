"""Kernels that plan over exact categories, whose links count where each action has led.

A category has two worths. Its value is the return of the best action that has been tried. Its hope is the same sum with
every action that is not yet known taken for the best imaginable, as in R-max (Brafman and Tennenholtz, 2002), so acting
on hope leads straight to whatever is unknown, however far away.
"""

from math import inf, log, sqrt

import numpy as np

from resonant.agents.soft_falcon.choice import select
from resonant.compiled import kernel, uniform

inner = kernel(_nrt=False, no_cpython_wrapper=True)

NODE = np.dtype([("link", np.int64), ("value", float), ("hope", float)])  # `link` is its newest, or NONE
LINK = np.dtype(
    [
        ("older", np.int32),  # the same category's link before this one, or NONE
        ("action", np.int32),
        ("target", np.int32),  # NONE for the end of an episode
        ("weight", float),  # how often, with old steps fading
        ("reward", float),  # the mean
        ("scatter", float),  # the reward's variance
    ]
)
PLAN = np.dtype(
    [
        ("nodes", np.int64),
        ("links", np.int64),
        ("cursor", np.int64),  # the next category to bring up to date
        ("discount", float),
        ("chance", float),  # how often, lately, an action that was tried again did something else
        ("least_reward", float),
        ("most_reward", float),
        ("most_value", float),
    ]
)
NONE = -1
WEIGHT, VALUE, HOPE, SQUARE = range(4)  # the rows of an appraisal, which has a column for each action

EFFORT = 400  # links and actions gone over after each step
MOST_OUTCOMES = 64  # of one action in one category
MOST_WEIGHT = 2000.0
MOST_TRIES = 12  # before an action counts as known, where all is chance; one is enough where nothing is


@inner
def appraise(plan: np.ndarray, nodes: np.ndarray, links: np.ndarray, node: int, out: np.ndarray) -> int:
    """Fill in the appraisal by looking one step ahead. Returns the number of links followed."""
    p, actions = plan[0], out.shape[1]
    for action in range(actions):
        out[WEIGHT, action] = out[VALUE, action] = out[HOPE, action] = out[SQUARE, action] = 0.0
    index = nodes[node]["link"] if node != NONE else np.int64(NONE)
    followed = 0
    while index != NONE:
        link = links[index]
        value = hope = link["reward"]
        if link["target"] != NONE:
            value += p["discount"] * nodes[link["target"]]["value"]
            hope += p["discount"] * nodes[link["target"]]["hope"]
        out[WEIGHT, link["action"]] += link["weight"]
        out[VALUE, link["action"]] += link["weight"] * value
        out[HOPE, link["action"]] += link["weight"] * hope
        out[SQUARE, link["action"]] += link["weight"] * (value * value + link["scatter"])
        index, followed = np.int64(link["older"]), followed + 1

    spread = max(p["most_reward"] - p["least_reward"], p["most_value"])
    best_imaginable = p["most_value"] + (spread if spread > 0 else 1.0)
    known = 1 + int(min(1.0, 4 * p["chance"]) * (MOST_TRIES - 1) + 0.9)
    lowest = nodes[node]["value"] if node != NONE else 0.0
    for action in range(actions):
        weight = out[WEIGHT, action]
        if weight > 0:
            out[VALUE, action] /= weight
            out[HOPE, action] /= weight
            out[SQUARE, action] /= weight
            lowest = min(lowest, out[VALUE, action])
        if weight < known:
            out[HOPE, action] = best_imaginable
    for action in range(actions):
        if out[WEIGHT, action] == 0:  # just below all that were tried, so that it never outranks one of them
            out[VALUE, action] = lowest - 1e-3 * spread - 1e-9 * abs(lowest)
    return followed


@inner
def back_up(
    plan: np.ndarray, nodes: np.ndarray, links: np.ndarray, node: int, allowed: np.ndarray, out: np.ndarray
) -> int:
    """One step of value iteration on one category. Returns the effort that it took."""
    followed = appraise(plan, nodes, links, node, out)
    value = hope = -inf
    for action in range(len(allowed)):
        if allowed[action]:
            hope = max(hope, out[HOPE, action])
            if out[WEIGHT, action] > 0:
                value = max(value, out[VALUE, action])
    nodes[node]["hope"] = hope
    if value > -inf:
        nodes[node]["value"] = value
        plan[0]["most_value"] = max(plan[0]["most_value"], value)
    return followed + len(allowed)


@inner
def connect(
    plan: np.ndarray, nodes: np.ndarray, links: np.ndarray, node: int, action: int, reward: float, target: int
) -> None:
    """Count one more step along a link, which is made if need be. There must be room for one."""
    p = plan[0]
    index, same, lightest, outcomes, total = nodes[node]["link"], np.int64(NONE), np.int64(NONE), 0, 0.0
    while index != NONE:
        if links[index]["action"] == action:
            outcomes, total = outcomes + 1, total + links[index]["weight"]
            if links[index]["target"] == target:
                same = index
            if lightest == NONE or links[index]["weight"] < links[lightest]["weight"]:
                lightest = index
        index = np.int64(links[index]["older"])
    if total >= 1:
        is_different = outcomes > 1 or same == NONE or links[same]["reward"] != reward
        p["chance"] += 0.002 * (is_different - p["chance"])
    index = nodes[node]["link"] if total > MOST_WEIGHT else np.int64(NONE)
    while index != NONE:
        if links[index]["action"] == action:
            links[index]["weight"] *= 0.9
        index = np.int64(links[index]["older"])

    if same == NONE:
        if outcomes < MOST_OUTCOMES:
            same, p["links"] = p["links"], p["links"] + 1
            links[same]["older"], nodes[node]["link"] = nodes[node]["link"], same
        else:
            same = lightest
        links[same]["action"], links[same]["target"], links[same]["weight"] = action, target, 0.0
    link = links[same]
    link["weight"] += 1
    share, surprise = 1 / link["weight"], reward - link["reward"]
    link["reward"] = link["reward"] + share * surprise if share < 1 else reward
    link["scatter"] = (1 - share) * (link["scatter"] + share * surprise * surprise)
    p["least_reward"], p["most_reward"] = min(p["least_reward"], reward), max(p["most_reward"], reward)


@kernel(_nrt=False)
def learn(
    plan: np.ndarray,
    nodes: np.ndarray,
    links: np.ndarray,
    allowed: np.ndarray,
    out: np.ndarray,
    node: int,
    action: int,
    reward: float,
    target: int,
) -> int:
    """Take in a step, then go on with the endless sweep over all categories, newest first. Returns how many links."""
    p = plan[0]
    connect(plan, nodes, links, node, action, reward, target)
    if target != NONE and nodes[target]["link"] == NONE:
        back_up(plan, nodes, links, target, allowed[target], out)
    effort, done = back_up(plan, nodes, links, node, allowed[node], out), 0
    while effort < EFFORT and done < p["nodes"]:
        p["cursor"] = p["cursor"] - 1 if p["cursor"] else p["nodes"] - 1
        effort, done = effort + back_up(plan, nodes, links, p["cursor"], allowed[p["cursor"]], out), done + 1
    return p["links"]


@kernel(_nrt=False)
def explore(
    plan: np.ndarray,
    nodes: np.ndarray,
    links: np.ndarray,
    node: int,
    allowed: np.ndarray,
    out: np.ndarray,
    stream: np.ndarray,
) -> int:
    """The action with the most hope, each raised by an upper confidence bound where outcomes vary. Ties go by lot."""
    back_up(plan, nodes, links, node, allowed, out)
    variance, visits = 0.0, 1.0
    for action in range(len(allowed)):
        if allowed[action] and out[WEIGHT, action] > 0:
            variance = max(variance, out[SQUARE, action] - (1 + 1e-12) * out[VALUE, action] ** 2)
            visits += out[WEIGHT, action]
    chosen, best, ties = 0, -inf, 0
    for action in range(len(allowed)):
        if allowed[action]:
            score = out[HOPE, action] + sqrt(variance * log(visits) / max(out[WEIGHT, action], 1.0))
            if score > best:
                chosen, best, ties = action, score, 1
            elif score == best:
                ties += 1
                if uniform(stream) * ties < 1:
                    chosen = action
    return chosen


@kernel(_nrt=False)
def decide(
    plan: np.ndarray, nodes: np.ndarray, links: np.ndarray, node: int, allowed: np.ndarray, out: np.ndarray, draw: float
) -> int:
    appraise(plan, nodes, links, node, out)
    visits = 0.0
    for weight in out[WEIGHT]:
        visits += weight
    return select(out[VALUE], allowed, draw, 1 / (1 + visits))
