"""What a report holds. Its behaviour in a browser is in test_report_in_browser.py."""

import json
import pickle
import re

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import resonant
from resonant.agents import AGENTS, agent_type
from resonant.reports import policy_map, replay, rule_table, survey
from resonant.reports.allowance import shortened
from resonant.spaces.source import Source
from toy_tasks import Doors, Noise, Treadmill

CART_RULES = "IF pole_velocity > 0.3 THEN push_right\nIF pole_angle > 0 THEN push_right\nELSE push_left"


class Static(Treadmill):
    """Its pictures are noise, which does not compress."""

    metadata = {"render_modes": ["rgb_array", "ansi"]}  # noqa: RUF012
    broken = False

    def render(self):
        if self.render_mode == "ansi":
            return "\x1b[41mS\x1b[0mG"
        if self.broken:
            raise gymnasium.error.DependencyNotInstalled("pygame is not installed")
        return self.np_random.integers(256, size=(300, 300, 3), dtype=np.uint8)


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    """Limits of count and size decide here, not the machine's speed."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(survey, "EPISODES", 3)
    monkeypatch.setattr(policy_map, "FINEST", 12)
    for module in (survey, replay, rule_table, policy_map):
        monkeypatch.setattr(module, "SECONDS", 1000)


@pytest.fixture
def made(tmp_path):
    def make(policy, **options):
        notes = resonant.report(policy, tmp_path / "report.html", **options)
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        return page, json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1]), " ".join(notes)

    return make


@pytest.mark.parametrize("name", AGENTS)
def test_the_replay_is_what_the_agent_does_and_the_agent_is_left_alone(made, name):
    agent = agent_type(name)(Source("minefield", {"size": 6, "mines": 2}), seed=0).learn(300)
    before = agent.snapshot()
    page, data, notes = made(agent, seed=3)
    assert not notes
    assert f"<b>{resonant.evaluate(agent, episodes=3, seed=3).mean:.4g}</b>" in page
    assert 'alt="Return against training steps"' in page
    assert ('id="neurons"' in page) == (name == "kohonen")
    assert all(step["picture"].startswith("data:image/webp") for step in data["steps"])
    first = data["steps"][0]
    assert [action for action, _, _ in first["values"]] == list(range(5))
    assert max(first["values"], key=lambda row: (row[2], row[1]))[1] == first["values"][first["action"]][1]
    after = agent.snapshot()
    assert after.header == before.header
    assert all(np.array_equal(after.arrays[key], array) for key, array in before.arrays.items())


def test_the_map_shows_the_features_that_matter_and_the_lists_own_decisions(made):
    _, data, _ = made(resonant.RuleList.parse(CART_RULES, "CartPole-v1"), env=gymnasium.make("CartPole-v1", 15))
    first = data["map"]["maps"][0]
    across, up = (data["map"]["axes"][index] for index in first["axes"])
    assert (across["name"], up["name"]) == ("pole_angle", "pole_velocity")
    expected = [int(float(speed) > 0.3 or float(angle) > 0) for speed in up["cells"] for angle in across["cells"]]
    assert first["actions"] == expected


def test_rules_apply_where_they_hold_and_fire_where_they_decide():
    rules = resonant.RuleList.parse("NEVER 1 IF x0 = 12\nIF x0 >= 11 THEN 1\nIF x0 = 11 THEN 0\nELSE -1", Doors())
    states = np.array([[10.0], [11], [11], [12]])
    seen = survey.Survey("play", states, rules.vetoes.restrict(states, np.ones((4, 3), bool)), np.array([0, 2, 2, 0]))
    rows = rule_table.rule_table(rules, seen, size=10_000).rows
    assert [(row.applies, row.fires) for row in rows] == [(0.25, 0.25), (0.75, 0.5), (0.5, 0), (1, 0.5)]


def test_with_no_environment_it_shows_remembered_or_spread_states(made):
    page, data, notes = made(pickle.loads(pickle.dumps(resonant.Falcon(Doors(), seed=0).learn(50))))
    assert "No episode was played" in notes and "remembered from training" in page
    assert sorted(step["state"] for step in data["steps"]) == [[10], [11], [12]]
    page, data, _ = made(resonant.RuleList.parse(str(resonant.RuleList.parse("IF x0 = 11 THEN 0", Doors()))))
    assert "spread evenly" in page
    assert data["map"]["maps"] == [{"axes": [0], "actions": [-1, 1, -1]}]


def test_a_list_that_leaves_a_state_undecided_gets_no_score(made):
    page, data, notes = made(resonant.RuleList.parse("IF pole_angle < 0.05 THEN push_left", "CartPole-v1"))
    assert "no rule decides" in notes and 'id="score"' not in page
    assert data["played"] and all(step["state"][2] < 0.05 for step in data["steps"])


def test_a_failure_to_draw_is_named_and_costs_only_the_pictures(made):
    env = Static()
    env.broken, env.render_mode = True, "rgb_array"
    _, data, notes = made(resonant.RuleList.parse("ELSE 0", env), env=gymnasium.wrappers.TimeLimit(env, 2))
    assert "[render]" in notes and len(data["steps"]) == 3
    env.render_mode = "ansi"
    _, data, _ = made(resonant.RuleList.parse("ELSE 0", env), env=gymnasium.wrappers.TimeLimit(env, 2))
    assert [step["text"] for step in data["steps"]] == ["S\u0332G"] * 3


def test_a_long_episode_is_thinned_out_but_keeps_its_end(made):
    env = gymnasium.wrappers.TimeLimit(Static(), 1500)
    page, data, _ = made(resonant.RuleList.parse("ELSE 0", env), env=env)
    numbers = [step["number"] for step in data["steps"]]
    assert len(page.encode()) < 3_000_000
    assert (numbers[0], numbers[-1], data["steps"][-1]["total"]) == (0, 1500, 1500)
    assert max(np.diff(numbers)) < 100


def test_many_rules_and_actions_with_long_names_stay_within_the_size(made):
    env = Noise(spaces.Box(-1, 1, (100,)), spaces.Discrete(1024))
    features, actions = ([f"{'<' * 190}{index}" for index in range(count)] for count in (100, 1024))
    rest = " AND ".join(f'"{name}" < 1' for name in features[1:5])
    lines = [f'IF "{features[0]}" > {1 - index / 700} AND {rest} THEN {index % 1024}' for index in range(1401)]
    page, _, _ = made(resonant.RuleList.parse("\n".join(lines), env, feature_names=features, action_names=actions))
    assert len(page.encode()) < 5_000_000
    assert "that matter most, of 1,401" in page


def test_a_long_rule_is_cut_between_conditions():
    text = "IF " + " AND ".join(f"x{index} < 0.12345" for index in range(50)) + " THEN 1"
    assert shortened(text, 100) == "IF x0 < 0.12345 AND x1 < 0.12345 AND x2 < 0.12345 … AND x49 < 0.12345 THEN 1"


def test_mistakes_write_nothing(tmp_path):
    rules = resonant.RuleList.parse(CART_RULES, "CartPole-v1")
    with pytest.raises(ValueError, match="does not fit"):
        resonant.report(rules, tmp_path / "report.html", "MountainCar-v0")
    with pytest.raises(OSError, match="cannot write"):
        resonant.report(rules, tmp_path / "absent" / "report.html")
    assert not list(tmp_path.iterdir())
