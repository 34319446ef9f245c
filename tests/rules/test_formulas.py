"""Formulas, the past and limits, against values worked out by hand."""

import itertools
import re

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from resonant import RuleList, SoftFalcon, evaluate
from resonant.rules import columns
from resonant.rules.parser import parse_formula
from resonant.spaces.task import Task


def task_of(actions, names=("u",), levels=None):
    observations = Tuple((Box(-9, 9, (2,), np.float64), Discrete(2)))
    features = {"x": (), "y": (), "gear": ("low", "high")}
    return Task.from_spaces(observations, actions, features, names, levels, continuous=True)


WIDE = task_of(Box(-100, 100, (1,), np.float64))


def run(text, xs, task=WIDE):
    control = RuleList.parse(text, task).controller()
    return np.squeeze([control(([x, 2], 0)) for x in xs]).tolist()


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x-y-1", [-2, 0, -5]),
        ("x - (y - 1) * -2 / 4", [1.5, 3.5, -1.5]),
        ("min(x, y, 1.5) + Max(-x, 0) * SQRT(ABS(-y - y))", [1, 1.5, 2]),
        ("PREVIOUS(x)", [1, 1, 3]),
        ("PREVIOUS(PREVIOUS(x, 7), 8)", [8, 7, 1]),
        ("CHANGE(x)", [0, 2, -5]),
        ("SUM(x, -1, 3)", [1, 3, 1]),
        ("SUM(x, -inf, inf)", [1, 4, 2]),
        ("SUM(MIN(x*2,5),0,6)", [2, 6, 2]),
        ("DURATION((x > 0) AND ((x + y) < 5 AND (gear IN (low))))", [1, 0, 0]),
        ("DURATION(x > 0 AND gear = low)", [1, 2, 0]),
        ("PREVIOUS(u) + 60", [60, 100, 100]),
    ],
)
def test_formulas_by_hand(formula, expected):
    assert run(f"ELSE u = {formula}", [1, 3, -2]) == expected


def test_the_past_is_kept_while_another_rule_decides():
    assert run("IF x < 3 THEN u = 0\nELSE u = SUM(x, 0, 9) + CHANGE(x)", [1, 2, 3]) == [0, 0, 7]


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("(x*y)+((1.50))", "x * y + 1.5"),
        ("x+(y+1)", "x + (y + 1)"),
        ("-(x*y) - -x/(y*-~2)", "-(x * y) - -x / (y * ~-2)"),
        ("change (x)\N{MULTIPLICATION SIGN}1e-7", "CHANGE(x) * 1e-07"),
        ("DURATION(~1<x+y<=2 and previous(gear,1)=0)", "DURATION(~1 < x + y <= 2 AND PREVIOUS(gear, high) = low)"),
    ],
)
def test_formulas_print_as_a_person_writes_them(written, printed):
    assert RuleList.parse(f"ELSE u = {written}", WIDE).text(header=False) == f"ELSE u = {printed}"


def test_functions_and_joined_words_can_still_be_names():
    task = Task.from_spaces(Box(0, 9, (4,)), Discrete(2), ["sum", "a", "b", "a-b"], ["min", "km/h"])
    rules = RuleList.parse("IF a-b > 5 THEN min (Q = 1)\nIF SUM(sum, 0, 9) < b-a THEN min\nELSE km/h", task)
    assert [rules.controller()(state) for state in ([9, 0, 0, 6], [9, 9, 0, 0], [1, 0, 2, 0])] == [0, 1, 0]


@pytest.mark.parametrize(
    ("line", "column", "complaint"),
    [
        ("LET a = 2 * geer", 13, "did you mean gear?"),
        ("LET a = b + 1\nLET b = a", 9, "not defined until line 3"),
        ("LET a = a + 1", 9, "used in its own definition"),
        ("LET a = MAX(x, 0,5)", 17, "decimal comma"),
        ("LET a = PREVIOUS(x * 0,5)", 23, "decimal comma"),
        ("IF NOT x > 1 THEN u = 1", 8, "turn the comparison round"),
        ("ELSE IF x > 1 THEN u = 1", 9, "write IF alone"),
        ("IF x > 1 THEN u = 1 ELSE u = 0", 21, "a line of its own"),
        ("u = x", 1, "start the line with ELSE"),
        ("LET x = 1", 5, "already taken"),
        ("LET a = gear + 1", 9, "gear is a category"),
        ("LET a = CHANGE(gear)", 16, "gear is a category"),
        ("IF gear = x THEN u = 1", 11, "gear is a category"),
        ("LET a = PREVIOUS(gear, 2)", 24, "not one of the values"),
        ("LET a = SQR(x)", 9, "did you mean SQRT?"),
        ("LET a = SUM(x)", 9, "SUM(x, low, high)"),
        ("LET a = SUM(x, 1, 0)", 16, "wrong way round"),
        ("LET a = DURATION(x)", 9, "DURATION(x > 0)"),
        ("LET a = x ^ 2", 11, "no powers"),
        ("LET a = x / 0", 13, "divides by zero"),
        ("LET a = ~x", 9, "only stand before a number"),
        ("LET a = 1e999", 9, "finite"),
        ("LET a = (x + 1", 15, "the line ends"),
        ("ELSE u = 0,5 * x", 11, "decimal comma"),
        ("NEVER u > 0,5", 11, "decimal comma"),
        ("NEVER ABS(u) > 1", 11, "part alone on one side"),
        ("ELSE u > 1", 6, "one action"),
        ("NEVER 2", 7, "as in u = 0"),
        pytest.param("LET a = " + "(" * 5000 + "x" + ")" * 5000, 5009, "limit of 100", id="brackets"),
        pytest.param("LET a = " + "DURATION(0 < " * 40 + "x" + " < 2)" * 40, 9, "limit of 100", id="doubling"),
        pytest.param("LET a = x" + " + x" * 101, 9, "limit of 100", id="terms"),
    ],
)
def test_a_bad_formula_is_named_with_its_place(line, column, complaint):
    with pytest.raises(ValueError, match=f"^a.rules, line 2, column {column}: .*{re.escape(complaint)}"):
        RuleList.parse(f"# fine\n{line}", WIDE, origin="a.rules")


def test_the_deepest_formulas_print_save_and_export():
    for formula in "ABS(" * 100 + "x" + ")" * 100, "x" + " / y" * 100, "PREVIOUS(" * 100 + "x" + ")" * 100:
        rules, module = RuleList.parse(f"ELSE u = {formula}", WIDE), {}
        exec(RuleList.parse(str(rules)).export("python"), module)
        assert module["Policy"]()([3, 1, 0]) == (3,) == tuple(rules.controller()(([3, 1], 0)))


@pytest.mark.parametrize(
    ("formula", "cause"),
    [("MIN(1 / x, 1)", "divides by zero"), ("SQRT(x - 1)", "square root"), ("1 / ((y - x) * 1e308)", "overflows")],
)
def test_a_formula_with_no_value_names_its_line_and_changes_nothing(formula, cause):
    text = f"LET count = SUM(1, 0, 9)\nIF {formula} < 5 THEN u = count"
    control = RuleList.parse(text, WIDE).controller()
    with pytest.raises(ValueError, match=f"^line 2 .*{cause}.* where x = 0"):
        control(([0, 2], 0))
    assert control(([1, 2], 0)) == 1
    assert run(f"IF x != 0 AND {formula} < 5 THEN u = 1\nELSE u = 2", [0, 1]) == [2, 1]


@pytest.mark.parametrize(
    ("space", "text", "expected"),
    [
        (Box(0, 2000, (1,)), "NEVER u > 1499\nELSE u = 1500", 1499),
        (Box(-2, 2, (1,)), "NEVER u > 0.1\nELSE u = 1", np.nextafter(np.float32(0.1), 0)),
        (Box(-2, 2, (1,)), "NEVER u >= 1\nELSE u = 1", 1 - 2**-24),
        (Box(-2, 2, (1,), np.float64), "NEVER u <= x\nELSE u = 0", 1 + 2**-52),
        (Box(0.1, 2, (1,)), "NEVER u > 0.1\nELSE u = 1", np.float32(0.1)),
        (Box(-2, 2, (1,)), "NEVER u > 2\nELSE u = 5", 2),
        (Box(0, 9, (1,), np.int64), "NEVER u > 3.9\nELSE u = 8", 3),
        (Box(0, 9, (1,), np.int64), "NEVER u IN (3 TO 5, 6)\nELSE u = 4.6", 7),
        (Box(0, 10**9, (1,), np.int64), "ELSE u = 123456788.5", 123456789),
    ],
)
def test_a_forbidden_value_becomes_the_nearest_allowed(space, text, expected):
    assert run(text, [1], task_of(space)) == float(expected)


def test_limits_on_levels_mean_what_they_say():
    rpm, torque = task_of(Box(0, 2000, (1,)), levels=5), task_of(Box(-2, 2, (1,)), levels=5)
    assert run("NEVER u > 1499\nIF x > 0 THEN u = 1500\nELSE u = 500", [1], rpm) == 500
    assert run("NEVER u > 0.999\nIF x > 0 THEN u = 1\nELSE u = 0", [1], torque) == 0
    assert run("NEVER u > 2\nELSE u = 2", [1], torque) == 2
    for text, task, complaint in (
        ("NEVER u != 1499", rpm, "no such level"),
        ("FORMAT 1\nNEVER 2", torque, "u = 2, or u = 0"),
    ):
        with pytest.raises(ValueError, match=complaint):
            RuleList.parse(text, task)


def test_forbidden_levels_are_not_read_as_single_values_of_a_free_part():
    levelled, free = task_of(Box(-2, 2, (1,)), levels=5), task_of(Box(-2, 2, (1,)))
    with pytest.raises(ValueError, match="forbids levels of u"):
        RuleList.adopt(RuleList.parse("NEVER u IN (1, 2)", levelled), free)
    assert RuleList.adopt(RuleList.parse("NEVER u > 0.5\nELSE u = 2", levelled), free).predict(([0, 0], 0))[0] == 0.5


def test_half_precision_cannot_round_an_action_over_its_limit():
    assert (
        run(
            "NEVER u > 0.3\nIF x > 0 THEN u = 0.3 * x\nELSE u = 0",
            [1],
            task_of(Box(0, 1, (1,), np.float16), levels=[0, 0.3]),
        )
        == 0
    )


def test_a_number_that_is_also_another_values_name_is_refused():
    task = Task.from_spaces(Discrete(3), Discrete(3), {"gear": ("1", "2", "3")}, ["1", "2", "3"])
    for text in "NEVER 1", 'NEVER "1" IF gear = 2', 'IF gear IN (1, 3) THEN "1"':
        with pytest.raises(ValueError, match="is a name here, and also the number of"):
            RuleList.parse(text, task)
    assert RuleList.parse('NEVER "1" IF gear = 3\nELSE "1"', task).predict([1, 2])[0].tolist() == [0, 1]


def test_joint_limits_give_the_nearest_action_as_a_full_search_does():
    random, grid = np.random.default_rng(0), np.array(list(itertools.product(range(8), repeat=3)))
    task = Task.from_spaces(Box(0, 7, (3,), np.float64), Box(0, 7, (3,), np.int64), None, [*"abc"], continuous=True)
    for _ in range(10):
        boxes = [(random.permutation(3)[:2], random.integers(1, 7, 2)) for _ in range(3)]
        text = "".join(f"NEVER {'abc'[i]} >= {low} AND {'abc'[j]} < {high}\n" for (i, j), (low, high) in boxes)
        left = grid[~np.any([(grid[:, i] >= low) & (grid[:, j] < high) for (i, j), (low, high) in boxes], axis=0)]
        wishes = random.uniform(0, 7, (30, 3))
        chosen = RuleList.parse(f"{text}ELSE a = x0 AND b = x1 AND c = x2", task).predict(wishes)[0]
        assert chosen.tolist() == left[((wishes[:, None] - left) ** 2).sum(axis=2).argmin(axis=1)].tolist()


def test_parts_too_many_to_enumerate_obey_masks_and_never_lines():
    task = task_of(MultiDiscrete([64] * 3), [*"abc"])
    text = "NEVER a = 0\nNEVER b = 2 AND c = 3 IF x > 1\n"
    text += "IF x > 0 THEN a = 1 AND b = 2 AND c = 3\nELSE a = 4 AND b = 5 AND c = 6"
    assert run(text, [1, 2], task) == [[1, 2, 3], [4, 5, 6]]
    mask = (np.arange(64) != 4, None, None)
    assert RuleList.parse(text, task).predict(([0, 0], 0), action_masks=mask)[0].tolist() == [1, 0, 0]


@pytest.mark.parametrize("end", ["\u2028", "\u2029", "\f", "\v", "\x85"])
def test_any_line_end_ends_a_comment(end):
    assert run(f"# careful{end}NEVER u > 1\nELSE u = 5", [0]) == 1


def test_a_rule_after_else_is_refused_unless_it_can_have_its_turn():
    with pytest.raises(ValueError, match=r"line 2, .*the ELSE on line 1"):
        RuleList.parse("ELSE coast\nIF velocity > 0 THEN push_right", "MountainCar-v0")
    rules = RuleList.parse("NEVER coast IF position > 0\nELSE coast\nIF velocity > 0 THEN push_right", "MountainCar-v0")
    for each in rules, RuleList.parse(str(rules)):
        assert each.predict([[0, 1], [1, 1], [1, 0]])[0].tolist() == [1, 2, 0]


def test_a_file_that_format_1_could_read_keeps_its_levels():
    text = "NEVER torque > 1.5\nIF sin_angle > 0 THEN torque = 2\nELSE torque = -1"
    heads = {
        "FORMAT 1\n": -1,
        "TASK Pendulum-v1\n": -1,
        "FORMAT 2\n": 1.5,
        "": 1.5,
        "TASK Pendulum-v1\nLET a = 1\n": 1.5,
    }
    assert {head: RuleList.parse(head + text, "Pendulum-v1").predict([0, 1, 0])[0][0] for head in heads} == heads


def test_predict_carries_each_environments_memory():
    rules = RuleList.parse("ELSE u = SUM(x, 0, 99)", WIDE)
    batch = np.array([[1.0, 0], [10, 0]]), np.zeros(2)
    _, first = rules.predict(batch, None, np.ones(2, bool))
    for _ in "ab":  # a state that was handed out never changes
        assert rules.predict(batch, first, np.array([False, True]))[0].tolist() == [[2], [10]]
    for arguments, complaint in (
        ((), "uses the past"),
        ((None, [True, False]), "uses the past"),
        (([1],), "last returned"),
    ):
        with pytest.raises(ValueError, match=complaint):
            rules.predict(batch, *arguments)
    with pytest.raises(ValueError, match="write deterministic=False"):
        RuleList.parse("ELSE u = 0", WIDE).predict(([0, 0], 0), False)


@pytest.mark.parametrize("space", [Tuple((Discrete(3), Discrete(3))), Dict(a=Discrete(3), b=Discrete(3))])
def test_nested_actions_come_one_by_one_in_a_stable_baselines3_loop(space):
    rules = RuleList.parse("ELSE a = 1 AND b = 2", Task.from_spaces(Discrete(2), space, None, [*"ab"]))
    action = rules.predict(0)[0]
    assert rules.predict(np.zeros(2), state=None, episode_start=np.ones(2, bool))[0] == [action, action]
    stacked = gymnasium.vector.utils.iterate(
        gymnasium.vector.utils.batch_space(space, 2), rules.predict(np.zeros(2))[0]
    )
    assert list(stacked) == [action, action]


def test_flags_are_not_read_again_as_a_mask():
    rules = RuleList.parse("NEVER action0 = 1\nELSE action0 = 0 AND action1 = 1", task_of(MultiBinary(2), None))
    state = np.zeros(3)
    assert rules.allowed(state, rules.allowed(state)).tolist() == [True, True, False, False]


def test_an_explanation_shows_let_values_and_what_moved_the_action():
    control = RuleList.parse(
        "LET e = y - x\nNEVER u > 50\nNEVER u > PREVIOUS(u) + 1\nELSE u = 10 * e", WIDE
    ).controller()
    control(([0, 2], 0))
    assert str(control.explain({"x": 0.5, "y": 2, "gear": "low"})).splitlines()[1:] == [
        "LET e = y - x  # is 1.5",
        "Action: u = 2",
        "Decided by rule 1: ELSE u = 10 * e",
        "Here e = 1.5.",
        "u was moved from 15 to 2 by line 3 (NEVER u > PREVIOUS(u) + 1).",
    ]


def test_rewriting_numbers_keeps_the_layout_and_spares_what_never_lines_use():
    text = "LET a=2*x # why\nLET b = 3*y\nNEVER u > b+4\nIF x<0.5 AND gear=1  THEN u=-6\nELSE u = a*-~7\n"
    rules = RuleList.parse(text, WIDE)
    assert rules.rewritten([8]) == text.replace("-~7", "~8")
    assert "LET a = ~9 * x" in str(rules.all_tunable().with_numbers([9, 1, 1, 1]).explain(([0, 0], 0)))
    everything = rules.all_tunable()
    assert [number.value for number in everything.numbers] == [2, 0.5, -6, -7]
    assert everything.rewritten([2.5, 1, -6, -7]) == text.replace("2*", "2.5*").replace("0.5", "1").replace("-~", "~-")


def test_a_formula_over_columns():
    states, starts = np.array([[1, 0, 0], [4, 0, 0], [9, 0, 0], [0, 0, 0]], float), np.array([True, False, True, False])
    formula = parse_formula("CHANGE(x) + PREVIOUS(u)", WIDE)
    assert columns.evaluate(WIDE, formula, states, np.full((4, 1), 10), starts).tolist() == [0, 13, 0, 1]
    with pytest.raises(ValueError, match="divides by zero in row 4"):
        columns.evaluate(WIDE, parse_formula("1 / x", WIDE), states)


def test_a_large_batch_leaves_multiprocessing_alone(monkeypatch):
    monkeypatch.setattr("numba.np.ufunc.parallel._launch_threads", pytest.fail)  # which fixes the start method
    states = np.random.default_rng(0).normal(size=(9000, 2))
    assert (
        RuleList.parse("ELSE u = x", WIDE).predict((states, np.zeros(9000)))[0][:, 0].tolist() == states[:, 0].tolist()
    )


class Valve(gymnasium.Env):
    """It keeps the largest action that it has been given."""

    observation_space = Box(0, 1, (1,), np.float32)

    def __init__(self, kind):
        self.action_space, self.most = Box(0, 1, (1,), kind), 0.0

    def reset(self, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.most = max(self.most, float(action[0]))
        return np.zeros(1, np.float32), float(action[0]), True, False, {}


def test_a_limit_holds_in_an_environment_of_less_precision():
    text, last_allowed = "NEVER action > 0.1\nELSE action = ~1", float(np.nextafter(np.float32(0.1), np.float32(0)))
    listed, agent = RuleList.parse(text, Valve(np.float64)), SoftFalcon(Valve(np.float64), seed=0).insert_rules(text)
    for policy in listed, agent:
        assert evaluate(policy, Valve(np.float32), episodes=1).mean == last_allowed
        assert policy.predict([0.0])[0] == 0.1  # the policy itself is as it was
    listed.tune(tuned_on := Valve(np.float32), steps=60)
    agent.env = Valve(np.float32)
    assert tuned_on.most == agent.learn(steps=5).env.unwrapped.most == last_allowed
