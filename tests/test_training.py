import gymnasium
import pytest

import resonant
from resonant import training
from resonant.experience import runner
from toy_tasks import Doors, Treadmill


def test_a_budget_gives_what_learn_gives(tmp_path):
    outcome = resonant.train(resonant.Falcon("minefield", seed=0), episodes=200, out=tmp_path / "model")
    assert outcome.ending == "budget spent"
    expected = resonant.Falcon("minefield", seed=0).learn(episodes=200).history
    assert resonant.load(tmp_path / "model").history == expected


def test_with_no_budget_it_stops_once_solved():
    outcome = resonant.train(resonant.SoftFalcon("CartPole-v1", seed=0))
    assert outcome.ending == "solved"
    assert resonant.evaluate(outcome.agent, episodes=20, seed=99).mean > 450


def test_with_no_budget_it_keeps_the_best_state_when_learning_levels_off(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "PATIENCE", 3000)
    agent = resonant.Falcon(env := Doors(), seed=0)

    def spoil(progress):
        env.prize = 1.0 if progress.best is None else 0.5

    outcome = resonant.train(agent, out=tmp_path / "model", progress=spoil)
    assert outcome.ending == "levelled off"
    assert outcome.verdict().score.mean == 0.5 > outcome.verdict().random.mean
    assert outcome.agent.steps == resonant.load(tmp_path / "model").steps < 1100 < 4000 <= agent.steps


def test_a_long_run_checkpoints_by_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "PROGRESS_SECONDS", 0)
    lags = []

    def note_lag(progress):
        lags.append(progress.steps - resonant.load(tmp_path / "model").steps)

    resonant.train(resonant.Falcon("Treadmill-v0", seed=0), 100, out=tmp_path / "model", progress=note_lag)
    assert len(lags) > 1 and not any(lags)


def test_an_unwritable_place_is_reported_before_training(tmp_path):
    agent = resonant.Falcon(Treadmill())
    with pytest.raises(OSError, match="cannot write"):
        resonant.train(agent, 100, out=tmp_path / "missing" / "model")
    assert agent.steps == 0


def test_evaluation_caps_an_endless_task():
    result = resonant.evaluate(resonant.Falcon(Treadmill()), Treadmill(), episodes=2)
    assert result.lengths.tolist() == result.returns.tolist() == [10_000, 10_000]
    assert result.success_rate is None


def test_episodes_that_our_cap_cut_short_never_count_as_solved(monkeypatch):
    class Toll(Treadmill):
        def step(self, action):
            self.time += 1
            return 0, -1.0, self.time == 40, False, {}

        def reset(self, **keywords):
            self.time = 0
            return 0, {}

    monkeypatch.setattr(runner, "STEP_CAP", 20)
    monkeypatch.setattr(training, "PATIENCE_WHILE_FLAT", 1000)
    gymnasium.register("Toll-v0", entry_point=Toll, reward_threshold=-30)
    assert resonant.train(resonant.Falcon("Toll-v0", seed=0)).ending == "levelled off"


def test_a_verdict_on_an_endless_task_keeps_in_proportion():
    verdict = resonant.train(resonant.Falcon(Treadmill()), 100).verdict(50)
    assert verdict.score.lengths.tolist() == verdict.random.lengths.tolist() == [50] * 3
    assert "cut short by our cap" in verdict.text("It") and "no better than random" in verdict.text("It")
