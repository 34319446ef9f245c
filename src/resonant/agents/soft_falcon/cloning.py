"""Behaviour cloning: setting a network to take a logged controller's usual actions."""

import numpy as np
from scipy.special import log_softmax

from resonant.agents.soft_falcon.actor_critic import ActorCritic
from resonant.agents.soft_falcon.local_q import LocalLinearQ
from resonant.compiled import kernel
from resonant.logs.log import Log
from resonant.networks.mixture.passes import Weights, ascend, backward, forward
from resonant.networks.soft_art.basis import Basis
from resonant.rules.columns import extend
from resonant.spaces.task import Task

ROWS = 15_000  # that are fitted to
SOFTNESS = 0.5  # the power to which chances are raised: a sharper target would spend the network on a few boundaries
DISCOUNT = 0.99  # of the logged returns that become the values
GAP = 0.05  # of the spread of those, by which an action's value rises for each factor of e in its chance
SURVEYS, STEPS, BATCH, RATE = 20, 200, 128, 0.01  # an actor may gain a category at each survey, so many steps apart
AVERAGING = 0.05  # short, as the rate falls to nothing anyway
ROBUST = 0.1  # half-ranges of error, beyond which an actor is pulled no harder


def clone(learner: LocalLinearQ | ActorCritic, task: Task, log: Log, novelty: float, seed: int) -> None:
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(log))[:ROWS]
    states = (extend(task, log.states, log.actions, log.starts) if task.lets else log.states)[rows]
    if isinstance(learner, ActorCritic):
        _clone_laws(learner, states, log.behaviour.usual(log.states[rows]), rng)
    else:
        chances = log.behaviour.chances(log.states[rows], task.actions)
        _clone_values(Basis(learner.art, states, novelty), chances, _returns_to_go(log)[rows, None])
        learner.presume(len(log), len(log.stretches))


def _clone_values(basis: Basis, chances: np.ndarray, returns: np.ndarray) -> None:
    """The usual action's value is the logged return from there, and the others fall short of it as they are rarer."""
    targets = np.asfortranarray(chances**SOFTNESS)  # by columns, as NumPy is slow to sum along a short last axis
    targets /= targets.sum(axis=1, keepdims=True)

    def cross_entropy(logits: np.ndarray) -> tuple[float, np.ndarray]:
        logarithms = log_softmax(np.asfortranarray(logits), axis=1)
        return -(targets * logarithms).sum(), np.exp(logarithms) - targets

    unit, logits = returns.std() or 1.0, basis.minimise(cross_entropy, targets.shape[1], 150)
    rests = returns / unit - GAP * (basis.matrix @ logits).max(axis=1, keepdims=True)
    common = basis.minimise(lambda values: (np.square(values - rests).sum() / 2, values - rests), 1, 20)
    basis.adopt(unit * np.hstack([GAP * logits, common]))


def _clone_laws(learner: ActorCritic, states: np.ndarray, usual: np.ndarray, rng: np.random.Generator) -> None:
    actor, table = learner.actor, learner.outputs
    values = usual[:, table["part"]]
    numbers = (values - table["middle"]) / np.where(table["half"], table["half"], 1)
    targets = np.where(table["size"], values == table["middle"], numbers).T.astype(np.float32, order="C")
    if not actor.inputs.table["gain"].any():  # too few rows were watched for a survey
        actor.inputs.standardise(states)
    points = actor.inputs.points(states)
    for step in range(SURVEYS * STEPS):
        if step % STEPS == 0 and 4 * step < 3 * SURVEYS * STEPS:  # the last category needs time to settle
            actor.survey(states[rng.integers(len(states), size=10 * BATCH)])
        rows, rate = rng.integers(len(states), size=BATCH), RATE * (1 - step / (SURVEYS * STEPS))
        _approach(actor.network.weights, points.take(rows, axis=1), targets.take(rows, axis=1), step + 1, rate)


@kernel
def _approach(weights: Weights, points: np.ndarray, targets: np.ndarray, step: int, rate: float) -> None:
    """One step down Huber's loss."""
    activity, outputs = forward(weights.online, points)
    pulls = np.empty_like(outputs)
    for output in range(len(targets)):
        for row in range(BATCH):
            target = targets[output, row]
            pull = max(-1.0, min((target - outputs[0, output, row]) / ROBUST, 1.0))
            pulls[0, output, row] = pull * (abs(target) < 1 or pull * target > 0)  # beyond a bound is as good as at it
    backward(activity, outputs, pulls, np.empty(BATCH, np.float32))
    ascend(weights, activity, points, step, rate, 0.0, AVERAGING)


def _returns_to_go(log: Log) -> np.ndarray:
    """A stretch that does not end the task is taken to go on as it mostly went."""
    rewards, returns = log.checked_rewards(), list[float]()
    for first, end in log.stretches[::-1]:
        later = 0 if log.terminated[end - 1] else rewards[first:end].mean() / (1 - DISCOUNT)
        for reward in rewards[first:end][::-1].tolist():
            returns.append(later := reward + DISCOUNT * later)
    return np.array(returns[::-1])
