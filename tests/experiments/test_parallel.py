import os
import sys

import pytest

from resonant.experiments.claims import Claim, format_claims
from resonant.parallel import as_finished, run_all


def test_results_come_in_the_order_of_the_items_with_progress():
    calls = []
    assert run_all(lambda n: n * n, [3, 1, 2], jobs=1, progress=lambda *call: calls.append(call)) == [9, 1, 4]
    assert calls == [(0, 3), (1, 3), (2, 3), (3, 3)]


def test_run_all_raises_what_an_item_raised():
    with pytest.raises(ZeroDivisionError):
        run_all(lambda n: 1 / n, [1, 0], jobs=1)


def test_a_worker_that_dies_loses_only_its_own_item():
    outcomes = dict(as_finished(lambda n: os._exit(3) if n == 1 else 8 // n, [0, 1, 2, 4], jobs=2))
    assert isinstance(outcomes[0], ZeroDivisionError)
    assert "worker process ended" in str(outcomes[1])
    assert (outcomes[2], outcomes[3]) == (4, 2)


def test_a_scheduler_without_dask_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ValueError, match=r"\[cluster\]"):
        run_all(abs, [1], scheduler="unused")


def test_claims_show_their_verdicts():
    text = format_claims([Claim("It is fast.", "2 s", True), Claim("It is small.", "9 MB", False)])
    assert [" ".join(block.split()) for block in text.split("\n\n")] == [
        "1. Claim: It is fast. Measured: 2 s Verdict: holds",
        "2. Claim: It is small. Measured: 9 MB Verdict: does not hold",
        "1 of 2 claims hold.",
    ]
