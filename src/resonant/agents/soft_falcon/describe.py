"""Categories in the rule language."""

from math import floor, inf, isfinite, log10
from typing import NamedTuple

import numpy as np

from resonant.rules.explanation import Part, centred, readings
from resonant.rules.rule import Condition, Rule
from resonant.rules.spans import nearest, tidy
from resonant.rules.vetoes import Vetoes
from resonant.spaces.features import Feature, Features


class Category(NamedTuple):
    """A category in the task's own units."""

    lows: np.ndarray  # with `highs`, the box in which it counts most; infinite where a feature does not matter to it
    highs: np.ndarray
    middle: np.ndarray  # a typical state
    values: np.ndarray  # of each action there
    allowed: np.ndarray
    visits: float


class Term(NamedTuple):
    """One term of the sum that makes the action values in a state."""

    category: Category
    activation: float
    values: np.ndarray


def as_rule(features: Features, vetoes: Vetoes, category: Category) -> Rule:
    """The category's box, and the action that it favours there."""
    conditions = conditions_of(features, category.lows, category.highs)
    allowed = category.allowed
    if vetoes.lines and (left := vetoes.restrict(category.middle[None], allowed[None])[0]).any():
        allowed = left
    action = int(np.where(allowed, category.values, -inf).argmax())
    return Rule(conditions, action, float(f"{category.values[action]:.4g}"), f"{category.visits:,.0f} visits")


def conditions_of(features: Features, lows: np.ndarray, highs: np.ndarray) -> tuple[Condition, ...]:
    conditions = []
    for index in np.flatnonzero(np.isfinite(lows) | np.isfinite(highs)).tolist():
        feature, low, high = features[index], lows[index].item(), highs[index].item()
        if spans := tidy(feature, [(low, high) if low == high else _rounded(feature, low, high)]):
            conditions.append(Condition(index, spans))
    return tuple(conditions)


def as_part(features: Features, vetoes: Vetoes, term: Term, state: np.ndarray) -> Part:
    category, rule = term.category, as_rule(features, vetoes, term.category)
    if (category.lows != category.highs).any():
        text = centred(features, category.middle, rule)
    elif (category.middle == state).all():
        text = f"category of this very state, met {category.visits:,.0f} times"
    else:
        differences = readings(features, category.middle, np.flatnonzero(category.middle != state))
        text = f"category of a similar state, with {differences}"
    return Part(text, term.activation, term.values, rule)


def _rounded(feature: Feature, low: float, high: float) -> tuple[float, float]:
    """A soft category has no sharp edge, so two digits of its width say all that there is to say."""
    size = high - low if isfinite(high - low) else min(abs(low), abs(high)) / 10
    digits = 1 - floor(log10(size or 1))
    return nearest(feature, round(low, digits) + 0.0), nearest(feature, round(high, digits) + 0.0)
