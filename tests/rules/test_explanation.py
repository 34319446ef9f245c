"""An explanation says what decided, and never seems to contradict the action."""

import numpy as np
import pytest
from gymnasium import spaces

import resonant
from resonant.agents import AGENTS, agent_type
from resonant.rules.causes import influences
from resonant.rules.explanation import Explanation, Part
from toy_tasks import Doors, Noise

PLANE = spaces.Box(-9, 9, (2,))


def test_a_rule_that_a_never_line_struck_out_is_named_with_that_line():
    policy = resonant.RuleList.parse("NEVER 1 IF x0 = 12\nIF x0 >= 11 THEN 1\nELSE 0", Doors())
    assert str(policy.explain(12, action_masks=[0, 1, 1])).splitlines()[1:] == [
        "Action: 0",
        "Decided by rule 2: ELSE 0",
        "No earlier rule applies, with x0 = 12.",
        "Passed over, as its action is not allowed: IF x0 >= 11 THEN 1",
        "Not allowed here, by line 1 (NEVER 1 IF x0 = 12): 1.",
        "Not allowed here, by the task's mask: -1.",
    ]


def test_a_formula_is_worked_out_term_by_term_with_what_it_remembers():
    env = Noise(PLANE, spaces.Box(-99, 99, (1,)))
    text = "LET e = x1 - x0\nELSE u = 2 * e + SUM(e, -9, 9) - CHANGE(x0) - 1"
    control = resonant.RuleList.parse(text, env, action_names=["u"]).controller()
    control([1, 2])
    assert control.explain([3, 7]).reasons == [
        "Here x0 = 3, e = 4, SUM(e, -9, 9) = 5, CHANGE(x0) = 2.",
        "Term by term, u = 8 + 5 - 2 - 1.",
    ]
    assert control([3, 7]) == 10


def test_a_features_influence_is_its_effect_on_the_lead_against_usual_values():
    task, state = resonant.RuleList.parse("ELSE 0", Noise(PLANE, spaces.Discrete(3))).task, np.array([4.0, 1.0])

    def values(point):
        return np.array([-20, -10 + point[0] - point[1], -10])

    why = Explanation(task, state, np.ones(3, bool), 1, [Part("all", 1, values(state))], "expected return", True)
    usual = np.column_stack([np.arange(-3.0, 3), np.zeros(6)])
    found = influences(why, usual, values)
    assert [(each.variable, each.effect, each.reversal) for each in found] == [(0, 4.5, 0), (1, -1, None)]
    assert why.reasons == ["1 leads the next best action, 2, by 3 in expected return."]


@pytest.mark.parametrize("name", AGENTS)
def test_no_learnt_part_reads_as_a_rule_and_the_first_is_for_the_action(name):
    agent = agent_type(name)("CartPole-v1", seed=0).learn(3000)
    for state in agent.seen.states[-40:]:
        why = agent.explain(state)
        first, chosen = why.ranked_parts[0], agent.task.actions.names[agent.predict(state)[0]]
        assert "THEN" not in str(why) and why.reasons[0].startswith(chosen)
        assert first.action == why.action or (first.action is None and why.lead(first.values) >= 0)


def test_a_blend_of_laws_names_the_feature_that_moves_the_action():
    agent = resonant.SoftFalcon("resonant/Tank-v0", seed=0).learn(3000)
    why = agent.explain({"level": 0.7, "target": 0.75})
    assert "THEN" not in str(why) and "asks for pump = " in str(why)
    assert np.clip(why.values, 0, 1) == pytest.approx(why.action, abs=1e-5)
    assert {each.variable for each in why.influences} == {0, 1}
