import os
import random
import re
from pathlib import Path

import numpy as np
import pytest
from formula_samples import Sample
from gymnasium import spaces
from rule_samples import boundary_states, decisions, random_list

import resonant
from resonant import RuleList
from resonant.rules.rule import Condition, Rule
from resonant.spaces.source import Source
from resonant.spaces.task import Task

FIXTURE = Path(__file__).parent / "fixtures" / "format_1.rules"
MINEFIELD = RuleList.parse("", "minefield").task
SAMPLE = """\
NEVER forward IF sonar_front >= 1
IF bearing = ahead AND sonar_front < 1 THEN forward (Q = 0.9)
IF bearing IN (left, ahead_left) AND 0.1 <= sonar_left < 0.5 THEN left
ELSE forward"""


def seen(bearing, left=0.2, front=0.2):
    return {"bearing": bearing, "sonar": np.array([left, 0.2, front, 0.2, 0.2], np.float32)}


def test_the_first_allowed_match_decides_and_never_outranks():
    rules = RuleList.parse(SAMPLE, MINEFIELD)
    assert (len(rules), rules.text(header=False)) == (3, SAMPLE)
    assert [rules.predict(seen(6, left))[0] for left in (0.0999, 0.1, 0.4999, 0.5)] == [2, 0, 0, 2]
    assert rules.predict(seen(6), action_masks=[0, 1, 1, 1, 1])[0] == 2
    assert rules.predict(seen(0, front=1), action_masks=[0, 0, 1, 1, 1])[0] == 3
    assert [rules.fired(MINEFIELD.features.encode(state)) for state in (seen(0), seen(7), seen(0, front=1))] == [
        0,
        1,
        -1,
    ]
    assert "rule 2: IF bearing IN (left, ahead_left)" in str(rules.explain(seen(6)))
    with pytest.raises(ValueError, match="leave no action where bearing = ahead"):
        rules.predict(seen(0, front=1), action_masks=[0, 0, 1, 0, 0])
    with pytest.raises(ValueError, match="no rule decides where bearing = right"):
        RuleList.parse(SAMPLE.rpartition("\n")[0], MINEFIELD).predict(seen(2))


@pytest.mark.parametrize("seed", range(60))
def test_printing_then_parsing_keeps_every_decision(seed):
    rules = random_list(seed)
    states, masks = boundary_states(rules, 2000)
    expected = decisions(rules, states, masks)
    for copy in rules, RuleList.parse(str(rules)), RuleList.parse(rules.text(header=False), rules.task):
        assert np.array_equal(copy.decide_many(states, masks, required=False), expected)
        assert list(copy.task.features) == list(rules.task.features)
        assert np.array_equal(copy.task.actions.table, rules.task.actions.table)


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("sonar_left<0.50", "sonar_left < 0.5"),
        ("0 < sonar_left", "sonar_left > 0"),
        ("sonar_left <= 0.49999997", "sonar_left < 0.5"),
        ("1 > sonar_left ≥ \N{MINUS SIGN}.1", "-0.1 <= sonar_left < 1"),
        ("sonar_left > 1e-1 AND sonar_left <= +3.", "0.1 < sonar_left <= 3"),
        ("sonar_left <> 1", "sonar_left != 1"),
        ("sonar_left IN (0.5,1.0)", "sonar_left IN (0.5, 1)"),
        ("bearing == 6", "bearing = left"),
        ("left = bearing", "bearing = left"),
        ("bearing not in (0,1)", "bearing NOT IN (ahead, ahead_right)"),
        (
            "'bearing' >= \N{LEFT DOUBLE QUOTATION MARK}Left\N{RIGHT DOUBLE QUOTATION MARK}",
            "bearing IN (left, ahead_left)",
        ),
    ],
)
def test_conditions_print_in_their_shortest_form(written, printed):
    assert RuleList.parse(f"IF {written} THEN 0", MINEFIELD).text(header=False) == f"IF {printed} THEN left"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_case_spacing_line_ends_and_encoding_change_nothing(encoding, tmp_path):
    clean = RuleList.parse(SAMPLE, "minefield")
    text = str(clean).replace(SAMPLE, SAMPLE.swapcase().replace(" ", " \t\xa0").replace("then", "# why\n  then"))
    (tmp_path / "a.rules").write_bytes(text.replace("\n", " \r\n").replace("FEATURE", "\r\nfeature").encode(encoding))
    assert str(RuleList.load(tmp_path / "a.rules")) == str(clean)


@pytest.mark.parametrize(
    ("line", "column", "complaint"),
    [
        ("IF sonar_frnt < 1 THEN left", 4, "did you mean sonar_front?"),
        ("IF bearing = ahaed THEN left", 14, "did you mean ahead?"),
        ("ELSE froward", 6, "did you mean forward?"),
        ("ELSE 5", 6, "no action 5"),
        ("IF sonar_left < 1 THNE left", 19, "did you mean THEN?"),
        ("IF sonar_left < 0,5 THEN left", 18, "decimal comma"),
        ("IF sonar_left IN (0,5) THEN left", 19, "decimal comma"),
        ("IF sonar_left < 0.2 AND sonar_left > 0.5 THEN left", 25, "impossible condition"),
        ("IF 1 < sonar_left < 1 THEN left", 4, "impossible condition"),
        ("IF bearing = 1.5 THEN left", 4, "impossible condition"),
        ("IF bearing IN (1, 9) THEN left", 19, "impossible condition"),
        ("IF 0 < sonar_left > 1 THEN left", 19, "the same way"),
        ("IF sonar_left < nan THEN left", 17, "no feature nan"),
        ("IF bearing = 1 OR bearing = 2 THEN left", 16, "no OR"),
        ("IF bearing = 1", 15, "the line ends"),
        ('IF "bearing = 1 THEN left', 4, "never closed"),
        ("ELSE left (Q = 1e999)", 16, "finite"),
        ("FORMAT 3", 8, "upgrade"),
    ],
)
def test_a_mistake_is_named_with_its_place(line, column, complaint, tmp_path):
    (path := tmp_path / "bad.rules").write_text(f"# fine\nIF bearing = 0 THEN 2\n{line}\n")
    with pytest.raises(ValueError, match=re.escape(f"{path}, line 3, column {column}: ") + ".*" + re.escape(complaint)):
        RuleList.load(path, MINEFIELD)


def test_numbers_are_the_tasks_own_and_keywords_can_be_names():
    task = Task.from_spaces(spaces.Discrete(3, start=10), spaces.Discrete(3, start=-1), ["task"])
    rules = RuleList.parse("IF task = 10 THEN -1\nIF task > 11 THEN action = 1\nELSE 0", task)
    for copy in rules, RuleList.parse(str(rules)):
        assert [copy.predict(value)[0] for value in (10, 11, 12)] == [-1, 0, 1]


def test_actions_with_several_parts():
    task = Task.from_spaces(spaces.Discrete(3), spaces.Box(-1, 1, (2,)), ["x"], ["steer", "throttle"], 4)
    rules = RuleList.parse("NEVER throttle > 0 IF x = 2\nIF x > 0 THEN throttle = 0.333 AND steer = -1\nELSE 4", task)
    assert np.allclose(rules.predict([0, 1, 2])[0], [[-1 / 3, -1], [-1, 1 / 3], [-1 / 3, -1]])
    for action, complaint in (
        ("steer = 1", "one value for throttle"),
        ("steer = 0.5", "choose from -1"),
        ("-1", "as in"),
    ):
        with pytest.raises(ValueError, match=complaint):
            RuleList.parse(f"ELSE {action}", task)


@pytest.mark.parametrize("env", ["minefield", "Taxi-v4", "Blackjack-v1", "FrozenLake-v1", "Pendulum-v1"])
def test_a_header_stands_alone_and_fits_its_environment(env):
    rules = RuleList.parse("ELSE torque = 1" if "Pendulum" in env else "ELSE 1", env)
    alone = RuleList.parse(str(rules))
    with rules.task.source.make() as instance:
        observation = instance.reset(seed=0)[0]
        assert np.array_equal(alone.task.features.encode(observation), rules.task.features.encode(observation))
        assert instance.action_space.contains(alone.predict(observation)[0])
        assert RuleList.parse(str(rules), instance).rules == RuleList.adopt(alone, rules.task).rules == rules.rules
    assert resonant.evaluate(alone, episodes=2, seed=0).mean == resonant.evaluate(rules, env, 2, seed=0).mean


def test_a_header_keeps_the_users_names_and_the_tasks_keywords():
    names = {"feature_names": ["p", "v"], "action_names": ["a", "b", "c"]}
    rules = RuleList.parse("IF v > 0 THEN c", Source("MountainCar-v0", {"goal_velocity": 0.01}), **names)
    assert RuleList.parse(str(rules)).task.source == Source("MountainCar-v0", {"goal_velocity": 0.01})
    assert RuleList.parse(str(rules), "MountainCar-v0").text(header=False) == "IF v > 0 THEN c"
    usual = RuleList.parse("", "MountainCar-v0").task
    assert RuleList.adopt(rules, usual).text(header=False) == "IF velocity > 0 THEN push_right"


@pytest.mark.parametrize(
    ("env", "old", "new", "complaint"),
    [
        ("MountainCar-v0", "", "", "it has 2 features"),
        ("CartPole-v1", "(push_left, push_right)", "(push_right, push_left)", "is one of push_left, push_right"),
        ("CartPole-v1", "push_right)", "push_right, rest)", "0 to 2"),
        ("CartPole-v1", 'TASK "CartPole-v1"\nFEATURE cart_position', "FEATURE depth", "in place of depth"),
    ],
)
def test_a_header_that_disagrees_says_how(env, old, new, complaint):
    text = str(RuleList.parse("ELSE 0", "CartPole-v1")).replace(old, new)
    for given in env, RuleList.parse("", env).task:
        with pytest.raises(ValueError, match=complaint):
            RuleList.parse(text, given)


def test_a_file_never_imports_a_module(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValueError, match="never imports"):
        RuleList.parse("TASK planted:Env-v0\nELSE 0")
    with pytest.raises(ValueError, match="no header"):
        RuleList.parse("ELSE 0")


def test_format_1_reads_as_it_always_did():
    rules = RuleList.load(FIXTURE)
    assert rules.task.source == Source("workshop:Crane-v0", {"load": 2.5, "site": "dock #3"})
    cases = [(0.1, 0, 4, 0), (0.1, 0, 4, -1), (0.5, 0, 4, 0), (0.2, 1e-4, 2, 1)]
    actions = [rules.predict({"hook": [hook], "more": (swing, [n], wind)})[0] for hook, swing, n, wind in cases]
    assert [(action["gear"], *action["winch"]) for action in actions] == [(1, 1), (0, 0), (0, 0), (0, -1)]
    assert (
        str(rules) == FIXTURE.read_text().partition("\n\n")[2].replace("  # a note", "").replace("T 1", "T 2").rstrip()
    )


def test_a_learnt_span_between_two_values_prints_as_a_comment():
    rules = RuleList(
        MINEFIELD, [Rule((Condition(0, ((1, 1),)),), 3), Rule((Condition(0, ((1.2, 1.8),)),), 0), Rule((), 1)]
    )
    assert RuleList.parse(str(rules)).rules == (rules.rules[0], rules.rules[2])


def test_too_many_rules_are_refused():
    with pytest.raises(ValueError, match="limit of 100,000"):
        RuleList.parse("ELSE 0\n" * 100_001, MINEFIELD)


def test_damaged_text_gives_a_list_or_a_one_line_error():
    rng, outcomes = random.Random(0), set()
    texts = [re.findall(r"\w+|\W", text) for text in (FIXTURE.read_text(), str(RuleList.parse(SAMPLE, MINEFIELD)))]
    for sample in map(Sample, range(6)):
        texts.append(re.findall(r"\w+|\W", str(RuleList.parse(sample.text, sample.task))))
    scraps = [
        *(piece for text in texts for piece in text),
        "inf",
        "-inf",
        "1e999",
        "1e30",
        "9" * 5000,
        "[" * 5000,
        "\0",
        "packed",
        "null",
        "NOT",
    ]
    for _ in range(int(os.environ.get("DAMAGED_TEXTS", 400))):
        pieces = rng.choice(texts).copy()
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(pieces))
            pieces[at : at + rng.choice([0, 1, 1, 1, 3, 12])] = rng.choices(scraps, k=rng.choice([0, 1, 1]))
        try:
            rules = RuleList.parse("".join(pieces))
        except ValueError as error:
            assert len(str(error).splitlines()) == 1
            outcomes.add("error")
        else:
            assert str(RuleList.parse(str(rules))) == str(rules)
            compile(rules.export("python"), "policy.py", "exec")
            rules.trace(np.zeros((2, len(rules.task.features))))
            outcomes.add("list")
    assert outcomes == {"error", "list"}
