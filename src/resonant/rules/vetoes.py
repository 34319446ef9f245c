"""A policy's NEVER lines, for those who hold remembered states against them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from resonant.rules.frame import Frames
from resonant.rules.limits import Limits
from resonant.rules.program import Program
from resonant.rules.rule import Veto
from resonant.spaces.formula import uses_past
from resonant.spaces.task import Task

CHUNK = 2048  # rows whose frames are held at once: few enough to stay in the cache, and worth a thread's while


class Vetoes:
    def __init__(self, task: Task, lines: Sequence[Veto]) -> None:
        self._task, self.lines = task, tuple(lines)

    def restrict(self, states: np.ndarray, flags: np.ndarray) -> np.ndarray:
        """The flags (one row a state) without what the lines that need no memory forbid. A row may come out empty."""
        if not self.lines or not len(states):
            return flags
        left = flags.copy()
        for rows, allowed in self.allowed(states, flags):
            left[rows] = allowed.flags if isinstance(allowed, Limits) else allowed
        return left

    def allowed(self, states: np.ndarray, flags: np.ndarray) -> Iterator[tuple[slice, Any]]:
        """Some rows at a time, and the flags or `Limits` that those lines leave in them."""
        program = self._program
        start = program.starts.start if states.shape[1] == len(self._task.variables) else program.starts.sense
        for rows in (slice(first, first + CHUNK) for first in range(0, len(states), CHUNK)):
            yield rows, Frames(program, states[rows], flags[rows]).run(start, program.ends.forbid).allowed()

    @cached_property
    def _program(self) -> Program:
        return Program(self._task, (), [line for line in self.lines if not uses_past(line)])
