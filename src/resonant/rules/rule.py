"""What a rule is, whoever wrote or learnt it."""

from dataclasses import dataclass, field

from resonant.spaces.formula import Condition as Condition

MAX_RULES = 100_000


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
