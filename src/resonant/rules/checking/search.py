"""Whether something can happen in any episode: an example that the interpreter confirms, or a proof."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from time import monotonic
from typing import Any, Literal, NamedTuple

import numpy as np

from resonant.rules.checking.linear import Relaxation
from resonant.rules.checking.observed import Episodes, Goal, goes_on
from resonant.rules.checking.samples import DIGITS, Ranges
from resonant.rules.checking.solver import Encoding, LogicalEncoding, RoundedEncoding
from resonant.rules.checking.symbolic import SymbolicStep
from resonant.rules.checking.terms import FALSE, LEAST_DOUBLE, LEAST_SINGLE, TRUE, Term, constant, unknown
from resonant.rules.lowering.routine import lower
from resonant.rules.program import Program
from resonant.spaces.formula import Condition, Constant, Duration, LastAction, Previous, Variable, rebuilt, walk

SAMPLES = 2048  # states that the interpreter tries first: they cost less than one question to the solver
HELD, LONG = 16, 1024  # episodes, and their steps, in which states are held so that durations and totals can grow
SOLVED_STEPS = 3  # the longest episode that the solver builds: enough for PREVIOUS of a CHANGE
MOST_STATEMENTS = 500_000  # run on terms, which keeps their memory to a few hundred megabytes
FAR = 1e100  # beyond a total of features over any episode, and yet far from overflowing
LONGEST = 2.0**40  # steps, which no episode reaches

# "rounding": impossible in exact arithmetic, with neither proof nor example in float64.
# "past": possible with some values of the memory, to which no history was found.
Status = Literal["shown", "impossible", "rounding", "past", "unknown", "late"]


class Answer(NamedTuple):
    status: Status
    episode: np.ndarray | None = None  # steps x features, ending where the goal is met


class Unrolled(NamedTuple):
    features: list[Term]  # of each step in turn
    relaxation: Relaxation  # over those
    lasts: Term  # that the episode gets as far as its last step
    steps: list[SymbolicStep]  # that step, for each list


class OutOfTime(Exception):
    pass


class Search:
    """Over one list, or over two that see the same states."""

    def __init__(self, programs: Sequence[Program], seconds: float) -> None:
        self.programs, self._deadline, self._statements = programs, monotonic() + seconds, 0
        self._features, self._rng = programs[0].task.features, np.random.default_rng(0)
        self._ranges, self._has_past = Ranges(list(self._features)), any(each.recalled for each in programs)
        self._routines = [lower(each.task, each.rules, each.vetoes) for each in programs]
        last_question = self._deadline - seconds / 10  # what the samples show is still told when the solver has to stop
        self._logical, self._exact, self._rounded = (
            kind(last_question) for kind in (LogicalEncoding, Encoding, RoundedEncoding)
        )
        self._unrolled = cache(self._unroll)
        lines = tuple(line for each in programs for line in (*each.task.lets, *each.vetoes, *each.rules))
        numbers = [node.value for node in walk(lines) if isinstance(node, Constant)]
        samples = [self._ranges.random(SAMPLES, SOLVED_STEPS if self._has_past else 1, self._rng)]
        samples.append(self._ranges.special(SAMPLES, numbers, self._rng))
        if self._has_past:
            samples.append(self._ranges.random(HELD, LONG, self._rng))
        self._samples = [Episodes(programs, states) for states in samples]

    def find(self, goal: Goal) -> Answer:
        try:
            if (episode := self._sampled(goal)) is not None:
                return Answer("shown", episode)
            return self._through_time(goal) if self._has_past else self._solve(goal, 1, True)
        except OutOfTime:
            return Answer("late")

    def rules_out(self, goal: Goal) -> bool:
        """Whether logic alone does, which is quick."""
        with suppress(OutOfTime):
            return self._sampled(goal) is None and self._logical.refutes(
                goal(*self._unrolled(1, not self._has_past).steps)
            )
        return False

    def simplest(self, goal: Goal, episode: np.ndarray) -> np.ndarray:
        """An example with as short a history and as round numbers as still show the goal."""
        tails = (episode[-length:] for length in (2**power for power in range(len(episode).bit_length() + 1)))
        episode = next(shown for tail in tails if (shown := self._shown(goal, tail[None])) is not None)
        for feature in range(len(self._features) if monotonic() < self._deadline else 0):
            rounder = [self._ranges.held(0 * episode), *(self._ranges.rounded(episode, digits) for digits in DIGITS)]
            versions = np.where(np.arange(len(self._features)) == feature, [*rounder, episode], episode)
            episode = self._shown(goal, versions)
        return episode

    def _sampled(self, goal: Goal, last: np.ndarray | None = None) -> np.ndarray | None:
        self._tick()
        return next((episode for each in self._samples if (episode := each.showing(goal, last)) is not None), None)

    def _through_time(self, goal: Goal) -> Answer:
        """A proof takes any memory within its bounds; an example must start where an episode does."""
        anywhere = self._solve(goal, 1, False)
        if anywhere.status in ("shown", "impossible", "rounding"):
            return anywhere
        if (first := self._solve(goal, 1, True)).status == "shown":
            return first
        if first.status == "impossible" and self._fails_at_once:
            return first
        # Every later step follows another, which ties the cells of the memory to each other.
        later = self._solve(goal, 2, False)
        if later.status == "shown" or later.status == first.status == "impossible":
            return later
        for length in range(2, SOLVED_STEPS + 1):
            if (answer := self._solve(goal, length, True)).status == "shown":
                return answer
        return anywhere

    @cached_property
    def _fails_at_once(self) -> bool:
        return self._solve(goes_on, 1, True).status == "impossible"

    def _solve(self, goal: Goal, length: int, from_start: bool) -> Answer:
        features, relaxation, lasts, steps = self._unrolled(length, from_start)
        if (term := lasts & goal(*steps)) is FALSE:
            return Answer("impossible")
        if proposal := relaxation.propose(term):
            if proposal.is_refuted:
                return Answer("impossible")
            if (episode := self._shown_near(goal, np.reshape(proposal.centre, (length, -1)))) is not None:
                return Answer("shown", episode)
        if self._logical.refutes(term):
            return Answer("impossible")
        if proposal and self._exact.refutes(proposal.tightest):  # only rounding is left in doubt
            if not proposal.is_small:
                return Answer("rounding")
            term = proposal.tightest
        possible = None
        for encoding, clearly in ((self._exact, True), (self._rounded, False), (self._exact, False)):
            for point in encoding.points(term, features, clearly):
                states = self._ranges.held(np.reshape(point, (length, -1)))
                episode = self._shown_near(goal, states)
                if episode is None and not from_start and encoding is self._exact:
                    episode, possible = self._led_up_to(goal, states), states
                if episode is not None:
                    return Answer("shown", episode)
                if possible is not None:  # so no proof exists
                    return Answer("past", possible)
            if encoding.is_impossible and not clearly:
                return Answer("impossible" if encoding is self._rounded else "rounding")
        return Answer("late" if monotonic() > self._exact.deadline else "unknown")

    def _shown(self, goal: Goal, episodes: np.ndarray) -> Any:
        return Episodes(self.programs, episodes).showing(goal)

    def _shown_near(self, goal: Goal, states: np.ndarray) -> np.ndarray | None:
        return self._shown(goal, self._ranges.near(states, self._rng))

    def _led_up_to(self, goal: Goal, states: np.ndarray) -> np.ndarray | None:
        """The last of these states, after any of the samples or after one of them has been held for long."""
        if (episode := self._sampled(goal, states[-1])) is not None:
            return episode
        return Episodes(self.programs, np.repeat(states[:, None], LONG, axis=1)).showing(goal, states[-1])

    def _unroll(self, length: int, from_start: bool) -> Unrolled:
        if length == 1:
            memories = [[constant(0)] * len(each.recalled) for each in self.programs]
            features, steps = self._step(memories if from_start else self._any_memories)
            return Unrolled(features, Relaxation(features), TRUE, steps)
        before = self._unrolled(length - 1, from_start)
        features, steps = self._step([step.memory for step in before.steps])
        features = [*before.features, *features]
        return Unrolled(features, Relaxation(features), before.lasts & goes_on(*before.steps), steps)

    def _step(self, memories: list[list[Term]]) -> tuple[list[Term], list[SymbolicStep]]:
        grains = {"float32": LEAST_SINGLE, "float64": LEAST_DOUBLE}
        ranges = zip(self._features, self._ranges.low.tolist(), self._ranges.high.tolist(), strict=True)
        features = [unknown(low, high, grains.get(each.kind, 1), each.kind == "float32") for each, low, high in ranges]
        return features, [
            SymbolicStep(routine, program.task.actions, features, memory, self._tick)
            for routine, program, memory in zip(self._routines, self.programs, memories, strict=True)
        ]

    @cached_property
    def _any_memories(self) -> list[list[Term]]:
        """An unknown for each cell. Two lists share one where they remember the same thing."""
        meanings: dict[Any, int] = {}
        keys = [_meanings(program, meanings) for program in self.programs]
        cells = {key: unknown(*_widest(key), False) for some in keys for key in some}
        # A cell holds what a step makes of cells within their bounds, or its first zero, which PREVIOUS never reads.
        for _ in range(SOLVED_STEPS):
            for some, step in zip(keys, self._step([[cells[key] for key in some] for some in keys])[1], strict=True):
                for key, term in zip(some, step.memory, strict=True):
                    ends = [term.low, term.high] if isinstance(key, Previous | LastAction) else [term.low, term.high, 0]
                    cells[key] = unknown(min(ends), max(ends), min(term.grain, 1), term.is_single)
        return [[cells[key] for key in some] for some in keys]

    def _tick(self) -> None:
        self._statements += 1
        if self._statements > MOST_STATEMENTS or monotonic() > self._deadline:
            raise OutOfTime


def _widest(recalled: Any) -> tuple[float, float, float]:
    """The bounds and grain of a cell. The one that is kept for no formula says that the episode has started."""
    if recalled is None or isinstance(recalled, Duration):
        return 0.0, LONGEST if recalled else 1.0, 1.0
    return -FAR, FAR, LEAST_DOUBLE


def _meanings(program: Program, numbers: dict[Any, int]) -> list[Any]:
    """What each cell is kept for, with LET names numbered by what they mean rather than by their place."""
    places = list(range(len(program.task.features)))

    def renumbered(node: Any) -> Any:
        if isinstance(node, Constant):
            return Constant(node.value)
        return (
            Variable(places[node.index]) if isinstance(node, Variable) else Condition(places[node.feature], node.spans)
        )

    for let in program.task.lets:
        places.append(numbers.setdefault(rebuilt(let.formula, renumbered), -1 - len(numbers)))
    return [rebuilt(formula, renumbered) for formula in program.recalled]
