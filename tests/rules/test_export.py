import ctypes
import os
import shutil
import subprocess

import numpy as np
import pytest
from rule_samples import boundary_states, decisions, random_list

from resonant import RuleList

needs_compiler = pytest.mark.skipif(not shutil.which("cc") and "CI" not in os.environ, reason="no C compiler")
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow", "-Wconversion", "-Wmissing-prototypes"]
DRIVER = """
void drive(int n, const {real} *states, const unsigned char *masks, int *out);
void drive(int n, const {real} *states, const unsigned char *masks, int *out) {{
    for (; n--; states += POLICY_FEATURES, masks += POLICY_ACTIONS) {{
        *out++ = {name}(states);
        *out++ = {name}_masked(states, masks);
    }}
}}
"""


def run_c(rules, states, masks, folder, name="policy"):
    real = "float" if name == "policy" else "double"
    source, library = folder / f"{name}.c", folder / f"{name}.so"
    source.write_text(rules.export("c") + DRIVER.format(real=real, name=name), encoding="utf-8")
    subprocess.run(["cc", *STRICT, "-O1", "-shared", "-fPIC", source, "-o", library], check=True)
    states, out = states.astype(np.float32 if real == "float" else float), np.empty((len(states), 2), np.intc)
    loaded = ctypes.CDLL(str(library))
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
