from copy import copy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import TransformObservation, TransformReward

from resonant import Falcon, evaluate, load
from resonant.experience.transitions import Transition
from resonant.experiments.adaptive_exploration import ADVICE

MINEFIELD = "resonant/Minefield-v0"


def widen(agent, *names):
    agent.insert_rules("\n".join(f"LET {name} = 0" for name in names))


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
    plain, scaled = (Falcon(task, seed=0).learn(3000).history.lengths for task in (gymnasium.make("CartPole-v1"), env))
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


@pytest.mark.parametrize("advice", ["trials", "nodes"])
def test_good_rules_pay_from_the_first_episode_and_are_kept(advice):
    agent = Falcon(MINEFIELD, seed=0, advice=advice).insert_rules(ADVICE["good"]).learn(episodes=400)
    assert np.reshape(agent.history.returns, (8, 50)).mean(axis=1).min() >= 0.9
    assert not any(standing.overruled for standing in agent.standings())


@pytest.mark.parametrize("advice", ["trials", "nodes"])
def test_wrong_rules_are_overruled_and_reported(advice):
    agent = Falcon(MINEFIELD, seed=0, advice=advice).insert_rules(ADVICE["wrong"]).learn(episodes=800)
    assert np.mean(agent.history.returns[-200:]) > 0.9
    assert str(agent.rules()).count("advice, overruled") == 3


def test_mediocre_rules_are_improved_on():
    blind = "IF bearing = ahead THEN 2\nIF bearing = ahead_left THEN 1\nIF bearing = ahead_right THEN 3"
    agent = Falcon(MINEFIELD, seed=0, advice="nodes").insert_rules(blind).learn(episodes=1500)
    assert np.mean(agent.history.returns[-500:]) > 0.96


@pytest.mark.parametrize("advice", ["trials", "nodes"])
def test_advice_that_works_is_kept_beyond_the_discounts_horizon(advice):
    agent = Falcon("MountainCar-v0", seed=0, advice=advice).insert_rules("IF velocity >= 0 THEN 2 (Q = -60)\nELSE 0")
    assert np.mean(agent.learn(episodes=40).history.returns) > -140
    assert not any(standing.overruled for standing in agent.standings())


def test_a_rule_with_the_value_of_failure_is_a_warning():
    agent = Falcon.from_spaces(Discrete(1), Discrete(2), seed=0).insert_rules("ELSE 0 (Q = 0)")
    assert agent.predict(0)[0] == 1 and {agent.act(0) for _ in range(20)} == {1}


def test_a_learnt_rule_keeps_its_meaning_when_a_range_widens():
    agent = Falcon.from_spaces(Box(0, 1, (1,)), Discrete(1), state_vigilance=0.7)
    for x, reward in ((0, 1), (100, 1), (50, 2), (60, 2), (1000, 9)):
        agent.act([x])
        agent.observe(reward, [x], True, False)
    assert "IF 50 <= x0 <= 60 THEN 0 (Q = 2)" in str(agent.rules())


def test_a_warning_is_known_by_the_range_of_rewards():
    agent = Falcon.from_spaces(Discrete(2), Discrete(2), seed=0).insert_rules("IF x0 = 1 THEN 0 (Q = -5)")
    agent.act(0)
    agent.observe(-5, 0, True, False)
    assert agent.predict(1)[0] == copy(agent).predict(1)[0] == 1


def test_a_nodes_weight_adds_up_in_an_explanation():
    agent = Falcon.from_spaces(Discrete(2), Discrete(3), advice="nodes").insert_rules("ELSE 1")
    agent.insert_rules("IF x0 = 1 THEN 2 (Q = 0.8)")
    assert agent.predict([0, 1])[0].tolist() == [1, 2]
    assert "advice: IF x0 = 1 THEN 2" in str(agent.explain(1))
    assert value_of(agent, 1, 2) == pytest.approx(0.8 + 0.95)


def test_steps_that_it_never_chose_teach_it_the_same():
    class Recording(Falcon):
        def _update(self, step):
            steps.append(step)
            super()._update(step)

    steps = []
    player, watcher = Recording("CartPole-v1", seed=0).learn(1500), Falcon("CartPole-v1", seed=1)
    watcher.update(steps)
    assert str(watcher.rules()) == str(player.rules()) and watcher.n_codes > 20


@pytest.mark.parametrize(("task", "preset"), [("CartPole-v1", None), ("Taxi-v4", None), (MINEFIELD, "paper-vigilant")])
def test_added_features_change_no_decision(task, preset):
    agent = Falcon(task, seed=0, preset=preset).learn(2000)
    states, allowed = agent.seen.states, agent.seen.allowed
    before = agent.action_values(states, allowed)
    widen(agent, "u", "v")
    wider = np.hstack([states, np.random.default_rng(0).normal(0, 50, (len(states), 2))])
    np.testing.assert_array_equal(agent.action_values(wider, allowed), before)
    np.testing.assert_array_equal(copy(agent).action_values(wider, allowed), before)


def test_an_added_feature_is_learnt_from():
    agent, random = Falcon.from_spaces(Discrete(2), Discrete(2), seed=0), np.random.default_rng(0)
    for count in (1, 2):
        for state in np.column_stack([random.integers(2, size=600), random.normal(size=600)]):
            state, allowed = state[:count].copy(), np.ones(2, bool)
            action = agent._choose(state, allowed)
            agent.update(
                [Transition(state, allowed, action, 10.0 + (action == (state[-1] > 0)), state, allowed, True, False)]
            )
        if count == 1:
            widen(agent, "hint")
    assert agent.decide_many(np.array([[0.0, -1], [0, 1], [1, -1], [1, 1]])).tolist() == [0, 1, 0, 1]


def test_a_version_1_model_with_advice_decides_as_it_did():
    agent = load(Path(__file__).parents[1] / "fixtures" / "falcon-advised-v1.resonant")
    decided = "1303412332212401243142041131333241242100222211223221232232121221222212232111101134232432322212203243"
    assert "".join(map(str, agent.decide_many(agent.seen.states[::12], agent.seen.allowed[::12]))) == decided
    assert np.mean(agent.learn(episodes=500).history.returns[-200:]) > 0.9
