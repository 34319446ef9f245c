"""LET lines, NEVER lines and rules, compiled for the kernel."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np

from resonant.rules.assembler import Assembler
from resonant.rules.garbage import uncollected
from resonant.rules.lowering.routine import Stages, lower
from resonant.rules.lowering.statements import CHOICE, RULE
from resonant.rules.machine import DIVIDE, JUMP, ROOT
from resonant.rules.printer import format_line
from resonant.rules.rule import Line, Rule, Veto
from resonant.spaces.formula import Constant, walk
from resonant.spaces.task import Task


class Program:
    """What changes from step to step is in a frame: an array of `size` numbers that the slices here point into."""

    @uncollected()
    def __init__(self, task: Task, rules: Sequence[Rule] = (), vetoes: Sequence[Veto] = ()) -> None:
        self.task, self.rules, self.vetoes = task, rules, vetoes
        routine, actions, count = lower(task, rules, vetoes), task.actions, len(task.variables)
        named = [RULE, CHOICE, *routine.outputs, *routine.bounds, *routine.cells]
        assembler = Assembler(count, actions.n_flags, named, routine.tables)
        ends = []
        for stage in routine.stages:
            assembler.add(stage)
            ends.append(len(assembler.code))
        self.starts, self.ends = Stages(1, *ends[:-1]), Stages(*ends)
        self.code, self.numbers = np.array(assembler.code, np.int32), np.array(assembler.numbers)
        self.size, self.sections = assembler.size, assembler.sections
        self.variables, self.flags = slice(0, count), slice(count, count + actions.n_flags)
        self.rule, self.choice = assembler.place(RULE), assembler.place(CHOICE)
        self.outputs = _following(self.choice + 1, len(actions.parts))
        self.lows = _following(self.outputs.stop, len(routine.bounds) // 2)
        self.highs = _following(self.lows.stop, len(routine.bounds) // 2)
        self.cells = _following(self.highs.stop, len(routine.cells))
        self.recalled = list(routine.cells.values())  # the formula that each cell is kept for
        self.narrows = bool(vetoes or task.observed_mask)  # whether it forbids more than a mask does
        self.is_empty = actions.is_enumerated and not (self.narrows or rules or task.lets)
        self._entries = np.array([*assembler.entries, self.ends.match])
        self._verdicts = np.array(assembler.verdicts, np.intp)
        self._undiverted = self.code[self._verdicts]
        self.tunable = tunable_numbers((*task.lets, *vetoes, *rules)) if assembler.tunable else ()
        self._places = np.array([assembler.tunable[id(each)] for each in self.tunable], np.intp)

    def with_numbers(self, values: np.ndarray) -> Self:
        """The same instructions, with other values for the `tunable` numbers."""
        program = copy(self)
        program.numbers = self.numbers.copy()
        program.numbers[self._places] = values + 0.0
        return program

    def divert(self, passed_over: np.ndarray, detours: np.ndarray) -> None:
        """From now on, where a rule that is passed over would decide, matching goes on from rule ``detours[rule]``."""
        self.code[self._verdicts] = self._undiverted
        self.code[self._verdicts[passed_over], 0] = JUMP
        self.code[self._verdicts[passed_over], 1] = self._entries[detours[passed_over]]

    def fault(self, status: int, frame: np.ndarray, where: str = "") -> ValueError:
        """Why the instruction before this one had no finite result."""
        operation, _, _, second = self.code[status - 1]
        line = self.sections[bisect_right([start for start, _ in self.sections], status - 1) - 1][1]
        if operation == DIVIDE and (frame[second] if second >= 0 else self.numbers[~second]) == 0:
            cause = "divides by zero"
        else:
            cause = "takes the square root of a negative number" if operation == ROOT else "overflows"
        features = self.task.features
        where = where or f"where {features.format(frame[: len(features)])}"
        return ValueError(f"{self.cite(line)} {cause} {where}")

    def cite(self, line: Line) -> str:
        text = format_line(self.task, line)
        return f"line {line.line} ({text:.200})" if line.line else f"the line {text:.200}"


def tunable_numbers(lines: tuple[Line, ...]) -> tuple[Constant, ...]:
    """In the order of the lines. The same object in several places is one number."""
    found = {id(each): each for each in walk(lines) if isinstance(each, Constant) and each.tunable}
    return tuple(found.values())


def _following(start: int, count: int) -> slice:
    return slice(start, start + count)
