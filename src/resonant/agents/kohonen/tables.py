"""The records that the agent's kernels share, with the range that each saved field may hold."""

from collections.abc import Mapping

import numpy as np

from resonant.compiled import kernel
from resonant.networks.kohonen.areas import MAX_RADIUS
from resonant.storage.arrays import Arrays

# No kernel here allocates, so none needs to count references; those that only kernels call compile faster still.
outer = kernel(_nrt=False)
inner = kernel(_nrt=False, no_cpython_wrapper=True)

HUGE = 1e200
Fields = Mapping[str, tuple[type, float, float]]

# One state of the actor and the critic: a cell of the quantiser.
CELL_FIELDS: Fields = {
    "value": (np.float64, -HUGE, HUGE),  # the critic's V(s)
    "variance": (np.float64, 0, HUGE),  # of its errors
    "visits": (np.int64, 0, 2**61),
    "experience": (np.float64, 0, HUGE),  # visits, with those that come together counted as fewer
    "pace": (np.float64, 0, HUGE),  # usual visits in one stretch
    "child": (np.int32, 0, 2**30),  # once split: the cell up to the threshold; the next is the one above it
    "feature": (np.int32, 0, 2**30),
    "threshold": (np.float64, -HUGE, HUGE),
}
# A cell and an action.
PAIR_FIELDS: Fields = {
    "radius": (np.float32, 0, MAX_RADIUS),  # of its area; below 1 it has none
    "worth": (np.float32, -3e38, 3e38),  # the advantage over V(s); in the published method, Q itself
    "tries": (np.float32, 0, 3e38),
}
# A running mean and variance.
TALLY_FIELDS: Fields = {
    "count": (np.int64, 0, 2**30),
    "mean": (np.float64, -HUGE, HUGE),
    "variance": (np.float64, 0, HUGE),
}
# An inserted rule.
TRUST_FIELDS: Fields = {
    "uses": (np.int64, 0, 2**61),
    "dissent": (np.float64, 0, 1),  # the share of recent unaided steps that went against it
    "overruled": (np.bool_, 0, 1),
}
# The whole run.
RUN_FIELDS: Fields = {
    "cells": (np.int64, 0, 2**30),
    "splits": (np.int64, 0, 2**30),
    "unaided": (np.bool_, 0, 1),  # this episode sets all advice aside
    "credit": (np.float64, 0, 1),  # towards the next one that does
    "first_value": (np.float64, -HUGE, HUGE),  # of a state never met
    "variance": (np.float64, 0, HUGE),  # of errors in all cells
    "episodes": (np.int64, 0, 2**61),
    "best": (np.float64, -HUGE, HUGE),  # returns of episodes
    "worst": (np.float64, -HUGE, HUGE),
    "recent": (np.float64, -HUGE, HUGE),
    "shortfall": (np.float64, 0, 1),  # where recent returns lie, from the best (0) to the worst (1)
}
RUN_SETTINGS = ("discount", "trace_decay", "critic_rate", "actor_rate", "exploration", "growth", "shrinkage")


def _record(fields: Fields, **unsaved: type) -> np.dtype:
    return np.dtype([*((name, kind) for name, (kind, _, _) in fields.items()), *unsaved.items()], align=True)


CELL = _record(CELL_FIELDS, fresh_visits=np.int64)
PAIR = _record(PAIR_FIELDS)
TALLY = _record(TALLY_FIELDS)
TRUST = _record(TRUST_FIELDS, action=np.int64)
RUN = _record(RUN_FIELDS, published=np.bool_, max_splits=np.int64, **dict.fromkeys(RUN_SETTINGS, np.float64))


def columns(name: str, table: np.ndarray, fields: Fields) -> dict[str, np.ndarray]:
    """The table as one plain array for each field."""
    return {f"{name}.{field}": table[field] for field in fields}


def fill(name: str, table: np.ndarray, fields: Fields, arrays: Arrays) -> None:
    """Undo `columns`, checking each one."""
    for field, (kind, low, high) in fields.items():
        table[field] = arrays.take(f"{name}.{field}", kind, table.shape, low, high)


def lengthened(table: np.ndarray, rows: int) -> np.ndarray:
    """The table with blank rows added. They take no memory until they are written to."""
    longer = np.zeros((rows, *table.shape[1:]), table.dtype)
    longer[: len(table)] = table
    return longer
