"""Several environments give the same transitions as one would, however they reset."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Tuple
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

import resonant
from resonant.agents import AGENTS, agent_type
from toy_tasks import Noise


class Counter(gymnasium.Env):
    """It counts to its length, and pays for the count's parity. Action 2 is always locked."""

    observation_space, action_space = Box(0, 9, (1,), np.int64), Discrete(3)

    def __init__(self, length):
        self.length = length

    def action_masks(self):
        return [True, True, False]

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.array([0]), {}

    def step(self, action):
        assert action != 2 and self.count < self.length
        reward, self.count = float(action == self.count % 2), self.count + 1
        is_over = self.count == self.length
        return np.array([self.count]), reward, is_over and self.length == 3, is_over and self.length != 3, {}


class BaselinesVector:
    """The interface of Stable-Baselines3's VecEnv."""

    metadata = {}  # noqa: RUF012

    def __init__(self, makers):
        self.envs, self.num_envs, self.unwrapped = [make() for make in makers], len(makers), self
        self.observation_space, self.action_space = self.envs[0].observation_space, self.envs[0].action_space
        self.reset_infos = [{}] * len(makers)

    def seed(self, seed):
        pass

    def env_method(self, name, *arguments):
        return [getattr(env, name)(*arguments) for env in self.envs]

    def reset(self):
        return np.array([env.reset()[0] for env in self.envs])

    def step_wait(self, env, action):
        observation, reward, terminated, truncated, _ = env.step(action)
        if not (terminated or truncated):
            return observation, reward, False, {}
        return env.reset()[0], reward, True, {"terminal_observation": observation, "TimeLimit.truncated": truncated}

    def step(self, actions):
        return tuple(map(np.array, zip(*map(self.step_wait, self.envs, actions), strict=True)))


MAKERS = [partial(Counter, 3), partial(Counter, 5)]
VECTORS = {
    **{mode.name: partial(SyncVectorEnv, MAKERS, autoreset_mode=mode) for mode in AutoresetMode},
    "baselines": partial(BaselinesVector, MAKERS),
}


@pytest.mark.parametrize("vector", VECTORS)
def test_every_transition_is_a_real_one(vector):
    agent, seen = resonant.Falcon(VECTORS[vector](), seed=0), []
    agent._update = seen.append
    agent.learn(101)
    assert agent.steps == len(seen) == 101 and set(agent.history.lengths) == {3, 5}
    for each in seen:
        assert each.next_state == each.state + 1 and each.reward == (each.action == each.state[0] % 2)
        assert each.truncated == (each.next_state == 5) and each.terminated <= (each.next_state == 3)
    assert sum(each.terminated for each in seen) == agent.history.lengths.count(3)


@pytest.mark.parametrize("vector", VECTORS)
@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_learns_from_several_and_is_scored_on_them(name, vector):
    agent = agent_type(name)(VECTORS[vector](), seed=0).learn(1500)
    result = resonant.evaluate(agent, episodes=4)
    assert result.lengths.tolist() == [3, 5, 3, 5] and result.mean >= 3  # random play gets 2


def test_environments_in_other_processes_keep_their_names_and_never_lines():
    env = gymnasium.make_vec("CartPole-v1", 2, "async", vector_kwargs={"context": "spawn"})
    assert isinstance(env, AsyncVectorEnv)
    agent = resonant.Falcon(env, seed=0).insert_rules("NEVER push_left").learn(100)
    env.close()
    assert max(agent.history.lengths) <= 11  # as long as the pole stands under a steady push


@pytest.mark.parametrize("space", [Tuple([Discrete(2), Discrete(2, start=5)]), Dict(a=Discrete(2), b=Discrete(3))])
@pytest.mark.parametrize("vector", [SyncVectorEnv, BaselinesVector])
def test_each_environment_gets_its_own_nested_action(vector, space):
    assert resonant.Falcon(vector([partial(Noise, Discrete(2), space)] * 3), seed=0).learn(30).steps == 30


@pytest.mark.parametrize("vector", VECTORS)
def test_a_score_in_the_middle_of_training_leaves_no_stale_state(vector):
    agent, seen = resonant.Falcon(VECTORS[vector](), seed=0), []
    agent._update = seen.append
    agent.learn(60, callback=lambda agent: resonant.evaluate(agent, episodes=2))
    assert len(seen) == 60 and all(each.next_state == each.state + 1 for each in seen)


def test_a_callback_may_put_in_other_environments():
    others = iter([Counter(4), SyncVectorEnv([partial(Counter, 2)]), Counter(6), Counter(1)])
    agent = resonant.Falcon(SyncVectorEnv(MAKERS), seed=0)
    agent.learn(episodes=4, callback=lambda agent: setattr(agent, "env", next(others)))
    assert agent.history.lengths == [3, 4, 2, 6]


@pytest.mark.parametrize("name", AGENTS)
def test_a_callback_may_add_a_feature_and_stop(name):
    agent = agent_type(name)(SyncVectorEnv(MAKERS), seed=0)
    agent.learn(50, callback=lambda agent: not agent.insert_rules("LET twice = 2 * x0"))
    assert (agent.learn(20).seen.states @ [2, -1] == 0).all()
