import json
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import gymnasium
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete

import resonant
import toy_tasks
from resonant.agents import AGENTS
from resonant_cli import arguments
from resonant_cli.main import main

COMMAND = [sys.executable, "-m", "resonant"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        try:
            returned = main(line.split())
        except SystemExit as stop:
            returned = stop.code
        printed = capsys.readouterr()
        assert bool(returned) == bool(status), printed.err
        return printed.err if status else printed.out

    return run


def test_the_help_knows_every_agent_and_imports_nothing_heavy():
    assert tuple(AGENTS) == arguments.AGENTS
    program = "import sys; from resonant_cli.main import main; main([]); sys.exit('numpy' in sys.modules)"
    assert b"reproduce" in subprocess.run([sys.executable, "-c", program], check=True, capture_output=True).stdout


@pytest.mark.parametrize("agent", AGENTS)
def test_from_training_to_exported_code(run, agent):
    assert "to doors.resonant" in run(f"train Doors-v0 --agent {agent} --episodes 400 --seed 0 --env-arg prize=2")
    assert json.loads(run("evaluate doors.resonant --json"))["mean"] == 2
    assert json.loads(run("evaluate doors.resonant --json --env-arg prize=3"))["mean"] == 3
    assert "Action: 1" in run("explain doors.resonant X0=12")
    assert "THEN" in run("rules doors.resonant")
    run("rules doors.resonant --max-rules 3 --out doors.rules")
    assert json.loads(run("evaluate doors.rules --json"))["mean"] == 2
    run("export doors.rules --to python --out doors.py")
    assert "def policy" in Path("doors.py").read_text()
    assert "overruled 0 of" in run("train Doors-v0 --resume doors.resonant --rules doors.rules --steps 50")
    assert resonant.load("doors.resonant").steps == 400  # a default name never overwrites
    assert resonant.load("doors-2.resonant").steps == 450
    assert resonant.load("doors-2.resonant").task.source.args == {"prize": 2}


def test_rendering_shows_each_step(run):
    run("train maze --agent kohonen --episodes 60 --seed 0 --render")
    assert run("evaluate maze.resonant --render --episodes 1").count("forward") > 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train CartPol-v1", "did you mean CartPole-v1"),
        ("train nowhere:Task-v0", "nowhere"),
        ("train minefield --steps many", "whole number"),
        ("train minefield --agent falcon --set discont=0.5", "did you mean discount"),
        ("train minefield --agent falcon --set discount=0,5", "discount must be a number"),
        ("train minefield --env-arg sise=8", "sise"),
        ("train minefield --out missing/model", "cannot write missing/model"),
        ("train minefield --rules missing.rules", "missing.rules"),
        ("train CartPole-v1 --resume doors.resonant", "4 features"),
        ("train Doors-v0 --resume doors.resonant --agent kohonen", "keeps its agent"),
        ("evaluate missing.resonant", "missing.resonant"),
        ("evaluate doors.resonant --render", "renders neither"),
        ("explain doors.resonant", "give a value for x0"),
        ("explain doors.resonant x0=13", "from 10 to 12"),
        ("rules doors.resonant --out doors.resonant", "would overwrite"),
        ("export doors.resonant --to c --out doors.c", "--max-rules"),
    ],
)
def test_a_mistake_gives_one_line(run, line, cause):
    resonant.Falcon("Doors-v0").save("doors.resonant")
    (message,) = [text for text in run(line, status=1).splitlines() if not text.startswith("Compiling")]
    assert cause in message
    assert [path.name for path in Path().iterdir()] == ["doors.resonant"]


def test_when_the_users_environment_raises_the_model_is_saved_and_the_traceback_shown():
    shutil.copy(toy_tasks.__file__, "my_task.py")
    line = "train my_task:Doors-v0 --agent falcon --steps 500 --env-arg fail_after=100"
    result = subprocess.run([*COMMAND, *line.split()], capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "my_task.py" in result.stderr and "the hinge broke" in result.stderr and "Saved" in result.stderr
    assert resonant.load("doors.resonant").steps == 99


def test_a_verdict_stands_beside_random_play_and_scoring_keeps_in_proportion(run):
    printed = run("train MountainCar-v0 --agent falcon --steps 1000 --seed 0 --set max_episode_steps=100")
    assert "Budget spent" in printed and "Scoring took 700 more steps" in printed
    assert "Random play: mean return -100 ± 0 over 3 episodes; 100 steps long, 100% cut short by our cap" in printed
    assert "no better than random" in printed
    assert "no better" not in run("train Doors-v0 --steps 400 --seed 0")


def test_random_play_keeps_to_the_never_lines(run):
    Path("left.rules").write_text("NEVER push_left")
    printed = run("train CartPole-v1 --agent falcon --steps 300 --seed 0 --rules left.rules")
    assert "Random play: mean return 9." in printed and "no better than random" in printed
    run("train CartPole-v1 --resume cartpole.resonant --withdraw-rules --seconds 0.01 --out free.resonant")
    assert not resonant.load("free.resonant").vetoes.lines


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
def test_a_continuous_task_can_be_watched_as_text_or_as_pictures(run, mode, monkeypatch):
    shown = []

    class Valve(toy_tasks.Noise):
        metadata = {"render_modes": [mode], "render_fps": 30}  # noqa: RUF012

        def __init__(self, render_mode=None):
            super().__init__(Discrete(1), Box(0, 1, (1,)))
            self.render_mode = render_mode

        def render(self):
            return "a valve"

    monkeypatch.setattr(gymnasium.wrappers.HumanRendering, "_render_frame", lambda _: shown.append(1))
    monkeypatch.setitem(gymnasium.registry, "Valve-v0", EnvSpec("Valve-v0", Valve))
    Path("half.rules").write_text("ELSE action = 0.5")
    with warnings.catch_warnings(action="ignore"):  # Gymnasium says that it opens the window itself
        printed = run("evaluate half.rules --env Valve-v0 --render --episodes 1")
    assert ("a valve\naction = 0.5" in printed) if mode == "ansi" else shown


def test_a_keyword_does_not_hide_that_the_task_was_changed_by_hand(run):
    env = gymnasium.make("CartPole-v1")
    env.unwrapped.force_mag = -10
    resonant.Falcon(env).learn(20).save("m.resonant")
    assert "may differ" in run("evaluate m.resonant --env-arg sutton_barto_reward=true", status=1)
