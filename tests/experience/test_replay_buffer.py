"""The replay buffer's rows, against ones laid out by hand."""

import numpy as np
from gymnasium.spaces import Discrete

from resonant.experience.replay_buffer import ACTED, CUT, TERMINATED, TRUNCATED, ReplayBuffer
from resonant.experience.transitions import Transition
from resonant.spaces.task import Task


def test_rows_tell_what_follows_on_from_what_and_wrap_around():
    buffer, anything = ReplayBuffer(Task.from_spaces(Discrete(20), Discrete(2)), 9), np.ones(2, bool)

    def add(state, terminated=False, truncated=False):
        before, after = np.array([[state], [state + 1]], float)
        buffer.add(Transition(before, anything, 1, -state, after, anything, terminated, truncated))

    add(0)
    add(1, terminated=True)
    add(5)
    buffer.cut()
    add(10, truncated=True)
    assert buffer.written().states.ravel().tolist() == [0, 1, 2, 5, 6, 10, 11]
    assert buffer.written().status.tolist() == [ACTED, ACTED, TERMINATED, ACTED, CUT, ACTED, TRUNCATED]
    add(15)
    add(16)
    assert (buffer.first, buffer.last) == (1, 9)
    assert (buffer.rows.states[0, 0], buffer.rows.status[0], buffer.rows.rewards[8]) == (17, CUT, -16)
