"""What a policy does, in a few sentences, for one that is too long to read."""

from typing import NamedTuple

import numpy as np

from resonant.reports.situations import Situations
from resonant.reports.text import shortened
from resonant.rules.explanation import reading
from resonant.rules.policy import Policy
from resonant.spaces.features import Feature
from resonant.spaces.task import Task

TRIALS, FEWEST_ROWS, MOST_ROWS = 4000, 4, 400  # decisions for all variables, and for each
SENTENCES, SHOWN_VALUES = 3, 4
CUTS = np.linspace(0.05, 0.95, 19)  # the quantiles at which a variable may be split


class Habit(NamedTuple):
    name: str
    sway: float  # against the variable that has most
    sentence: str


class Shuffle(NamedTuple):
    """One variable swapped among the situations, with all else unchanged (Breiman's permutation importance, 2001)."""

    values: np.ndarray  # that it was given
    actions: np.ndarray  # that the policy then took
    moves: np.ndarray  # how far that moved each part on average, from 0 to 1


def shuffles(policy: Policy, met: Situations) -> list[Shuffle]:
    count, rng = met.states.shape[1], np.random.default_rng(0)
    rows = int(np.clip(TRIALS // count, FEWEST_ROWS, MOST_ROWS))
    sample, donors = (met.take(rng.integers(len(met.states), size=rows)) for _ in range(2))
    usual, result = sample.actions(policy), []
    is_category = [part.kind == "category" for part in policy.task.actions.parts]
    scales = np.ptp(np.nan_to_num(usual), axis=0).clip(np.finfo(float).tiny)
    for variable, values in enumerate(donors.states.T):
        states = sample.states.copy()
        states[:, variable] = values
        moved = sample._replace(states=states).actions(policy)
        gaps = np.where(np.isnan(moved) & np.isnan(usual), 0, np.nan_to_num(np.abs(moved - usual), nan=np.inf))
        moves = np.where(is_category, gaps > 0, np.minimum(gaps, scales) / scales).mean(axis=0)
        result.append(Shuffle(values, moved, moves))
    return result


def habits(task: Task, shuffled: list[Shuffle]) -> list[Habit]:
    """A sentence for each of the variables with most sway, on the part of the action that it moves most.

    They tell of the shuffled states, as in play a variable may go with an action that it works against.
    """
    sways, found = np.array([each.moves.sum() for each in shuffled]), []
    for variable in np.argsort(-sways, kind="stable")[: np.clip(np.count_nonzero(sways), 1, SENTENCES)]:
        values, actions, moves = shuffled[variable]
        feature, part, done = task.variables[variable], task.actions.parts[moves.argmax()], actions[:, moves.argmax()]
        if not (decided := ~np.isnan(done)).any():
            continue
        if not sways[variable]:
            return [Habit("No feature", 0, shortened(f"Whatever it reads: {_usual(part, done[decided])}.", 300))]
        sentence = shortened(_sentence(feature, values[decided], part, done[decided]), 300)
        found.append(Habit(shortened(feature.name, 40), sways[variable] / sways.max(), sentence))
    return found


def _sentence(feature: Feature, values: np.ndarray, part: Feature, done: np.ndarray) -> str:
    if feature.kind == "category":
        kinds, counts = np.unique(values, return_counts=True)
        commonest = np.sort(kinds[np.argsort(-counts, kind="stable")[:SHOWN_VALUES]])
        return " ".join(f"At {reading(feature, kind)}: {_usual(part, done[values == kind])}." for kind in commonest)
    # The split that a decision stump would make, at three digits.
    targets = done[:, None] == np.unique(done)[:50] if part.kind == "category" else done[:, None]
    cuts = {float(f"{cut:.3g}") if feature.is_real else cut for cut in np.quantile(values, CUTS, method="higher")}
    if not (cuts := {cut for cut in cuts if values.min() < cut <= values.max()}):
        return f"It seldom changes: {_usual(part, done)}."

    def impurity(cut: float) -> float:
        return sum(side.sum() * targets[side].var(axis=0).sum() for side in (values < cut, values >= cut))

    cut = min(sorted(cuts), key=impurity)
    below, above, opening = done[values < cut], done[values >= cut], f"Below {reading(feature, cut)}"
    if part.kind != "category" or _commonest(below) != _commonest(above):
        return f"{opening}: {_usual(part, below)}. Otherwise: {_usual(part, above)}."
    kind = max(np.unique(done), key=lambda kind: abs((below == kind).mean() - (above == kind).mean()))
    shares = (below == kind).mean(), (above == kind).mean()
    how = "more" if shares[0] > shares[1] else "less"
    return f"{opening}, {_named(part, kind)} is {how} common ({shares[0]:.0%}, against {shares[1]:.0%})."


def _usual(part: Feature, done: np.ndarray) -> str:
    if part.kind != "category":
        return f"{part.name} averages {done.mean():.3g}"
    return f"{_named(part, _commonest(done))} ({(done == _commonest(done)).mean():.0%})"


def _commonest(values: np.ndarray) -> float:
    kinds, counts = np.unique(values, return_counts=True)
    return kinds[counts.argmax()]


def _named(part: Feature, value: float) -> str:
    return part.format(value) if part.labels else f"{part.name} = {part.format(value)}"
