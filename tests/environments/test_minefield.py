import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from resonant.environments.minefield import FREE, MINE, Minefield

NORTH, NORTH_EAST = 0, 1


def staged(vehicle, heading, target, mines=(), **keywords):
    """A 6 x 6 field laid out by hand, with rows and columns counted from 1."""
    env = Minefield(size=6, mines=0, **keywords)
    env.reset(seed=0)
    env._field[1:-1, 1:-1] = FREE
    for mine in mines:
        env._field[mine] = MINE
    env._pose[:] = (*vehicle, heading, *target)
    return env


@pytest.mark.parametrize("mode", [None, "ansi", "rgb_array"])
def test_passes_gymnasiums_checks(mode):
    env = Minefield(render_mode=mode)
    check_env(env, skip_render_check=mode is None)


def test_senses_as_worked_out_by_hand():
    env = staged((5, 3), NORTH, target=(6, 6), mines=[(3, 3), (2, 5)])
    observation, reward, terminated, truncated, info = env.step(2)
    assert observation["sonar"] == pytest.approx([1 / 3, 1 / 3, 1, 1 / 2, 1 / 4])
    assert observation["bearing"] == 3
    assert (reward, terminated, truncated, info["is_success"]) == (0, False, False, False)
    assert info["action_mask"].tolist() == [1] * 5, "the mask must not give mines away"
    assert env.step(2)[1:3] == (0, True)


def test_reaching_the_target_pays_one():
    _, reward, terminated, _, info = staged((3, 3), NORTH, target=(2, 4)).step(3)
    assert (reward, terminated, info["is_success"]) == (1, True, True)


def test_immediate_reward_falls_with_distance():
    assert staged((6, 1), NORTH, target=(2, 3), reward="immediate").step(2)[1] == 1 / 4
    assert staged((6, 1), NORTH, target=(2, 3), mines=[(5, 1)], reward="immediate").step(2)[1] == 0


def test_a_move_off_the_field_is_masked_and_only_turns():
    env = staged((2, 3), NORTH, target=(6, 6))
    assert env.step(2)[4]["action_mask"].tolist() == [1, 0, 0, 0, 1]
    env.step(3)
    assert env._pose[:3].tolist() == [1, 3, NORTH_EAST]


def test_a_corner_leaves_a_way_out():
    assert staged((2, 5), NORTH_EAST, target=(6, 1)).step(2)[4]["action_mask"].all()


def test_time_runs_out_after_thirty_steps():
    env = staged((3, 3), NORTH, target=(6, 6))
    assert [env.step(4)[3] for _ in range(30)] == [False] * 29 + [True]


def test_random_play_meets_the_target_first_a_little_less_often_than_one_time_in_eleven():
    env, random, wins = Minefield(), np.random.default_rng(0), 0
    env.reset(seed=0)
    for _ in range(2000):
        (_, info), done = env.reset(), False
        assert (env._field == MINE).sum() == 10
        while not done:
            moves = np.flatnonzero(info["action_mask"])
            _, _, terminated, truncated, info = env.step(moves[random.integers(len(moves))])
            done = terminated or truncated
        wins += info["is_success"]
    assert 0.055 < wins / 2000 < 1 / 11  # ten mines and one target; some walks meet none of them


def test_text_shows_the_field():
    env = staged((5, 3), NORTH, target=(1, 6), mines=[(2, 2)], render_mode="ansi")
    env.step(3)
    assert env.render().replace(" ", "").split() == [".....T", ".*....", "......", "...↗..", "..o...", "......"]


@pytest.mark.parametrize("keywords", [{"size": 1}, {"size": 2.5}, {"mines": 255}, {"reward": "soon"}])
def test_bad_keywords_are_named(keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        Minefield(**keywords)
