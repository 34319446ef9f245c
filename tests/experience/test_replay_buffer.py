import numpy as np

import resonant
from resonant.experience.replay_buffer import ReplayBuffer
from resonant.experience.transitions import Transition


def test_episodes_come_back_whole_from_a_ring_that_has_wrapped():
    buffer, both = ReplayBuffer(resonant.Falcon("CartPole-v1").task, 6), np.ones(2, bool)
    for step in range(7):  # episodes end after steps 2 and 4, and the last is under way
        allowed = np.array([False, True]) if step == 3 else both
        state, after = np.full(4, float(step)), np.full(4, step + 1.0)
        buffer.add(Transition(state, allowed, step % 2, 10.0 * step, after, both, step == 4, step == 2))
    ended, unfinished = buffer.episodes(100)
    assert (ended.actions, ended.rewards, unfinished.rewards) == ([1, 0], [30, 40], [50, 60])
    assert [state[0] for state in ended.states] == [3, 4] and ended.last.terminated and not unfinished.last.is_last
    assert ended.masks[0].tolist() == [False, True] and ended.masks[1] is None
