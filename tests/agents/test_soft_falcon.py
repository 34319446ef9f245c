"""What SoftFalcon promises beyond the contract of all agents."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from gymnasium.wrappers import TransformAction, TransformObservation, TransformReward

import resonant
from resonant import SoftFalcon
from resonant.experience.transitions import Transition

BOTH = pytest.mark.parametrize("categories", ["exact", "soft"])


def show(agent, state, action, reward, following, terminated):
    agent.act(state)
    agent.observe(reward, following, terminated, False, action=action)


def score(agent, env=None, episodes=5):
    return resonant.evaluate(agent, env, episodes, seed=0, max_episode_steps=500).mean


def test_balances_the_pole_in_any_units():
    scales, space = np.array([1e-9, 1, 1e9, 1e-3]), Box(-np.inf, np.inf, (4,), np.float64)
    env = TransformObservation(gymnasium.make("CartPole-v1"), lambda x: (x.astype(float) + 1e6) * scales, space)
    env = TransformReward(env, lambda reward: reward * 1e-12)
    assert score(SoftFalcon(env, seed=0).learn(8000), env) > 400e-12


def test_planning_finds_the_values_worked_out_by_hand():
    agent = SoftFalcon.from_spaces(Discrete(2), Discrete(3), seed=0, discount=0.5)
    for reward in (8, 0, 0, 0) * 30:
        show(agent, 0, 0, 1.0, 1, False)
        show(agent, 1, 0, reward, 0, True)  # worth 2, so the first step is worth 1 + 2 / 2
        show(agent, 0, 1, -3.0, 0, False)  # worth -3 + 2 / 2
    values = agent.explain(0).values
    assert values[:2] == pytest.approx([2, -2]) and values[2] < -2


def test_finds_the_shortest_way_along_the_cliff_and_again_when_the_controls_change():
    agent = SoftFalcon("CliffWalking-v1", seed=0).learn(3000)
    assert (score(agent), agent.changes) == (-13, 0)
    agent.env = env = TransformAction(gymnasium.make("CliffWalking-v1"), lambda action: 3 - action, Discrete(4))
    assert score(agent.learn(9000), env) == -13 and agent.changes > 0


@pytest.mark.parametrize(("task", "is_exact"), [("Taxi-v4", True), ("CartPole-v1", False), ("minefield", False)])
def test_categories_stay_exact_only_where_states_recur(task, is_exact):
    assert SoftFalcon(task, seed=0).learn(1000).is_exact == is_exact


@BOTH
def test_remembered_steps_respect_a_later_never(categories):
    agent = SoftFalcon.from_spaces(Discrete(3), Discrete(2), seed=0, categories=categories, discount=0.9, trace=0)
    for episode in range(600):
        show(agent, 0, 0, 0.0, 1, False)
        show(agent, 1, episode % 2, [1.0, 10.0][episode % 2], 2, True)
    assert agent.explain(0).values[0] == pytest.approx(9, abs=2)
    agent.insert_rules("NEVER 1 IF x0 = 1")
    for episode in range(3000):  # the first two states are never met again
        show(agent, 2, episode % 2, 0.0, 2, True)
    assert agent.explain(0).values[0] == pytest.approx(0.9, abs=0.5)


def test_an_action_that_the_teacher_never_takes_does_not_win_where_all_rewards_are_costs():
    env, agent = gymnasium.make("MountainCar-v0"), SoftFalcon("MountainCar-v0", seed=0)
    state = env.reset(seed=0)[0]
    for _ in range(4000):
        action = 2 if state[1] > 0 else 0
        following, reward, terminated, _, _ = env.step(action)
        show(agent, state, action, reward, following, terminated)
        state = env.reset()[0] if terminated else following
    assert np.mean(agent.predict(agent.seen.states)[0] == 1) < 0.03
    assert score(agent) > -140


def test_the_replay_buffer_is_a_ring_and_resumes_exactly_after_wrapping(tmp_path):
    agent = SoftFalcon("CartPole-v1", seed=0, memory=150).learn(episodes=30)
    assert agent.steps > 300 and len(agent.snapshot().arrays["buffer.states"]) == 150
    agent.save(tmp_path / "model")
    resumed = resonant.load(tmp_path / "model").learn(500)
    np.testing.assert_equal(resumed.snapshot().arrays, agent.learn(500).snapshot().arrays)


def test_the_parts_of_an_explanation_add_up_to_the_values_in_the_kernel():
    agent = SoftFalcon("minefield", seed=0).learn(1500)
    states, allowed = agent.seen.states[:40], agent.seen.allowed[:40]
    explanations = list(map(agent.explain_state, states, allowed))
    np.testing.assert_allclose([each.values for each in explanations], agent.action_values(states, allowed), atol=1e-5)
    assert all(each.action == np.where(each.allowed, each.values, -np.inf).argmax() for each in explanations)


def test_learnt_rules_show_values_that_the_task_can_pay():
    # MountainCar only ever charges, though one category's own plane may lie above zero to offset its neighbour's.
    agent = SoftFalcon("MountainCar-v0", seed=0).learn(8000)
    assert max(rule.q for rule in agent.rules().rules) < 0


@pytest.mark.parametrize("advice", ["", "IF pole_angle > 0.1 THEN 1"])
def test_handing_back_the_agents_own_action_changes_nothing(advice):
    learnt = []
    for hands_back in (False, True):
        env, agent = gymnasium.make("CartPole-v1"), SoftFalcon("CartPole-v1", seed=0)
        if advice:
            agent.insert_rules(advice)
        state = env.reset(seed=0)[0]
        for _ in range(600):
            state, reward, terminated, truncated, _ = env.step(action := agent.act(state))
            agent.observe(reward, state, terminated, truncated, action=action if hands_back else None)
            state = env.reset()[0] if terminated or truncated else state
        learnt.append(agent.snapshot().arrays)
    np.testing.assert_equal(*learnt)


@BOTH
def test_learns_from_transitions_that_it_never_chose(categories):
    agent = SoftFalcon.from_spaces(Discrete(2), Discrete(2), seed=0, categories=categories, discount=0.5, gap=0)
    (first, second), anything = np.array([[0.0], [1.0]]), np.ones(2, bool)
    for action in (0, 1) * 500:
        agent.act(1 - action)  # a choice for some other environment, which must leave no mark
        agent.update([Transition(first, anything, action, action, second, anything, False, False)])
        agent.update([Transition(second, anything, action, 4 - 2 * action, second, anything, True, False)])
    assert [*agent.explain(0).values, *agent.explain(1).values] == pytest.approx([2, 3, 4, 2], abs=0.2)


def test_a_network_that_could_not_fit_in_memory_is_refused_at_once():
    with pytest.raises(ValueError, match=r"64,000 inputs .* by 1,024 actions"):
        SoftFalcon.from_spaces(MultiDiscrete([64] * 1000), Discrete(1024))


def test_every_action_is_tried_where_a_rewarded_one_leads_to_a_state_that_is_never_acted_in():
    agent = SoftFalcon.from_spaces(Discrete(6), Discrete(3), seed=0)
    for _ in range(30):
        for count in range(5):
            agent.observe([0.9, 1.0, 0.8][(agent.act(count) + count) % 3], count + 1, False, count == 4)
    assert agent.predict(np.arange(5))[0].tolist() == [1, 0, 2, 1, 0]


def test_the_best_of_many_noisy_actions_is_not_valued_for_its_luck():
    chance, agent = np.random.default_rng(0), SoftFalcon.from_spaces(Discrete(20), Discrete(25), seed=0)
    for state, action, _ in np.ndindex(20, 25, 8):  # plain means would put each state's best at about 0.7
        show(agent, state, action, chance.normal(), 0, True)
    assert np.mean([agent.explain(state).values.max() for state in range(20)]) < 0.25


def test_an_action_that_helps_in_most_states_is_preferred_where_tries_are_few():
    chance, agent = np.random.default_rng(0), SoftFalcon.from_spaces(Discrete(300), Discrete(4), seed=0)
    for _, state, action in np.ndindex(6, 300, 4):  # plain means would pick it in half the states
        show(agent, state, action, chance.normal(0.4 * (action == 2)), 0, True)
    assert np.mean(agent.predict(np.arange(300))[0] == 2) > 0.65


def test_a_range_that_widens_a_hundredfold_erases_nothing():
    chance, agent = np.random.default_rng(0), SoftFalcon.from_spaces(Box(0, 100, (2,), float), Discrete(2), seed=0)

    def sample(count, top):
        states = chance.random((count, 2)) * [top, 1]
        return states, (states[:, 0] > np.where(states[:, 0] < 1, 0.5, 50)) != (states[:, 1] > 0.5)

    for top in (1, 100):
        for state, right in zip(*sample(3000, top), strict=True):
            agent.observe(float(agent.act(state) == right), state, True, False)
    for top in (1, 100):
        states, right = sample(500, top)
        assert np.mean(agent.predict(states)[0] == right) > 0.93
    assert agent.explain([80, 0.2]).familiar and not agent.explain([1e4, 0.2]).familiar
    bounds = [end for rule in agent.rules().rules for each in rule.conditions for end in each.spans[0]]
    assert any(20 < end < 100 for end in bounds)  # rules are still in the task's units
