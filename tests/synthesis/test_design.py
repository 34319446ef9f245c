import re

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

import resonant
from resonant import RuleList
from resonant.rules.rule import Rule
from resonant.synthesis.climbing import Candidate
from resonant.synthesis.draft import Draft
from resonant.synthesis.result import DesignedList
from resonant.synthesis.terms import Terms
from resonant.synthesis.writing import written
from resonant_cli.main import main
from tank import NAMES, Tank, exact
from toy_tasks import Noise


def idle(_):
    return np.zeros(1)


class Cliff(gymnasium.Env):
    """Each step costs up to 1, and leaving the road ends the episode at a cost of 3: less than a poor drive's."""

    observation_space = Box(-1, 1, (1,), np.float64)
    action_space = Box(-4, 4, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = self.np_random.uniform(-0.5, 0.5), 0
        return np.array([self.place]), {}

    def step(self, action):
        self.place, self.time = 1.5 * self.place + action[0] + 0.8, self.time + 1
        has_fallen = abs(self.place) > 1
        return np.clip([self.place], -1, 1), -3 if has_fallen else -abs(self.place), has_fallen, self.time == 25, {}


class Blind(gymnasium.Env):
    """It pays for saying whether the reading has just risen."""

    observation_space = Box(-np.inf, np.inf, (1,), np.float64)
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.reading, self.change, self.time = self.np_random.normal(0, 30), 0.0, 0
        return np.array([self.reading]), {}

    def step(self, action):
        reward = float(self.time == 0 or action == (self.change > 0))
        self.change, self.time = self.np_random.choice([-1.0, 1.0]), self.time + 1
        self.reading += self.change
        return np.array([self.reading]), reward, False, self.time == 10, {}


def test_it_finds_the_error_and_drops_the_rest_though_its_teacher_is_useless():
    env, heard = Tank(), []
    policy = resonant.design(env, 1, steps=16_000, teacher=idle, progress=lambda done, _: heard.append(done), **NAMES)
    assert env.steps == policy.steps <= 16_000
    assert re.fullmatch(
        r"ELSE flow = 0\.\d{1,3} \+ ([01]\.\d{1,3} \* )?\(wanted - level\)", policy.line(policy.rules[0])
    )
    assert resonant.evaluate(RuleList.parse(str(policy)), Tank(), 20).mean > -0.3
    assert policy.score.mean > policy.teacher_score.mean
    assert [(each.terms, each.score.mean < -1) for each in policy.smaller] == [(1, True)]
    assert heard == sorted(heard) and heard[-1] == 1


def test_it_does_not_settle_for_ending_the_episode():
    assert resonant.design(Cliff(), 1, steps=15_000).score.lengths.min() == 25


def test_a_budget_of_a_few_dozen_episodes_goes_to_the_teacher_and_its_imitation():
    policy = resonant.design("Pendulum-v1", 3, steps=8000, jobs=1)
    assert policy.steps <= 8000 and resonant.evaluate(policy, episodes=10, seed=0).mean > -900  # random play: -1,200


@pytest.mark.parametrize(("task", "advice"), [("Pendulum-v1", "ELSE torque = 0"), ("CartPole-v1", "ELSE push_left")])
def test_advice_that_always_does_the_same_is_no_obstacle(task, advice):
    assert resonant.design(task, 2, steps=6000, rules=advice, jobs=1).score is not None


def test_an_interrupt_while_the_teacher_trains_leaves_an_imitation_of_it():
    def interrupt(done, stage):
        if stage == "training a teacher" and done > 0.2:
            raise KeyboardInterrupt

    with pytest.warns(RuntimeWarning, match="best list so far"):
        policy = resonant.design("Pendulum-v1", 1, steps=8000, progress=interrupt, jobs=1)
    assert isinstance(policy.stopped_by, KeyboardInterrupt) and len(policy) == 1 and policy.steps < 4000


def test_it_uses_the_past_only_on_request():
    policy = resonant.design(Blind(), 2, steps=8000, past=True, teacher=lambda _: 0)
    assert policy.uses_past and resonant.evaluate(policy, Blind(), 20).mean == 10
    assert not resonant.design(Blind(), 2, steps=1500, teacher=lambda _: 0).uses_past


def test_never_lines_bind_all_who_play_and_let_names_are_used():
    rules = "LET spare = noise * 2\nLET error = wanted - level\nLET most = 0.9\nNEVER flow > most"
    policy = resonant.design(Tank(most_flow=0.9), 1, steps=5000, rules=rules, teacher=exact, **NAMES)
    *lines, law = map(policy.line, policy.lines)
    assert lines == rules.splitlines()[1:] and re.fullmatch(r"ELSE flow = [\d.]+ \+ [\d. *]*error", law)


def test_a_model_is_shown_observations_as_it_was_trained_on_them():
    class Model:
        def get_vec_normalize_env(self):
            return self

        def normalize_obs(self, observation):
            return (observation - 50) / 4

        def predict(self, observation, deterministic=False):
            return exact(4 * observation + 50), None

    policy = resonant.design(Tank(), 1, steps=4000, teacher=Model())
    assert policy.teacher_score.mean == pytest.approx(0, abs=1e-9) and policy.score.mean > -0.3


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_what_stops_the_search_leaves_the_best_list_so_far(error):
    with pytest.warns(RuntimeWarning, match="best list so far"):
        policy = resonant.design(Tank(fails_at=2000, error=error), 1, steps=8000, teacher=exact)
    assert isinstance(policy.stopped_by, error) and policy.score is None and "not scored" in policy.note
    assert resonant.evaluate(policy, Tank(), 20).mean > -1
    with pytest.raises(error):
        resonant.design(Tank(fails_at=5, error=error), 1, steps=8000, teacher=exact)


def test_a_seed_gives_one_list_on_any_workers():
    from distributed import LocalCluster

    def text(**workers):
        return str(resonant.design("Tank-v0", 2, steps=2500, teacher=exact, seed=3, **workers))

    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, dashboard_address=None) as cluster:
        assert text(jobs=1) == text(jobs=2) == text(scheduler=cluster.scheduler_address)


def test_seconds_alone_end_it():
    assert len(resonant.design(Tank(), 1, seconds=0.5, teacher=exact)) == 1


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (Discrete(3), Box(-1, 1, (2,))),
        (Box(-1e20, 1e20, (16,), np.float64), Box(0, 9, (1,), np.int16)),
        (Dict(a=Discrete(2), b=Box(5, 5, (1,)), c=Box(0, 1, (1,))), Dict(g=Discrete(3, start=4), p=Box(1, 1, (1,)))),
        (Box(0, 1, (2,)), MultiDiscrete([40, 40])),
    ],
)
def test_any_space_will_do(observations, actions):
    actions.seed(0)
    policy = resonant.design(Noise(observations, actions), 2, steps=700, past=True, teacher=lambda _: actions.sample())
    copy, observation = RuleList.parse(str(policy)), observations.sample()
    assert len(policy) <= 2 and actions.contains(policy.controller()(observation))
    assert copy.text(header=False) == policy.text(header=False).partition("\n\n")[2]


def test_a_rule_that_can_never_decide_goes_unless_a_mask_may_call_on_it():
    parsed = RuleList.parse("IF x0 > 0 THEN 1\nIF x0 > 1 THEN 0\nIF x0 <= 0 THEN 0\nELSE 1", Blind())
    assert DesignedList.of(Candidate(parsed), is_masked=False).rules == (parsed.rules[0], Rule((), 0))
    assert DesignedList.of(Candidate(parsed), is_masked=True).rules == parsed.rules


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_rules": 0}, "max_rules"),
        ({"seconds": -1}, "seconds"),
        ({"steps": 10}, "budget ended"),
        ({"teacher": "model.zip"}, "function or have a predict"),
        ({"jobs": 2, "scheduler": "unused"}, "not both"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        resonant.design(Tank(), **options)


def test_the_commands_design_a_file_and_tune_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["design", "Tank-v0", "--max-rules", "1", "--steps", "5000", "--out", "a.rules", "--smaller"]) == 0
    policy, printed = RuleList.load("a.rules"), capsys.readouterr().out
    assert policy.line(policy.rules[0]) in printed and "Random play" in printed
    assert "resonant evaluate a.rules\n" in printed, "the tank cannot be watched"
    assert all(path.name in printed for path in tmp_path.glob("a.*-terms.rules"))
    (tmp_path / "b.rules").write_text("ELSE action = 0.3 + 0.2 * (x1 - x0)  # too gentle\n")
    assert main(["tune", "b.rules", "--env", "Tank-v0", "--steps", "3000", "--out", "c.rules"]) == 0
    assert "Tuning took" in capsys.readouterr().out
    assert (tmp_path / "c.rules").read_text().endswith(" * (x1 - x0)  # too gentle\n")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NEVER 2\nELSE 2", ["ELSE 0"]),
        ("NEVER 0, 2\nELSE 2", ["ELSE 1"]),
        ("NEVER 2 IF x >= 0\nIF x < 0 THEN 1\nELSE 2", ["IF x < 0 THEN 1", "ELSE 0"]),
        ("NEVER 2\nIF x < 0 THEN 1\nIF x >= 0 THEN 0\nELSE 1", ["IF x < 0 THEN 1", "ELSE 0"]),
    ],
)
def test_an_else_that_never_decides_goes_without_changing_a_decision(text, expected):
    env = Cliff()
    env.action_space = Discrete(3)
    policy = RuleList.parse(text, env, feature_names=["x"])
    result = DesignedList.of(Candidate(policy), is_masked=False)
    assert [*map(result.line, result.rules)] == expected
    assert not result.check() and not result.differences(policy)


def test_a_slope_that_is_a_rounding_error_is_not_written():
    task, rng = RuleList.parse("ELSE flow = 0", Tank(), **NAMES).task, np.random.default_rng(0)
    states = rng.uniform(0, 1, (200, len(task.features)))
    terms = Terms.of(task, states)
    draft = Draft.blank(terms, [0], 1)
    weights = np.zeros(len(terms))
    weights[[0, -1]] = 3e-15, 0.3
    policy = written(draft.with_weights(weights), terms.of_variables(states))
    assert policy.line(policy.rules[0]) == "ELSE flow = 0.3"
