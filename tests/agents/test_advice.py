"""Advice is treated alike by every agent."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete

import resonant
from resonant.agents import AGENTS, agent_type
from resonant.agents.trials import TRIAL, Trials

EXAMPLES = Path(__file__).parents[2] / "examples"
WAGES = np.array([0, 1, 0.5])


class Wages(gymnasium.Env):
    """Five steps, in which action 1 pays most and action 2 half as much. The start brings luck of its own."""

    observation_space, action_space = Discrete(5), Discrete(3)

    def __init__(self, offset=0.0, scale=1.0, luck=0.0):
        self.offset, self.scale, self.luck, self.actions = offset, scale, luck, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.bonus = 0, self.luck * self.np_random.normal()
        return 0, {}

    def step(self, action):
        self.actions.append(int(action))
        self.time += 1
        return self.time % 5, self.scale * (WAGES[action] + self.bonus) + self.offset, self.time == 5, False, {}


@pytest.fixture(params=AGENTS)
def kind(request):
    return agent_type(request.param)


def overruled(agent):
    return [each.overruled for each in agent.standings()]


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (-3e-4, 1e-4), (1000, 1000)])
@pytest.mark.parametrize("action", [0, 2])
def test_wrong_and_mediocre_advice_is_overruled_at_any_offset_and_scale(kind, action, offset, scale):
    agent = kind(Wages(offset, scale), seed=0).insert_rules(f"ELSE {action}")
    agent.learn(15_000, callback=lambda agent: not any(overruled(agent)))
    assert overruled(agent) == [True] and "overruled" in str(agent.rules())
    assert WAGES[agent.predict(np.arange(5))[0]].mean() > WAGES[action]


@pytest.mark.parametrize("luck", [0, 5])
def test_good_advice_keeps_its_lead_whatever_the_luck_of_the_start(kind, luck):
    agent = kind(env := Wages(luck=luck), seed=0).insert_rules("ELSE 1").learn(5000)
    earned = WAGES[env.actions].reshape(10, -1).mean(axis=1)
    assert earned.min() >= 0.95  # random play earns 0.5
    assert overruled(agent) == [False] and agent.standings()[0].uses < 5000  # kept, though it was tried


@pytest.mark.parametrize(("gain", "is_followed"), [(1, True), (-1, False)])
def test_a_trial_that_cost_nothing_is_followed_by_another_at_once(gain, is_followed):
    trials = Trials(phase=TRIAL, count=3, cost=50)
    trials.finish(10 + gain)
    trials.finish(10)
    assert (trials.phase == TRIAL) == is_followed


def play_matching_game(agent):
    for step in range(4500):
        agent.observe(float(agent.act(step % 3) == step % 3), (step + 1) % 3, step % 3 == 2, False)
    assert agent.predict(np.arange(3))[0].tolist() == [0, 1, 2]


def test_only_the_wrong_rule_among_right_ones_is_overruled(kind):
    agent = kind.from_spaces(Discrete(3), Discrete(3), seed=0)
    play_matching_game(agent.insert_rules("IF x0 = 0 THEN 0\nIF x0 = 1 THEN 2\nIF x0 = 2 THEN 2"))
    assert overruled(agent) == [False, True, False]


def test_an_overruled_rule_leaves_its_states_to_the_agent_or_to_older_advice(kind):
    agent = kind.from_spaces(Discrete(3), Discrete(3), seed=0).insert_rules("IF x0 = 0 THEN 0")
    play_matching_game(agent.insert_rules("IF x0 <= 1 THEN 2\nELSE 2"))
    assert overruled(agent) == [True, False, False]
    assert ["# advice" in str(agent.explain(state)) for state in range(3)] == [True, False, True]


def test_wrong_advice_on_a_real_task_is_overruled():
    agent = resonant.SoftFalcon("CartPole-v1", seed=0).insert_rules(EXAMPLES / "cartpole_wrong.rules").learn(5000)
    assert overruled(agent) == [True, True]
    assert resonant.evaluate(agent, episodes=5, seed=0).mean > 150


def test_the_newest_advice_decides_and_is_listed_first(kind, tmp_path):
    kind(Wages()).insert_rules("IF x0 <= 1 THEN 0").insert_rules("IF x0 = 1 THEN 2").save(tmp_path / "model")
    agent = resonant.load(tmp_path / "model")
    assert agent.predict(np.arange(2))[0].tolist() == [0, 2]
    assert [rule.action for rule in agent.rules().rules] == [each.rule.action for each in agent.standings()] == [2, 0]


@pytest.mark.parametrize("given", [Path, lambda path: resonant.RuleList.load(path, Wages())])
def test_a_file_inserted_again_replaces_what_it_held(kind, given, tmp_path):
    (path := tmp_path / "advice.rules").write_text("NEVER 0\nIF x0 = 0 THEN 1\nIF x0 = 1 THEN 2")
    kind(Wages()).insert_rules("NEVER 1 IF x0 = 4").insert_rules(path).save(tmp_path / "model")
    path.write_text("IF x0 = 0 THEN 0")
    agent = resonant.load(tmp_path / "model").insert_rules(given(path))
    assert agent.predict(0)[0] == 0 and len(agent.standings()) == len(agent.vetoes.lines) == 1
    assert str(tmp_path).encode() not in (tmp_path / "model").read_bytes()


def test_advice_can_be_replaced_and_withdrawn(kind):
    agent = kind(Wages(), seed=0).insert_rules("NEVER 1\nELSE 0").insert_rules("IF x0 = 0 THEN 2").learn(20)
    with pytest.raises(ValueError, match="were not inserted"):
        agent.withdraw_rules("ELSE 2")
    uses = agent.standings()[1].uses
    assert [each.uses for each in agent.withdraw_rules("IF x0 = 0 THEN 2").standings()] == [uses] != [0]
    assert agent.insert_rules("ELSE 1", replace=True).predict(0)[0] == 1
    assert not agent.withdraw_rules().standings() and not agent.vetoes.lines
