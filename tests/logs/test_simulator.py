"""A fitted simulator against the plant that made its log."""

import pickle

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from plants import at_random, heater, stepped_heater, to_the_middle, walk

import resonant
from resonant.logs.fitting import _forward, fit
from resonant.logs.network import predict


@pytest.fixture(scope="module")
def log():
    return resonant.read_log(stepped_heater(), actions="power", reward="-ABS(T - 50) - ABS(CHANGE(power))")


@pytest.fixture(scope="module")
def line():
    return resonant.read_log(walk(to_the_middle, at_random))


def test_it_forecasts_a_lagging_plant_under_other_actions(log):
    truth = heater(np.repeat([80.0, 10.0, 45.0], 150), noise=0)
    forecast = log.simulator().forecast(resonant.read_log(truth, actions="power"))
    assert np.abs(forecast[:, 0] - truth["T"]).max() < 1  # of a swing of 45
    assert 0.03 < log.simulator().errors["T"] < 0.3  # the sensor's noise is 0.05


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric)")
def test_it_is_an_ordinary_environment_with_the_logs_names_and_reward(log):
    env = pickle.loads(pickle.dumps(log.simulator(max_episode_steps=2)))
    check_env(env, skip_render_check=True)
    assert resonant.SoftFalcon(env).task.features.names == ("T",)
    env.reset(seed=0)
    first, second = env.step([30.0]), env.step([37.0])
    assert second[1] == -abs(second[0][0] - 50) - 7
    assert (first[2:4], second[2:4]) == ((False, False), (False, True))


def test_it_learns_where_the_task_ends_and_what_that_pays():
    def to_the_edge(x, move):
        x = to_the_middle(x, move)[0]
        return x, 5.0 * (x > 1) - 1, x > 1

    env = resonant.read_log(walk(to_the_edge, at_random, rows=4000)).simulator(max_episode_steps=50)
    errors = []
    for seed in range(20):
        start, rewards, ended = env.reset(seed=seed)[0][0], [], False
        while not ended and len(rewards) < 50:
            _, reward, ended, _, _ = env.step(1)
            rewards.append(reward)
        errors.append(len(rewards) - np.ceil((1 - start) / 0.1))
        assert rewards == pytest.approx([-1] * (len(rewards) - 1) + [4])
    assert np.abs(errors).mean() < 0.4


def test_an_estimate_holds_the_true_return(line):
    policy = resonant.RuleList.parse("IF x > 0 THEN left\nELSE right", line.simulator())
    truth = walk(to_the_middle, lambda x, _: "left" if x > 0 else "right", rows=20_000).reward.mean() * 20
    estimate = line.estimate(policy)
    assert estimate.logged == pytest.approx(line.rewards.mean() * 20)
    assert estimate.logged < estimate.low < truth < estimate.high


def test_no_estimate_is_given_for_where_the_log_never_went(line):
    estimate = line.estimate(resonant.RuleList.parse("ELSE right", line.simulator()))
    assert estimate.mean is None and "no evidence" in str(estimate)


def test_a_short_log_is_refused():
    with pytest.raises(ValueError, match="at least 50 rows"):
        resonant.read_log(stepped_heater(40), actions="power").simulator()


def test_a_network_finds_the_law_behind_slips_and_its_kernel_agrees_with_its_training():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(3000, 2)).astype(np.float32)
    meant = 1.0 * (inputs[:, 0] * inputs[:, 1] > 0)
    done = np.where(rng.random(3000) < 0.3, rng.integers(2, size=3000), meant)
    network = fit(inputs, done[:, None], np.ones(1, bool), rng, steps=1000, may_slip=True)
    shares, logits = predict(network, inputs), _forward(list(network[2:5]), inputs)[0][-1][0].astype(float)
    assert (shares.argmax(axis=1) == meant).mean() > 0.95
    assert network.slips[0] == pytest.approx(0.3, abs=0.06)
    assert shares[:, 1] == pytest.approx(0.5 + np.tanh((logits[:, 1] - logits[:, 0]) / 2) / 2, abs=1e-3)


def test_a_set_point_jumps_as_often_as_in_the_log_and_is_given_in_a_forecast():
    frame = stepped_heater().assign(target=np.random.default_rng(1).uniform(30, 60, 24).repeat(50))
    log = resonant.read_log(frame, actions="power")
    env = log.simulator()
    targets = [env.reset(seed=0)[0][1], *(env.step([50.0])[0][1] for _ in range(2000))]
    assert 25 < np.count_nonzero(np.diff(targets)) < 55 and set(targets) <= set(frame.target)
    assert env.forecast(log)[:, 1].tolist() == frame.target.tolist()


def test_a_log_and_what_is_no_log_are_told_apart(log):
    with pytest.raises(ValueError, match="read_log"):
        log.simulator().forecast(stepped_heater(40))
    with pytest.raises(ValueError, match="an agent or a rule list"):
        log.estimate(lambda _: 0)
    with pytest.raises(ValueError, match=r"pass log\.simulator"):
        resonant.SoftFalcon(log)
