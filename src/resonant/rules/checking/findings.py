"""The questions that `check` and `differences` ask, and their answers in words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, Literal

import numpy as np

from resonant.messages import listing
from resonant.rules.checking.observed import Episodes, Goal, ObservedStep, differ
from resonant.rules.checking.search import Answer, Search
from resonant.rules.program import Program
from resonant.rules.rule import Line

Kind = Literal["unreachable", "gap", "conflict", "arithmetic", "difference", "undecided"]

DOUBTS = {
    "rounding": "that cannot happen in exact arithmetic, but rounding might allow it",
    "past": "that happens for some values of what the list remembers, but no history that leads to them was found",
    "unknown": "neither a proof nor an example was found within the limits on time and effort",
}
SHOWN_RUNS = 6  # of equal states in a history; more would not be read


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """Unless it is undecided, the interpreter has shown it in `state`, after the states of `history`."""

    kind: Kind
    about: Line | None
    message: str
    state: np.ndarray | None = None  # None where no state can show it
    history: np.ndarray | None = None  # steps x features, from the episode's start

    @property
    def line(self) -> int:
        """In the text that was parsed; 0 for a list that was not."""
        return self.about.line if self.about else 0

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"

    def __repr__(self) -> str:
        return f"<Finding {self}>"


def check(program: Program, seconds: float) -> list[Finding]:
    search, findings = Search([program], seconds), []
    for line in (*program.task.lets, *program.vetoes, *program.rules):
        goal = partial(lambda line, step: step.fails_in(line), line)
        findings += _ask(search, goal, "arithmetic", line, f"{program.cite(line)} can fail", partial(_fault, program))
    for place, veto in enumerate(program.vetoes):
        goal, name = partial(lambda place, step: step.is_cornered_by(place), place), program.cite(veto)
        together = ", with the NEVER lines above it," if place else ""
        findings += _ask(search, goal, "conflict", veto, f"{name}{together} leaves no action")
    last = program.rules[-1] if program.rules else None
    claim = "there is a state in which no rule decides"
    findings += _ask(search, lambda step: step.has_gap, "gap", last, claim, lambda _: "no rule decides")
    return sorted([*findings, *_unreachable(search)], key=lambda finding: finding.line)


def differences(program: Program, other: Program, seconds: float) -> list[Finding]:
    _check_comparable(program, other)
    search = Search([program, other], seconds)
    if search.find(differ).status == "impossible":
        return []

    def where_none_decides(ours: Any, theirs: Any) -> Any:
        found = differ(ours, theirs)
        for place in range(len(program.rules)):
            found = found & ~ours.decides(place)
        return found

    def describe(ours: ObservedStep, theirs: ObservedStep) -> str:
        return f"{_outcome(program, ours)}, but in the other list {_outcome(other, theirs)}"

    findings = []
    for place, rule in enumerate(program.rules):
        goal = partial(lambda place, ours, theirs: ours.decides(place) & differ(ours, theirs), place)
        findings += _ask(
            search, goal, "difference", rule, f"the other list departs from {program.cite(rule)}", describe
        )
    claim = "the lists differ where no rule of this one decides"
    return [*findings, *_ask(search, where_none_decides, "difference", None, claim, describe)]


def _ask(
    search: Search, goal: Goal, kind: Kind, about: Line | None, claim: str, describe: Callable[..., str] | None = None
) -> list[Finding]:
    """A finding if what should never happen does, or may."""
    answer = search.find(goal)
    if answer.status == "shown":
        return [_example(search, goal, answer, kind, about, describe or (lambda *_: claim))]
    return [] if answer.status == "impossible" else [_undecided(about, claim, answer)]


def _unreachable(search: Search) -> Iterator[Finding]:
    program, closed = search.programs[0], None
    for place, rule in enumerate(program.rules):
        answer = closed or search.find(partial(lambda place, step: step.decides(place), place))
        if answer.status == "shown":
            continue
        if answer.status not in ("impossible", "rounding"):
            yield _undecided(rule, f"{program.cite(rule)} can ever decide", answer)
            continue
        # Where the rules above leave nothing open, one proof serves for all the rest.
        if not closed and search.find(partial(lambda place, step: step.reaches(place), place)).status == answer.status:
            closed = answer
        claim = f"{program.cite(rule)} never decides{', unless by a rounding error' * (answer.status == 'rounding')}"
        goal = partial(lambda place, step: step.matches(place) & ~step.decides(place), place)
        if (held := search.find(goal)).status == "shown":
            yield _example(search, goal, held, "unreachable", rule, partial(_instead, program, claim))
        else:
            cause = ": its conditions cannot hold within the features' ranges" * (held.status == "impossible")
            yield Finding("unreachable", rule, claim + cause)


def _example(
    search: Search, goal: Goal, answer: Answer, kind: Kind, about: Line | None, describe: Callable[..., str]
) -> Finding:
    assert answer.episode is not None
    episode, show = search.simplest(goal, answer.episode), search.programs[0].task.features.format
    text = f"{describe(*Episodes(search.programs, episode[None]).steps)} where {show(episode[-1])}"
    runs = [(state, len(list(run))) for state, run in groupby(map(show, episode[:-1]))]
    if runs:
        earlier = [state if count == 1 else f"{state} for {count:,} steps" for state, count in runs[-SHOWN_RUNS:]]
        text += f", after {'; then '.join(['other states'] * (len(runs) > SHOWN_RUNS) + earlier)}"
    elif any(program.recalled for program in search.programs):
        text += ", at an episode's first step"
    return Finding(kind, about, text, episode[-1], episode[:-1])


def _undecided(about: Line | None, claim: str, answer: Answer) -> Finding:
    return Finding("undecided", about, f"whether {claim}: {DOUBTS[answer.status]}")


def _fault(program: Program, step: ObservedStep) -> str:
    return str(program.fault(step.frames.status[-1], step.frames.values[-1], " ")).rstrip()


def _instead(program: Program, claim: str, step: ObservedStep) -> str:
    return f"{claim}: its conditions hold, but {_outcome(program, step)},"


def _outcome(program: Program, step: ObservedStep) -> str:
    """What a list does at the end of an example."""
    if not step.acts[-1]:
        return "there is no action"
    actions = program.task.actions
    action = actions.format(actions.from_values(step.action[-1]))
    if step.rule[-1] < 0:
        return f"the first action that is allowed is {action}"
    return f"{program.cite(program.rules[step.rule[-1]])} gives {action}"


def _check_comparable(program: Program, other: Program) -> None:
    tasks = program.task, other.task
    for noun, pair in (("features", [task.features for task in tasks]), ("actions", [t.actions.parts for t in tasks])):
        ours, theirs = ([f"{each.name} ({each.kind})" for each in some] for some in pair)
        if [*map(str.casefold, ours)] != [*map(str.casefold, theirs)]:
            raise ValueError(f"the lists have different {noun}: {listing(ours)} against {listing(theirs)}")
