"""Controllers from a log, judged on the plant that made it."""

import gymnasium
import numpy as np
import pandas as pd
import pytest
from plants import at_random, heater, stepped_heater, to_the_middle, walk

import resonant
from resonant_cli.main import main

SIDES = "left", "right"


def true_return(policy):
    return 20 * walk(to_the_middle, lambda x, _: SIDES[policy.predict([x])[0]], seed=1).reward.mean()


def test_an_agent_improves_on_a_random_log_keeps_its_never_line_and_goes_on_learning(tmp_path):
    log = resonant.read_log(walk(to_the_middle, at_random))
    agent = resonant.SoftFalcon.from_log(log, rules="NEVER left IF x > 0.9", steps=4000)
    assert agent.estimate.logged < -10 and true_return(agent) > -6
    assert agent.predict([0.95])[0] == 1
    assert (agent.steps, agent.history.returns) == (0, [])

    agent.save(tmp_path / "line.resonant")
    loaded = resonant.load(tmp_path / "line.resonant")
    loaded.env = log.simulator()
    assert true_return(loaded.learn(500)) > -6


@pytest.mark.parametrize("is_numeric", [False, True])
def test_an_agent_that_has_not_clearly_improved_does_the_usual_thing_without_its_slips(is_numeric):
    def sloppy(x, rng):
        move = rng.uniform(-1, 1) if rng.random() < 0.4 else np.clip(-3 * x, -1, 1)
        return move if is_numeric else SIDES[int(move > 0)]

    def step(x, move):
        return (x + 0.1 * move, -abs(x), False) if is_numeric else to_the_middle(x, move)

    agent = resonant.SoftFalcon.from_log(resonant.read_log(walk(step, sloppy)), steps=0)
    xs = np.array([-0.8, -0.2, -0.1, 0.1, 0.2, 0.8])
    meant = np.clip(-3 * xs, -1, 1) if is_numeric else xs < 0
    assert np.ravel(agent.predict(xs[:, None])[0]) == pytest.approx(meant * 1.0, abs=0.1)


def test_states_that_recur_are_planned_over_and_the_logs_end_is_not_the_tasks():
    # Stopping pays 3 at once. Staying pays 1 for ever, though the log is cut after each such row.
    rows = [(2 * row, "here", *(("stop", 3, 1) if row % 2 else ("stay", 1, 0))) for row in range(60)]
    rows += [(200 + row, "here", "stay", 1, 0) for row in range(200)]
    frame = pd.DataFrame(rows, columns=["time", "place", "action", "reward", "terminated"])
    agent = resonant.SoftFalcon.from_log(resonant.read_log(frame))
    assert agent.is_exact and agent.task.actions.names[agent.predict([0])[0]] == "stay"


def test_a_designed_list_holds_the_real_plant_at_its_set_point():
    log = resonant.read_log(stepped_heater(), actions="power", reward="-ABS(T - 50)")
    rough = lambda observation: 50 + 5 * (50 - observation)  # noqa: E731
    policy = resonant.design(log, 1, teacher=rough, rules="NEVER power > 90", steps=30_000, max_episode_steps=120)
    control, powers = policy.controller(), []
    for _ in range(200):
        powers.append(control([heater([*powers, 0])["T"].iloc[-1]])[0])
    assert max(powers) <= 90 and abs(heater(powers)["T"][-50:] - 50).max() < 1.5
    assert "logged controller" in policy.note and policy.task.env is None


def pi_log(is_velocity_form):
    rng, air, total, before, rows = np.random.default_rng(0), 20.0, 0.0, 0.0, []
    for target in rng.uniform(25, 65, 12).repeat(120):
        error = target - (reading := air + 0.1 * rng.normal())
        if is_velocity_form:
            wish = total = np.clip(total + 8 * (error - before) + 0.3 * error, 10, 80)
        else:
            total = np.clip(total + error, -50, 200)
            wish = 10 + 8 * error + 0.3 * total
        power, before = np.clip(wish + rng.normal(), 10, 80), error
        rows.append((reading, rng.normal(), target, power))
        air += (20 + 0.6 * power - air) / 25
    return pd.DataFrame(rows, columns=["T", "draught", "target", "power"])


@pytest.mark.parametrize("is_velocity_form", [False, True])
def test_a_pi_loops_gains_and_limits_are_recovered(is_velocity_form):
    log = resonant.read_log(pi_log(is_velocity_form), actions="power", action_space=gymnasium.spaces.Box(0, 100))
    control = resonant.imitate(log, past=True).controller()
    for _ in range(1000):  # until the output is well off its limits
        if abs((power := control([40, 0, 40])[0]) - 45) < 10:
            break
        control([40, 0, 40 + 0.5 * np.sign(45 - power)])
    first, second = (control([40, 0, 41])[0] for _ in range(2))
    assert second - first == pytest.approx(0.3, rel=0.1)
    assert first - power - 0.3 == pytest.approx(8, rel=0.1)
    assert [control([40, 0, target])[0] for target in (90, -50)] == pytest.approx([80, 10], abs=1)


def thermostat_log():
    rng, room, is_on, rows = np.random.default_rng(0), 20.0, False, []
    for outside in 5 + 3 * np.sin(np.arange(1500) / 100):
        reading = room + 0.05 * rng.normal()
        is_on = reading < (21.5 if is_on else 19.5)
        rows.append((reading, outside, "ON" if is_on else "OFF"))
        room += 0.01 * (outside - room) + 0.3 * is_on
    return pd.DataFrame(rows, columns=["room", "outside", "heater"])


def test_a_thermostats_two_thresholds_are_recovered_and_scored_on_rows_never_seen():
    frame = thermostat_log()
    frame.loc[1200:, "heater"] = "OFF"  # the last fifth, which must neither shape the list nor flatter it
    policy = resonant.imitate(resonant.read_log(frame, actions="heater"), past=True)
    control = policy.controller()
    assert [control([room, 5]) for room in (20, 19.55, 19.45, 21.45, 21.55, 20)] == [0, 0, 1, 1, 0, 0]
    right = ~(frame.room[1200:] < np.where(frame.heater[1199:-1] == "ON", 21.5, 19.5))
    assert f"agreement {right.mean():.1%}" in policy.note and "the same as before gives" in policy.note


def test_the_commands_read_a_log(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    thermostat_log().to_csv("room.csv", sep=";", decimal=",", index=False)
    columns = ["room.csv", "--action", "heater", "--reward", "-ABS(room-21)"]
    assert main(["imitate", *columns, "--past", "--out", "room.rules"]) == 0
    assert "IF room < 19.5 THEN ON" in (tmp_path / "room.rules").read_text()
    assert main(["simulate", *columns, "--against", "room.csv"]) == 0
    assert main(["train", *columns, "--steps", "300", "--out", "room.resonant"]) == 0
    assert "the logged controller's was" in capsys.readouterr().out
    simulator = ["--env", "log", "--env-arg", "path=room.csv", "--env-arg", "actions=heater"]
    assert main(["evaluate", "room.rules", *simulator, "--env-arg", "reward=-ABS(room-21)", "--episodes", "2"]) == 0
    assert main(["train", *columns[:3], "--out", "other.resonant"]) == 1
    assert "the log has no reward" in capsys.readouterr().err


def test_a_policy_from_bare_columns_fits_the_real_environment_however_often_it_is_bound():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 4)), columns=list("abcd"))
    policy = resonant.imitate(resonant.read_log(frame.assign(action=1.0 * (frame.c + frame.d > 0))), max_rules=2)
    env = gymnasium.make("CartPole-v1")
    policy.task = policy.task.bind(env)
    assert resonant.evaluate(policy, env, episodes=2, seed=0).mean > 100
