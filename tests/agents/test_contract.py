"""What every agent promises."""

import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

import resonant
from resonant.agents import AGENTS, agent_type
from resonant.storage.model_file import Snapshot, write_model
from toy_tasks import Doors, Noise, Treadmill

ADVICE = "NEVER push_left IF pole_angle > 0.15\nIF pole_velocity > 0.5 THEN push_right"
SPACES = {
    "unbounded": (Box(-np.inf, np.inf, (2, 2)), Discrete(3, start=-1)),
    "huge": (Box(-1e25, 1e25, (2,), np.float64), Box(-2, 2, (1,))),
    "scalar": (Box(0, 1, ()), MultiDiscrete([2, 3], start=[5, -1])),
    "grid": (Box(0, 3, (2, 3), np.uint8), Box(np.float32([0, -1]), np.float32([1, 1]))),
    "discrete": (Discrete(100_000, start=-7), MultiBinary(2)),
    "nested": (
        Dict(a=Tuple((MultiBinary(2), MultiDiscrete([3, 4], start=[1, -2]))), b=Box(5, 5, (1,))),
        Dict(gear=Discrete(2), pedal=Box(0, 1, (1,))),
    ),
}


@pytest.fixture(params=AGENTS)
def kind(request):
    return agent_type(request.param)


@pytest.fixture
def trained(kind):
    return kind("CartPole-v1", seed=0).insert_rules(ADVICE).learn(600)


def assert_same(first: Snapshot, second: Snapshot):
    assert first.header == second.header
    assert first.arrays.keys() == second.arrays.keys()
    for name, array in first.arrays.items():
        np.testing.assert_array_equal(array, second.arrays[name], err_msg=name)


@pytest.mark.parametrize("spaces", SPACES)
def test_learns_saves_and_describes_itself_on_any_space(kind, spaces, tmp_path):
    env = Noise(*SPACES[spaces])
    kind(env, seed=0).learn(300).save(tmp_path / "model")
    agent = resonant.load(tmp_path / "model", env=env).learn(20)
    observations = [env.observation_space.sample() for _ in range(5)]
    actions = [agent.predict(observation)[0] for observation in observations]
    assert all(env.action_space.contains(action) for action in actions)
    explained = [agent.explain(each).action for each in observations]
    np.testing.assert_equal(explained, [agent.task.actions.encode(action) for action in actions])
    vector = gymnasium.vector.utils
    batch = vector.concatenate(env.observation_space, observations, vector.create_empty_array(env.observation_space, 5))
    np.testing.assert_equal(
        list(vector.iterate(vector.batch_space(env.action_space, 5), agent.predict(batch)[0])), actions
    )
    assert resonant.RuleList.parse(str(agent.rules())).rules == agent.rules().rules


@pytest.mark.parametrize("prize", [1.0, 1e-4, 250.0])
def test_learns_under_masks_at_any_scale_of_reward(kind, prize):
    agent = kind(Doors(prize), seed=1).learn(episodes=400)
    assert len(agent.history.returns) == 400 and set(agent.history.lengths) == {1}
    assert resonant.evaluate(agent, Doors(prize), episodes=50, seed=2).mean == pytest.approx(prize)
    assert [agent.predict(sign)[0] for sign in (10, 11, 12)] == [-1, 0, 1]  # never tried must not beat known good
    assert agent.predict(10, action_masks=[0, 1, 0])[0] == 0


def test_learns_by_watching(kind):
    agent = kind.from_spaces(Discrete(2), Discrete(4), seed=0, action_names=["a", "b", "c", "d"])
    for step in range(400):
        sign, done = step % 2, step // 2 % 4
        agent.act(sign)
        agent.observe(float(done == 2 + sign), sign, True, False, action=done)
    assert [agent.predict(sign)[0] for sign in (0, 1)] == [2, 3]


def test_learn_is_the_loop_of_act_and_observe(kind):
    class Recorded(gymnasium.Wrapper):
        def reset(self, **keywords):
            self.last = self.env.reset(**keywords)[0]
            return self.last, {}

        def step(self, action):
            result = self.env.step(action)
            steps.append((self.last, action, result))
            self.last = result[0]
            return result

    steps, env = [], Recorded(gymnasium.make("CartPole-v1"))
    learner = kind(env, seed=3).learn(400)
    driven = kind.from_spaces(env.observation_space, env.action_space, seed=3)
    for observation, action, (following, reward, terminated, truncated, _) in steps:
        assert driven.act(observation) == action
        driven.observe(reward, following, terminated, truncated)
    assert driven.history.returns == learner.history.returns


def test_one_seed_gives_one_result_whatever_is_asked_in_between(kind):
    plain, asked = kind("CartPole-v1", seed=4).learn(600), kind("CartPole-v1", seed=4)
    for _ in range(6):
        asked.learn(100)
        asked.predict(np.full(4, 9.0), deterministic=False)
        asked.explain(np.full(4, -9.0))
        asked.rules()
        resonant.evaluate(asked, episodes=1)
    assert_same(plain.snapshot(), asked.snapshot())
    assert kind("CartPole-v1", seed=5).learn(600).history.returns != plain.history.returns


@pytest.mark.parametrize("task", ["CartPole-v1", "Taxi-v4", "minefield"])
def test_resumed_training_equals_unbroken_training(kind, task, tmp_path):
    unbroken = kind(task, seed=6).insert_rules(ADVICE if task == "CartPole-v1" else "ELSE 1").learn(episodes=8)
    unbroken.save(tmp_path / "model")
    resumed = resonant.load(tmp_path / "model")
    assert_same(unbroken.learn(1000).snapshot(), resumed.learn(1000).snapshot())


def test_a_model_saved_within_an_episode_goes_on_with_a_new_one(trained, tmp_path):
    trained.learn(episodes=1).learn(3).save(tmp_path / "model")
    resumed = resonant.load(tmp_path / "model").learn(episodes=1)
    assert resumed.steps == trained.steps + resumed.history.lengths[-1]


def test_evaluating_on_the_training_environment_does_not_repeat_its_episodes(kind):
    env = Doors()
    plain, evaluated = kind(Doors(), seed=0).learn(60), kind(env, seed=0)
    evaluated.learn(60, callback=lambda agent: resonant.evaluate(agent, env, episodes=1, seed=0))
    assert evaluated.history.returns == plain.history.returns


def test_an_episode_that_someone_else_has_reset_is_not_continued(kind):
    env = gymnasium.make("MountainCar-v0")
    agent = kind(env, seed=0).learn(50)
    resonant.evaluate(agent, env, episodes=1, seed=0)
    assert agent.learn(episodes=1).history.lengths == [200]


@pytest.mark.parametrize(
    ("reward", "observation", "mask", "named"),
    [
        (1.0, [0, 0, np.nan, 0], None, "pole_angle is nan"),
        (1.0, [0, -np.inf, 0, 0], None, "cart_velocity is -inf"),
        (1.0, [0, 0, 0], None, r"cart_position.*shape \(3,\)"),
        (np.nan, [0, 0, 0, 0], None, "reward"),
        (np.ones(2), [0, 0, 0, 0], None, "reward"),
        (1.0, [0, 0, 0, 0], [1, 1, 1], "mask"),
        (1.0, [0, 0, 0.2, 0], [1, 0], "NEVER lines and the action mask leave no action"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(trained, reward, observation, mask, named):
    trained.act(np.zeros(4))
    before = trained.snapshot()
    with pytest.raises(ValueError, match=named):
        trained.observe(reward, observation, False, False, mask)
    assert_same(before, trained.snapshot())
    trained.observe(1.0, np.zeros(4), False, False)


def test_a_bad_rule_inserts_nothing(trained):
    before = trained.snapshot()
    with pytest.raises(ValueError, match="pole_angle"):
        trained.insert_rules("NEVER push_right IF cart_position > 1\nIF pole_angel > 0 THEN push_right")
    assert_same(before, trained.snapshot())


def test_never_binds_from_the_next_step_in_training_and_in_prediction(kind):
    class Fenced(Treadmill):
        fenced = False

        def step(self, action):
            assert not (self.fenced and action == 1)
            return 0, float(action), False, False, {}

    agent = kind(env := Fenced(), seed=0).learn(200)
    env.fenced = True
    agent.insert_rules("NEVER 1 IF x0 = 0\nELSE 1").learn(200)
    assert not agent.predict(np.zeros(50, int), deterministic=False)[0].any()
    assert agent.predict(0)[0] == agent.explain(0).action == 0


def test_advice_is_followed_at_once_and_listed_first(kind):
    agent = kind("CartPole-v1", seed=0)
    agent.insert_rules("IF pole_velocity > 0 THEN push_right\nIF pole_velocity <= 0 THEN push_left")
    assert agent.predict(np.float32([[0, 0, 0, 1], [0, 0, 0, -1]]))[0].tolist() == [1, 0]
    assert list(agent.learn(300).rules().rules[:2]) == agent.advice
    assert all(standing.uses > 0 for standing in agent.standings())


def test_an_explanation_is_the_computation_acted_on(kind):
    agent = kind("CartPole-v1", seed=0).learn(3000)
    explanations = [agent.explain(state) for state in agent.seen.states[-100:]]
    for explanation in explanations:
        assert explanation.action == agent.predict(explanation.state)[0]
        assert explanation.values[explanation.action] == pytest.approx(explanation.values.max(), rel=1e-5)
    assert np.mean([explanation.familiar for explanation in explanations]) > 0.5
    assert "unfamiliar" in str(agent.explain([50, -50, 50, -50]))


def test_a_large_batch_equals_its_rows(trained):
    states = np.random.default_rng(0).normal(0, 0.2, (5000, 4))
    assert trained.predict(states)[0][::50].tolist() == [trained.predict(state)[0] for state in states[::50]]


def test_an_endless_task_is_capped_and_a_callback_can_stop(kind):
    agent = kind(Treadmill(), seed=0, max_episode_steps=7)
    assert agent.learn(1000, callback=lambda agent: agent.steps < 21).history.lengths == [7, 7, 7]


def test_inconsistent_arrays_are_refused_or_harmless(trained, tmp_path):
    header, arrays = trained.snapshot()
    refused = 0
    for name, array in arrays.items():
        damaged = [array[..., :-1], array[:-1], np.zeros_like(array, np.float16)] if array.ndim else []
        if array.dtype.kind in "if":
            wild = np.nan if array.dtype.kind == "f" else np.iinfo(array.dtype).max // 2
            damaged += [np.full_like(array, wild), np.full_like(array, -100)]
        for wrong in damaged:
            write_model(tmp_path / "model", Snapshot(header, arrays | {name: np.ascontiguousarray(wrong)}))
            try:
                agent = resonant.load(tmp_path / "model")
            except ValueError as error:
                assert "consistent model" in str(error)
                refused += 1
            else:
                assert agent.learn(40).predict(np.zeros(4))[0] in (0, 1), name
    assert refused >= 2 * len(arrays)


def test_a_model_of_format_version_1_opens_whole(kind):
    agent = resonant.load(Path(__file__).parents[1] / "fixtures" / f"{kind.name}-v1.resonant")
    assert type(agent) is kind and agent.steps == 300 and len(agent.advice) == len(agent.vetoes.lines) == 1
    assert [agent.predict(sign)[0] for sign in (10, 11, 12)] == [-1, 0, 1]
    assert np.mean(agent.learn(100).history.returns[-100:]) > 0.7


def test_a_large_batch_leaves_the_start_method_of_processes_open():
    program = (
        "import multiprocessing, numpy, resonant;"
        "resonant.Falcon('CartPole-v1').learn(9).predict(numpy.zeros((20_000, 4)));"
        "multiprocessing.set_start_method('spawn')"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
