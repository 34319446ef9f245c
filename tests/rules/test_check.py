import itertools
import random
import subprocess
import sys

import numpy as np
import pytest

from resonant import RuleList
from resonant.rules.checking.search import Search
from resonant_cli.main import main

PLANT = """FORMAT 2
FEATURE x float32 -10 TO 10
FEATURE y float32
FEATURE z float64 0 TO 1
FEATURE n integer 0 TO 9
ACTION u float32 -5 TO 5
"""
SMALL = "FORMAT 2\nFEATURE a integer -2 TO 2\nFEATURE b integer 0 TO 3\nFEATURE c float32 1 TO 1.0000002\n"
STATES = [np.array(state) for state in itertools.product(range(-2, 3), range(4), [1, 1 + 2**-23, 1 + 2**-22])]
ACTIONS = ["ACTION u category 0 TO 2", "ACTION u float32 0 TO 2", "ACTION u integer 0 TO 2"]


def plant(text):
    return RuleList.parse(PLANT + text.replace("; ", "\n"))


def summary(findings, header=PLANT):
    """Each kind, with its line counted from the header's end."""
    return [(finding.kind, finding.line and finding.line - header.count("\n")) for finding in findings]


def random_lines(rng, action, past):
    def formula(depth=2):
        if not depth or rng.random() < 0.3:
            recalled = ["PREVIOUS(b)", "SUM(a, -1, 2)", "CHANGE(a)"] * past
            return rng.choice(["a", "b", "c", "a", "b", "0.1", "0.3", "2", *recalled])
        forms = ["({} + {})", "({} - {})", "({} - {})", "{} * {}", "MIN({}, {})", "ABS({})", "0.1 * {}"]
        return rng.choice([*forms * 2, "({} / {})", "SQRT({})"]).format(formula(depth - 1), formula(depth - 1))

    def conditions():
        sign = rng.choice(["<", "<=", ">", ">=", "=", "!="])
        plain = rng.choice(["a > 0", "a <= 0", "b < 2", "b IN (0, 3)", "c > 1.0000001", "c <= 1"])
        comparison = f"a + {formula()} {sign} {formula(1)}"
        return rng.choice([plain, comparison, comparison, f"{plain} AND {comparison}"])

    def value():
        return rng.randrange(3) if "category" in action else f"b - {formula(1)}"

    def limit():
        return f"!= {value()}" if "category" in action else f"{rng.choice(['<', '>=', '>'])} {value()}"

    lines = [f"NEVER u {limit()} IF {conditions()}" for _ in range(rng.randrange(3))]
    lines += [f"IF {conditions()} THEN u = {value()}" for _ in range(rng.randint(1, 4))]
    return lines + [f"ELSE u = {value()}"] * (rng.random() < 0.5)


def outcome(frame, state):
    """The line that decides and its action, or else the kind of failure and, for a formula's, its line."""
    try:
        action = frame.step(state)
    except ValueError as error:
        words = str(error).split()
        return ("arithmetic", int(words[1])) if words[0] == "line" else ("gap" if words[0] == "no" else "conflict", 0)
    rule = int(frame.values[frame.program.rule])
    return "acts", frame.program.rules[rule - 1].line if rule > 0 else 0, np.ravel(action).tolist()


def every_outcome(*policies):
    """In every state, after every history through which the lists act alike."""
    waiting, seen = [[policy.frame() for policy in policies]], set()
    while waiting:
        before = waiting.pop()
        for state in STATES:
            frames = [frame.copy() for frame in before]
            outcomes = [outcome(frame, state) for frame in frames]
            yield outcomes
            memory = b"".join(frame.memory().tobytes() for frame in frames)
            if outcomes[0][0] == "acts" and outcomes[0][2:] == outcomes[-1][2:] and memory not in seen:
                seen.add(memory)
                waiting.append(frames)


def replayed(policy, finding):
    frame = policy.frame()
    for state in finding.history:
        frame.step(state)
    return outcome(frame, finding.state)


@pytest.fixture
def solver_alone(monkeypatch):
    """In spaces this small, the samples would leave the solver no example to find."""
    prepare = Search.__init__

    def without_samples(self, *arguments):
        prepare(self, *arguments)
        self._samples = []

    monkeypatch.setattr(Search, "__init__", without_samples)


@pytest.mark.parametrize("seed", range(24))
def test_findings_are_those_of_an_exhaustive_search(seed, solver_alone):
    action = ACTIONS[seed % 3]
    policy = RuleList.parse("\n".join([SMALL + action, *random_lines(random.Random(seed), action, seed % 4 == 0)]))
    outcomes = {each[:2] for (each,) in every_outcome(policy)}
    expected = {each for each in outcomes if each[0] != "acts"}
    expected |= {("unreachable", rule.line) for rule in policy.rules if ("acts", rule.line) not in outcomes}
    findings = policy.check()
    assert {(each.kind, each.line * (each.kind not in ("gap", "conflict"))) for each in findings} == expected
    for finding in findings:
        if finding.kind != "unreachable":
            assert replayed(policy, finding)[0] == finding.kind


@pytest.mark.parametrize("seed", range(12))
def test_differences_are_those_of_an_exhaustive_search(seed, solver_alone):
    rng, action = random.Random(seed), ACTIONS[seed % 3]
    lines = random_lines(rng, action, seed % 4 == 0)
    edited = list(lines)
    del edited[rng.randrange(len(lines)) if len(lines) > 1 else slice(0)]
    ours, theirs = (RuleList.parse("\n".join([SMALL + action, *each])) for each in (lines, edited))
    expected = {one[1] * (one[0] == "acts") for one, other in every_outcome(ours, theirs) if one[2:] != other[2:]}
    findings = ours.differences(theirs)
    assert {(each.kind, each.line) for each in findings} == {("difference", line) for line in expected}
    assert all(replayed(ours, each)[2:] != replayed(theirs, each)[2:] for each in findings)


@pytest.mark.parametrize(
    "text",
    [
        "IF x < 0.1 THEN u = 1; IF x >= 0.1 THEN u = 2",
        "IF x - y > 0 THEN u = 1; IF x <= y THEN u = 2",
        "IF x != y THEN u = 1 / (x - y); ELSE u = 0",
        "ELSE u = SQRT(x * x + y * y) / (1 + ABS(y))",
        "NEVER u > PREVIOUS(u) + 1; NEVER u < PREVIOUS(u) - 1; ELSE u = y",
        "LET p = PREVIOUS(x); IF p < 0.3 THEN u = 1; IF p >= 0.3 THEN u = 1 / PREVIOUS(PREVIOUS(z + 1))",
        "IF DURATION(x > 9.999) > 500 THEN u = 1; ELSE u = 0",
    ],
)
def test_a_sound_list_has_no_findings(text):
    assert plant(text).check() == []


@pytest.mark.parametrize(
    ("text", "kind", "line", "state"),
    [
        ("IF x < 0.1 THEN u = 1; IF x > 0.1 THEN u = 2", "gap", 2, [np.float32(0.1), 0, 0, 0]),
        ("IF 0.1 * n <= 0.3 THEN u = 1; IF n > 3 THEN u = 2", "gap", 2, [0, 0, 0, 3]),  # 0.1 * 3 > 0.3 in float64
        ("ELSE u = 1 / (x - 3.25)", "arithmetic", 1, [3.25, 0, 0, 0]),
        ("NEVER u IN (-5 TO 1); NEVER u > 0.5 IF n = 3; ELSE u = 0", "conflict", 2, [0, 0, 0, 3]),
        ("NEVER u <= 1; NEVER u >= 1.0000001 IF n = 9; ELSE u = 0", "conflict", 2, [0, 0, 0, 9]),  # adjacent floats
        ("IF n > 7 THEN u = 1; IF n = 8 THEN u = 2; ELSE u = 0", "unreachable", 2, [0, 0, 0, 8]),
        ("IF SUM(x, -1, 1) > 1 THEN u = 1; ELSE u = 0", "unreachable", 1, None),
        ("IF x * y * z > 2 AND x * x + y * y < 3.9 THEN u = 1; ELSE u = 0", "unreachable", 1, None),
        ("IF DURATION(x > 1) > 0 AND x < 0 THEN u = 1; ELSE u = 0", "unreachable", 1, None),
        ("IF DURATION(x > 1) > 100000 THEN u = 1; ELSE u = 0", "undecided", 1, None),
    ],
)
def test_a_finding_has_its_line_and_the_plainest_example(text, kind, line, state):
    (finding,) = findings = plant(text).check()
    assert summary(findings) == [(kind, line)]
    np.testing.assert_equal(finding.state, state and np.array(state, float))


@pytest.mark.parametrize(
    ("last", "expected"), [(-0.01, [("unreachable", 21)]), (-0.00001, [("unreachable", 21)]), (0.01, [])]
)
def test_a_rule_behind_many_slanted_ones_is_found_live_or_dead_by_a_hair(last, expected):
    header = "".join(["FORMAT 2\n", *(f"FEATURE x{i} float64 -9 TO 9\n" for i in range(21)), "ACTION u float32\n"])
    steps = [f"IF x{i + 1} - x{i} < 0.25 THEN u = 1" for i in range(20)]  # so past them, x20 - x0 is 5 or more
    policy = RuleList.parse(
        "\n".join([header + steps[0], *steps[1:], f"IF x20 - x0 < {5 + last} THEN u = 2", "ELSE u = 0"])
    )
    assert summary(policy.check(), header) == expected


def test_a_gap_that_only_rounding_opens_is_shown():
    policy = plant("IF x + y > 1 THEN u = 1; IF x <= 1 - y THEN u = 2")
    (finding,) = policy.check()
    x, y = finding.state[:2]
    assert finding.kind == "gap" and not x + y > 1 and not x <= 1 - y


def test_a_conflict_with_a_rate_limit_comes_with_the_history_that_leads_to_it():
    policy = plant("NEVER u > PREVIOUS(u) + 1; NEVER u < PREVIOUS(u) - 1; NEVER u > 2.5 IF z > 0.9999; ELSE u = y")
    (finding,) = policy.check()
    assert summary([finding]) == [("conflict", 3)] and len(finding.history) >= 4  # to climb past 3.5
    assert replayed(policy, finding)[0] == "conflict" and ", after " in str(finding)


def test_what_there_is_no_time_for_is_undecided():
    assert {each.kind for each in plant("IF x > 0 THEN u = 1; ELSE u = 1 / (y + x)").check(1e-9)} == {"undecided"}


def test_an_edit_that_changes_nothing_is_proved_to():
    ours = plant("LET e = x - y; IF e > 1 THEN u = 2 * SUM(e, -1, 1) + z; ELSE u = PREVIOUS(u) / 2")
    theirs = "LET w = n; LET e = x - y; IF e <= 1 THEN u = 0.5 * PREVIOUS(u); ELSE u = z + SUM(e, -1, 1) * 2"
    assert ours.differences(plant(theirs)) == []


def test_a_retuned_list_is_checked_with_its_new_numbers():
    policy = plant("IF x > ~1 THEN u = 1; ELSE u = 0")
    assert summary(policy.with_numbers([11]).check()) == [("unreachable", 1)]
    (finding,) = policy.differences(policy.with_numbers([1.0000001]))
    assert finding.state[0] == np.float32(1.0000001)


def test_lists_for_different_tasks_are_not_compared():
    with pytest.raises(ValueError, match="different features"):
        plant("ELSE u = 0").differences(RuleList.parse(f"{SMALL}{ACTIONS[1]}\nELSE u = 0"))


def test_the_command_exits_with_1_where_it_finds_something(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.rules").write_text(f"{PLANT}IF n < 3 THEN u = 1\nELSE u = 2")
    (tmp_path / "b.rules").write_text(f"{PLANT}IF n < 3 THEN u = 1\nIF n > 3 THEN u = 2")
    assert [main(["check", *rest.split()]) for rest in ("a.rules", "b.rules", "a.rules --against b.rules")] == [0, 1, 1]
    assert capsys.readouterr().out.splitlines() == [
        "Proved within the features' ranges: every rule can decide, and there is always an action.",
        "b.rules:8: gap: no rule decides where x = 0, y = 0, z = 0, n = 3",
        "a.rules:8: difference: line 8 (ELSE u = 2) gives u = 2, but in the other list there is no action "
        "where x = 0, y = 0, z = 0, n = 3",
    ]


def test_a_finding_names_the_never_line_that_changed_the_action():
    (finding,) = plant("NEVER u < -4; NEVER u > 2; NEVER u > 4; ELSE u = 3").differences(plant("ELSE u = 3"))
    assert "gives u = 2 because of line 8 (NEVER u > 2), but" in finding.message
    assert finding.message.count("because") == 1
    (finding,) = RuleList.parse(f"{SMALL}{ACTIONS[0]}\nNEVER 2 IF a > 0\nIF a > 1 THEN 2\nELSE 1").check()
    assert "gives 1 because of line 6 (NEVER 2 IF a >= 1)" in finding.message


def test_the_solver_is_imported_only_for_checking():
    code = "import sys, resonant_cli.inspection; sys.exit('z3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
