import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.wrappers import TransformObservation, TransformReward
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from plain_art import PlainART
from resonant import Channel, Falcon, evaluate
from resonant.experiments.adaptive_exploration import ADVICE

MINEFIELD = "resonant/Minefield-v0"
ONE_HOT, ALL = np.eye(3), np.ones(3)


def pair(q):
    return np.array([q, 1 - q])


class PlainFalcon(PlainART):
    """TD-FALCON on weight vectors, with one-hot and complement coding as in the paper, for rewards from 0 to 1."""

    def __init__(self, chosen):
        self.settings = chosen
        fields = ((7, chosen.state_vigilance), (3, chosen.action_vigilance), (2, chosen.reward_vigilance))
        super().__init__([Channel(n, vigilance=v, choice=chosen.choice, complement=False) for n, v in fields], True)

    def read(self, state, action, reward, action_vigilance, floor):
        code = self.search([state, action, reward], [self.settings.state_vigilance, action_vigilance, floor])
        return None if code < 0 else self.nodes[code]

    def q(self, state, action):  # Algorithm 1
        return self.value(self.read(state, ONE_HOT[action], np.ones(2), self.settings.action_vigilance, 0))

    def retrieve(self, state):  # Algorithm 2
        return self.read(state, ALL, pair(1), 0, self.settings.floor)

    @staticmethod
    def value(node):
        return 0.5 if node is None else (node[2][0] + 1 - node[2][1]) / 2

    def is_settled(self, x, w):
        if self.match(x, w, 1) < self.settings.action_vigilance:
            return False
        if perfect := self.match(x, w, 0) > 1 - 1e-12:
            w[2] = x[2]
        return perfect

    def step(self, state, action, reward, following, ended):
        lesson = reward
        if not ended:
            direct, q = self.settings.access == "direct", self.q(state, action)
            ahead = self.value(self.retrieve(following)) if direct else max(self.q(following, a) for a in range(3))
            error = reward + self.settings.discount * ahead - q  # equation 5
            bound = max(1 - q, 0.05 * (error < 0)) if self.settings.update == "bounded" else 1  # equation 6
            lesson = q + self.settings.td_rate * error * bound
        x = [state, ONE_HOT[action], pair(lesson)]
        # A code of another action fails the action channel, which is no reason to ask for a closer state.
        everyone = self.nodes
        places = [j for j, w in enumerate(everyone) if self.match(x, w, 1) >= self.settings.action_vigilance]
        self.nodes = [everyone[j] for j in places]
        self.learn(x)
        for j, node in zip(places, self.nodes, strict=False):
            everyone[j] = node
        self.nodes = everyone + self.nodes[len(places) :]


@settings(max_examples=20, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(
    st.fixed_dictionaries(
        {
            "access": st.sampled_from(["direct", "every-action"]),
            "update": st.sampled_from(["bounded", "q-learning"]),
            "state_vigilance": st.sampled_from([0, 0.45, 0.7, 0.85]),
            "action_vigilance": st.sampled_from([1, 1, 0]),
            "reward_vigilance": st.sampled_from([0, 0.6, 0.85]),
            "floor": st.sampled_from([0, 0.35]),
            "choice": st.sampled_from([0.1, 0.01]),
        }
    ),
    st.integers(0, 2**32),
)
def test_agrees_with_the_plain_equations(chosen, seed):
    random = np.random.default_rng(seed)
    agent = Falcon.from_spaces(Dict(a=Discrete(3), b=Box(0, 1, (2,), float)), Discrete(3), preset="paper", **chosen)
    plain = PlainFalcon(agent.settings)

    def coded(observation):
        return np.concatenate([ONE_HOT[observation["a"]], observation["b"], 1 - observation["b"]])

    def somewhere():
        return {"a": random.integers(3), "b": random.random(2)}

    # The first two steps show the agent the ranges that the paper takes for granted.
    corners = [{"a": 0, "b": np.zeros(2)}, {"a": 1, "b": np.ones(2)}]
    steps = [(corners[0], 0, 0.0, corners[1], False), (corners[1], 1, 1.0, corners[0], True)]
    for ended in random.random(60) < 0.4:
        steps.append((somewhere(), int(random.integers(3)), ended * random.random(), somewhere(), ended))
    for observation, action, reward, following, ended in steps:
        agent.act(observation)
        agent.observe(reward, following, ended, False, action=action)
        plain.step(coded(observation), action, reward, coded(following), ended)

    arrays = agent.snapshot().arrays
    ours = np.vstack([arrays["codes.low"][1:], 1 - arrays["codes.high"][1:], arrays["codes.value_low"]]).T
    theirs = np.array([[*state[3:], reward[0]] for state, _, reward in plain.nodes])
    np.testing.assert_allclose(*(sorted(codes.round(9).tolist()) for codes in (ours, theirs)), atol=1e-8)
    for observation in (somewhere() for _ in range(10)):
        code = plain.retrieve(coded(observation))
        if chosen["access"] == "direct" and code is not None and code[1].any():
            assert agent.predict(observation)[0] == code[1].argmax()


def value_of(agent, observation, action):
    return agent.explain(observation).values[action]


@pytest.mark.parametrize(("update", "expected"), [("q-learning", 0.7), ("bounded", 0.6), ("sarsa", 0.25)])
def test_each_update_as_worked_out_by_hand(update, expected):
    agent = Falcon.from_spaces(Discrete(3), Discrete(2), update=update, exploration="epsilon-greedy", epsilon=1, seed=2)
    for action, reward in enumerate([1, 0]):
        agent.act(1)
        agent.observe(reward, 2, True, False, action=action)
    agent.act(0)
    agent.observe(0, 1, False, False, action=0)
    assert agent.act(1) == 1, "this seed goes on with the worse action, which only SARSA takes into account"
    assert value_of(agent, 0, 0) == pytest.approx(expected)


def test_truncation_looks_ahead_and_termination_does_not():
    agent = Falcon.from_spaces(Discrete(3), Discrete(1))
    for state, reward, terminated in ((2, 8, True), (0, 0, True), (1, 0, False)):
        agent.act(state)
        agent.observe(reward, 2, terminated, not terminated)
    assert [value_of(agent, state, 0) for state in (0, 2)] == [0, 8]
    assert value_of(agent, 1, 0) == pytest.approx((4 + 0.9 * 8) / 2)


@pytest.mark.parametrize(
    ("chosen", "least", "most"),
    [
        ({}, 0.93, 1),
        ({"exploration": "epsilon-greedy"}, 0.93, 1),
        ({"exploration": "softmax", "update": "sarsa"}, 0.9, 1),
        ({"preset": "paper-vigilant"}, 0.6, 1),
        ({"preset": "paper"}, 0, 0.15),
    ],
)
def test_success_on_the_minefield(chosen, least, most):
    agents = [Falcon(MINEFIELD, seed=seed, **chosen).learn(episodes=1000) for seed in range(3)]
    assert least <= np.mean([agent.history.returns[-200:] for agent in agents]) <= most


def test_resetting_exploration_sets_back_epsilon_greedy_alone():
    for exploration, least, most in (("epsilon-greedy", 0.3, 0.75), ("adaptive", 0.9, 1)):
        agent = Falcon(MINEFIELD, seed=1, exploration=exploration).learn(episodes=600)
        agent.reset_exploration()
        assert least <= np.mean(agent.learn(episodes=60).history.returns[-60:]) <= most


def test_units_of_features_and_rewards_change_nothing():
    env = TransformReward(gymnasium.make("CartPole-v1"), lambda reward: reward * 2.0**-40)
    units = 2.0 ** np.array([-30, 20, 0, 60])
    env = TransformObservation(env, lambda observation: observation * units, Box(-1, 1, (4,), float))
    plain, scaled = (Falcon(task, seed=0).learn(3000).history.lengths for task in ("CartPole-v1", env))
    assert plain == scaled and np.mean(plain[-20:]) > 30


def test_negative_rewards_are_learnt_as_they_are():
    agent = Falcon("CliffWalking-v1", seed=0).learn(10_000)
    assert evaluate(agent, episodes=1).mean == -13
    assert agent.explain(36).values.max() == pytest.approx(-10 * (1 - 0.9**13), abs=0.2)


def test_a_full_network_replaces_the_code_longest_out_of_use():
    agent = Falcon.from_spaces(Discrete(100_000), Discrete(1), max_codes=3)
    for state in (7, 99_999, 5, 7, 60):
        agent.act(state)
        agent.observe(state, 0, True, False)
    assert {rule.conditions[0].spans[0][0]: rule.q for rule in agent.rules().rules} == {5: 5, 7: 7, 60: 60}


def test_good_rules_pay_from_the_first_episode_and_are_kept():
    agent = Falcon(MINEFIELD, seed=0).insert_rules(ADVICE["good"]).learn(episodes=400)
    assert np.reshape(agent.history.returns, (8, 50)).mean(axis=1).min() >= 0.9
    assert not any(standing.overruled for standing in agent.standings())


def test_wrong_rules_are_overruled_and_reported():
    agent = Falcon(MINEFIELD, seed=0).insert_rules(ADVICE["wrong"]).learn(episodes=800)
    assert np.mean(agent.history.returns[-200:]) > 0.9
    assert str(agent.rules()).count("advice, overruled") == 3


def test_mediocre_rules_are_improved_on():
    blind = "IF bearing = ahead THEN 2\nIF bearing = ahead_left THEN 1\nIF bearing = ahead_right THEN 3"
    agent = Falcon(MINEFIELD, seed=0).insert_rules(blind).learn(episodes=1500)
    assert np.mean(agent.history.returns[-500:]) > 0.96


def test_advice_that_works_is_kept_beyond_the_discounts_horizon():
    agent = Falcon("MountainCar-v0", seed=0).insert_rules("IF velocity >= 0 THEN 2 (Q = -60)\nELSE 0")
    assert np.mean(agent.learn(episodes=40).history.returns) > -140
    assert not any(standing.overruled for standing in agent.standings())


def test_a_rule_with_the_value_of_failure_is_a_warning():
    agent = Falcon.from_spaces(Discrete(1), Discrete(2), seed=0).insert_rules("ELSE 0 (Q = 0)")
    assert agent.predict(0)[0] == 1 and {agent.act(0) for _ in range(20)} == {1}


def test_later_advice_comes_first_and_adds_up_in_an_explanation():
    agent = (
        Falcon.from_spaces(Discrete(2), Discrete(3)).insert_rules("ELSE 1").insert_rules("IF x0 = 1 THEN 2 (Q = 0.8)")
    )
    assert [agent.predict(state)[0] for state in (0, 1)] == [1, 2]
    assert "advice: IF x0 = 1 THEN 2" in str(agent.explain(1)) and agent.explain(1).values.argmax() == 2


def test_a_learnt_rule_keeps_its_meaning_when_a_range_widens():
    agent = Falcon.from_spaces(Box(0, 1, (1,)), Discrete(1), state_vigilance=0.7)
    for x, reward in ((0, 1), (100, 1), (50, 2), (60, 2), (1000, 9)):
        agent.act([x])
        agent.observe(reward, [x], True, False)
    assert "IF 50 <= x0 <= 60 THEN 0 (Q = 2)" in str(agent.rules())
