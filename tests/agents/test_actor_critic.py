"""SoftFalcon where actions cannot be listed, on small tasks whose best policies are known."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

import resonant
from resonant import RuleList, SoftFalcon
from resonant.agents.soft_falcon.actor_critic import exams


class Toy(gymnasium.Env):
    """A state that is drawn afresh at every step, so that the best action is the one with the best reward."""

    observation_space = Box(-1, 1, (2,), float)

    def __init__(self, action_space, reward, length=10, flag="truncated"):
        self.action_space, self._reward, self._length, self._flag = action_space, reward, length, flag

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._clock, self.state = 0, self.np_random.uniform(-1, 1, 2)
        return self.state, {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward, self.state = self._reward(self.state, action, self.np_random), self.np_random.uniform(-1, 1, 2)
        self._clock += 1
        ended = self._clock == self._length
        return self.state, float(reward), ended and self._flag == "terminated", ended and self._flag == "truncated", {}


class Drive(gymnasium.Env):
    """Every step costs its tracking error. A large error trips the drive, which costs less than a poor episode."""

    observation_space, action_space = Box(-9, 9, (2,), float), Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._clock, self.state = 0, self.np_random.uniform(-0.3, 0.3, 2)
        return self.state, {}

    def step(self, action):
        current, wanted = 0.9 * self.state[0] + 1.5 * action[0] - 0.4, self.state[1]
        self._clock, self.state = self._clock + 1, np.array([current, 0.95 * wanted + self.np_random.normal(0, 0.05)])
        tripped = bool(abs(current) > 1)
        return self.state, -1.0 if tripped else -0.05 - abs(current - wanted), tripped, self._clock == 40, {}


def heater(noise=0.0, scale=1.0, **options):
    """The best action is 300 + 2 * x0."""

    def reward(state, action, rng):
        return scale * (noise * rng.normal() - ((action[0] - 300 - 2 * state[0]) / 5) ** 2)

    return Toy(Box(295, 305, (1,)), reward, **options)


STATES = np.random.default_rng(0).uniform(-0.9, 0.9, (200, 2))


def miss(agent):
    return np.abs(agent.predict(STATES)[0][:, 0] - 300 - 2 * STATES[:, 0]).mean()


@pytest.fixture(scope="module")
def trained():
    return SoftFalcon(heater(), seed=0, feature_names=["x", "y"], action_names=["heat"]).learn(2000)


@pytest.fixture
def agent(trained):
    return copy.copy(trained)


def test_it_finds_a_continuous_law_more_finely_than_levels_could(trained):
    assert miss(trained) < 0.15  # five levels would miss by 0.6


@pytest.mark.parametrize(("scale", "length"), [(1e-12, 10), (1e12, 1)])
def test_neither_the_rewards_scale_nor_one_step_episodes_matter(scale, length):
    assert miss(SoftFalcon(heater(scale=scale, length=length, flag="terminated"), seed=1).learn(2000)) < 0.25


def test_it_learns_through_outside_noise_a_hundred_times_the_signal():
    assert miss(SoftFalcon(heater(noise=10, flag="terminated"), seed=2).learn(4000)) < 0.4  # 0.9 for a constant


def test_it_does_not_learn_to_trip_the_drive():
    agent = SoftFalcon(Drive(), seed=3).learn(5000)
    assert -3.5 < resonant.evaluate(agent, Drive(), 20, seed=0).mean < -2  # tripping at once would score -1


def test_whole_numbers_and_categories_are_learnt_together():
    def reward(state, action, _):
        return (action["mode"] == (state[1] > 0) * 2) - ((action["order"][0] - 50 - 30 * state[0]) / 30) ** 2

    space = Dict(mode=Discrete(3), order=Box(0, 100, (1,), np.int64))
    actions = SoftFalcon(Toy(space, reward), seed=4).learn(3000).predict(STATES)[0]
    assert (actions["mode"] == (STATES[:, 1] > 0) * 2).mean() > 0.9
    assert np.abs(actions["order"][:, 0] - 50 - 30 * STATES[:, 0]).mean() < 4


def test_a_million_combinations_are_learnt_part_by_part():
    best = np.array([3, 9, 0, 5, 7, 1])
    env = Toy(MultiDiscrete([10] * 6), lambda _, action, __: (action == best).sum())
    agent = SoftFalcon(env, seed=5).learn(3000)
    assert (agent.predict(STATES)[0] == best).mean() > 0.95
    mask = np.arange(60) != 3
    assert agent.predict(STATES[0], action_masks=mask)[0][0] != 3
    why = str(agent.explain(STATES[0]))
    assert "asks for action0 = 3, action1 = 9" in why
    assert "total" not in why  # shares of a category's number would mean nothing
    assert agent.explain(STATES[0], action_masks=mask).moves[0].endswith("a NEVER line: action0 = 3.")


def test_it_learns_from_actions_that_it_did_not_choose():
    env, rng = heater(), np.random.default_rng(0)
    agent = SoftFalcon.from_spaces(env.observation_space, env.action_space, seed=6)
    for episode in range(200):
        (observation, _), ended = env.reset(seed=episode), False
        while not ended:
            agent.act(observation)
            action = rng.uniform(295, 305, 1).astype(np.float32)
            observation, reward, _, ended, _ = env.step(action)
            agent.observe(reward, observation, False, ended, action=action)
    assert miss(agent) < 0.3


def test_several_environments_keep_their_own_clocks():
    envs = gymnasium.vector.SyncVectorEnv([lambda: heater(length=300)] * 2)
    agent = SoftFalcon(envs, seed=7).learn(2500)
    assert agent._q.episodes.time_limit == 300
    assert miss(agent) < 0.4


def test_an_explanation_adds_up_to_the_action(trained):
    why = trained.explain(STATES[0])
    assert why.values == pytest.approx(trained.predict(STATES[0])[0])
    assert sum(part.strength for part in why.parts) == pytest.approx(1)
    assert why.familiar
    assert not trained.explain(np.array([30.0, 0.0])).familiar


def test_a_fixed_part_is_never_said_to_have_been_moved():
    agent = SoftFalcon(Toy(Box(0.3, 0.3, (1,)), lambda *_: 0), seed=0).learn(500)
    assert not any(agent.explain(state).moves for state in STATES[:30])
    assert "action = 0.3  #" in str(agent.rules())


def test_a_trained_critic_with_no_unit_is_refused(agent):
    agent._q._status["unit"] = 0
    with pytest.raises(ValueError, match="unit of reward"):
        copy.copy(agent)


def test_the_critic_knows_what_a_miss_costs(trained):
    best = 300 + 2 * STATES[:, :1]
    cost = trained.critic_values(STATES, best) - trained.critic_values(STATES, best + 1)
    assert cost.mean() == pytest.approx(1 / 25, rel=0.5)


def test_its_rules_read_back_and_state_the_law(trained):
    described = RuleList.parse(str(trained.rules()), heater())
    trace = RuleList(described.task, described.rules).trace(STATES)
    fired = trace.rules >= 0
    assert fired.mean() > 0.7
    assert np.abs(trace.actions[fired, 0] - 300 - 2 * STATES[fired, 0]).mean() < 0.2


def test_a_saved_agent_goes_on_exactly_as_it_would_have(agent, tmp_path):
    agent.learn(episodes=1).save(tmp_path / "model")  # between an episode and its twin
    loaded = resonant.load(tmp_path / "model", heater())
    assert (loaded.learn(300).predict(STATES)[0] == agent.learn(300).predict(STATES)[0]).all()


def test_an_exam_keeps_the_better_actor_until_it_expires(monkeypatch, tmp_path):
    monkeypatch.setattr(exams, "FIRST", 1500)
    agent = SoftFalcon(heater(), seed=8, updates=0.3).learn(1900)
    assert miss(agent) < 0.4
    before = agent.predict(STATES)[0]
    agent.save(tmp_path / "model")
    agent = resonant.load(tmp_path / "model", heater())
    agent._q.rehearse = lambda _: agent._q.actor.network.weights.averaged.fill(0)  # as after a collapse
    assert (agent.learn(2500).predict(STATES)[0] == before).all()
    agent._q.cut()
    agent._q.exams.pass_time(2 * exams.EXPIRY)
    assert miss(agent) > 0.7


@pytest.mark.parametrize(
    ("age", "returns", "takes_over"),
    [(10**6, [11, 11, 11, 0], False), (10**6, [13, 9, 9, 10], True), (10**6, [9], False), (0, [11, 11], True)],
)
def test_a_challenger_must_stay_ahead_of_an_incumbent_that_scores_10(age, returns, takes_over):
    board = SoftFalcon(heater())._q.exams

    def hold(returns):
        board.pass_time(exams.FIRST)
        board.end_episode(True, age)
        for challenger in returns:
            for is_second, total in enumerate((10, challenger)):
                board.note(total)
                board.end_episode(bool(is_second), age)
        assert board.examinee is None
        return board.incumbent

    assert (hold([10]) is not hold(returns)) == takes_over


def test_a_change_is_noticed_and_only_then():
    agent = SoftFalcon(heater(noise=0.02), seed=9, updates=0.2).learn(6000)
    assert agent.changes == 0
    agent.env = Toy(Box(295, 305, (1,)), lambda state, action, _: -(((action[0] - 300 + 2 * state[0]) / 5) ** 2) - 1)
    agent.learn(8000)
    assert agent.changes == 1
    assert np.abs(agent.predict(STATES)[0][:, 0] - 300 + 2 * STATES[:, 0]).mean() < 0.5


def test_sampled_actions_scatter_around_the_greedy_one(trained):
    sampled = trained.predict(np.tile(STATES[0], (300, 1)), deterministic=False)[0]
    assert sampled.std() > 0.01
    assert sampled.mean() == pytest.approx(trained.predict(STATES[0])[0][0], abs=float(sampled.std()) / 4)


def test_a_let_line_keeps_what_was_learnt_and_a_limit_binds(agent):
    before = agent.predict(STATES)[0]
    agent.insert_rules("LET product = x * y")
    assert agent.predict(STATES)[0] == pytest.approx(before)
    agent.insert_rules("NEVER heat > 300.5").learn(500)
    best = np.minimum(300 + 2 * STATES[:, 0], 300.5)
    assert agent.predict(STATES)[0].max() == 300.5
    assert np.abs(agent.predict(STATES)[0][:, 0] - best).mean() < 0.15


def test_levels_are_kept_when_asked_for_and_exact_categories_need_them():
    assert len(SoftFalcon(heater(), action_levels=3).task.actions) == 3
    with pytest.raises(ValueError, match="action_levels"):
        SoftFalcon(heater(), categories="exact")
