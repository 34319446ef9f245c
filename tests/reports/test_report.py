"""What a report holds. Its behaviour in a browser is in test_report_in_browser.py."""

import json
import pickle
import re

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import resonant
from resonant.agents import AGENTS, agent_type
from resonant.reports import camera, habits, play, policy_map, rule_table
from resonant.reports.situations import Situations
from resonant.reports.text import shortened
from resonant.spaces.source import Source
from resonant_cli.main import main
from toy_tasks import Doors, Noise, Treadmill

PI_LOOP = """LET error = target - level
NEVER pump > PREVIOUS(pump) + 0.2
ELSE pump = 4 * error + SUM(0.2 * error, 0, 1)"""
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
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(play, "EPISODES", (3, 3))
    monkeypatch.setattr(camera, "PICTURES", 8)
    monkeypatch.setattr(policy_map, "FINEST", 12)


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
    assert f"<b>{resonant.evaluate(agent, episodes=3, seed=3).mean:.4g} ±" in page
    assert ('id="neurons"' in page) == (name == "kohonen")
    assert data["pictures"][0]["url"].startswith("data:image/webp") and data["learning"]["steps"][-1] <= 300
    for step in data["steps"][:-1]:
        (name, value), *others = step["values"]
        assert name == step["title"] and all(other is None or value >= other for _, other in others)
        assert f'id="line-{step["parts"][0][3]}"' in page or step["parts"][0][3] is None
    after = agent.snapshot()
    assert after.header == before.header
    assert all(np.array_equal(after.arrays[key], array) for key, array in before.arrays.items())


def test_the_map_shows_the_features_that_matter_and_the_lists_own_decisions(made):
    _, data, _ = made(resonant.RuleList.parse(CART_RULES, "CartPole-v1"), env=gymnasium.make("CartPole-v1", 15))
    first = data["map"]["maps"][0]
    across, up = (data["map"]["axes"][index] for index in first["axes"])
    assert (across["name"], up["name"]) == ("pole_angle", "pole_velocity")
    expected = [int(float(speed) > 0.3 or float(angle) > 0) for speed in up["cells"] for angle in across["cells"]]
    assert first["actions"] == [expected]


@pytest.mark.parametrize(
    ("rules", "limit", "verdict"),
    [
        ("IF pole_velocity < -0.3 THEN push_left\n" + CART_RULES, 500, "Reaches the task&#39;s goal"),
        ("IF pole_velocity > 0 THEN push_right\nELSE push_left", 500, "Better than random play, but short of the goal"),
        ("IF pole_velocity > 0 THEN push_right\nELSE push_left", 100, "Better than random play"),
        ("NEVER push_right\nELSE push_left", 500, "No better than random play"),
    ],
)
def test_the_verdict_is_against_the_goal_and_random_play_within_the_never_lines(made, rules, limit, verdict):
    page, _, _ = made(resonant.RuleList.parse(rules, "CartPole-v1"), env=gymnasium.make("CartPole-v1", limit))
    assert re.findall('class="verdict .*?">(.*?)<', page) == [verdict]
    assert ("<b>475</b>" in page) == (limit == 500)  # a changed task has no goal


def test_a_continuous_list_is_replayed_with_its_memory_and_its_limits(made):
    policy = resonant.RuleList.parse(PI_LOOP, "resonant/Tank-v0")
    page, data, _ = made(policy)
    env, total, last = gymnasium.make("resonant/Tank-v0"), 0.0, 0.0
    seen = dict(zip(policy.task.features.names, env.reset(seed=0)[0].tolist(), strict=True))
    for step in data["steps"][:-1]:
        error = seen["target"] - seen["level"]
        total, high = np.clip(total + 0.2 * error, 0, 1), min(last + 0.2, 1)
        last = np.clip(4 * error + total, 0, high)
        shown = [*step["wish"], *step["high"], *step["action"]]
        assert shown == pytest.approx([4 * error + total, high, last], abs=1e-4)
        seen = dict(zip(seen, env.step(np.float32([last]))[0].tolist(), strict=True))
    (cells,), (limited,) = data["map"]["maps"][0]["actions"], data["map"]["maps"][0]["limited"]
    assert [flag == "1" for flag in limited] == [cell in (0, max(cells)) for cell in cells]
    assert made(policy)[0] == page


def test_a_list_is_shown_against_a_log_whatever_the_order_of_its_columns(made, tmp_path):
    table = pd.DataFrame({"u": [1.5, 2, 4, 6, 9], "y": [0.5, 0, 0, 0, 0], "x": [1.0, 1, 2, 2, 3]})
    task = resonant.read_log(table, "u", ["x", "y"]).task
    policy = resonant.RuleList.parse("ELSE u = x + PREVIOUS(u, 1)", task)
    page, data, notes = made(policy, log=resonant.read_log(table, "u"))
    pairs = [(*step["action"], *step["logged"]) for step in data["steps"]]
    assert pairs == [(2, 1.5), (2.5, 2), (4, 4), (6, 6), (9, 9)]
    assert "Follows the logged u to about 0.316" in page and not notes

    table.to_csv(tmp_path / "log.csv", index=False)
    policy.save(tmp_path / "u.rules")
    main(["report", str(tmp_path / "u.rules"), "--log", str(tmp_path / "log.csv"), "--out", str(tmp_path / "u.html")])
    assert "Follows the logged u to about 0.316" in (tmp_path / "u.html").read_text(encoding="utf-8")
    with pytest.raises(ValueError, match="the log lacks y"):
        made(policy, log=resonant.read_log(table, "u", "x"))


def test_an_environment_with_no_render_mode_is_drawn_by_a_copy_that_repeats_it(made):
    env = gymnasium.make("CartPole-v1", 10)
    policy = resonant.RuleList.parse(CART_RULES, env)
    _, data, notes = made(policy)
    assert data["pictures"][-1]["number"] == 10 and not notes and env.render_mode is None
    env.unwrapped.force_mag = 5
    _, data, notes = made(policy)
    assert not data["pictures"] and "does not repeat the episode" in notes


def test_environments_that_it_makes_are_closed_and_their_errors_are_raised(made, monkeypatch):
    closed = []
    policy = resonant.RuleList.parse("IF x0 = 10 THEN -1\nIF x0 = 11 THEN 0\nELSE 1", Doors())
    monkeypatch.setattr(Doors, "close", lambda env: closed.append(env))
    made(policy, env="Doors-v0")
    with pytest.raises(ValueError, match="the hinge broke"):
        made(policy, env=Source("Doors-v0", {"fail_after": 2}))
    assert len(closed) == 2


def test_a_rules_share_is_where_it_decides():
    rules = resonant.RuleList.parse("NEVER 1 IF x0 = 12\nIF x0 >= 11 THEN 1\nIF x0 = 11 THEN 0\nELSE -1", Doors())
    met = Situations(np.array([[10.0], [11], [11], [12]]), np.zeros((4, 0)), np.ones((4, 3), bool))
    assert [row.share for row in rule_table.rule_table(rules, met, {}).rows] == [0.25, 0.5, 0, 0.5]


def test_a_summary_tells_what_a_feature_causes_rather_than_what_it_goes_with():
    env = Noise(spaces.Box(-9, 9, (3,)), spaces.Box(-99, 99, (1,)))
    policy = resonant.RuleList.parse("ELSE u = 3 * x0 - x1", env, action_names=["u"])
    sign = np.tile([-1.0, 1.0], 500)  # x1 always equals x0, so in play u rises with it
    met = Situations(np.column_stack([sign, sign, sign]), np.zeros((1000, 0)), np.ones((1000, 0), bool))
    first, second = habits.habits(policy.task, habits.shuffles(policy, met))
    below, above = map(float, re.findall(r"averages (-?[\d.]*\d)", second.sentence))
    assert (first.name, second.name) == ("x0", "x1")
    assert (second.sway, below, above) == pytest.approx((1 / 3, 1, -1), abs=0.5)


def test_advice_that_was_never_used_is_not_called_kept(made):
    agent = resonant.Falcon(Treadmill(), seed=0, max_episode_steps=5)
    page, _, _ = made(agent.insert_rules("IF x0 = 0 THEN 1\nIF x0 = 0 THEN 0").learn(5))
    assert "1 kept, 0 overruled by experience and 1 never used" in " ".join(page.split())


def test_with_no_environment_it_shows_remembered_or_spread_states(made):
    page, data, notes = made(pickle.loads(pickle.dumps(resonant.Falcon(Doors(), seed=0).learn(50))))
    assert "No episode was played" in notes and "remembered from training" in page
    assert sorted(step["state"] for step in data["steps"]) == [[10], [11], [12]]
    page, data, _ = made(resonant.RuleList.parse(str(resonant.RuleList.parse("IF x0 = 11 THEN 0", Doors()))))
    assert "spread evenly" in page
    assert data["map"]["maps"][0]["actions"] == [[None, 0, None]]


def test_a_list_that_leaves_a_state_undecided_gets_no_score(made):
    page, data, notes = made(resonant.RuleList.parse("IF pole_angle < 0.05 THEN push_left", "CartPole-v1"))
    assert "no rule decides" in notes and "Not scored" in page
    assert data["variables"][0] == "pole_angle" and all(step["state"][0] < 0.05 for step in data["steps"][:-1])
    assert data["steps"][-1]["state"][0] >= 0.05 and "no rule decides" in data["steps"][-1]["ending"]


def test_a_failure_to_draw_is_named_and_costs_only_the_pictures(made):
    env = Static()
    env.broken, env.render_mode = True, "rgb_array"
    _, data, notes = made(resonant.RuleList.parse("ELSE 0", env), env=gymnasium.wrappers.TimeLimit(env, 2))
    assert "[render]" in notes and len(data["steps"]) == 3
    env.render_mode = "ansi"
    _, data, _ = made(resonant.RuleList.parse("ELSE 0", env), env=gymnasium.wrappers.TimeLimit(env, 2))
    assert [each["text"] for each in data["pictures"]] == ["S\u0332G"] * 3


def test_a_long_episode_is_thinned_out_but_keeps_its_end(made, monkeypatch):
    monkeypatch.setattr(camera, "BYTES", 100_000)
    env = gymnasium.wrappers.TimeLimit(Static(), 1500)
    env.unwrapped.render_mode = "rgb_array"
    page, data, _ = made(resonant.RuleList.parse("ELSE 0", env), env=env)
    numbers = [step["number"] for step in data["steps"]]
    assert len(page.encode()) < 350_000 and len(data["pictures"]) == 8
    assert (numbers[0], numbers[-1], data["steps"][-1]["total"]) == (0, 1500, "1,500")
    assert max(np.diff(numbers)) <= 3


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
