import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

import resonant
from resonant import RuleList
from resonant.agents import AGENTS, agent_type
from resonant.spaces.actions import Actions
from resonant.spaces.features import Feature, Features
from resonant.spaces.task import Task
from resonant.synthesis.boxes.candidate import Candidate
from resonant.synthesis.boxes.grid import Grid
from resonant.synthesis.boxes.imitation import best_cells
from toy_tasks import Doors, Noise, Treadmill


class Sorter(gymnasium.Env):
    """Action 1 pays where x0 is at least 0.4, and action 0 elsewhere; x1 is idle."""

    observation_space = Box(0, 1, (2,))
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.item = self.np_random.random(2, np.float32)
        return self.item, {}

    def step(self, action):
        return self.item, float(action == (self.item[0] >= 0.4)), True, False, {}


def test_the_real_return_corrects_the_agent_and_idle_conditions_go():
    agent = resonant.SoftFalcon(Sorter(), seed=0).insert_rules("IF x0 > 0.617 AND x1 < 0.9 THEN 1\nELSE 0")
    rules = agent.compact(3, steps=25_000)
    assert list(map(rules.line, rules.rules)) in (["IF x0 >= 0.4 THEN 1", "ELSE 0"], ["IF x0 < 0.4 THEN 0", "ELSE 1"])
    assert rules.score.mean == 1
    assert rules.agent_score.mean == pytest.approx(0.4 + 0.383 * 0.9, abs=0.07)
    assert all(f"{score.mean:.4g}" in rules.note for score in (rules.score, rules.agent_score, rules.random_score))


def test_a_learnt_cartpole_fits_in_four_rules():
    agent, heard = resonant.SoftFalcon("CartPole-v1", seed=0).learn(10_000), []
    rules = agent.compact(4, steps=80_000, progress=lambda share, stage: heard.append(share))
    assert len(rules) <= 4
    assert resonant.evaluate(RuleList.parse(str(rules)), episodes=10, seed=1).mean >= 400
    assert heard == sorted(heard) and (heard[0], heard[-1]) == (0, 1)


@pytest.mark.parametrize("name", AGENTS)
def test_masks_and_never_hold_and_training_goes_on_unchanged(name):
    def trained():
        return agent_type(name)(gymnasium.Wrapper(Doors()), seed=0).insert_rules("NEVER 1 IF x0 = 12").learn(300)

    agent = trained()
    rules = agent.compact(3, steps=2000, seed=4)
    assert rules.vetoes.lines == agent.vetoes.lines
    assert rules.predict([10, 11, 12], action_masks=[[1, 0, 1], [1, 1, 0], [0, 1, 1]])[0].tolist() == [-1, 0, 0]
    assert str(agent.compact(3, steps=2000, seed=4)) == str(rules)
    ours, theirs = agent.learn(100).snapshot(), trained().learn(100).snapshot()
    assert ours.header == theirs.header
    np.testing.assert_equal(ours.arrays, theirs.arrays)


@pytest.mark.parametrize(
    ("observations", "actions", "max_rules"),
    [
        (Box(-1e25, 1e25, (2,), np.float64), Box(-2, 2, (1,)), 1),
        (Box(0, 200, (2, 2), np.uint8), MultiDiscrete([2, 3], start=[5, -1]), 2),
        (Discrete(100_000, start=-7), Discrete(1), 3),
        (Dict(a=Tuple((MultiBinary(2), Discrete(3))), b=Box(5, 5, (1,))), Dict(g=Discrete(2), p=Box(0, 1, (1,))), 5),
    ],
)
def test_any_space_will_do(observations, actions, max_rules):
    rules = resonant.SoftFalcon(Noise(observations, actions), seed=0).learn(300).compact(max_rules, steps=2000)
    copy = RuleList.parse(str(rules))
    assert 1 <= len(rules) <= max_rules and copy.rules == rules.rules
    assert actions.contains(copy.predict(observations.sample())[0])


def test_an_endless_task_is_cut_at_the_agents_limit():
    assert resonant.Falcon(Treadmill(), seed=0, max_episode_steps=7).compact(2, steps=500).score.mean == 7


class Counted(gymnasium.Wrapper):
    steps = 0

    def step(self, action):
        self.steps += 1
        return super().step(action)


@pytest.mark.parametrize("steps", [1, 500, 2500, 6000])
def test_steps_bound_every_step_and_too_few_give_no_score(steps):
    env = Counted(gymnasium.make("MountainCar-v0", max_episode_steps=100))
    agent = resonant.SoftFalcon(env, seed=0).learn(200)
    rules = agent.compact(2, steps=steps)
    assert env.steps - 200 <= steps
    if steps < 1000:
        assert rules.score is None and "not measured, as the budget is too small" in rules.note
    else:
        assert (rules.score.mean, rules.agent_score.mean, rules.random_score.mean) == (-100, -100, -100)
        assert "100 steps long, 100% at the time limit" in rules.note and "no better than random play" in rules.note


def test_random_play_keeps_to_the_never_lines():
    rules = resonant.SoftFalcon(Sorter(), seed=0).insert_rules("NEVER 0 IF x0 >= 0.4").compact(2, steps=8000)
    assert rules.random_score.mean == pytest.approx(0.6 + 0.4 / 2, abs=0.08)


def test_with_no_environment_it_imitates_and_says_how_well():
    env = Sorter()
    agent = resonant.SoftFalcon.from_spaces(env.observation_space, env.action_space, seed=0)
    with pytest.raises(ValueError, match="remembers no states"):
        agent.compact(2)
    for seed in range(1000):
        observation, reward, *_ = env.step(agent.act(env.reset(seed=seed)[0]))
        agent.observe(reward, observation, True, False)
    rules, states = agent.compact(2), agent.seen.states
    assert rules.score is None
    assert rules.agreement == np.mean(rules.predict(states)[0] == agent.predict(states)[0]) > 0.93
    assert f"{rules.agreement:.1%} agreement" in rules.note
    assert agent.compact(2, env, steps=3000).score.mean > 0.93


@pytest.mark.parametrize("options", [{"max_rules": 0}, {"max_rules": 2.5}, {"steps": 0}, {"env": "MountainCar-v0"}])
def test_bad_arguments_are_refused(options):
    with pytest.raises(ValueError, match=r"whole number|does not fit"):
        resonant.Falcon("CartPole-v1", seed=0).compact(**options)


def test_a_candidate_decides_as_the_list_made_from_it():
    rng = np.random.default_rng(0)
    features = Features(
        [Feature("a"), Feature("b", "float64"), Feature("c", "integer"), Feature("d", "category", 0, 99)]
    )
    states = np.column_stack(
        [rng.normal(size=900).astype("f"), rng.normal(size=900), *rng.integers(100, size=(2, 900))]
    )
    grid = Grid(features, states[:300])
    states[:99, 0] = grid.floors[1:100]
    candidate = Candidate(rng.random((64, len(grid))) < 0.45, rng.integers(3, size=64)).with_cells(
        63, slice(None), True
    )
    allowed = rng.permuted(np.column_stack([np.ones(900, bool), rng.random((900, 2)) < 0.5]), axis=1)
    task = Task(features, Actions([Feature("do", "category", 0, 2)]))
    expected = RuleList(task, candidate.rules(grid)).decide_many(states, allowed)
    assert np.array_equal(candidate.decide(grid.cells(states), allowed)[1], expected)


def test_the_best_span_is_that_of_an_exhaustive_search():
    for sums in np.random.default_rng(0).normal(size=(200, 7)):
        worth = {(a, b): sums[a:b].sum() - 0.4 * ((a > 0) + (b < 7)) for a in range(7) for b in range(a + 1, 8)}
        chosen = np.zeros(7, bool)
        assert best_cells(sums, True, 0.4, chosen) == pytest.approx(max(worth.values()))
        assert np.flatnonzero(chosen).tolist() == list(range(*max(worth, key=worth.get)))
