"""Formulas, memory and limits as an agent's advice and features."""

import copy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

import resonant
from resonant import RuleList
from resonant.agents import AGENTS, agent_type
from resonant.rules.explanation import Explanation, Part

RATE_LIMIT = "NEVER pump > PREVIOUS(pump) + 0.25\nNEVER pump < PREVIOUS(pump) - 0.25"


@pytest.fixture(params=AGENTS)
def kind(request):
    return agent_type(request.param)


class Logged(gymnasium.Wrapper):
    """A tank that keeps each episode's pump settings, after the 0 that counts as the one before its start."""

    def __init__(self):
        super().__init__(gymnasium.make("resonant/Tank-v0", max_episode_steps=30))
        self.episodes = []

    def reset(self, **keywords):
        self.episodes.append([0.0])
        return super().reset(**keywords)

    def step(self, action):
        self.episodes[-1].append(float(action[0]))
        return super().step(action)

    def largest_move(self):
        return max(np.abs(np.diff(episode)).max(initial=0) for episode in self.episodes)


class Reckless(resonant.Agent):
    """A learner of continuous actions that learns nothing, and wishes for anything at all."""

    name, continuous, settings_type = "reckless", True, resonant.SoftFalcon.settings_type
    _update = _cut = _build = _restore = _add_features = _learnt_rules = _saved = lambda *_: None

    def _choose(self, state, allowed):
        assert allowed.high - allowed.low <= 0.5
        return self._sampler.normal(0.5, 1, 1)

    def _greedy(self, state, allowed, draw):
        return np.array([0.5])

    def _greedy_many(self, states, allowed, draws):
        return np.full((len(states), 1), 0.5)

    def _explain_learnt(self, state, allowed):
        return Explanation(self.task, state, allowed, np.array([0.5]), [Part("", 1, np.array([0.5]))], "wish", True)


def test_a_rate_limit_holds_in_exploration_in_play_and_after_saving(kind, tmp_path):
    env = Logged()
    kind(env, seed=0, action_levels=5).insert_rules(RATE_LIMIT).learn(300).save(tmp_path / "m")
    resonant.evaluate(resonant.load(tmp_path / "m"), env, episodes=3, seed=0, deterministic=False)
    assert env.largest_move() == 0.25 and max(map(max, env.episodes)) > 0.25


def test_a_continuous_wish_is_moved_to_what_is_allowed():
    env = Logged()
    agent = Reckless(env, seed=0).insert_rules(f"{RATE_LIMIT}\nNEVER 0.4 < pump < 0.55").learn(300)
    settings = np.concatenate(env.episodes)
    assert env.largest_move() <= 0.25 and not ((settings > 0.4) & (settings < 0.55)).any() and len(set(settings)) > 30
    control = agent.controller()
    assert [control([1, 1])[0] for _ in range(3)] == pytest.approx([0.25, 0.4, 0.55])
    assert agent.predict(np.ones((2, 2)), None, [True, True])[0].tolist() == [[0.25], [0.25]]
    assert "pump was moved from 0.5 to 0.25 by line 1" in str(agent.explain([1, 1]))


def test_a_limit_inserted_within_an_episode_knows_the_last_action(kind):
    agent = kind.from_spaces(Discrete(1), Box(0, 1, (1,)), action_names=["pump"], action_levels=5, seed=0)
    agent.act(0)
    agent.observe(0, 0, False, False, action=[1.0])
    agent.insert_rules(f"LET age = SUM(1, 0, 9)\n{RATE_LIMIT}\nELSE pump = 0")
    assert agent.act(0)[0] >= 0.75


def test_advice_with_memory_acts_as_the_list_does(kind):
    rules = RuleList.load(Path(__file__).parents[2] / "examples" / "thermostat.rules")
    agent = kind("resonant/Room-v0", seed=0).insert_rules(rules)
    expected = resonant.evaluate(rules, episodes=2, seed=0).returns.tolist()
    for each in agent, copy.deepcopy(agent):
        assert resonant.evaluate(each, episodes=2, seed=0).returns.tolist() == expected
    assert "LET running = DURATION(PREVIOUS(action) = on)  # is 0" in str(agent.explain([19, 0]))


@pytest.mark.parametrize(
    ("task", "text"),
    [
        ("CartPole-v1", "LET lean = pole_angle + CHANGE(pole_angle)"),
        ("FrozenLake-v1", "LET was = 1\nLET half = was / 2"),
    ],
)
def test_let_names_change_no_decision_and_are_saved(kind, task, text):
    agent = kind(task, seed=0).learn(1500)
    states = agent.seen.states.copy()
    before = agent.decide_many(states)
    agent.insert_rules(text).insert_rules(text)
    assert np.mean(copy.copy(agent).decide_many(states) == before) > 0.995  # rounding may turn a near tie
    assert len(agent.learn(300).task.variables) == states.shape[1] + text.count("LET")


@pytest.mark.parametrize("task", ["CartPole-v1", "FrozenLake-v1", "Pendulum-v1"])
def test_a_file_whose_let_line_was_edited_replaces_the_old_formula(kind, task, tmp_path):
    agent, path = kind(task, seed=0), tmp_path / "advice.rules"
    count = len(agent.task.features)
    path.write_text("LET a = 1\nLET b = a + 1")
    agent.insert_rules(path).learn(150)
    path.write_text("LET half = 0.5\nLET a = 3 * half\nLET b = a + 1")  # with a new name above the old ones
    assert agent.insert_rules(path).seen.states[:, count:].tolist() == [[1.5, 2.5, 0.5]] * 150
    path.write_text("LET half = 0.5\nLET a = 0 * SUM(1, 0, 9)\nLET b = a + 1")
    agent = copy.copy(agent.insert_rules(RuleList.load(path, task))).learn(50)
    assert agent.steps == 200 and agent.seen.states[-1, count:].tolist() == [0, 1, 0.5]


def test_exact_states_keep_their_values_under_a_new_formula():
    agent = resonant.SoftFalcon("MountainCar-v0", seed=0, categories="exact").insert_rules("LET a = position").learn(99)
    before, count = agent.action_values(agent.seen.states, agent.seen.allowed), agent.n_categories
    agent.insert_rules("LET a = 5 - position")
    assert (agent.action_values(agent.seen.states, agent.seen.allowed) == before).all() and agent.n_categories == count


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("LET a = 2", "earlier lines use it"),
        ("LET c = c + 1", "by itself"),
        ("LET d = c\nLET c = d", "by itself"),
        ("LET c = PREVIOUS(x0)", "another kind"),
        ("LET c = 2\nLET c = 3", "already taken"),
    ],
)
def test_a_new_formula_never_changes_a_line_in_force(text, reason):
    agent = resonant.Falcon.from_spaces(Discrete(2), Discrete(2))
    task = agent.insert_rules("LET a = 1\nLET b = a\nLET c = 1\nNEVER 0 IF b = 1").task
    with pytest.raises(ValueError, match=reason):
        agent.insert_rules(text)
    assert agent.task is task and agent.predict(0)[0] == 1


@pytest.mark.parametrize("late", [False, True])
def test_the_past_is_learnt_from(kind, late):
    """The action that pays is the sign shown one step earlier."""
    random, agent = np.random.default_rng(0), kind.from_spaces(Discrete(2), Discrete(2), seed=0, past=not late)
    for episode in range(400):
        if late and episode == 50:
            agent.insert_rules("LET was = PREVIOUS(x0)")
        sign = int(random.integers(2))
        agent.act(sign)
        agent.observe(0, 0, False, False)
        agent.observe(float(agent.act(0) == sign), 0, True, False)
    for sign in 0, 1:
        _, memory = agent.predict(sign, episode_start=True)
        assert agent.predict(0, memory)[0] == sign
    with pytest.raises(ValueError, match="uses the past"):
        agent.predict(0)


def test_a_mask_within_the_observation_is_obeyed(kind):
    agent = kind.from_spaces(Dict(action_mask=MultiBinary(3), x=Discrete(1)), Discrete(3), seed=0)
    for only, mask in enumerate(np.eye(3, dtype=np.int8)):
        seen = {"action_mask": mask, "x": 0}
        assert (
            agent.act(seen) == agent.predict(seen)[0] == agent.controller()(seen) == agent.explain(seen).action == only
        )
    assert agent.predict({"action_mask": np.eye(3), "x": [0, 0, 0]})[0].tolist() == [0, 1, 2]


def test_a_description_is_never_run_exported_or_inserted(kind):
    agent = kind("CartPole-v1", seed=0).learn(300)
    listed = agent.rules()
    released = str(listed).replace("FORMAT 2", "FORMAT 1").replace("DESCRIPTION", "#")
    for each in (
        listed,
        RuleList.parse(listed.text(header=False).split("\n\n")[-2], "CartPole-v1"),
        RuleList.parse(released),
    ):
        for use in (
            resonant.evaluate,
            agent.insert_rules,
            lambda rules: rules.export("c"),
            lambda rules: rules.predict([0] * 4),
        ):
            with pytest.raises(ValueError, match=r"only describes.*agent\.compact"):
                use(each)
