"""A program at work: on one episode step by step, or on many states at once."""

from __future__ import annotations

from math import hypot
from typing import Any, Self

import numpy as np

from resonant.compiled import Pinned
from resonant.rules.limits import Limits
from resonant.rules.machine import NO_ACTION, decide, execute, execute_rows
from resonant.rules.program import Program
from resonant.spaces.actions import Action
from resonant.spaces.features import MAX_MAGNITUDE
from resonant.spaces.formula import LastAction, Previous
from resonant.spaces.task import Task

_execute, _decide = Pinned(execute), Pinned(decide)
_FLOAT64, _CONTIGUOUS = np.dtype(float), (8,)


class Frame:
    """One episode's memory and working values. A step is `step`, or else `sense`, then a choice, then `remember`.

    A state is the features alone, or all the variables, whose LET values are then taken as given.
    """

    __slots__ = ("_is_enumerated", "_outputs", "program", "values")

    def __init__(self, program: Program, values: np.ndarray | None = None) -> None:
        self.program, self._is_enumerated = program, program.task.actions.is_enumerated
        self.values = np.zeros(program.size) if values is None else values
        self._outputs = self.values[program.outputs]

    def __reduce__(self) -> tuple[Any, ...]:
        return Frame, (self.program, self.values)  # so that a copy's view is of its own array

    def copy(self) -> Frame:
        return Frame(self.program, self.values.copy())

    def after(self, done: Action | None) -> Frame:
        """A frame for the next state. This one is kept, in case that state is refused."""
        frame = self.copy()
        if done is not None:
            frame.remember(done)
        return frame

    def step(self, state: np.ndarray, flags: np.ndarray | None = None) -> Action:
        """The action of a list that runs alone."""
        program, values = self.program, self.values
        if flags is not None:
            values[program.flags] = flags
        if type(state) is not np.ndarray or state.dtype is not _FLOAT64 or state.strides != _CONTIGUOUS:
            state = np.array(state, float).ravel()  # the pinned kernel would misread any other kind
        if (result := _decide.call(program.code, program.numbers, values, state, flags is not None, program.rule)) < 0:
            raise self._failure(~result or NO_ACTION)
        return result if self._is_enumerated else self._outputs.copy()

    def first(self, state: np.ndarray, flags: np.ndarray | None) -> tuple[int, int]:
        """`sense` and `match` at once: the rule or -1, and its action if that is enumerated."""
        program, values = self.program, self.values
        values[: len(state)] = state
        values[program.flags] = True if flags is None else flags
        if status := self.run(1, program.ends.match, len(state)):
            raise self._failure(status)
        return int(values.item(program.rule)) - 1, int(values.item(program.choice))

    def sense(self, state: np.ndarray, flags: np.ndarray | None, required: bool = True) -> tuple[np.ndarray, Any]:
        """The variables, and what is allowed: flags, or `Limits`. At an episode's end no action is `required`."""
        program, values, task = self.program, self.values, self.program.task
        values[: len(state)] = state
        if flags is not None:
            values[program.flags] = flags
        status = self.run(0 if flags is None else 1, program.ends.forbid, len(state))
        if task.lets:
            state = values[program.variables].copy()
            if not hypot(*state.tolist()) <= MAX_MAGNITUDE and not status and required:
                task.variables.check(state)
            state = state if required else state.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        allowed: Any
        if not self._is_enumerated:
            allowed = limits_in(program, values)
            status = status or (self._is_cornered() if program.narrows or flags is not None else 0)
        elif program.narrows or flags is not None:
            allowed = values[program.flags] != 0
            status = status or (0 if 1 in allowed.tobytes() else NO_ACTION)  # ten times as quick as allowed.any()
        else:
            allowed = task.actions.everything
        if status and required:
            raise self._failure(status)
        return state, everything(task) if status else allowed

    def match(self) -> int:
        """The index of the first rule that matches and whose action is left, or -1."""
        if status := self.run(self.program.starts.match, self.program.ends.match):
            raise self._failure(status)
        return int(self.values.item(self.program.rule)) - 1

    def action(self) -> Action:
        """What the rule that has just matched comes to, or else the first action left of a list with ELSE."""
        return self._settled(self.program.starts.otherwise)

    def nearest(self, wish: Action) -> Action:
        """The allowed action nearest to a wish. An enumerated action was chosen among the allowed, and stays."""
        if self._is_enumerated:
            return wish
        self._outputs[:] = wish
        if not np.isfinite(self._outputs).all():
            raise ValueError(f"the action {wish} is not finite")
        return self._settled(self.program.starts.settle)

    def remember(self, action: Action) -> None:
        """End the step, in which this was done."""
        self._outputs[:] = self.program.task.actions.values(action)
        if self.program.recalled:
            self.run(self.program.starts.remember, self.program.ends.remember)

    def continued(self, earlier: Frame | PlainFrame, features: np.ndarray, last: Action | None) -> Self:
        """Take over another program's episode. A past that it did not keep starts now, but for the `last` action."""
        if last is None:
            return self
        program, kept = self.program, dict(zip(earlier.recalled(), earlier.memory(), strict=True))
        self.sense(features, None, required=False)
        for place, formula in enumerate(program.recalled, program.cells.start):
            if isinstance(formula, LastAction):
                self.values[place] = program.task.actions.values(last)[formula.part]
            elif formula is None or formula in kept or not isinstance(formula, Previous):
                self.values[place] = 1.0 if formula is None else kept.get(formula, 0.0)
        return self

    def recalled(self) -> list[Any]:
        return self.program.recalled

    def memory(self) -> np.ndarray:
        """A view of all that lasts from step to step. Zeros start an episode."""
        return self.values[self.program.cells]

    def run(self, start: int, stop: int, given: int = 0) -> int:
        return _execute.call(self.program.code, self.program.numbers, self.values, start, stop, given)

    def _settled(self, start: int) -> Action:
        if status := self.run(start, self.program.ends.settle):
            raise self._failure(status)
        return int(self.values.item(self.program.choice)) if self._is_enumerated else self._outputs.copy()

    def _is_cornered(self) -> int:
        """NO_ACTION if nothing at all is allowed, and else 0."""
        if self._is_enumerated:
            return 0 if self.values[self.program.flags].any() else NO_ACTION
        self._outputs[:] = self.program.task.actions.resting
        return self.run(self.program.starts.settle, self.program.ends.settle)

    def _failure(self, status: int) -> ValueError:
        program = self.program
        if status != NO_ACTION:
            return program.fault(status, self.values)
        state = self.values[: len(program.task.features)]
        if self.run(program.starts.start, program.ends.forbid) or self._is_cornered():
            return cornered(program.task, state, bool(program.vetoes))
        return ValueError(
            f"no rule decides where {program.task.features.format(state)}; end the list with an ELSE line"
        )


class Frames:
    """Frames for many states, one row each. A row's `status` is that of the first stage in which it failed."""

    def __init__(self, program: Program, states: np.ndarray, flags: np.ndarray | None) -> None:
        self.program, self._given = program, states.shape[1]
        self.values = np.zeros((len(states), program.size))
        self.values[:, : self._given] = states
        self.values[:, program.flags] = True if flags is None else flags
        self.status = np.zeros(len(states), np.int64)

    def run(self, start: int, stop: int) -> Self:
        execute_rows(self.program.code, self.program.numbers, self.values, start, stop, self._given, self.status)
        return self

    def allowed(self, rows: Any = slice(None)) -> Any:
        program = self.program
        if program.task.actions.is_enumerated:
            return np.ascontiguousarray(self.values[rows, program.flags] != 0)
        return limits_in(program, self.values[rows])

    def open_rows(self) -> np.ndarray:
        """Those in which no rule has matched, though some action is allowed."""
        program = self.program
        if not program.task.actions.is_enumerated:
            self.values[:, program.outputs] = np.where(
                self.values[:, [program.rule]], self.values[:, program.outputs], program.task.actions.resting
            )
            self.run(program.starts.settle, program.ends.settle)
        else:
            self.status[(self.status == 0) & ~self.values[:, program.flags].any(axis=1)] = NO_ACTION
        return np.flatnonzero((self.status == 0) & (self.values[:, program.rule] == 0))

    def choose(self, rows: np.ndarray, wishes: np.ndarray) -> None:
        """In these rows, go on as if a rule had asked for these actions."""
        program = self.program
        self.values[rows, program.rule] = -1
        self.values[rows, program.choice if program.task.actions.is_enumerated else program.outputs] = wishes

    def actions(self) -> np.ndarray:
        """Where a row has failed, -1 for an enumerated action and otherwise NaN."""
        if self.program.task.actions.is_enumerated:
            return np.where(self.status, -1, self.values[:, self.program.choice].astype(np.int64))
        return np.where(self.status[:, None], np.nan, self.values[:, self.program.outputs])

    def failure(self, row: int) -> ValueError:
        return Frame(self.program, self.values[row].copy())._failure(int(self.status[row]))


class PlainFrame:
    """In place of a `Frame` for enumerated actions and no lines at all, which needs no kernel and no memory."""

    def __init__(self, program: Program) -> None:
        self.program, self._task = program, program.task

    def copy(self) -> Self:
        return self

    def after(self, done: Action | None) -> Self:
        return self

    def sense(self, state: np.ndarray, flags: np.ndarray | None, required: bool = True) -> tuple[np.ndarray, Any]:
        if flags is not None and 1 in flags.tobytes():
            return state, flags
        if flags is not None and required:
            raise cornered(self._task, state, False)
        return state, self._task.actions.everything

    def continued(self, *_: Any) -> Self:
        return self

    def match(self) -> int:
        return -1

    def nearest(self, wish: Action) -> Action:
        return wish

    def remember(self, action: Action) -> None:
        pass

    def recalled(self) -> list[Any]:
        return []

    def memory(self) -> np.ndarray:
        return np.zeros(0)


def limits_in(program: Program, values: np.ndarray) -> Limits:
    actions = program.task.actions
    low = np.where(actions.is_free, values[..., program.lows], actions.low)
    high = np.where(actions.is_free, values[..., program.highs], actions.high)
    return Limits(low, high, values[..., program.flags] != 0)


def everything(task: Task) -> Any:
    actions = task.actions
    return actions.everything if actions.is_enumerated else Limits(actions.low, actions.high, actions.everything)


def cornered(task: Task, state: np.ndarray, has_vetoes: bool) -> ValueError:
    cause = "the NEVER lines and the action mask leave" if has_vetoes else "the action mask leaves"
    return ValueError(f"{cause} no action where {task.features.format(state)}; allow at least one there")
