"""What a rule is, whoever wrote or learnt it."""

from dataclasses import dataclass, field

from resonant.spaces.formula import Condition as Condition
from resonant.spaces.formula import Formula, Let, Test

MAX_RULES = 100_000


@dataclass(frozen=True)
class Rule:
    """IF all conditions THEN the action: an enumerated one's index, or a formula for each part. With none, ELSE."""

    conditions: tuple[Test, ...]
    action: int | tuple[Formula, ...]
    q: float | None = None
    note: str = field(default="", compare=False)  # printed as a comment
    line: int = field(default=0, compare=False)  # in the text that was parsed


@dataclass(frozen=True)
class Limit:
    """The values of an action's part that compare so with the bound."""

    part: int
    operator: str
    bound: Formula


Region = tuple[Limit | Condition, ...]  # the actions whose parts meet all of these


@dataclass(frozen=True)
class Veto:
    """NEVER any of these actions IF all conditions hold. Each is an enumerated action's index, or a region."""

    conditions: tuple[Test, ...]
    actions: tuple[int | Region, ...]
    line: int = field(default=0, compare=False)


Line = Let | Veto | Rule
