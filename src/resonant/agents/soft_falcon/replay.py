"""Kernels that act on the votes of soft categories, and teach them from remembered steps."""

import numpy as np

from resonant.agents.soft_falcon.choice import best, select
from resonant.agents.soft_falcon.diary import NOTHING, TERMINATED, Pages
from resonant.compiled import kernel, uniform
from resonant.networks.soft_art.adapt import Trainee, familiarity, meet, settle, teach
from resonant.networks.soft_art.vote import Ballot, Net, inner, vote

LESSON = np.dtype(
    [
        ("discount", float),
        ("trace", float),
        ("gap", float),
        ("pace", float),  # scales every step size
        ("reshape", bool),
        ("first", np.int64),  # the rows of the diary that may be replayed
        ("last", np.int64),
    ]
)
STRETCH = 32  # steps replayed in a row
RECENCY = 2.0  # a stretch's age, as a share of the diary, is a uniform draw to this power
OFF_POLICY_TRACE = 0.5  # what is left of a trace behind an action that no longer looks best
PUSH, MARGIN = 1.0, 0.5  # for imitation, in typical errors


@inner
def chance_of_random(visits: float, curiosity: float) -> float:
    return (curiosity / (curiosity + visits)) ** 2 if curiosity else 0.0


@kernel(_nrt=False)
def explore(
    trainee: Trainee,
    state: np.ndarray,
    allowed: np.ndarray,
    stream: np.ndarray,
    novelty: float,
    curiosity: float,
    visit: bool,
) -> int:
    """The best action, or a random one with a chance that falls with the visits of the categories that vote."""
    chance = chance_of_random(meet(trainee, state, novelty, visit), curiosity)
    return select(trainee.ballot.outputs, allowed, uniform(stream), chance)


@kernel(_nrt=False)
def rehearse(
    trainee: Trainee,
    pages: Pages,
    lesson: np.ndarray,
    stream: np.ndarray,
    fresh: int,
    stretches: float,
    settling: float,
) -> None:
    """Learn from the fresh steps, then from about that many stretches of older ones, mostly recent."""
    first, last = lesson[0]["first"], lesson[0]["last"]
    for stretch in range(1 + int(stretches + uniform(stream))):
        end = last - int((last - first) * uniform(stream) ** RECENCY) if stretch else last
        _replay(trainee, pages, lesson, max(first, end - (STRETCH if stretch else fresh)), end)
    settle(trainee, settling)


@inner
def _replay(trainee: Trainee, pages: Pages, lesson: np.ndarray, start: int, end: int) -> None:
    """Walk backwards through some rows, learning from Peng's lambda-returns (Peng and Williams, 1996)."""
    how, values = lesson[0], trainee.ballot.outputs
    later = next_value = 0.0
    for number in range(end, start - 1, -1):
        row = number % len(pages.actions)
        action, allowed = np.int64(pages.actions[row]), pages.allowed[row]
        if action == TERMINATED:
            later = next_value = 0.0
            continue
        elected, _ = vote(trainee.net, trainee.ballot, pages.states[row])
        value = values[best(values, allowed, np.int64(-1))]
        if action == NOTHING or number == end:
            later = next_value = value
            continue
        target = pages.rewards[row] + how["discount"] * (next_value + how["trace"] * (later - next_value))
        shortfall = max(value - values[action], 0.0)
        later, next_value = target if shortfall == 0 else value + OFF_POLICY_TRACE * (target - value), value
        if not allowed[action]:  # since vetoed, so nothing before it may count on what followed
            later = value

        # Nothing corrects an action that is never taken, so one that a teacher passes over is held just below.
        rival, push = best(values, allowed, action), 0.0
        if not pages.watched[row]:
            target -= how["gap"] * shortfall  # advantage learning (Bellemare and others, 2016)
        elif rival >= 0 and values[rival] > values[action] - MARGIN * np.sqrt(trainee.net.tally[0]["error"]):
            push = PUSH
        teach(trainee, elected, action, target - values[action], max(rival, 0), push, how["pace"], how["reshape"])


@inner
def _decide(
    net: Net, ballot: Ballot, visits: np.ndarray, state: np.ndarray, allowed: np.ndarray, draw: float, curiosity: float
) -> int:
    known = familiarity(ballot, vote(net, ballot, state)[0], visits)
    return select(ballot.outputs, allowed, draw, chance_of_random(known, curiosity))


@kernel(_nrt=False, nogil=False)  # holding the GIL lets all threads share one ballot
def decide(
    net: Net, ballot: Ballot, visits: np.ndarray, state: np.ndarray, allowed: np.ndarray, draw: float, curiosity: float
) -> int:
    return _decide(net, ballot, visits, state, allowed, draw, curiosity)


@kernel(_nrt=False)
def decide_many(
    net: Net,
    ballot: Ballot,
    visits: np.ndarray,
    states: np.ndarray,
    allowed: np.ndarray,
    draws: np.ndarray,
    curiosity: float,
    actions: np.ndarray,
) -> None:
    for row in range(len(states)):
        actions[row] = _decide(net, ballot, visits, states[row], allowed[row], draws[row], curiosity)


@kernel(_nrt=False)
def poll(net: Net, ballot: Ballot, state: np.ndarray) -> tuple[int, float]:
    return vote(net, ballot, state)
