"""Formulas and rules over the consecutive rows of recorded episodes."""

from typing import NamedTuple

import numpy as np

from resonant.compiled import kernel
from resonant.rules.frame import Frame
from resonant.rules.machine import execute
from resonant.rules.program import Program
from resonant.spaces.features import MAX_MAGNITUDE
from resonant.spaces.formula import Formula, LastAction, Let, uses_past, variables_in
from resonant.spaces.task import Task


class Trace(NamedTuple):
    """One row a step. What could not be worked out is NaN."""

    variables: np.ndarray
    rules: np.ndarray  # the index of the rule that decided, or -1
    actions: np.ndarray  # one value for each part


def trace(
    program: Program,
    states: np.ndarray,
    actions: np.ndarray | None = None,
    starts: np.ndarray | None = None,
    flags: np.ndarray | None = None,
) -> Trace:
    """What a list decides in each row. `actions` are the values really taken; `starts` marks episodes' first rows."""
    return _traced(program, states, actions, starts, flags, strict=False)


def extend(
    task: Task, states: np.ndarray, actions: np.ndarray | None = None, starts: np.ndarray | None = None
) -> np.ndarray:
    """The features of each row, followed by its LET values."""
    if not task.lets:
        return states
    program = Program(task)
    if actions is None and any(isinstance(formula, LastAction) for formula in program.recalled):
        raise ValueError("a LET line uses the last action, so the actions must be given too")
    taken = np.zeros((len(states), len(task.actions.parts))) if actions is None else actions
    return _traced(program, states, taken, starts, None, strict=True).variables


def widened(
    task: Task, states: np.ndarray, actions: np.ndarray | None = None, starts: np.ndarray | None = None
) -> np.ndarray:
    """Remembered states, with columns for the LET names that the task has gained since. It never fails.

    Names that need no past are all worked out again, as they may have been redefined.
    Without `starts`, each row counts as an episode's first. What cannot be worked out is as near zero as it can be.
    """
    taken = np.zeros((len(states), len(task.actions.parts))) if actions is None else actions
    starts = np.ones(len(states), bool) if starts is None else starts
    values = trace(Program(task), states[:, : len(task.features)], taken, starts).variables
    low, high = np.array([(each.low, each.high) for each in task.variables]).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE).T
    wider, recalling = np.nan_to_num(values).clip(low, high), set[int]()
    for index, let in enumerate(task.lets, len(task.features)):
        if uses_past(let) or variables_in(let) & recalling:
            recalling.add(index)
    is_kept = np.isnan(values[:, : states.shape[1]])
    is_kept[:, [*range(len(task.features)), *(index for index in recalling if index < states.shape[1])]] = True
    np.copyto(wider[:, : states.shape[1]], states, where=is_kept)
    return wider


def evaluate(
    task: Task,
    formula: Formula,
    states: np.ndarray,
    actions: np.ndarray | None = None,
    starts: np.ndarray | None = None,
) -> np.ndarray:
    """The formula's value in each row."""
    name, taken = "value", {name.casefold() for name in task.variables.names}
    while name in taken:
        name += "_"
    return extend(task.with_lets([Let(name, formula)]), states, actions, starts)[:, -1].copy()


def _traced(
    program: Program,
    states: np.ndarray,
    actions: np.ndarray | None,
    starts: np.ndarray | None,
    flags: np.ndarray | None,
    strict: bool,
) -> Trace:
    task, count, ends = program.task, len(states), program.ends
    parts = len(task.actions.parts)
    given = [
        _table("states", states, float, (count, len(task.features))),
        _table("actions", actions, float, (count, parts)),
        _table("starts", starts, bool, (count,)),
        _table("flags", flags, bool, (count, task.actions.n_flags)),
    ]
    result = Trace(np.full((count, len(task.variables)), np.nan), np.full(count, -1), np.full((count, parts), np.nan))
    places = program.flags.start, program.rule, program.outputs.start, program.cells.start, program.cells.stop
    frame = Frame(program).values
    row, status = _run(program.code, program.numbers, frame, (ends.sense, ends.settle), places, *given, *result, strict)
    if status:
        raise program.fault(status, frame, f"in row {row + 1:,}")
    return result


def _table(name: str, values: np.ndarray | None, dtype: type, shape: tuple[int, ...]) -> np.ndarray:
    """With no values, it has no rows."""
    if values is None:
        return np.zeros((0, *shape[1:]), dtype)
    if np.shape(values) != shape:
        raise ValueError(f"{name} has shape {np.shape(values)} instead of {shape}")
    return np.require(values, dtype, ["C", "W"])


@kernel(_nrt=False)
def _run(
    code: np.ndarray,
    numbers: np.ndarray,
    frame: np.ndarray,
    ends: tuple[int, int],
    places: tuple[int, int, int, int, int],
    states: np.ndarray,
    taken: np.ndarray,
    starts: np.ndarray,
    flags: np.ndarray,
    variables: np.ndarray,
    rules: np.ndarray,
    actions: np.ndarray,
    strict: bool,
) -> tuple[int, int]:
    """If `strict`, it stops at the first row whose LET lines fail, and gives that row and its status."""
    sensed, settled = ends
    first_flag, rule, first_output, first_cell, last_cell = places
    given, opening = states.shape[1], np.int64(len(flags) > 0)
    for row in range(len(states)):
        if len(starts) and starts[row]:
            for cell in range(first_cell, last_cell):
                frame[cell] = 0.0
        for column in range(given):
            frame[column] = states[row, column]
        for flag in range(flags.shape[1] * opening):
            frame[first_flag + flag] = flags[row, flag]
        status = execute(code, numbers, frame, opening, sensed, given)
        if status and strict:
            return row, status
        if status:
            continue
        for column in range(variables.shape[1]):
            variables[row, column] = frame[column]
        has_decided = not strict and execute(code, numbers, frame, sensed, settled, given) == 0
        if has_decided:
            rules[row] = max(int(frame[rule]) - 1, -1)
        for part in range(actions.shape[1]):
            if has_decided:
                actions[row, part] = frame[first_output + part]
            if len(taken):
                frame[first_output + part] = taken[row, part]
        if has_decided or len(taken):
            execute(code, numbers, frame, settled, len(code), given)
    return 0, 0
