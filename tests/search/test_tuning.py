import re

import numpy as np
import pytest

import resonant
from resonant import RuleList
from resonant.search.digits import shortest
from resonant.search.evolution import Cutoff
from tank import NAMES, Tank

LOOP = """# The level loop.
LET most   = 1.50
NEVER flow > most

ELSE flow = {}  +  {} * (wanted - level)   # keep this tidy
"""


def skeleton(text):
    return re.sub(r"-?[\d.]+", "#", text)


def test_only_marked_numbers_change_and_the_layout_stays(tmp_path):
    env, text = Tank(most_flow=1.5), LOOP.format("0.30", "~0.2")
    tuned = RuleList.parse(text, env, **NAMES).tune(steps=4000)
    assert env.steps == tuned.tuning.steps <= 4000
    assert tuned.numbers[0].value == pytest.approx(1, abs=0.1)
    assert "# keep this tidy" in str(tuned) and RuleList.parse(str(tuned)).rules == tuned.rules
    tuned.save(tmp_path / "loop.rules")
    assert (tmp_path / "loop.rules").read_text() == LOOP.format("0.30", f"~{tuned.numbers[0].value:g}")


def test_a_file_keeps_its_windows_line_ends(tmp_path):
    path, loop = tmp_path / "loop.rules", LOOP.replace("\n", "\r\n")
    path.write_bytes(loop.format("0.30", "~0.2").encode())
    tuned = RuleList.load(path, Tank(), **NAMES).fitted(Tank()).tune(Tank(), steps=2000)
    tuned.save(path)
    assert path.read_bytes().decode() == loop.format("0.30", f"~{tuned.numbers[0].value:g}")


def test_with_no_marks_all_change_but_those_of_never_lines():
    text = LOOP.format("0.0", "0.4")
    tuned = RuleList.parse(text, Tank(most_flow=1.5), **NAMES).tune(steps=6000)
    assert skeleton(tuned.source) == skeleton(text) and "= 1.50\n" in tuned.source
    assert resonant.evaluate(tuned, Tank(), 20).mean > -0.5


@pytest.mark.parametrize("steps", [3, 2000])
def test_what_cannot_be_bettered_stays_as_it_was(steps):
    text = LOOP.format("~0.3", "~1.000")
    tuned = RuleList.parse(text, Tank(), **NAMES).tune(steps=steps)
    assert tuned.source == text and "stay as they were" in tuned.note


def test_numbers_that_make_a_formula_fail_only_lose():
    tuned = RuleList.parse("ELSE flow = SQRT(~0.01) + wanted - level", Tank(), **NAMES).tune(steps=3000)
    assert tuned.numbers[0].value == pytest.approx(0.09, abs=0.02)


def test_an_interruption_keeps_the_best_numbers_so_far():
    policy = RuleList.parse(LOOP.format("0.3", "~0.2"), Tank(fails_at=2500, error=KeyboardInterrupt), **NAMES)
    with pytest.warns(RuntimeWarning, match="interrupted"):
        assert policy.tune(steps=5000).numbers[0].value > 0.6


def test_a_list_with_nothing_to_tune_is_refused():
    with pytest.raises(ValueError, match="no number to tune"):
        RuleList.parse("NEVER flow > 1\nELSE flow = wanted - level", Tank(), **NAMES).tune()


def test_a_shortened_episode_goes_on_at_its_later_rate():
    curve = np.cumsum([9, 9, 9, 1, 1, 1])
    assert [Cutoff(6, 10).estimate(curve), Cutoff(6).estimate(curve), Cutoff(7, 10).estimate(curve)] == pytest.approx(
        [34, 30, 30]
    )


def test_the_shortest_number_within_an_error():
    assert [shortest(-298.4721, error) for error in (300, 2, 0.5, 0.03, 0)] == [0, -300, -298, -298.5, -298.4721]
