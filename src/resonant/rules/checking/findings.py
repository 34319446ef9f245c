"""The questions that `check` and `differences` ask, and their answers in words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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
    "unknown": "neither a proof nor an example was found within the limit on effort",
    "late": "the time ran out",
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
    lines: list[Line] = [*program.task.lets, *program.vetoes, *program.rules]
    for line in lines:
        goal = partial(lambda line, step: step.fails_in(line), line)
        findings += _ask(search, goal, "arithmetic", line, f"{program.cite(line)} can fail", partial(_fault, program))
    for place, veto in enumerate(program.vetoes):
        goal, name = partial(lambda place, step: step.is_cornered_by(place), place), program.cite(veto)
        together = ", with the NEVER lines above it," if place else ""
        findings += _ask(search, goal, "conflict", veto, f"{name}{together} leaves no action")
    last = program.rules[-1] if program.rules else None
    claim = "there is a state in which no rule decides"
    findings += _ask(search, lambda step: step.has_gap, "gap", last, claim, lambda _: "no rule decides")
    return _gathered([*findings, *_unreachable(search)])


def differences(program: Program, other: Program, seconds: float) -> list[Finding]:
    _check_comparable(program, other)
    search = Search([program, other], seconds)

    def describe(ours: ObservedStep, theirs: ObservedStep) -> str:
        return f"{_outcome(program, ours)}, but in the other list {_outcome(other, theirs)}"

    def among(first: int, stop: int) -> list[Finding]:
        """An edit touches few rules, so whole halves are ruled out at once. Past the last rule, none decides."""

        def goal(ours: Any, theirs: Any) -> Any:
            return differ(ours, theirs) & ours.decides_among(first, stop)

        if stop - first > 1:
            middle = (first + stop) // 2
            return [] if search.rules_out(goal) else [*among(first, middle), *among(middle, stop)]
        rule = program.rules[first] if first < len(program.rules) else None
        claim = f"the lists differ where {program.cite(rule) if rule else 'no rule'} decides"
        return _ask(search, goal, "difference", rule, claim, describe)

    return _gathered(among(0, len(program.rules) + 1))


def _gathered(findings: list[Finding]) -> list[Finding]:
    """In the order of their lines, with one for all the questions that there was no time for."""
    findings = sorted(findings, key=lambda finding: finding.line)
    late = dict.fromkeys(finding for finding in findings if finding.message.endswith(DOUBTS["late"]))
    if first := next(iter(late), None):
        others = f" for this and {len(late) - 1:,} other questions" * (len(late) > 1)
        first = replace(first, message=f"{first.message}{others}; allow more seconds")
    return [finding for finding in findings if finding not in late] + ([first] if first else [])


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
    if veto := step.binding_veto():
        action += f" because of {program.cite(veto)}"
    if step.rule[-1] < 0:
        return f"the first action that is allowed is {action}"
    return f"{program.cite(program.rules[step.rule[-1]])} gives {action}"


def _check_comparable(program: Program, other: Program) -> None:
    tasks = program.task, other.task
    for noun, pair in (("features", [task.features for task in tasks]), ("actions", [t.actions.parts for t in tasks])):
        ours, theirs = ([f"{each.name} ({each.kind})" for each in some] for some in pair)
        if [*map(str.casefold, ours)] != [*map(str.casefold, theirs)]:
            raise ValueError(f"the lists have different {noun}: {listing(ours)} against {listing(theirs)}")
