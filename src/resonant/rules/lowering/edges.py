"""The last value that a NEVER line allows a free part, exact in that part's own type."""

from sys import float_info

from resonant.rules.lowering.statements import FAR, Assign, Local, Statement, Value, apply, clamp, compare, when
from resonant.rules.spans import nearest
from resonant.spaces.actions import MAX_WHOLE
from resonant.spaces.features import Feature
from resonant.spaces.formula import Constant

BOUND = Local("bound")
# Taking |x| times this from x gives the next number, by arithmetic that every language has (Rump, Zimmermann, Boldo
# and Melquiond, 2009). Next to zero the step is the least normal number, as some hardware flushes smaller ones away.
_STEPS = {"float32": (2.0**-24 + 2.0**-47, 2.0**-126), "float64": (2.0**-53 + 2.0**-105, float_info.min)}


def edge(part: Feature, operator: str, bound: Value, target: Local) -> tuple[list[Statement], Value]:
    """Statements, and the value that they leave (mostly in `target`): the last short of ``part operator bound``."""
    is_upper, is_strict = operator[0] == ">", "=" in operator
    if not is_strict and _fits(part, bound):
        return [], bound
    if not part.is_real:
        held = clamp(bound, -2 * MAX_WHOLE, 2 * MAX_WHOLE)
        whole = apply("FLOOR", held) if is_upper != is_strict else apply("-", 0, apply("FLOOR", apply("NEG", held)))
        return [Assign(target, apply("-" if is_upper else "+", whole, 1) if is_strict else whole)], target
    share, least = _STEPS[part.kind]
    step = apply("-" if is_upper else "+", target, apply("MAX", apply("*", apply("ABS", target), share), least))
    if part.kind == "float64":
        if not is_strict:
            return [Assign(target, bound)], target
        return [Assign(target, clamp(bound, -FAR, FAR)), Assign(target, step)], target
    rounding = [Assign(BOUND, clamp(bound, -FAR, FAR)), Assign(target, apply("SINGLE", BOUND))]
    inwards = Assign(target, apply("SINGLE", step))
    if is_strict:
        return [*rounding, inwards], target
    overshot = [compare(target, operator, BOUND)]
    if isinstance(bound, Constant) and abs(end := part.low if is_upper else part.high) < FAR:
        overshot.append(compare(target, "!=", Constant(end)))  # 0.1 names a float32 range's own end of 0.1
    return [*rounding, when(overshot, inwards)], target


def _fits(part: Feature, bound: Value) -> bool:
    if not isinstance(bound, Constant) or bound.tunable or abs(bound.value) > FAR:
        return False
    return nearest(part, bound.value) == bound.value if part.is_real else bound.value % 1 == 0
