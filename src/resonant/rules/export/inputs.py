"""How an export reads its features, refusing whatever the library refuses, and how it describes them."""

from math import nextafter

from resonant.rules.lowering.statements import (
    Assign,
    Fail,
    Lookup,
    Section,
    Statement,
    Unless,
    apply,
    compare,
    when,
    within,
)
from resonant.rules.printer import format_number, format_value, quoted
from resonant.rules.spans import above, below
from resonant.spaces.features import MAX_MAGNITUDE, Feature
from resonant.spaces.formula import Constant, Variable
from resonant.spaces.task import Task

FEATURES = "features"
_SINGLE = Feature("any", "float32")
# The largest float64 that is still within the limit once it has been rounded to float32.
_SINGLE_LIMIT = nextafter((below(_SINGLE, MAX_MAGNITUDE) + above(_SINGLE, MAX_MAGNITUDE)) / 2, 0)


def reading(task: Task) -> list[Statement]:
    steps: list[Statement] = []
    for index, feature in enumerate(task.features):
        given, most = Lookup(FEATURES, Constant(float(index))), MAX_MAGNITUDE
        most = _SINGLE_LIMIT if feature.kind == "float32" else most
        span = (feature.low, feature.high) if feature.kind == "category" else (-most, most)
        steps.append(when([Unless([within(given, (span,))])], Fail(is_refusal=True)))
        if not feature.is_real:
            steps.append(when([compare(apply("FLOOR", given), "!=", given)], Fail(is_refusal=True)))
        steps.append(Assign(Variable(index), apply("SINGLE", given) if feature.kind == "float32" else given))
    return [Section("The features, each in its own precision.", steps)]


def describe(feature: Feature) -> str:
    """What a caller must know of a feature's values, or of those of an action's part."""
    if feature.labels:
        values = (feature.low + step for step in range(len(feature.labels)))
        return f"{quoted(feature.name)}: " + ", ".join(f"{v:.0f} is {format_value(feature, v)}" for v in values)
    ends = " to ".join(format_number(feature, feature.rounded(end)) for end in (feature.low, feature.high))
    return quoted(feature.name) + (f": a whole number from {ends}" if feature.kind == "category" else "")
