import ctypes
import os
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

import resonant

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "episodes", "least", "most"),
    [("minefield", 2000, 0.995, 1), ("cartpole", 5, 500, 500), ("cartpole_wrong", 5, 0, 12)],
)
def test_complete_rule_files_score_as_they_say(name, episodes, least, most):
    rules = resonant.RuleList.load(EXAMPLES / f"{name}.rules")
    assert least <= resonant.evaluate(rules, episodes=episodes, seed=0).mean <= most


@pytest.mark.parametrize("name", ["minefield_partial", "minefield_wrong", "cartpole_partial"])
def test_the_other_rule_files_leave_states_to_the_agent(name):
    with pytest.raises(ValueError, match="no rule decides"):
        resonant.evaluate(resonant.RuleList.load(EXAMPLES / f"{name}.rules"), seed=0)


@pytest.mark.skipif(not shutil.which("cc") and "CI" not in os.environ, reason="no C compiler")
def test_the_thermostat_ends_as_c_that_keeps_the_room_warm(tmp_path):
    example = runpy.run_path(str(EXAMPLES / "thermostat.py"))
    example["main"](tmp_path)
    subprocess.run(["cc", "-std=c99", "-shared", "-fPIC", "thermostat.c", "-o", "t.so"], cwd=tmp_path, check=True)
    policy = ctypes.CDLL(str(tmp_path / "t.so")).policy

    def control(reading):
        return policy((ctypes.c_float * 2)(*reading))

    by_hand = example["simulate"](lambda reading: 2 * (reading[0] < 21), days=50, seed=2)
    assert example["simulate"](control, days=50, seed=2) > 1.15 * by_hand
    assert control([24.5, -5]) == 0
