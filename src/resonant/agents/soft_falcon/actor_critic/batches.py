"""Drawing a minibatch of multi-step returns from the replay buffer, in pairs that met the same luck."""

from typing import NamedTuple

import numpy as np
from numpy import float32

from resonant.agents.soft_falcon.actor_critic.episodes import Notes
from resonant.agents.soft_falcon.actor_critic.outputs import scaled
from resonant.compiled import uniform
from resonant.experience.replay_buffer import ACTED, TERMINATED, TRUNCATED, Rows
from resonant.networks.mixture.inputs import encode
from resonant.networks.mixture.passes import loops

PAIRS = 32  # for the same CPU time, many small batches teach more than a few large ones
SIZE = 2 * PAIRS  # sample b is paired with sample PAIRS + b
TRACE, LONGEST_RETURN = 0.92, 24  # the chance that a return takes in one more step, and the most steps

STATUS = np.dtype(
    [
        ("first", np.int64),  # with `last`, the numbers of the rows to learn from
        ("last", np.int64),
        ("time_limit", np.int64),
        ("updates", np.int64),
        ("discount", float),
        ("pace", float),  # the share of their first size that steps and the price of noise still have
        ("tolerance", float),  # returns run on until their actions fall short of the actor's by this many spreads
        ("bad_reward", float),  # an episode that ends with less than this has failed
        ("failure", float),  # and is taken to be worth this at most
        ("unit", float),  # the reward that the critic counts as 1; all below are in this unit
        ("level", float),  # added to the critic's output
        ("mean_value", float),  # of that output
        ("variance", float),  # of the returns, without the luck that twins share
        ("spread", float),  # likewise, their mean absolute deviation, which a few failures do not swamp
        ("own_error", float),  # the mean square of the half difference between twins' errors
        ("shared_error", float),  # and of their mean
        ("error", float),  # the mean square of the errors learnt from
        ("trace", float),  # the mean of `Notes.traces`
    ]
)


class Batch(NamedTuple):
    """A point is a column of the critic's inputs: the actor's, then how near the time limit is, then the action."""

    points: np.ndarray
    next_points: np.ndarray  # where each return stops; their actions are left to be filled in
    next_rows: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray  # of the value at the next point
    are_twins: np.ndarray  # for each pair


def new_batch(inputs: int) -> Batch:
    points = np.zeros((2, inputs, SIZE), float32)
    return Batch(points[0], points[1], np.zeros(SIZE, np.int64), np.zeros(SIZE), np.zeros(SIZE), np.zeros(PAIRS, bool))


@loops
def draw_batch(
    rows: Rows,
    notes: Notes,
    inputs: np.ndarray,
    table: np.ndarray,
    status: np.ndarray,
    stream: np.ndarray,
    batch: Batch,
) -> None:
    capacity = len(rows.status)
    for pair in range(PAIRS):
        one = _draw_row(rows, status, stream)
        other = notes.twins[one] % capacity
        are_twins = batch.are_twins[pair] = notes.twins[one] >= status[0]["first"] and rows.status[other] == ACTED
        if not are_twins:
            other = _draw_row(rows, status, stream)
        # Twins' returns take in the same steps, or their luck would not cancel.
        draw = uniform(stream)
        for side in range(2):
            row, partner = (other, one) if side else (one, other)
            steps = _steps(rows, notes, row, partner if are_twins else row, draw)
            _fill(rows, notes, inputs, table, status, batch, side * PAIRS + pair, row, steps)


@loops
def _draw_row(rows: Rows, status: np.ndarray, stream: np.ndarray) -> int:
    """Half of the draws fall in the newest quarter, which is most like what the actor now does."""
    first, last = status[0]["first"], status[0]["last"]
    while True:
        row = (last - 1 - int((last - first) * uniform(stream) ** 2)) % len(rows.status)
        if rows.status[row] == ACTED:
            return row


@loops
def _steps(rows: Rows, notes: Notes, row: int, partner: int, draw: float) -> int:
    """A random length, so that on average the target is Peng's Q(lambda), cut short at actions that cost much."""
    chance = 1.0
    for steps in range(1, LONGEST_RETURN):
        row, partner = _after(rows, row), _after(rows, partner) if rows.status[partner] == ACTED else partner
        chance *= TRACE * min(notes.traces[row], notes.traces[partner if rows.status[partner] == ACTED else row])
        if rows.status[row] != ACTED or chance < draw:
            return steps
    return LONGEST_RETURN


@loops
def _after(rows: Rows, row: int) -> int:
    return row + 1 if row + 1 < len(rows.status) else 0


@loops
def _fill(
    rows: Rows,
    notes: Notes,
    inputs: np.ndarray,
    table: np.ndarray,
    status: np.ndarray,
    batch: Batch,
    b: int,
    row: int,
    steps: int,
) -> None:
    now, time_input, clock = status[0], 1 + len(inputs), notes.clocks[row]
    encode(inputs, rows.states[row], batch.points, b)
    batch.points[time_input, b] = _urgency(status, clock)
    for output in range(len(table)):
        batch.points[time_input + 1 + output, b] = scaled(table, output, rows.actions[row, table[output]["part"]])

    start, total, reward, discount = notes.starts[row], 0.0, 0.0, 1.0
    for _ in range(steps):
        reward = rows.rewards[row]
        total += discount * reward
        discount *= now["discount"]
        row, clock = _after(rows, row), clock + 1
    total /= now["unit"]

    is_terminated = rows.status[row] == TERMINATED
    is_out_of_time = clock == now["time_limit"] and (is_terminated or rows.status[row] == TRUNCATED)
    if is_out_of_time:  # worth an average state, so that values do not all slope towards the limit
        total += discount * (now["level"] + now["mean_value"])
    elif is_terminated and reward < now["bad_reward"]:  # or failing at once would be a way to escape costs
        total += discount / max(now["discount"], 1e-9) * min(now["failure"] - min(reward, 0.0), 0.0) / now["unit"]
    if is_out_of_time or is_terminated:
        discount = 0.0
        if start >= now["first"]:  # the actor learns at the next points, and no return stops at a first state
            row, clock = start % len(rows.status), 0
    batch.returns[b], batch.discounts[b], batch.next_rows[b] = total, discount, row
    encode(inputs, rows.states[row], batch.next_points, b)
    batch.next_points[time_input, b] = _urgency(status, clock)


@loops
def _urgency(status: np.ndarray, clock: int) -> float:
    """Nothing until the time limit comes within the horizon, and 2 there."""
    left = status[0]["time_limit"] - clock
    return 2 * np.exp(max((status[0]["discount"] - 1) * left, -20.0)) if status[0]["time_limit"] else 0.0
