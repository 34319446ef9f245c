"""Any environment that Stable-Baselines3 accepts works, and every mask is obeyed."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

import resonant
from resonant.agents import AGENTS, agent_type
from toy_tasks import Treadmill


class Odd(gymnasium.Env):
    """It returns whatever it is told to."""

    action_space = Discrete(2)

    def __init__(self, space, observation, reward=1.0, ended=True):
        self.observation_space, self.result = space, (observation, reward, ended, False, {})

    def reset(self, *, seed=None, options=None):
        return self.result[0], {}

    def step(self, action):
        assert action.item() in (0, 1)  # as for a sample of the space
        return self.result


@pytest.mark.parametrize(
    "env",
    [
        Odd(Box(0, 1, (1,)), np.ones(1), reward=np.array([2.0])),
        Odd(Box(0, 1, (1,)), 1.0, reward=[[2]]),
        Odd(Box(0, 1, (2,)), [[1, 1]], reward=np.int8(2), ended=np.array([True])),
        Odd(Discrete(2), np.array([1]), reward=2, ended=1),
        Odd(Dict(a=Box(0, 1, (1,)), b=Discrete(2)), {"a": 1, "b": [1], "unused": 5}, reward=2),
    ],
)
def test_the_right_numbers_in_another_shape_are_understood(env):
    agent = resonant.Falcon(env).learn(3)
    assert agent.history.returns == [2, 2, 2] and (agent.seen.states == 1).all()


def test_a_transposed_observation_is_refused():
    with pytest.raises(ValueError, match="shape"):
        resonant.Falcon(Odd(Box(0, 1, (2, 3)), np.ones((3, 2)))).learn(1)


class OldStep(Treadmill):
    def step(self, action):
        return 0, 1.0, False, {}


class OldReset(Treadmill):
    def reset(self):
        return 0


class OldGym:
    step = reset = None


@pytest.mark.parametrize("env", [OldStep(), gymnasium.wrappers.TimeLimit(OldStep(), 5), OldReset(), OldGym()])
def test_an_environment_of_the_old_kind_gets_the_fix(env):
    with pytest.raises(ValueError, match="Shimmy"):
        resonant.Falcon(env).learn(5)


class Locked(gymnasium.Env):
    """One of three actions is locked, and the task says which in one of the usual ways."""

    action_space = Discrete(3)

    def __init__(self, way):
        self.way, self.mask = way, np.ones(3, np.int8)
        self.observation_space = Dict(action_mask=MultiBinary(3)) if way == "observation" else Discrete(1)
        if way == "method":
            self.action_masks = lambda: self.mask.astype(bool).tolist()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.mask[:] = self.np_random.permutation([0, 1, 1])  # in place, as many tasks do
        observation = {"action_mask": self.mask} if self.way == "observation" else 0
        return observation, {self.way: self.mask}

    def step(self, action):
        assert self.mask[action]
        observation, info = self.reset()
        return observation, 1.0, False, self.np_random.random() < 0.2, info


@pytest.mark.parametrize("way", ["action_mask", "action_masks", "method", "observation"])
def test_a_mask_is_obeyed_however_it_is_given(way):
    agent = resonant.Falcon(gymnasium.Wrapper(Locked(way)), seed=0).learn(100)
    assert resonant.evaluate(agent, episodes=20).mean >= 1


@pytest.mark.parametrize("name", AGENTS)
def test_never_holds_when_the_user_moves_the_environment_between_calls(name):
    class Watched(gymnasium.Wrapper):
        broken = 0

        def reset(self, **keywords):
            self.seen, info = self.env.reset(**keywords)
            return self.seen, info

        def step(self, action):
            self.broken += action == 1 and self.seen[1]
            self.seen, *rest = self.env.step(action)
            return self.seen, *rest

    env = Watched(gymnasium.make("resonant/Maze-v0"))
    agent = agent_type(name)(env, seed=0).insert_rules("NEVER forward IF wall_front = 1")
    for turn in range(60):
        agent.learn(7)
        env.reset()
        env.step(2 * (turn % 2))
    assert not env.broken and agent.steps == 420


def test_a_function_and_a_model_from_elsewhere_are_scored_by_the_same_referee():
    class Recurrent:
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            assert deterministic and episode_start[0] == (state is None)
            return np.array(int(observation[3] > 0)), "memory"

    listed = resonant.RuleList.parse("IF pole_velocity > 0 THEN push_right\nELSE push_left", "CartPole-v1")
    expected = resonant.evaluate(listed, episodes=3, seed=1).returns.tolist()
    for policy in (lambda observation: int(observation[3] > 0), Recurrent()):
        assert resonant.evaluate(policy, "CartPole-v1", 3, seed=1).returns.tolist() == expected
    with pytest.raises(ValueError, match="env="):
        resonant.evaluate(Recurrent())


def test_an_environment_with_numpys_older_generator_can_be_saved(tmp_path):
    class Legacy(Treadmill):
        def reset(self, *, seed=None, options=None):
            self.np_random = np.random.RandomState(seed)
            return 0, {}

    gymnasium.register("Legacy-v0", entry_point=Legacy)
    resonant.Falcon("Legacy-v0").learn(3).save(tmp_path / "model")
    assert resonant.load(tmp_path / "model").learn(3).steps == 6


def test_a_loop_of_the_users_own_does_not_inherit_an_unfinished_episode():
    agent = resonant.Falcon("Treadmill-v0", seed=0).insert_rules("NEVER 0 IF SUM(1, 0, 9) = 1\nELSE 0\nELSE 1").learn(4)
    assert agent.act(0) == 1
    agent.observe(1.0, 0, True, False)
    assert agent.history.lengths == [1]
