"""Structured Text and GDScript act as the library does, to the bit."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from formula_samples import Sample
from gdtoolkit.parser import parser as godot_4
from plain_plc import Block
from rule_samples import boundary_states, random_list

from resonant import RuleList

needs_godot = pytest.mark.skipif(not shutil.which("godot3-server") and "CI" not in os.environ, reason="no Godot")

# Numbers travel as bytes, since Godot prints and reads decimals inexactly.
DRIVER = """extends SceneTree
func _init():
	var given = File.new()
	var taken = File.new()
	given.open("res://given", File.READ)
	taken.open("res://taken", File.WRITE)
	for number in range(given.get_double()):
		var policy = load("res://p%d.gd" % number).new()
		var parts = given.get_double()
		for episode in range(2):
			policy.reset()
			for step in range(given.get_double()):
				var lists = [[], []]
				for list in lists:
					for entry in range(given.get_double()):
						list.append(given.get_double())
				var action = policy.step(lists[0], lists[1])
				for part in range(parts):
					taken.store_double(NAN if action == null else action[part] if action is Array else action)
	taken.close()
	quit()
"""


def expected(rules, states, masks):
    actor, actions = rules.actor(), rules.task.actions
    rows = np.full((len(states), len(actions.parts)), np.nan)
    for row, state, mask in zip(rows, states, masks, strict=True):
        try:
            rules.task.features.check(state)
            row[:] = actions.values(actor(state, actions.mask(mask) if len(mask) else None))
        except ValueError:
            continue
    return rows


@pytest.fixture(scope="module")
def cases():
    """Programs with formulas and memory; then plain lists with masks, awkward names and a NaN."""
    samples = [Sample(seed) for seed in range(int(os.environ.get("RANDOM_PROGRAMS", 30)))]
    found = [(RuleList.parse(each.text, each.task), each.episode(12), np.zeros((12, 0), bool)) for each in samples]
    for rules in map(random_list, range(12)):
        states, masks = boundary_states(rules, 20)
        states[0, 0] = np.nan
        found.append((rules, states, masks))
    return [(*case, expected(*case)) for case in found]


def test_structured_text_agrees(cases):
    for rules, states, masks, actions in cases:
        block = Block(rules.export("st"))
        for step in [*range(len(states)), 0, 1]:  # and on into a second episode
            inputs = dict(zip(block.inputs, states[step].tolist(), strict=False))
            *parts, ok = block(
                **inputs, reset=not step, **{"mask": masks[step].tolist()} if masks.size else {}
            ).values()
            np.testing.assert_array_equal(parts if ok else np.nan, actions[step], str(rules))


@needs_godot
def test_gdscript_agrees_in_godot_3(cases, tmp_path):
    given = [len(cases)]
    for number, (rules, states, masks, actions) in enumerate(cases):
        (tmp_path / f"p{number}.gd").write_text(rules.export("gdscript"), encoding="utf-8")
        steps = [
            each for state, mask in zip(states, masks, strict=True) for each in (len(state), *state, len(mask), *mask)
        ]
        given += [actions.shape[1], len(states), *steps, len(states), *steps]
    np.array(given, float).tofile(tmp_path / "given")
    (tmp_path / "driver.gd").write_text(DRIVER)
    environment = os.environ | {"HOME": str(tmp_path)}
    done = subprocess.run(
        ["godot3-server", "-s", "driver.gd"], cwd=tmp_path, env=environment, capture_output=True, timeout=30
    )
    assert b"SCRIPT ERROR" not in done.stderr, done.stderr
    wanted = np.concatenate([np.tile(actions.ravel(), 2) for *_, actions in cases])
    np.testing.assert_array_equal(np.fromfile(tmp_path / "taken"), wanted)


def test_gdscript_is_valid_in_godot_4(cases):
    godot_4.disable_grammar_caching()
    for rules, *_ in cases[::8]:
        assert godot_4.parse(rules.export("gdscript")).children


def test_a_name_cannot_leave_its_comment_or_be_a_keyword():
    names = ["*) RETURN; (*", "END_IF"]
    rules = RuleList.parse('IF "*) RETURN; (*" > 0 THEN push_left\nELSE coast', "MountainCar-v0", feature_names=names)
    assert Block(rules.export("st", "pump_7"))(input_return=1.0, input_end_if=0.0) == {"output_action": 0.0, "ok": True}
    for name in ("Step", "END_VAR", "real_to_int"):
        with pytest.raises(ValueError, match="cannot name an export"):
            rules.export("st", name)
