import csv
import socket
import sys

import numpy as np
import pytest

import resonant
import toy_tasks
from resonant import parallel
from resonant.experience.history import History
from resonant.experiments import comparison
from resonant.experiments.runs import Run

QUICK = {"seeds": 2, "episodes": 12, "evaluation_episodes": 3, "jobs": 1}
OWN_TASK = """
import gymnasium

class Coin(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.integers(2))
        return self.side, {}

    def step(self, action):
        return 0, (action == self.side) + self.np_random.random(), True, False, {}

gymnasium.register("Coin-v0", entry_point="coin_task:Coin")
"""


@pytest.fixture(autouse=True)
def unpainted(monkeypatch, request):
    """Drawing takes longer than these runs do."""
    if "draws" not in request.node.name:
        monkeypatch.setattr(comparison, "save_figure", lambda figure, path: None)


@pytest.fixture
def own_task(tmp_path, monkeypatch):
    (tmp_path / "coin_task.py").write_text(OWN_TASK)
    monkeypatch.syspath_prepend(tmp_path)
    yield "coin_task:Coin-v0"
    del sys.modules["coin_task"], toy_tasks.gymnasium.registry["Coin-v0"]


def compare(out, agents=("falcon",), env="Doors-v0", **options):
    return resonant.compare(env, agents, out=out, **QUICK | options)


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_it_records_and_draws_what_training_by_hand_gives(tmp_path):
    label = "Falcon: exploration = softmax, preset=paper"
    result = compare(tmp_path, ["falcon", label], "minefield", seeds=[4, 7], env_args={"size": 6})
    env = toy_tasks.gymnasium.make("resonant/Minefield-v0", size=6)
    agent = resonant.Falcon(env, seed=7, exploration="softmax", preset="paper").learn(episodes=12)
    rows = [row for row in table(tmp_path / "episodes.csv") if (row["agent"], row["seed"]) == (label, "7")]
    assert [float(row["return"]) for row in rows] == agent.history.returns
    assert [int(row["step"]) for row in rows] == np.cumsum(agent.history.lengths).tolist()
    assert float(table(tmp_path / "runs.csv")[3]["evaluation_return"]) == resonant.evaluate(agent, None, 3, 7).mean
    assert (tmp_path / "summary.txt").read_text(encoding="utf-8") == f"{result}\n"
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_summary_gives_the_mean_and_students_interval(tmp_path):
    result = compare(tmp_path)
    for outcome, score in zip(result.outcomes["falcon"].values(), (10, 12), strict=True):
        outcome.evaluation.returns[:] = score
    assert "11 ± 13" in str(result)  # the standard error is 1, and t is 12.7 for two runs


def test_a_curve_averages_between_marks_and_holds_where_no_episode_ended():
    history = History([1.0, 3.0, 8.0], [12, 6, 22], [])
    curve = comparison._curve(history, np.array([10, 20, 30, 40]), by_steps=True)
    np.testing.assert_array_equal(curve, [np.nan, 2, 3, 8])


def test_results_are_the_same_here_in_processes_and_on_a_cluster(tmp_path, own_task):
    distributed = pytest.importorskip("distributed")
    compare(tmp_path / "here", env=own_task)
    assert not compare(tmp_path / "processes", env=own_task, jobs=2).failures
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster:
        assert not compare(tmp_path / "cluster", env=own_task, jobs=None, scheduler=cluster.scheduler_address).failures
    for name in ("episodes.csv", "runs.csv", "summary.txt"):
        assert len({(tmp_path / place / name).read_bytes() for place in ("here", "processes", "cluster")}) == 1


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf, pytest.raises(OSError, match="no Dask scheduler answers"):
        deaf.bind(("127.0.0.1", 0))
        compare(tmp_path, jobs=None, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_an_interrupted_comparison_goes_on_where_it_stopped(tmp_path):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare(tmp_path / "stopped", seeds=3, progress=interrupt)
    calls = []
    assert compare(tmp_path / "stopped", seeds=3, progress=lambda *call: calls.append(call)).reused == 2
    assert calls == [(2, 3), (3, 3)]
    compare(tmp_path / "whole", seeds=3)
    assert table(tmp_path / "stopped/episodes.csv") == table(tmp_path / "whole/episodes.csv")


@pytest.mark.parametrize("damage", [lambda kept: b"", lambda kept: kept[:-5], lambda kept: kept[:-1] + b"\x55"])
def test_a_damaged_run_is_done_again(tmp_path, damage):
    first = compare(tmp_path)
    path = min((tmp_path / "runs").iterdir())
    path.write_bytes(damage(path.read_bytes()))
    second = compare(tmp_path)
    assert (second.reused, str(second)) == (1, str(first))


@pytest.mark.parametrize(
    ("change", "reused"),
    [
        ({"agents": {"another label": ("falcon", {"exploration": "adaptive"})}}, 2),  # the default, spelt out
        ({"agents": ["falcon:exploration=softmax"]}, 0),
        ({"agents": ["falcon:max_episode_steps=5"]}, 0),
        ({"env_args": {"prize": 2}}, 0),
        ({"episodes": 13}, 0),
        ({"steps": 5}, 0),
        ({"evaluation_episodes": 4}, 0),
        ({"seeds": [1, 2]}, 1),
    ],
)
def test_only_runs_under_the_same_settings_are_reused(tmp_path, change, reused):
    compare(tmp_path)
    assert compare(tmp_path, **change).reused == reused


def test_advice_is_inserted_and_an_edit_to_it_counts(tmp_path):
    rules = tmp_path / "my, advice.rules"
    rules.write_text("IF x0 = 10 THEN -1\nIF x0 = 11 THEN 0\nIF x0 = 12 THEN 1")
    agents = {"advised": f"falcon:rules={rules}"}
    assert [scores.training_return for scores in compare(tmp_path, agents).scores("advised")] == [1, 1]
    assert compare(tmp_path, agents).reused == 2
    rules.write_text("IF x0 = 10 THEN 1")
    assert compare(tmp_path, agents).reused == 0


def test_an_edit_to_a_maze_file_or_a_tasks_code_counts(tmp_path, own_task):
    maze = tmp_path / "maze.txt"
    for env, args, path, texts in (
        ("maze", {"layout": str(maze)}, maze, ("S.G", "S..G")),
        (own_task, {}, tmp_path / "coin_task.py", (OWN_TASK, OWN_TASK.replace(" + ", " - "))),
    ):
        for text in texts:
            path.write_text(text)
            assert [compare(tmp_path, env=env, env_args=args, episodes=2).reused for _ in range(2)] == [0, 2]


def test_a_failed_run_is_named_and_tried_again_while_the_others_are_kept(tmp_path, monkeypatch):
    perform = Run.perform
    with monkeypatch.context() as patch:
        patch.setattr(Run, "perform", lambda run: perform(run) if run.seed else 1 / 0)
        result = compare(tmp_path)
    assert list(result.outcomes["falcon"]) == [1]
    assert "falcon, seed 0: ZeroDivisionError: division by zero" in str(result)
    assert [row["error"] for row in table(tmp_path / "runs.csv")] == ["", "ZeroDivisionError: division by zero"]
    assert "Traceback" in (tmp_path / "summary.txt").read_text(encoding="utf-8")
    again = compare(tmp_path)
    assert (again.reused, again.failures) == (1, [])


def test_it_draws_even_if_every_run_fails_or_no_episode_ends(tmp_path):
    assert "seed 0, 1: ValueError: the hinge broke" in str(compare(tmp_path, env_args={"fail_after": 2}))
    assert np.isnan(compare(tmp_path, env="Treadmill-v0", steps=3).scores("falcon")[0].training_return)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"agents": ["falcon", "falcn"]}, "did you mean falcon"),
        ({"agents": ["falcon:explration=softmax"]}, "did you mean exploration"),
        ({"agents": ["falcon:softmax"]}, "NAME=VALUE"),
        ({"agents": ["falcon:seed=3"]}, "same seeds"),
        ({"agents": ["falcon:preset=paper,preset=paper"]}, "set twice"),
        ({"agents": ["falcon:rules=absent.rules"]}, "absent.rules"),
        ({"agents": ["falcon", "falcon"]}, "listed twice"),
        ({"agents": {"a": 3}}, "give an agent as text"),
        ({"agents": []}, "at least one agent"),
        ({"env": "Dors-v0"}, "did you mean Doors-v0"),
        ({"env": toy_tasks.Doors()}, "register"),
        ({"env_args": {"price": 1}}, "price"),
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": [1, 1]}, "all different"),
        ({"steps": -1}, "steps must be"),
        ({"jobs": 0}, "jobs must be"),
        ({"scheduler": "unused"}, "not both"),
    ],
)
def test_a_mistake_is_reported_before_anything_is_written(tmp_path, mistake, message):
    with pytest.raises((ValueError, OSError), match=message):
        compare(tmp_path / "out", **mistake)
    assert not (tmp_path / "out").exists()


def test_an_unwritable_output_is_reported_before_any_run(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="cannot make the folder"):
        compare(tmp_path / "file")
    (tmp_path / "runs.csv").mkdir()
    with pytest.raises(OSError, match="cannot write"):
        compare(tmp_path)
    assert not list((tmp_path / "runs").iterdir())


def test_it_draws_and_tabulates_labels_as_text(tmp_path):
    labels = {"=1+1": "'=1+1", "\t@x": "'@x", "a;-2": "a;'-2", '_$\\x{$, "é"': '_$\\x{$, "é"'}
    result = compare(tmp_path, dict.fromkeys(labels, "falcon"), seeds=1)
    for name in ("runs.csv", "episodes.csv"):
        assert {row["agent"] for row in table(tmp_path / name)} == set(labels.values())
    assert [text.get_text() for text in result.figure().legends[0].get_texts()] == [label.strip() for label in labels]
