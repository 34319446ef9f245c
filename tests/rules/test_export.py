import ctypes
import os
import platform
import shutil
import subprocess

import numpy as np
import pytest
from compiled_c import build, needs_compiler, play
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary
from rule_samples import boundary_states, decisions, random_list

from resonant import RuleList
from resonant.spaces.task import Task

DRIVER = """
void drive(int n, const {real} *states, const unsigned char *masks, int *out);
void drive(int n, const {real} *states, const unsigned char *masks, int *out) {{
    for (; n--; states += POLICY_FEATURES, masks += POLICY_ACTIONS) {{
        *out++ = {name}(states);
        *out++ = {name}_masked(states, masks);
    }}
}}
"""


def run_c(rules, states, masks, folder, name="policy", options=()):
    real = "float" if name == "policy" else "double"
    states, out = states.astype(np.float32 if real == "float" else float), np.empty((len(states), 2), np.intc)
    loaded = build(rules.export("c") + DRIVER.format(real=real, name=name), folder, *options)
    loaded.drive(len(states), *(ctypes.c_void_p(array.ctypes.data) for array in (states, masks, out)))
    return out[:, 0], out[:, 1], loaded


def load_python(rules):
    module = {}
    exec(compile(rules.export("python").encode(), "policy.py", "exec"), module)
    return module


@needs_compiler
@pytest.mark.parametrize("seed", [0, 1, 3, 8, 10, 11])
def test_c_decides_as_the_library_does(seed, tmp_path):
    rules = random_list(seed)
    states, masks = boundary_states(rules, 20_000)
    plain, masked, library = run_c(rules, states, masks, tmp_path, "policy_double" if seed >= 6 else "policy")
    assert np.array_equal(plain, decisions(rules, states, np.ones_like(masks)))
    assert np.array_equal(masked, decisions(rules, states, masks))
    assert np.array_equal(masked, rules.decide_many(states, masks, required=False))
    assert hasattr(library, "policy") == (seed < 6)  # floats would move a wider feature across its boundaries
    assert not hasattr(library, "evil")
    if seed:
        table = rules.task.actions.table
        real = ctypes.c_double if seed == 3 else ctypes.c_float
        assert list((real * table.size).in_dll(library, "policy_action_values")) == table.ravel().tolist()


@needs_compiler
@pytest.mark.parametrize(("text", "expected"), [("", -1), ("NEVER 0", -1), ("NEVER 1\nELSE 1", 0), ("ELSE 1", 1)])
def test_c_compiles_with_no_conditions_and_refuses_nan(text, expected, tmp_path):
    states = np.array([[0, 0], [np.nan, 0], [0, np.inf]])
    plain, _, _ = run_c(RuleList.parse(text, "MountainCar-v0"), states, np.ones((3, 3), bool), tmp_path)
    assert plain.tolist() == [expected, -1, -1]


@pytest.mark.parametrize(("seed", "count"), [(7, 20_000), *((seed, 1000) for seed in range(12))])
def test_python_decides_as_the_library_does(seed, count):
    rules = random_list(seed)
    states, masks = boundary_states(rules, count)
    module = load_python(rules)

    def index(state, mask):
        try:
            return module["ACTIONS"].index(module["policy"](state, mask))
        except ValueError:
            return -1

    assert list(map(index, states.tolist(), masks.tolist())) == decisions(rules, states, masks).tolist()
    table = rules.task.actions.table
    assert np.allclose(np.reshape(module["ACTIONS"], table.shape), table)


def test_python_rounds_its_input_as_the_library_does():
    rules = RuleList.parse("IF position <= 0.1 THEN push_left\nELSE push_right", "MountainCar-v0")
    policy = load_python(rules)["policy"]
    for position, action in (0.1, 0), (0.100000003, 0), (0.10000001, 2):
        assert policy([position, 0]) == rules.predict([position, 0])[0] == action
    for bad in [np.nan, 0], [0]:
        with pytest.raises(ValueError, match="2 finite features"):
            policy(bad)


def test_an_unknown_language_is_named():
    with pytest.raises(ValueError, match="did you mean python"):
        random_list(0).export("pyton")


@pytest.mark.parametrize(("language", "name"), [("c", "int"), ("c", "a b"), ("c", "*/"), ("python", "value_error")])
def test_a_name_that_would_not_compile_is_refused(language, name):
    with pytest.raises(ValueError, match="cannot name an export"):
        random_list(0).export(language, name)


@needs_compiler
def test_exports_refuse_the_states_that_the_library_refuses(tmp_path):
    task = Task.from_spaces(Dict(a=Discrete(3), b=Box(0, 9, (1,), np.int64), c=Box(0, 1, (1,))), Discrete(2))
    rules = RuleList.parse("ELSE 1", task)
    states = np.array([[2, 99, 9e29], [3, 0, 0], [-1, 0, 0], [0.5, 0, 0], [0, 0.5, 0], [0, 2e30, 0], [0, 0, 1e30]])
    assert (
        np.isnan(play(build(rules.export("c"), tmp_path), "policy", states, 1)[:, 0]).tolist() == [False] + [True] * 6
    )
    for a, b, c in states[1:]:
        for call, given in (rules.predict, {"a": a, "b": [b], "c": [c]}), (load_python(rules)["policy"], [a, b, c]):
            with pytest.raises(ValueError, match=r"must be|each one of its values"):
                call(given)


@needs_compiler
def test_exports_read_masks_as_the_library_does(tmp_path):
    rules = RuleList.parse("ELSE a = 0 AND b = 0", Task.from_spaces(Box(0, 1, (1,)), MultiBinary(2), None, [*"ab"]))
    policy = load_python(rules)["policy"]
    for mask in [0, 1, 1, 0], ([0, 1], [1, 0]), [1, 2]:
        assert policy([0], mask) == (1, 0) == tuple(rules.predict([0], action_masks=mask)[0])
    assert run_c(rules, np.zeros((1, 1)), np.array([[0, 1, 1, 0]], bool), tmp_path)[1] == 2
    observed = RuleList.parse("ELSE 0", Task.from_spaces(Dict(action_mask=MultiBinary(3)), Discrete(3)))
    assert load_python(observed)["policy"]([0, 0, 1]) == 2 == observed.predict({"action_mask": [0, 0, 1]})[0]


@needs_compiler
@pytest.mark.skipif(platform.machine() != "x86_64" or platform.system() != "Linux", reason="needs GCC's x87 mode")
@pytest.mark.parametrize("standard", ["-std=c99", "-std=gnu99"])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_c_is_exact_where_the_compiler_would_use_wider_registers(kind, standard, tmp_path):
    task = Task.from_spaces(Box(0, 1, (1,), kind), Box(-9, 9, (1,), np.float64), continuous=True)
    rules = RuleList.parse("NEVER action > 0 IF x0 <= 0.1\nELSE action = (x0 + 1e16) - 1e16 + x0 * 0.1 + 1", task)
    states = np.array([[0.1], [np.nextafter(kind(0.1), kind(1))], [0.7]])
    actions = play(build(rules.export("c"), tmp_path, standard, "-O2", "-mfpmath=387"), "policy", states, 1)
    assert actions.tolist() == rules.predict(states)[0].tolist() and actions[0] == 0


@pytest.mark.skipif(not shutil.which("c++") and "CI" not in os.environ, reason="no C++ compiler")
def test_two_policies_link_into_one_cpp_program(tmp_path):
    for name, text in ("pump", "ELSE torque = SUM(sin_angle, 0, 2)"), ("fan", "FORMAT 1\nELSE torque = -1"):
        (tmp_path / f"{name}.c").write_text(RuleList.parse(text, "Pendulum-v1").export("c", name))
    (tmp_path / "main.cpp").write_text("""
        #define PUMP_DECLARATIONS_ONLY
        #include "pump.c"
        #include "fan.c"
        int main() {
            pump_state state;
            double features[] = {0, 0.75, 0}, action[PUMP_PARTS];
            float singles[] = {0, 0, 0};
            pump_reset(&state);
            pump_step(&state, features, action);
            return pump_step(&state, features, action) || action[0] != 1.5 || fan_action_values[fan(singles)][0] != -1;
        }""")
    for command in ["cc", "-c", "pump.c"], ["c++", "-Wall", "-Werror", "main.cpp", "pump.o"], ["./a.out"]:
        subprocess.run(command, cwd=tmp_path, check=True)
