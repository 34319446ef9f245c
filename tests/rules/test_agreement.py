"""Every way of running a program gives the same actions, to the bit."""

import os
import pickle

import numpy as np
import pytest
from compiled_c import build, needs_compiler, play
from formula_samples import Sample

from resonant import RuleList
from resonant.rules import records
from resonant.rules.export.python import PythonWriter

SEEDS = range(int(os.environ.get("RANDOM_PROGRAMS", 60)))


def stepped(act, states, parts):
    actions = np.full((len(states), parts), np.nan)
    for state, action in zip(states, actions, strict=True):
        try:
            action[:] = act(state)
        except ValueError:
            continue
    return actions


def by_library(rules, states):
    actor, actions = rules.actor(), rules.task.actions
    return stepped(lambda state: actions.values(actor(state)), states, len(actions.parts))


def assert_same_bits(one, other, text):
    assert one.tobytes() == other.tobytes(), f"{text}\n{np.hstack([one, other])[(one != other).any(axis=1)]}"


@pytest.fixture(scope="module")
def cases():
    samples = [Sample(seed) for seed in SEEDS]
    lists = [RuleList.parse(sample.text, sample.task) for sample in samples]
    episodes = [sample.episode(30) for sample in samples]
    return [(*case, by_library(*case[1:])) for case in zip(samples, lists, episodes, strict=True)]


def test_the_library_does_what_the_manual_says(cases):
    for sample, _, states, actions in cases:
        np.testing.assert_array_equal(actions, sample.play(states), sample.text)
    assert 0.5 < np.mean([np.isfinite(actions).mean() for *_, actions in cases]) < 0.95


def test_printed_saved_and_traced_lists_agree(cases):
    for sample, rules, states, actions in cases:
        again = RuleList.parse(str(rules))
        assert again.lines == rules.lines and str(again) == str(rules)
        task = records.read_task(records.task_record(rules.task))
        vetoes = [records.read_veto(records.rule_record(line), task) for line in rules.vetoes.lines]
        saved = RuleList(task, [records.read_rule(records.rule_record(rule), task) for rule in rules.rules], vetoes)
        for copy in again, saved, pickle.loads(pickle.dumps(rules)):
            assert_same_bits(by_library(copy, states), actions, sample.text)
        assert_same_bits(rules.trace(states).actions, actions, sample.text)


def test_swapped_numbers_act_as_rewritten_text_does(cases):
    for sample, rules, states, _ in cases:
        for marked in rules, rules.all_tunable():
            values = [min(number.value, 9) * 1.25 for number in marked.numbers]
            swapped = marked.with_numbers(values)
            actions = by_library(swapped, states)
            for text in marked.rewritten(values), swapped.text(header=False):
                assert_same_bits(by_library(RuleList.parse(text, sample.task), states), actions, text)


class Eager(PythonWriter):
    """Python that works out both sides of every AND, as some languages do."""

    STOPS_EARLY = False

    def _test(self, checks):
        return f"all([{', '.join(map(self._check, checks))}])"


@pytest.mark.parametrize("writer", [PythonWriter, Eager])
def test_exported_python_agrees(cases, writer):
    for sample, rules, states, actions in cases:
        module = {}
        exec(writer(rules.task, rules.rules, rules.vetoes.lines, "", "policy").source(), module)
        assert_same_bits(stepped(module["Policy"](), states, actions.shape[1]) + 0.0, actions + 0.0, sample.text)


@needs_compiler
@pytest.mark.parametrize(("count", "options"), [(len(SEEDS), ["-std=c99"]), (12, ["-O2", "-march=native"])])
def test_exported_c_agrees(cases, count, options, tmp_path):
    source = "".join(rules.export("c", f"p{seed}") for seed, (_, rules, *_) in enumerate(cases[:count]))
    library = build(source, tmp_path, *options)
    for seed, (sample, _, states, actions) in enumerate(cases[:count]):
        assert_same_bits(play(library, f"p{seed}", states, actions.shape[1]), actions, sample.text)
