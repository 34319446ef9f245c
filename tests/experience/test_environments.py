"""A score comes from the very task that was trained on."""

import copy
import gc

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import SyncVectorEnv

import resonant
from resonant.evaluation import threshold
from resonant.spaces.source import Source
from toy_tasks import Doors

BALANCE = "IF pole_velocity > 0 THEN push_right\nELSE push_left"


def returns(policy, env=None):
    return resonant.evaluate(policy, env, episodes=3, seed=0).returns.tolist()


def reopened(agent, folder):
    agent.save(folder / "model")
    return resonant.load(folder / "model")


@pytest.mark.parametrize(("attribute", "value"), [("force_mag", -10), ("x_threshold", 0.5)])
@pytest.mark.parametrize("is_handed_out", [False, True])
def test_a_changed_environment_is_the_one_scored_or_else_asked_for(attribute, value, is_handed_out, tmp_path):
    agent = resonant.Falcon("CartPole-v1" if is_handed_out else gymnasium.make("CartPole-v1"), seed=0)
    setattr(agent.env.unwrapped, attribute, value)
    agent.insert_rules(BALANCE).learn(20)
    assert returns(agent) == returns(copy.deepcopy(agent)) == returns(agent, agent.env) != returns(agent, "CartPole-v1")
    assert returns(resonant.RuleList.parse(BALANCE, agent.env)) == returns(agent)
    assert "TASK" not in str(resonant.RuleList.parse(BALANCE, agent.env))
    with pytest.raises(ValueError, match=r"may differ.*env="):
        returns(reopened(agent, tmp_path))


def test_a_change_that_is_no_plain_number_is_noticed_too(tmp_path):
    env = gymnasium.make("CliffWalking-v1")
    env.unwrapped.P = {state: dict(enumerate(reversed(ways.values()))) for state, ways in env.unwrapped.P.items()}
    with pytest.raises(ValueError, match="may differ"):
        reopened(resonant.Falcon(env, seed=0).learn(100), tmp_path).learn(1)


@pytest.mark.parametrize("task", ["CartPole-v1", "Taxi-v4", "Pendulum-v1", "resonant/Minefield-v0"])
def test_an_unchanged_environment_is_made_again(task, tmp_path):
    agent = resonant.Falcon(gymnasium.make(task), seed=0).learn(250)
    assert returns(reopened(reopened(agent, tmp_path).learn(0), tmp_path)) == returns(agent)


class Device(Doors):
    """It can be open only once at a time."""

    is_open = False

    def __init__(self):
        super().__init__()
        if Device.is_open:
            raise OSError("the port is busy")
        Device.is_open = True

    def close(self):
        Device.is_open = False


gymnasium.register("Device-v0", entry_point=Device, reward_threshold=0.9)


@pytest.mark.parametrize("make", [lambda: "Device-v0", lambda: gymnasium.make("Device-v0")])
def test_an_environment_that_opens_only_once_serves_for_everything(make):
    Device.is_open = False
    agent, ending = resonant.train(resonant.Falcon(env := make(), seed=0))
    assert ending == "solved" and returns(agent) == [1, 1, 1]
    assert agent.compact(3, steps=3000).score.mean == 1
    del agent
    gc.collect()
    assert Device.is_open == (not isinstance(env, str))  # we close only what we made


def test_the_users_cap_holds_in_scores_and_never_counts_as_solved(tmp_path):
    agent = resonant.Falcon("MountainCar-v0", seed=0, max_episode_steps=100)
    assert returns(reopened(agent, tmp_path)) == [-100] * 3
    assert resonant.evaluate(agent, episodes=1).outline == "100 steps long, 100% cut short by our cap"
    assert threshold(agent.task, agent.pause()) is None
    assert returns(resonant.RuleList.parse(str(resonant.RuleList.parse("ELSE coast", agent.task)))) == [-100] * 3


def test_registered_keywords_and_a_missing_version_are_no_changes():
    agent = resonant.Falcon(gymnasium.make("FrozenLake-v1"))
    assert threshold(agent.task, agent.env) == 0.7
    agent = resonant.Falcon(gymnasium.make("FrozenLake-v1", is_slippery=False))
    assert threshold(agent.task, agent.env) is None
    with pytest.warns(UserWarning, match="latest versioned"):
        assert resonant.Falcon("CartPole").task.source == Source("CartPole-v1")


def test_a_word_for_a_flag_is_read_or_refused():
    assert len(Source("FrozenLake-v1", {"is_slippery": "No"}).make().unwrapped.P[0][0]) == 1
    with pytest.raises(ValueError, match="true or false"):
        Source("FrozenLake-v1", {"is_slippery": "rarely"}).make()


def test_the_best_agent_keeps_an_unregistered_environment():
    agent = resonant.Falcon(env := Doors(), seed=0)
    assert resonant.train(agent, progress=lambda progress: progress.best is None).agent.env is env


def test_names_that_look_like_the_default_ones_are_only_names():
    agent = resonant.Falcon(gymnasium.make("CartPole-v1").unwrapped, feature_names=["x1", "x2", "x3", "x4"])
    agent.env.spec = None
    assert len(returns(agent.learn(10))) == 3


class Doubled(gymnasium.Wrapper):
    def reset(self, **keywords):
        return 2 * self.env.reset(**keywords)[0], {}


class Speedometer(gymnasium.Wrapper):
    """It scales only the velocity, which starts at 0."""

    def reset(self, **keywords):
        return self.env.reset(**keywords)[0] * np.float32([1, 100]), {}


class Listener(gymnasium.Wrapper):
    def reset(self, **keywords):
        return self.env.reset(**keywords)


@pytest.mark.parametrize(
    ("wrap", "name"),
    [
        (wrappers.NormalizeObservation, "x0"),
        (Doubled, "x0"),
        (Speedometer, "x0"),
        (Listener, "position"),
        (lambda env: wrappers.vector.RecordEpisodeStatistics(SyncVectorEnv([lambda: env])), "position"),
        (lambda env: SyncVectorEnv([lambda: env, lambda: Doubled(env)]), "x0"),
        (lambda env: wrappers.TransformObservation(env, np.negative, None), "x0"),
        (wrappers.NormalizeReward, "position"),
        (gymnasium.Wrapper, "position"),
    ],
)
def test_the_usual_names_apply_only_to_unchanged_observations(wrap, name):
    assert resonant.Falcon(wrap(gymnasium.make("MountainCar-v0"))).task.features.names[0] == name


def test_no_rules_are_made_in_units_that_drift():
    agent = resonant.Falcon(env := wrappers.NormalizeObservation(gymnasium.make("MountainCar-v0")), seed=0).learn(50)
    for make_rules in (agent.rules, agent.compact, lambda: resonant.RuleList.parse("ELSE 0", env)):
        with pytest.raises(ValueError, match="NormalizeObservation keeps changing"):
            make_rules()
    env.update_running_mean = False
    assert len(agent.rules())


def test_drifting_units_are_found_within_a_vector_in_a_saved_model_and_in_a_new_environment(tmp_path):
    def drifting():
        return wrappers.NormalizeObservation(gymnasium.make("MountainCar-v0"))

    saved = reopened(resonant.Falcon(drifting()).learn(50), tmp_path)
    advised = resonant.Falcon("MountainCar-v0").insert_rules("NEVER coast IF position > 0")
    within = resonant.Falcon(SyncVectorEnv([drifting]))
    for make_rules in (saved.rules, saved.compact, within.rules, lambda: setattr(advised, "env", drifting())):
        with pytest.raises(ValueError, match="NormalizeObservation keeps changing"):
            make_rules()


def test_a_score_leaves_running_normalisation_as_it_was():
    env = wrappers.NormalizeReward(wrappers.NormalizeObservation(gymnasium.make("CartPole-v1")))
    agent = resonant.Falcon(env, seed=0).learn(100)
    counts = env.return_rms.count, env.env.obs_rms.count
    assert returns(agent) == returns(agent) and counts == (env.return_rms.count, env.env.obs_rms.count)
    assert env.update_running_mean and env.env.update_running_mean


def test_the_time_limit_that_is_recorded_is_the_one_that_held(tmp_path):
    lengthened = gymnasium.make("MountainCar-v0")
    assert lengthened.spec.max_episode_steps == 200
    lengthened._max_episode_steps = 250
    for env, steps in (lengthened, 250), (wrappers.TimeLimit(gymnasium.make("MountainCar-v0"), 250), 200):
        assert returns(reopened(resonant.Falcon(env, seed=0).learn(5), tmp_path)) == [-steps] * 3


def test_a_copy_of_a_list_keeps_the_users_environment():
    env = gymnasium.make("CartPole-v1")
    assert copy.deepcopy(resonant.RuleList.parse(BALANCE, env)).task.env is env
