import copy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from scipy.stats import chisquare

import resonant
from resonant import KohonenActorCritic
from resonant.experience.transitions import WATCHED, Transition
from resonant.rules.spans import contains

METHODS = [None, "paper"]


def maze(layout, reward="steps"):
    return gymnasium.make("resonant/Maze-v0", layout=layout, reward=reward)


def play_corridor(agent, episodes):
    """Sutton and Barto's short corridor: three cells that look alike, with left and right swapped in the second."""
    for _ in range(episodes):
        cell, steps = 0, 0
        while cell < 3 and steps < 200:
            right = agent.act(0) == 1
            cell, steps = max(0, cell + (1 if right != (cell == 1) else -1)), steps + 1
            agent.observe(-1, 0, cell == 3, steps == 200)
    return agent


def play_bandit(agent, states, best_action):
    for state in states:
        agent.observe(float(agent.act(state) == best_action(state)), state, True, False)
    return agent


def assert_same(first, second):
    np.testing.assert_equal(first.snapshot().arrays, second.snapshot().arrays)


def test_the_published_method_agrees_with_a_plain_transcription():
    gamma, decay, xi, random = 0.6, 0.5, 0.2, np.random.default_rng(0)
    settings = {"preset": "paper", "discount": gamma, "trace_decay": decay, "critic_rate": xi, "growth": 0.125}
    agent = KohonenActorCritic.from_spaces(Discrete(4), Discrete(3), seed=0, shrinkage=0.25, **settings)
    values, traces, q, radii, state = np.zeros(4), np.zeros(4), np.zeros((4, 3)), {}, 0
    for _ in range(600):
        action, following, ended = agent.act(state), int(random.integers(4)), random.random() < 0.1
        reward = random.normal(0.5 * action)
        agent.observe(reward, following, ended, False)
        target = reward + gamma * values[following] * (not ended)
        delta = target - values[state]
        traces = gamma * decay * traces + np.eye(4)[state]
        values += xi * delta * traces
        q[state, action] += xi * (target - q[state, action])
        if (state, action) in radii:
            radii[state, action] = min(4, radii[state, action] + (0.125 if delta > 0 else -0.25))
            radii = {pair: radius for pair, radius in radii.items() if radius >= 1}
        elif delta > 0:
            radii[state, action] = 2.5
        state, traces = following, traces * (not ended)
    learnt = agent.actor_map().pairs.items()
    assert {(pair.conditions[0].spans[0][0], pair.action): area.radius for area, pair in learnt} == radii
    assert len(agent.memory) == len(radii) and all(area in agent.memory.areas for area, _ in learnt)
    for rule in agent.rules().rules:
        assert rule.q == pytest.approx(q[int(rule.conditions[0].spans[0][0]), rule.action], rel=1e-3)


@pytest.mark.parametrize(("layout", "shortest"), [("bend", 8), ("spiral", 14), ("spurs", 13)])
def test_finds_the_shortest_path(layout, shortest):
    runs = [KohonenActorCritic(maze(layout), seed=seed).learn(episodes=100) for seed in range(3)]
    assert np.median([agent.history.lengths[-20:] for agent in runs]) == shortest


def test_the_papers_preset_learns_from_the_papers_rewards():
    agent = KohonenActorCritic(maze("snake", "paper"), seed=0, preset="paper").learn(episodes=100)
    assert np.mean(agent.history.lengths[-20:]) < 1.25 * 17


def test_the_papers_preset_acts_by_recall_from_its_memory():
    agent = KohonenActorCritic.from_spaces(Discrete(1), Discrete(4), seed=0, preset="paper")
    agent.act(0)
    agent.observe(0, 0, True, False)  # every Q stays 0, so no random action is more desirable than a recalled one
    for action, radius in enumerate([4, 2.5, 1.5]):
        agent.memory.store([1, action], radius)
    chances = np.array([35, 11, 3]) / 49
    assert agent.explain(0).values.tolist() == [*chances, 0]
    for drawn in [agent.act(0) for _ in range(2000)], agent.predict(np.zeros(2000, int), deterministic=False)[0]:
        assert chisquare(np.bincount(drawn), 2000 * chances).pvalue > 0.001
    assert {agent.act(0, action_masks=[0, 1, 1, 1]) for _ in range(100)} == {1, 2}
    agent.memory.release([1, 0])
    assert agent.predict(0)[0] == 1


def test_damage_reaches_the_policy_is_saved_and_heals(tmp_path):
    def steps(agent):
        return resonant.evaluate(agent, maze("snake"), episodes=10, seed=0, deterministic=False).lengths.mean()

    agent = KohonenActorCritic(maze("snake", "paper"), seed=0, preset="paper").learn(episodes=60)
    agent.memory.damage(0.3)
    agent.save(tmp_path / "model")
    loaded = resonant.load(tmp_path / "model")
    assert [area.cells.tolist() for area in loaded.memory.areas] == [a.cells.tolist() for a in agent.memory.areas]
    assert steps(loaded) == steps(agent) < 40
    assert_same(agent.learn(episodes=20), loaded.learn(episodes=20))
    agent.memory.damage(1)
    assert steps(agent) > 100 and not agent.rules().rules


def test_an_area_with_no_working_neuron_is_stored_again():
    agent = KohonenActorCritic.from_spaces(Discrete(1), Discrete(2), seed=0, preset="paper", critic_rate=0.001)
    play_bandit(agent, [0] * 20, lambda _: 1)
    while agent.memory.areas[0].neurons:
        agent.memory.damage(0.1)
    assert play_bandit(agent, [0] * 50, lambda _: 1).explain(0).values.tolist() == [0, 1]


def test_the_papers_memory_follows_the_quantisers_cuts():
    states = np.random.default_rng(0).random((2000, 2)).astype(np.float32)
    agent = KohonenActorCritic.from_spaces(Box(0, 1, (2,)), Discrete(2), seed=0, preset="paper")
    play_bandit(agent, states, lambda state: state[1] > 0.5)
    assert np.mean(agent.predict(states)[0] == (states[:, 1] > 0.5)) > 0.9
    assert len(agent.memory) == agent.actor_map().total_areas  # none is left behind in a split cell


@pytest.mark.parametrize("preset", METHODS)
def test_learning_does_not_depend_on_what_was_chosen_in_between(preset):
    random, allowed = np.random.default_rng(0), np.ones(2, bool)
    states, actions = np.asfortranarray(random.random((1501, 2))), random.integers(2, size=1500).tolist()
    steps = [
        Transition(s, allowed, a, float(a == (s[0] > 0.5)), following, allowed, t % 3 == 2, False, WATCHED)
        for t, (s, a, following) in enumerate(zip(states, actions, states[1:], strict=False))
    ]
    fed, asked = (KohonenActorCritic.from_spaces(Box(0, 1, (2,)), Discrete(2), seed=0, preset=preset) for _ in "ab")
    fed.update(steps)
    for step in steps:
        asked._choose(random.random(2), allowed)
        asked._update(step)
    assert [rule.q for rule in fed.rules().rules] == [rule.q for rule in asked.rules().rules]
    assert fed.predict([[0.1, 0.9], [0.9, 0.1]])[0].tolist() == [0, 1]


def test_a_model_saved_between_updates_decides_as_it_did_and_keeps_its_latest_steps():
    agent = KohonenActorCritic.from_spaces(Discrete(2), Discrete(3), seed=0)
    for _ in range(100):
        agent.observe(float(agent.act(0) == 2), 0, False, False)
    copied = copy.deepcopy(copy.deepcopy(agent))
    assert copied.predict(0)[0] == agent.predict(0)[0] and not copied.rules().rules  # nothing is learnt yet
    for each in agent, copied:
        each.act(1)
        each.observe(0, 1, True, False, action=0)
    assert "100 visits" in str(copied.rules()) and str(copied.rules()) == str(agent.rules())


def test_a_released_model_of_the_published_method_gets_a_memory_and_decides_as_before():
    agent = resonant.load(Path(__file__).parents[1] / "fixtures" / "kohonen-paper-v1.resonant")
    walls = [[left, front, right] for left in (0, 1) for front in (0, 1) for right in (0, 1)]
    assert agent.predict(walls)[0].tolist() == [0, 0, 0, 0, 0, 1, 2, 0]
    assert sorted(area.neurons for area in agent.memory.areas) == [3, 15, 15]
    assert np.mean(agent.learn(episodes=50).history.lengths[-20:]) < 25


@pytest.mark.parametrize("preset", METHODS)
@pytest.mark.parametrize("space", [Discrete(300), Box(0, 300, (1,))])
def test_added_features_change_no_decision_and_are_learnt_from(preset, space):
    def play(states, rewarded):
        for state in states:
            action = agent._choose(state, allowed)
            agent._update(
                Transition(state, allowed, action, float(action == rewarded(state)), state, allowed, True, False)
            )

    random, allowed = np.random.default_rng(0), np.ones(2, bool)
    states = np.column_stack([random.choice([3.0, 280.0], 3000), random.random(3000)])
    agent = KohonenActorCritic.from_spaces(space, Discrete(2), seed=0, preset=preset)
    play(states[:500, :1].copy(), lambda state: state[0] > 100)
    before = agent.decide_many(states[:, :1].copy())
    agent.insert_rules("LET extra = 0")  # whose value each of the wider states gives
    assert agent.decide_many(states).tolist() == before.tolist() == (states[:, 0] > 100).tolist()
    play(states, lambda state: state[1] > 0.5)
    assert np.mean(agent.decide_many(states) == (states[:, 1] > 0.5)) > 0.9


def test_learns_after_watching_a_bad_controller():
    returns = []
    for seed in range(3):
        agent, env = KohonenActorCritic("CartPole-v1", seed=seed), gymnasium.make("CartPole-v1")
        state = env.reset(seed=seed)[0]
        for _ in range(1000):
            agent.act(state)
            state, reward, ended, _, _ = env.step(action := int(state[2] <= 0))  # away from the lean
            agent.observe(reward, state, ended, False, action=action)
            state = env.reset()[0] if ended else state
        returns.append(np.mean(agent.learn(8000).history.returns[-10:]))
    assert min(returns) > 40  # twice what random play gets


def test_learns_again_after_a_feature_shifts_its_range():
    states = np.random.default_rng(0).random((2500, 2))
    agent = KohonenActorCritic.from_spaces(Box(-np.inf, np.inf, (2,), np.float64), Discrete(2), seed=0)
    for shift in 0, 100:
        play_bandit(agent, states + shift, lambda state: state[0] % 1 > 0.4)
        assert np.mean(agent.predict(states + shift)[0] == (states[:, 0] > 0.4)) > 0.93


def test_learns_a_random_policy_and_samples_it_as_the_neurons_of_its_map_would():
    agent = play_corridor(KohonenActorCritic.from_spaces(Discrete(1), Discrete(2), seed=0), 600)
    chances = agent.explain(0).values
    assert 0.45 < chances[1] < 0.72  # the best is 0.586
    memory, pairs, _ = agent.actor_map()
    owners = memory.owners[memory.scan(next(iter(pairs.values())).cue)]
    assert [np.mean(owners == area.number) for area in pairs] == chances.tolist()
    drawn = agent.predict(np.zeros(20_000, int), deterministic=False)[0]
    assert chisquare(np.bincount(drawn), 20_000 * chances).pvalue > 0.001


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-6, 0), (1e4, -3e9)])
def test_cuts_the_one_feature_that_matters_in_any_units(unit, offset):
    states = np.random.default_rng(0).random((3000, 6)) * unit + offset
    agent = KohonenActorCritic.from_spaces(Box(-np.inf, np.inf, (6,), np.float64), Discrete(2), seed=0)
    play_bandit(agent, states, lambda state: state[4] > 0.3 * unit + offset)
    assert np.mean(agent.predict(states)[0] == (states[:, 4] > 0.3 * unit + offset)) > 0.93
    assert all(4 in [condition.feature for condition in rule.conditions] for rule in agent.rules().rules)


def test_learnt_rules_divide_the_states_exactly_as_the_agent_does():
    agent = KohonenActorCritic("CartPole-v1", seed=0).learn(4000)
    rules, states = agent.rules().rules, np.float32(agent.seen.states[:150])
    edges = [(i, end) for rule in rules for i, spans in rule.conditions for end in spans[0] if np.isfinite(end)]
    for state, (feature, end) in zip(states, edges, strict=False):
        state[feature] = end
    assert len(rules) > 5
    for state in states:
        matching = [r for r in rules if all(contains(spans, float(state[i])) for i, spans in r.conditions)]
        assert [rule.action for rule in matching] == [agent.predict(state)[0]]


def test_a_full_quantiser_stops_splitting_but_not_learning():
    states = np.random.default_rng(0).random((2500, 1)).astype(np.float32)
    agent = KohonenActorCritic.from_spaces(Box(0, 1, (1,)), Discrete(2), seed=0, max_splits=1)
    assert play_bandit(agent, states, lambda state: state[0] > 0.45).predict([[0.1], [0.9]])[0].tolist() == [0, 1]
    assert play_bandit(agent, states, lambda state: state[0] < 0.45).predict([[0.1], [0.9]])[0].tolist() == [1, 0]
    assert len(agent.rules()) == 2


def test_too_many_combinations_for_a_table_go_through_the_tree():
    states = np.random.default_rng(0).integers(0, 10, (1500, 30))
    agent = KohonenActorCritic.from_spaces(MultiDiscrete([10] * 30), Discrete(2), seed=0)
    play_bandit(agent, states, lambda state: state[7] > 4)
    assert np.mean(agent.predict(states)[0] == (states[:, 7] > 4)) > 0.95


def test_newer_advice_outranks_older_even_after_loading(tmp_path):
    agent = KohonenActorCritic.from_spaces(Discrete(3), Discrete(4), seed=0)
    agent.insert_rules("IF x0 = 0 THEN 1\nELSE 2").insert_rules("IF x0 = 1 THEN 3\nIF x0 <= 1 THEN 0")
    agent.save(tmp_path / "model")
    for each in agent, resonant.load(tmp_path / "model"):
        assert each.predict(np.arange(3))[0].tolist() == [0, 3, 2]


@pytest.mark.parametrize("damage", ["loop", "shared", "feature"])
def test_a_saved_tree_that_is_no_tree_is_refused(damage):
    snapshot = KohonenActorCritic("CartPole-v1", seed=0).learn(2000).snapshot()
    children = snapshot.arrays["cells.child"]
    first, second = np.flatnonzero(children)[:2]
    if damage == "loop":
        children[[first, second]] = children[[second, first]]
    elif damage == "shared":
        children[second] = children[first]
    else:
        snapshot.arrays["cells.feature"][first] = 4
    with pytest.raises(ValueError, match=r"do not form a tree|cells.feature"):
        KohonenActorCritic.from_snapshot(snapshot)
