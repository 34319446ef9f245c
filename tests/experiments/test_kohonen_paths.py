from resonant.environments.maze_layout import BUILT_IN
from resonant.experiments import kohonen_paths
from resonant.experiments.kohonen_paths import area_claims, damage_claim, learning_claims
from resonant.experiments.kohonen_runs import DEFAULT, PUBLISHED, LearntArea, Outcome


def test_writes_an_image_for_each_figure_and_judges_every_claim(tmp_path, monkeypatch):
    monkeypatch.setattr(kohonen_paths, "RUNS", 2)
    monkeypatch.setattr(kohonen_paths, "EPISODES", 25)
    calls = []
    claims = kohonen_paths.reproduce(tmp_path / "new", jobs=1, progress=lambda *call: calls.append(call))
    names = sorted(path.name for path in (tmp_path / "new").iterdir())
    assert names == ["damage.png", "figure-3-routes.png", "figure-4-steps.png", "figure-5-areas.png"]
    assert len(claims) == 9 and calls[-1] == (20, 20)
    assert claims[3].holds and claims[6].holds and claims[7].holds  # those that need no training


def test_verdicts_follow_the_data():
    def verdicts(outcome):
        results = {(method, maze): [outcome] * 3 for method in (PUBLISHED, DEFAULT) for maze in BUILT_IN}
        return [claim.holds for claim in (*learning_claims(results), *area_claims(results), damage_claim(results))]

    good = Outcome([200] * 5 + [12] * 20, [], True, [LearntArea((0, 0, 0), 1, 4, 35)] * 5, [12, 12, 14, 30, 80, 150])
    bad = Outcome([200] * 25, [], False, [LearntArea((0, 0, 0), 1, 1, 3)] * 12, [12, 30, 50, 90, 120, 150])
    assert verdicts(good) == [True] * 7
    assert verdicts(bad) == [False, False, False, True, False, False, False]
