"""Files of format version 2 go on opening whole. The fixtures are never made again."""

import json
from pathlib import Path

import numpy as np
import pytest

import resonant

FOLDER = Path(__file__).parent / "fixtures"
RECORDED = json.loads((FOLDER / "decisions-v2.json").read_text("utf-8"))  # as made when each file was written


@pytest.mark.parametrize("name", RECORDED)
def test_it_decides_as_it_did_and_goes_on_learning(name):
    is_list = name.endswith(".rules")
    policy = (resonant.RuleList.load if is_list else resonant.load)(FOLDER / name)
    control = policy.controller()
    actions = [control(observation) for observation in RECORDED[name]["observations"]]
    np.testing.assert_allclose(actions, RECORDED[name]["actions"], atol=1e-4)
    assert len(policy.vetoes.lines) == 1
    if not is_list:
        assert policy.steps == 600 and len(policy.advice) == 1
        assert policy.learn(50).steps == 650
