"""What a rule is, whoever wrote or learnt it."""

from dataclasses import dataclass, field
from typing import NamedTuple

MAX_RULES = 100_000


class Condition(NamedTuple):
    """The feature lies in one of the spans, which are closed, sorted and apart; an open end is infinite.

    A strict bound is held as the next number in the feature's precision, so that every comparison is exact.
    """

    feature: int
    spans: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Rule:
    """IF all conditions (at most one a feature) THEN the action with this index. With none, it is ELSE."""

    conditions: tuple[Condition, ...]
    action: int
    q: float | None = None
    note: str = field(default="", compare=False)  # printed as a comment


@dataclass(frozen=True)
class Veto:
    """NEVER any of these actions IF all conditions hold."""

    conditions: tuple[Condition, ...]
    actions: tuple[int, ...]
