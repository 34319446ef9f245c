import ctypes
import os
import runpy
import shutil
import subprocess
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import resonant
from resonant.experience.runner import Runner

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


def test_the_pi_loop_settles_on_each_target_within_its_rate_limit():
    rules = resonant.RuleList.load(EXAMPLES / "pi_loop.rules")
    for seed in range(5):
        episode = Runner(rules.task, gymnasium.make("resonant/Tank-v0")).play(rules.actor(), seed)
        assert np.abs(np.diff(np.ravel(episode.actions), prepend=0)).max() <= 0.2
        assert min(episode.rewards[99], episode.rewards[199]) > -0.01


def test_the_thermostat_runs_for_its_minimum_time_and_beats_a_plain_threshold():
    rules = resonant.RuleList.load(EXAMPLES / "thermostat.rules")
    episode = Runner(rules.task, gymnasium.make("resonant/Room-v0")).play(rules.actor(), 0)
    runs = "".join(map(str, episode.actions)).rstrip("1").split("0")
    assert min(len(run) for run in runs if run) >= 6
    plain = resonant.RuleList.parse("IF room < 21 THEN on\nELSE off", rules.task)
    assert resonant.evaluate(rules, episodes=3, seed=0).mean > resonant.evaluate(plain, episodes=3, seed=0).mean / 1.5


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
