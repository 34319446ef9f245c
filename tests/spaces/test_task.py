import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from resonant.spaces.names import KNOWN_NAMES
from resonant.spaces.source import Source
from resonant.spaces.task import Task
from toy_tasks import Noise

TWO = Discrete(2)


def test_nested_features_are_named_after_keys_and_read_in_order():
    space = Dict(arm=Dict(angle=Box(0, 1, (2,)), grip=TWO), mode=Tuple((Discrete(3, start=4), MultiBinary(1))))
    features = Task.from_spaces(space, TWO).features
    assert features.names == ("arm_angle_0", "arm_angle_1", "arm_grip", "mode_0", "mode_1")
    assert features.encode({"mode": (6, [1]), "arm": {"grip": 0, "angle": [0.5, 7]}}).tolist() == [0.5, 7, 0, 6, 1]
    with pytest.raises(ValueError, match="mode_0 is 3, but must be from 4 to 6"):
        features.encode({"mode": (3, [1]), "arm": {"grip": 0, "angle": [0.5, 7]}})
    with pytest.raises(ValueError, match="no part 'grip'"):
        features.encode({"mode": (4, [1]), "arm": {"grasp": 0, "angle": [0.5, 7]}})


def test_taxi_is_read_as_its_own_decoder_reads_it():
    env = gymnasium.make("Taxi-v4")
    features = Task.from_env(env).features
    expected = [list(env.unwrapped.decode(state)) for state in range(500)]
    assert [features.encode(state).tolist() for state in range(500)] == expected
    assert features.encode_batch(np.arange(500)).tolist() == expected
    with pytest.raises(ValueError, match="row is 5"):
        features.encode(500)


@pytest.mark.parametrize("name", [name for name in KNOWN_NAMES if "Lunar" not in name])
def test_every_known_task_gets_its_names(name):
    newest = max(key for key in gymnasium.registry if key.startswith(f"{name}-v"))
    task = Task.from_env(gymnasium.make(newest))
    assert task.features.names == tuple(KNOWN_NAMES[name].features)
    assert KNOWN_NAMES[name].actions[-1] in task.actions.names[-1]


def test_a_wrapper_that_changes_the_features_loses_their_names_and_its_source():
    env = gymnasium.wrappers.TimeAwareObservation(gymnasium.make("CartPole-v1"))
    task = Task.from_env(env)
    assert task.features.names[0] == "x0" and task.actions.names == ("push_left", "push_right")
    assert Source.of(env) is None
    assert Source.of(gymnasium.make("CartPole-v1", max_episode_steps=9)).make().spec.max_episode_steps == 9


@pytest.mark.parametrize(
    ("observations", "actions", "reason"),
    [
        (Box(0, 255, (96, 96, 3), np.uint8), TWO, "far too large"),
        (spaces.Text(5), TWO, "Text space"),
        (Dict(a=spaces.Sequence(TWO)), TWO, "Sequence space"),
        (Discrete(10**12), TWO, "split it"),
        (TWO, Box(-np.inf, np.inf, (1,)), "no usable bounds"),
        (TWO, Box(-1, 1, (17,)), "limit is 1,024"),
        (TWO, Discrete(10**6), "limit is 1,024"),
    ],
)
def test_unfit_spaces_are_refused_with_the_reason(observations, actions, reason):
    with pytest.raises(ValueError, match=reason):
        Task.from_spaces(observations, actions)


def test_continuous_actions_are_named_levels():
    space = Box(np.float32([-1, 0]), np.float32([1, 1]))
    actions = Task.from_spaces(TWO, space, action_names=["steer", "throttle"], action_levels=3).actions
    assert actions.names[1] == "steer = -1 AND throttle = 0.5"
    assert actions.decode(1).tolist() == [-1, 0.5]
    assert actions.encode([-0.8, 0.6]) == 1


def test_a_mask_may_be_given_part_by_part():
    actions = Task.from_spaces(TWO, MultiDiscrete([2, 3])).actions
    joint = [False, False, False, True, False, True]
    assert actions.mask(([0, 1], [1, 0, 1])).tolist() == actions.mask([0, 1, 1, 0, 1]).tolist() == joint
    assert actions.mask(joint).tolist() == joint


def test_a_bad_row_of_a_batch_is_named():
    features = Task.from_spaces(Tuple((Box(0, 1, (1,)), TWO)), TWO).features
    with pytest.raises(ValueError, match="x0 is nan"):
        features.encode_batch(([[0], [np.nan]], [0, 1]))
    with pytest.raises(ValueError, match=r"x1 is 0\.5"):
        features.encode_batch(([[0], [0]], [0, 0.5]))


@pytest.mark.parametrize(
    ("observations", "actions", "difference"),
    [
        (Box(0, 1, (3,)), Box(-1, 1, (1,)), "3 features"),
        (MultiBinary(2), Box(-1, 1, (1,)), "the values 0 to 1"),
        (Box(0, 1, (2, 1)), Box(-1, 1, (1,)), "arranged"),
        (Box(0, 1, (2,)), Box(-2, 2, (1,)), "from -2 to 2, not -1 to 1"),
        (Box(0, 1, (2,)), TWO, "action"),
    ],
)
def test_another_environment_says_what_differs(observations, actions, difference):
    with pytest.raises(ValueError, match=difference):
        Task.from_spaces(Box(0, 1, (2,)), Box(-1, 1, (1,))).bind(Noise(observations, actions))


@pytest.mark.parametrize(("names", "reason"), [(["a"], "2 names"), (["a", "A"], "letter case"), (["a", " "], "text")])
def test_bad_names_are_refused(names, reason):
    with pytest.raises(ValueError, match=reason):
        Task.from_spaces(MultiBinary(2), TWO, feature_names=names)
