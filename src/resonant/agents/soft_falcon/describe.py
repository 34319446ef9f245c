"""Categories in the rule language."""

from math import floor, inf, isfinite, log10

import numpy as np

from resonant.agents.soft_falcon.learner import Category
from resonant.rules.rule import Condition, Rule
from resonant.rules.spans import nearest, tidy
from resonant.rules.table import Vetoes
from resonant.spaces.features import Feature, Features


def as_rule(features: Features, vetoes: Vetoes, category: Category) -> Rule:
    """The category's box, and the action that it favours there."""
    conditions = []
    for index, (feature, low, high) in enumerate(
        zip(features, category.lows.tolist(), category.highs.tolist(), strict=True)
    ):
        if low > -inf or high < inf:
            span = (low, high) if low == high else _rounded(feature, low, high)
            if spans := tidy(feature, [span]):
                conditions.append(Condition(index, spans))
    allowed = category.allowed
    if vetoes.lines and (left := vetoes.restrict(category.middle[None], allowed[None])[0]).any():
        allowed = left
    action = int(np.where(allowed, category.values, -inf).argmax())
    return Rule(tuple(conditions), action, float(f"{category.values[action]:.4g}"), f"{category.visits:,.0f} visits")


def _rounded(feature: Feature, low: float, high: float) -> tuple[float, float]:
    """A soft category has no sharp edge, so two digits of its width say all that there is to say."""
    size = high - low if isfinite(high - low) else min(abs(low), abs(high)) / 10
    digits = 1 - floor(log10(size or 1))
    return nearest(feature, round(low, digits) + 0.0), nearest(feature, round(high, digits) + 0.0)
