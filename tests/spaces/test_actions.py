import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from resonant.rules.records import read_task, task_record
from resonant.spaces.task import Task

TWO = Discrete(2)


def bits(*values):
    return np.array(values, np.int8)


def actions_of(space, levels=None, **more):
    return Task.from_spaces(TWO, space, action_levels=levels, **more).actions


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (Discrete(3, start=4), bits(1, 0, 1)),
        (MultiBinary(1), bits(1)),
        (MultiBinary(2), bits(0, 2)),
        (MultiBinary((2, 2)), bits([2, 1], [0, 2])),
        (MultiDiscrete([3]), (bits(0, 1, 1),)),
        (MultiDiscrete([2, 2]), (bits(0, 1), bits(1, 1))),
        (MultiDiscrete([[2, 3], [2, 2]]), ((bits(1, 1), bits(1, 0, 1)), (bits(0, 1), bits(1, 0)))),
        (Tuple((Discrete(3), TWO)), (bits(0, 1, 1), None)),
        (Tuple((MultiBinary(2), MultiDiscrete([2, 3]))), (bits(2, 1), (bits(1, 0), bits(0, 1, 1)))),
        (Dict(a=Discrete(3), b=Tuple((TWO, TWO))), {"b": (None, bits(0, 1)), "a": bits(1, 1, 0)}),
    ],
)
def test_a_mask_allows_just_what_gymnasium_samples_with_it(space, mask):
    actions = actions_of(space)
    space.seed(0)
    sampled = sorted({actions.encode(space.sample(mask)) for _ in range(100)})
    assert np.flatnonzero(actions.mask(mask)).tolist() == sampled
    assert actions.mask(mask, (5,)).tolist() == [actions.mask(mask).tolist()] * 5


@pytest.mark.parametrize("mask", [[1, 0], [0, -np.inf, 0], [1, np.nan, 0], ["1", "0", "1"], [[1, 0, 1]] * 2, {"a": 1}])
def test_a_mask_that_does_not_fit_is_refused(mask):
    with pytest.raises(ValueError, match="mask"):
        actions_of(Discrete(3)).mask(mask)


def test_many_parts_cost_their_sum():
    actions = actions_of(MultiDiscrete([64] * 10), continuous=True)
    assert (actions.is_enumerated, actions.n_flags) == (False, 640)
    assert actions.decode(actions.encode(np.arange(10))).tolist() == list(range(10))
    flags = actions.mask(tuple(np.eye(64, dtype=np.int8)[:10]))
    assert np.flatnonzero(flags).tolist() == list(range(0, 640, 65))


def test_levels_may_be_listed_and_coarsen_whole_numbers():
    assert actions_of(Box(0, 5000, (2,), np.int64), 3).levels == ((0, 2500, 5000),) * 2
    assert actions_of(Box(0, 2, (1,), np.int64), 9).levels == ((0, 1, 2),)
    assert actions_of(Box(-2, 2, (2,)), [1, -0.5]).levels == ((-0.5, 1),) * 2
    assert actions_of(Box(-2, 2, (2,)), [[0], [1, 2]]).levels == ((0,), (1, 2))
    assert actions_of(Box(-2, 2, (2,)), {"action1": 3}, continuous=True).levels == ((), (-2, 0, 2))
    for levels, complaint in ([0, 3], "runs from -2 to 2"), ({"acton0": 3}, "did you mean"), ([], "0 values"):
        with pytest.raises(ValueError, match=complaint):
            actions_of(Box(-2, 2, (2,)), levels)


def test_a_narrow_float64_range_has_even_levels_that_can_be_saved():
    task = Task.from_spaces(TWO, Box(1000.0001, 1000.0004, (1,), np.float64))
    expected = np.linspace(1000.0001, 1000.0004, 5)
    assert np.allclose(read_task(task_record(task)).actions.levels[0], expected, rtol=0, atol=1e-9)


def test_a_batch_of_tuples_is_read_by_rows_or_by_columns_as_it_is_given():
    features = Task.from_spaces(Tuple((Discrete(5), Discrete(5))), TWO).features
    rows = [(0, 1), (4, 0), (3, 3), (4, 4)]
    for batch in rows, np.array(rows), tuple(np.array(rows).T), rows[:2]:
        assert features.is_batch(batch)
        states = features.encode_batch(batch).tolist()
        assert states == [list(row) for row in rows[: len(states)]] and len(states) in (4, len(batch))
    assert not features.is_batch([0, 1])
    with pytest.raises(ValueError, match="two ways"):
        features.encode_batch([[0, 1], [4, 0]])
