"""One decision as statements, in stages."""

from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from resonant.rules.lowering.enumerated import Enumerated
from resonant.rules.lowering.separate import Separate
from resonant.rules.lowering.statements import (
    RULE,
    ZERO,
    Assign,
    Branch,
    Fail,
    Forbid,
    If,
    Local,
    Section,
    Statement,
    compare,
    when,
)
from resonant.rules.rule import Rule, Veto
from resonant.spaces.formula import Constant, Formula, Variable
from resonant.spaces.task import Task

LONGEST_CHAIN = 64  # of branches in one If; compilers read a chain by recursion
T = TypeVar("T")
UNDECIDED = compare(RULE, "=", ZERO)


class Stages(NamedTuple, Generic[T]):
    """They run in this order, once the features have been read and the flags set from the mask."""

    sense: T  # LET lines and the past
    start: T  # the action's own bounds, and a mask that is part of the observation
    forbid: T  # one Section for each NEVER line
    match: T  # the first rule that matches, and whose action is left
    otherwise: T  # where there is none
    settle: T  # from the choice or the wish to each part's value
    remember: T


class Routine(NamedTuple):
    stages: Stages[list[Statement]]
    outputs: list[Local]  # the action's parts
    bounds: list[Local]  # where actions are not enumerated, the parts' lows and then their highs
    cells: dict[Local, Formula | None]  # what lasts from step to step, and for which formula
    tables: dict[str, tuple[float, ...]]


def lower(task: Task, rules: Sequence[Rule], vetoes: Sequence[Veto]) -> Routine:
    parts = Enumerated(task) if task.actions.is_enumerated else Separate(task)
    memory = parts.memory
    forbid: list[Statement] = [
        Section(veto, [If([Branch(memory.checks(veto.conditions, veto), parts.forbid(veto))])]) for veto in vetoes
    ]
    chains = [If(chain) for chain in _chains(parts, rules)]
    match: list[Statement] = [Assign(RULE, ZERO), *chains[:1], *(when([UNDECIDED], chain) for chain in chains[1:])]
    otherwise: list[Statement] = [when([UNDECIDED], Fail())]
    if any(not rule.conditions for rule in rules) and (first := parts.first_left()):
        otherwise.insert(
            0, Section("Where ELSE is not allowed, the first action that is.", [when([UNDECIDED], *first)])
        )
    settle: list[Statement] = [Section("Each part's value, the nearest that is allowed.", parts.settle())]
    start = [*parts.start(), *_observed_mask(task)]
    stages = Stages(memory.sense, start, forbid, match, otherwise, settle, memory.remember)
    bounds = [*parts.lows, *parts.highs] if isinstance(parts, Separate) else []
    return Routine(stages, parts.outputs, bounds, memory.cells, parts.tables)


def _chains(parts: Enumerated | Separate, rules: Sequence[Rule]) -> Iterator[list[Branch]]:
    """A chain ends at a rule that learns only in its body whether its action is allowed."""
    chain: list[Branch] = []
    for number, rule in enumerate(rules, 1):
        conditions = parts.memory.checks(rule.conditions, rule)
        finding, checks, taking = parts.attempt(rule)
        decided = [*taking, Assign(RULE, Constant(float(number)))]
        if finding:
            chain.append(Branch(conditions, [*finding, when(checks, *decided)], rule))
        else:
            chain.append(Branch([*conditions, *checks], decided, rule))
        if finding or not chain[-1].checks or len(chain) == LONGEST_CHAIN:
            yield chain
            chain = []
    if chain:
        yield chain


def _observed_mask(task: Task) -> list[Statement]:
    if not (columns := task.observed_mask):
        return []
    steps: list[Statement] = [
        when([compare(Variable(columns[entry]), "=", Constant(barring))], Forbid(Constant(float(flag))))
        for flag, entry, barring in task.actions.masks.barriers(len(columns))
    ]
    return [Section("The observation's own action_mask.", steps)]
