"""What a policy does, in a few sentences, for one that is too long to read."""

from typing import NamedTuple

import numpy as np

from resonant.reports.situations import Situations
from resonant.reports.text import shortened
from resonant.rules.explanation import reading
from resonant.rules.policy import Policy
from resonant.spaces.features import Feature

TRIALS, FEWEST_ROWS, MOST_ROWS = 4000, 4, 400  # decisions for all variables, and for each
SENTENCES, SHOWN_VALUES = 3, 4
CUTS = np.linspace(0.05, 0.95, 19)  # the quantiles at which a variable may be split


class Habit(NamedTuple):
    name: str
    sway: float  # against the variable that has most
    sentence: str


def sways(policy: Policy, met: Situations) -> np.ndarray:
    """Permutation importance (Breiman, 2001), as variables x parts: how far each part moves, from 0 to 1."""
    count, rng = met.states.shape[1], np.random.default_rng(0)
    rows = int(np.clip(TRIALS // count, FEWEST_ROWS, MOST_ROWS))
    sample, donors = (met.take(rng.integers(len(met.states), size=rows)) for _ in range(2))
    usual, result = sample.actions(policy), []
    is_category = [part.kind == "category" for part in policy.task.actions.parts]
    scales = np.ptp(np.nan_to_num(usual), axis=0).clip(np.finfo(float).tiny)
    for variable in range(count):
        states = sample.states.copy()
        states[:, variable] = donors.states[:, variable]
        moved = sample._replace(states=states).actions(policy)
        gaps = np.where(np.isnan(moved) & np.isnan(usual), 0, np.nan_to_num(np.abs(moved - usual), nan=np.inf))
        result.append(np.where(is_category, gaps > 0, np.minimum(gaps, scales) / scales).mean(axis=0))
    return np.array(result)


def habits(policy: Policy, met: Situations, sway: np.ndarray) -> list[Habit]:
    """A sentence for each of the variables with most sway, on the part of the action that it moves most."""
    task, actions, totals = policy.task, met.actions(policy), sway.sum(axis=1)
    decided, found = ~np.isnan(actions).any(axis=1), []
    if not decided.any():
        return []
    for variable in np.argsort(-totals, kind="stable")[: min(SENTENCES, np.count_nonzero(totals))]:
        feature, part = task.variables[variable], int(sway[variable].argmax())
        sentence = _sentence(feature, met.states[decided, variable], task.actions.parts[part], actions[decided, part])
        if len(task.actions.parts) > 1 and task.actions.parts[part].kind == "category":
            sentence = f"For {task.actions.parts[part].name}: {sentence}"
        found.append(Habit(shortened(feature.name, 40), totals[variable] / totals.max(), shortened(sentence, 300)))
    usual = shortened(_usual(task.actions.parts[0], actions[decided, 0]), 300)
    return found or [Habit("No feature", 0, f"Whatever it reads: {usual}.")]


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
    return f"{opening}, {_named(part, kind)} is {how} common ({shares[0]:.0%} of steps, against {shares[1]:.0%})."


def _usual(part: Feature, done: np.ndarray) -> str:
    if part.kind != "category":
        return f"{part.name} averages {done.mean():.3g}"
    return f"{_named(part, _commonest(done))} ({(done == _commonest(done)).mean():.0%} of steps)"


def _commonest(values: np.ndarray) -> float:
    kinds, counts = np.unique(values, return_counts=True)
    return kinds[counts.argmax()]


def _named(part: Feature, value: float) -> str:
    return part.format(value) if part.labels else f"action {part.format(value)}"
