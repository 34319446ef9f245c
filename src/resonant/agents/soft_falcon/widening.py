"""Giving what has been learnt the new LET names of a task, as further features."""

from collections.abc import Iterator

import numpy as np

from resonant.experience.replay_buffer import ACTED, TERMINATED, TRUNCATED, ReplayBuffer, Rows
from resonant.experience.transitions import Transition
from resonant.networks.soft_art import SoftART
from resonant.networks.soft_art.forward import NUMBER, RANGE
from resonant.rules.columns import widened
from resonant.spaces.task import Task


def refill(buffer: ReplayBuffer, old: ReplayBuffer, task: Task) -> np.ndarray:
    """Move the old rows into an empty buffer for the wider task. Returns their states, oldest first."""
    buffer.last = old.last
    numbers = np.arange(buffer.first, buffer.last + 1)
    rows = Rows(*(column[numbers % old.capacity] for column in old.rows))
    starts = np.roll(rows.status != ACTED, 1)
    states = widened(task, rows.states, task.actions.values(rows.actions), starts)
    for column, values in zip(buffer.rows, rows._replace(states=states), strict=True):
        column[numbers % buffer.capacity] = values
    return states


def transitions(buffer: ReplayBuffer) -> Iterator[Transition]:
    rows = buffer.rows
    for number in range(buffer.first, buffer.last):
        row, after = number % buffer.capacity, (number + 1) % buffer.capacity
        if rows.status[row] == ACTED:
            step = rows.states[row], rows.allowed[row], int(rows.actions[row]), float(rows.rewards[row])
            ends = bool(rows.status[after] == TERMINATED), bool(rows.status[after] == TRUNCATED)
            yield Transition(*step, rows.states[after], rows.allowed[after], *ends, int(rows.origins[row]))


def wider_weights(old: SoftART, new: SoftART, states: np.ndarray) -> dict[str, np.ndarray]:
    """The old network's arrays in the new one's shape. All categories treat a new input alike, so outputs stay."""
    arrays = {name: saved.array for name, saved in old.saved().items()}
    count, added = len(old.averaged.inputs), new.averaged.inputs[len(old.averaged.inputs) :].copy()
    for each in added[added["kind"] == NUMBER]["feature"] if len(states) else ():
        low, high = states[:, each].min(), states[:, each].max()
        added[["low", "high", "scale"]][added["feature"] == each] = low, high, 1 / (high - low) if high > low else 0
    for field in RANGE:
        arrays[f"network.{field}"] = np.append(arrays[f"network.{field}"], added[field])
    blank = {"means": 0, "variances": 0.1, "templates": 0, "attention": 1}  # as for points spread evenly
    for name, array in arrays.items():
        if (kind := name.rpartition(".")[2]) in blank:
            arrays[name] = np.pad(array, ((0, 0), (0, len(added))), constant_values=blank[kind])
        elif kind == "planes":
            planes = array.reshape(len(array), -1, count + 1)
            arrays[name] = np.insert(planes, [count] * len(added), 0, axis=2).reshape(len(array), -1)
    return arrays
