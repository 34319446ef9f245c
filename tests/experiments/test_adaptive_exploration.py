import numpy as np

from resonant.experiments import adaptive_exploration as paper


def flat(level):
    return {(name, policy): np.full((3, n), level) for name, n in paper.TRIALS.items() for policy in paper.POLICIES}


def verdicts(results):
    return [claim.holds for claim in (*paper.exploration_claims(results), *paper.advice_claims(results, 99))]


def test_every_verdict_follows_the_data():
    as_claimed, contrary = flat(95.0), flat(10.0)
    as_claimed["default", paper.GREEDY][:, paper.RESET :] = 50
    as_claimed["default", paper.GREEDY][:, :5] = 0
    assert all(verdicts(as_claimed))
    contrary["default", paper.ADAPTIVE][:, : paper.RESET] = 50
    contrary["good", paper.GREEDY][:] = 60
    assert not any(verdicts(contrary))


def test_a_small_reproduction_writes_its_figures(tmp_path, monkeypatch):
    monkeypatch.setattr(paper, "RUNS", 2)
    monkeypatch.setattr(paper, "RESET", 400)
    monkeypatch.setattr(paper, "TRIALS", dict.fromkeys(paper.TRIALS, 200) | {"default": 500, "paper-vigilant": 500})
    ticks = []
    claims = paper.reproduce(tmp_path / "new", jobs=1, progress=lambda done, total: ticks.append(done / total))
    assert len(claims) == 10 and ticks[-1] == 1
    assert [path.read_bytes()[1:4] for path in (tmp_path / "new").iterdir()] == [b"PNG"] * 4
