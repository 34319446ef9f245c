"""Whatever is saved is a whole state, and a run that fails costs no earlier model."""

import copy
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest

import resonant
from resonant import training
from resonant.agents import AGENTS, agent_type
from resonant.interrupts import Guard
from resonant.storage import files
from toy_tasks import Doors

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@pytest.fixture(params=AGENTS)
def kind(request):
    return agent_type(request.param)


def interrupt(work, after):
    """The timer repeats, since Python swallows an interrupt that lands in a finaliser."""
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, after, 10)
            work()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def decisions(agent, states):
    return agent.decide_many(states).tolist()


@posix_only
@pytest.mark.parametrize("task", ["Taxi-v4", "CartPole-v1"])
def test_an_interrupt_at_any_moment_leaves_a_model_that_decides_as_the_agent_does(kind, task, tmp_path):
    agent, path = kind(task, seed=0).learn(500), tmp_path / "model"
    handler = signal.getsignal(signal.SIGINT)
    for delay in np.random.default_rng(0).uniform(0.001, 0.006, 25):
        agent.save(path)
        states = agent.seen.states[:200].copy()
        by_steps = {agent.steps: decisions(agent, states)}  # the old file stays if no step is taken
        interrupt(lambda: resonant.train(agent, 10**9, out=path), delay)
        by_steps.setdefault(agent.steps, decisions(agent, states))
        assert (saved := resonant.load(path)).steps == agent.steps and decisions(saved, states) == by_steps[agent.steps]
    assert [each.name for each in tmp_path.iterdir()] == ["model"]
    assert signal.getsignal(signal.SIGINT) is handler


@posix_only
def test_an_interrupt_while_handlers_are_being_swapped_leaves_them_as_they_were():
    guard, handler = Guard(), signal.getsignal(signal.SIGINT)

    def swap():
        while True:
            with guard:
                guard.release()

    for delay in np.random.default_rng(0).uniform(5e-5, 1e-4, 1000):
        interrupt(swap, delay)
        assert signal.getsignal(signal.SIGINT) is handler


@posix_only
def test_an_interrupt_in_a_loop_of_the_users_own_leaves_the_agent_whole(kind):
    rng = np.random.default_rng(0)
    agent = kind("Taxi-v4", seed=0).learn(300)

    def loop():
        while True:
            agent.act(int(rng.integers(500)))
            agent.observe(-1.0, int(rng.integers(500)), False, False)

    for delay in rng.uniform(0.0001, 0.001, 40):
        interrupt(loop, delay)
        assert copy.copy(agent).steps == agent.steps


def test_an_agent_whose_update_fails_half_way_is_not_saved(tmp_path, monkeypatch):
    agent = resonant.Falcon(Doors(), seed=0).learn(20)
    agent.save(tmp_path / "model")
    monkeypatch.setattr(agent, "_update", lambda _: np.empty(2**60, np.uint8))
    with pytest.raises(MemoryError):
        resonant.train(agent, 10, out=tmp_path / "model")
    with pytest.raises(ValueError, match="middle of a change"):
        agent.save(tmp_path / "model")
    assert resonant.load(tmp_path / "model").steps == 20


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_a_copy_learns_and_saves_as_the_original_would(kind, duplicate, tmp_path):
    original = kind("CartPole-v1", seed=0).learn(episodes=15)
    duplicate(original).learn(600).save(tmp_path / "model")
    assert original.steps == sum(original.history.lengths[:15])
    np.testing.assert_equal(resonant.load(tmp_path / "model").snapshot(), copy.copy(original.learn(600)).snapshot())


@pytest.mark.parametrize("steps", [None, 500])
@pytest.mark.parametrize("is_resumed", [True, False])
def test_a_run_that_fails_is_saved_beside_the_earlier_model(steps, is_resumed, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0.005)
    resonant.Falcon(Doors(), seed=0).learn(200).save(path := tmp_path / "m.resonant")
    before, env = path.read_bytes(), Doors(fail_after=2030 if is_resumed and not steps else 30)
    with pytest.raises(ValueError, match="hinge"):
        resonant.train(resonant.load(path, env) if is_resumed else resonant.Falcon(env), steps, out=path)
    assert path.read_bytes() == before
    assert resonant.load(tmp_path / "m-unfinished.resonant").steps in (29, 200, 229)


def test_a_run_that_finishes_replaces_the_model_and_clears_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    resonant.Falcon(Doors()).save(path := tmp_path / "m.resonant")
    resonant.train(resonant.Falcon(Doors()), 5, out=path)
    assert list(tmp_path.iterdir()) == [path] and resonant.load(path).steps == 5


def test_a_first_save_that_fails_leaves_no_file(tmp_path, monkeypatch):
    destination = training.Destination(tmp_path / "m.resonant", is_suggestion=True)
    monkeypatch.setattr(files.os, "fsync", lambda _: os.stat("/no/room"))  # noqa: PTH116
    with pytest.raises(OSError, match="cannot write"):
        resonant.train(resonant.Falcon(Doors()), 5, out=destination)
    assert not list(tmp_path.iterdir())


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_saves_what_was_learnt(name, tmp_path):
    command = [sys.executable, "-m", "resonant", "train", "minefield", "--agent", "falcon", "--steps", "100000000"]

    def with_default_handlers():
        signal.signal(signal.Signals[name], signal.SIG_DFL)

    options = {"stderr": subprocess.PIPE, "text": True, "preexec_fn": with_default_handlers}
    with subprocess.Popen(command, cwd=tmp_path, **options) as process:
        next(text for text in process.stderr if text.startswith("Learning"))
        process.send_signal(signal.Signals[name])
        assert process.wait(60) == 128 + signal.Signals[name]
    assert resonant.load(tmp_path / "minefield.resonant").steps > 0


def test_a_stopped_run_does_not_take_another_tasks_model_for_its_own(tmp_path):
    resonant.Falcon(Doors(prize=2), seed=0).learn(20).save(path := tmp_path / "m.resonant")
    before = path.read_bytes()
    resonant.train(resonant.Falcon(Doors(), seed=0).learn(20), 100, out=path, progress=lambda _: False)
    assert path.read_bytes() == before


def test_an_environment_that_exits_has_failed_rather_than_been_interrupted(tmp_path):
    agent = resonant.Falcon(env := Doors(), seed=0).learn(20)
    agent.save(path := tmp_path / "m.resonant")
    env.step = lambda action: sys.exit(3) if env.steps == 30 else Doors.step(env, action)
    with pytest.raises(SystemExit):
        resonant.train(agent, 100, out=path)
    assert [resonant.load(each).steps for each in (path, tmp_path / "m-unfinished.resonant")] == [20, 30]
