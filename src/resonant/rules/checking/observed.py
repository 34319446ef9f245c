"""What the real interpreter does in given states and episodes."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from resonant.rules.frame import Frames
from resonant.rules.machine import NO_ACTION
from resonant.rules.program import Program
from resonant.rules.rule import Line, Veto

Goal = Callable[..., Any]  # from one step of each list to whether something happens, as flags or as a term


class ObservedStep:
    """For each row, the answers to the questions of `SymbolicStep`."""

    def __init__(self, program: Program, states: np.ndarray, memory: np.ndarray) -> None:
        self._program, self._given = program, (states, memory)
        self.frames = self._run(program.ends.remember)
        self.acts, self.memory = self.frames.status == 0, self.frames.values[:, program.cells]
        self.rule = np.where(self.acts, self.frames.values[:, program.rule], 0).astype(int).clip(0) - 1
        self.action = self.frames.values[:, program.outputs]
        self._cornered = cache(self._is_cornered)

    @property
    def has_gap(self) -> np.ndarray:
        return (self.frames.status == NO_ACTION) & ~self._cornered(len(self._program.vetoes))

    def reaches(self, rule: int) -> np.ndarray:
        return (self.rule < 0) | (self.rule >= rule)

    def matches(self, rule: int) -> np.ndarray:
        """Whether it would decide if it came first, and no NEVER line applied."""
        program = self._program
        frames = self._run(program.ends.start).run(*self._starts("match")[rule : rule + 2])
        return (frames.status == 0) & (frames.values[:, program.rule] == rule + 1)

    def decides(self, rule: int) -> np.ndarray:
        return self.rule == rule

    def decides_among(self, first: int, stop: int) -> np.ndarray:
        place = self.rule % (len(self._program.rules) + 1)
        return (first <= place) & (place < stop)

    def is_cornered_by(self, veto: int) -> np.ndarray:
        return self._cornered(veto + 1) & ~self._cornered(veto) & (self.frames.status == NO_ACTION)

    def fails_in(self, line: Line) -> np.ndarray:
        return self._failing_lines == id(line)

    def departs_from(self, other: ObservedStep) -> np.ndarray:
        return (self.action != other.action).any(axis=1)

    def binding_veto(self) -> Veto | None:
        """A NEVER line without which, and those below it, the last row would have come to another action."""
        program, starts = self._program, self._starts("forbid")

        def acts_alike(vetoes: int) -> bool:
            frames = self._run(starts[vetoes]).run(program.starts.match, program.ends.settle)
            return not frames.status[-1] and np.array_equal(frames.values[-1, program.outputs], self.action[-1])

        needed = bisect_left(range(len(program.vetoes)), True, key=acts_alike)
        return program.vetoes[needed - 1] if needed else None

    @cached_property
    def _failing_lines(self) -> np.ndarray:
        starts, lines = zip((-np.inf, None), *self._program.sections, strict=True)
        return np.array([*map(id, lines)])[np.searchsorted(starts, self.frames.status - 1, side="right") - 1]

    def _is_cornered(self, vetoes: int) -> np.ndarray:
        frames = self._run(self._starts("forbid")[vetoes])
        frames.open_rows()
        return frames.status == NO_ACTION

    def _starts(self, stage: str) -> list[int]:
        """The first instruction of each of the stage's lines, and then its end."""
        first, end = getattr(self._program.starts, stage), getattr(self._program.ends, stage)
        count = len(self._program.vetoes if stage == "forbid" else self._program.rules)
        return [*[start for start, _ in self._program.sections if start >= first][:count], end]

    def _run(self, stop: int) -> Frames:
        frames = Frames(self._program, self._given[0], None)
        frames.values[:, self._program.cells] = self._given[1]
        return frames.run(self._program.starts.sense, stop)


def differ(one: Any, other: Any) -> Any:
    """One list acts and the other does not, or they take different actions."""
    return one.acts & ~other.acts | other.acts & ~one.acts | one.acts & other.acts & one.departs_from(other)


def goes_on(*steps: Any) -> Any:
    """An episode is followed until a list fails, or until two part ways."""
    return steps[0].acts if len(steps) == 1 else steps[0].acts & ~differ(*steps)


class Episodes:
    """Episodes x steps x features, played from their start by each of the lists."""

    def __init__(self, programs: Sequence[Program], states: np.ndarray) -> None:
        self._programs, self._states, (count, length, _) = programs, states, states.shape
        memories = [np.zeros((count, length, len(program.recalled))) for program in programs]
        for program, memory in zip(programs, memories, strict=True):
            for step in range(1, length if program.recalled else 0):
                memory[:, step] = ObservedStep(program, states[:, step - 1], memory[:, step - 1]).memory
        self._memories = [memory.reshape(count * length, -1) for memory in memories]
        self.steps = self._observe(states.reshape(count * length, -1))
        has_ended = np.logical_or.accumulate(~goes_on(*self.steps).reshape(count, length), axis=1)
        self._is_reached = np.column_stack([np.ones(count, bool), ~has_ended[:, :-1]])

    def showing(self, goal: Goal, last: np.ndarray | None = None) -> np.ndarray | None:
        """The first of the shortest beginnings that end in the goal, perhaps with `last` as their last state."""
        steps = self.steps if last is None else self._observe(np.tile(last, (self._is_reached.size, 1)))
        shown = goal(*steps).reshape(self._is_reached.shape) & self._is_reached
        if not shown.any():
            return None
        step, episode = divmod(int(shown.T.argmax()), len(shown))
        return np.vstack([self._states[episode, :step], self._states[episode, step] if last is None else last])

    def _observe(self, rows: np.ndarray) -> list[ObservedStep]:
        return [ObservedStep(each, rows, memory) for each, memory in zip(self._programs, self._memories, strict=True)]
