"""Alarms are for a task that has changed, never for returns that fall with luck or with the policy."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from resonant import SoftFalcon
from resonant.agents.soft_falcon.change_detector import ChangeDetector
from resonant.experience.replay_buffer import ReplayBuffer
from resonant.experience.transitions import Transition
from resonant.spaces.task import Task

ANYTHING = np.ones(2, bool)
NOISES = {
    "normal": lambda chance, mean: chance.normal(mean, 0.2),
    "heavy-tailed": lambda chance, mean: mean + 0.1 * chance.standard_t(1.5),
    "sparse": lambda chance, mean: float(chance.random() < mean / 10),
}


def steps(chance, count, skill, good=1, noise="normal", exact=False):
    """The good action tends to lead upwards, where rewards are. The policy takes action 1 with the chance `skill`."""
    state = np.zeros(1)
    for step in range(count):
        action = int(chance.random() < skill)
        following = state / 2 + (action == good) / 2 + chance.normal(0, 0.1)
        following = np.round(following * 4) / 4 if exact else following
        reward, ended = NOISES[noise](chance, state[0]), step % 20 == 19
        yield Transition(state, ANYTHING, action, reward, following, ANYTHING, False, ended)
        state = np.zeros(1) if ended else following


def verdicts(*phases, rollout=None):
    task = Task.from_spaces(Box(-9, 9, (1,)), Discrete(2))
    detector, given = ChangeDetector(task.variables, buffer := ReplayBuffer(task, 50_000)), []
    for number, transition in enumerate(each for phase in phases for each in phase):
        if rollout and number % rollout == 0:
            buffer.cut()
        buffer.add(transition)
        given += [verdict] if (verdict := detector.check()) else []
    return given


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("noise", NOISES)
def test_a_policy_that_collapses_is_no_change(noise, exact):
    chance = np.random.default_rng(0)
    assert verdicts(*(steps(chance, 5000, skill, 1, noise, exact) for skill in (0.9, 0.2))) == []


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("rollout", [None, 7])
def test_actions_that_swap_their_meaning_are_a_change(rollout, exact):
    chance = np.random.default_rng(0)
    assert verdicts(*(steps(chance, 5000, 0.9, good, exact=exact) for good in (1, 0)), rollout=rollout) == [1]


@pytest.mark.parametrize("categories", ["exact", "soft"])
def test_an_alarm_that_later_steps_do_not_bear_out_costs_no_experience(categories):
    chance = np.random.default_rng(0)
    agent = SoftFalcon.from_spaces(Box(-9, 9, (1,)), Discrete(2), seed=0, categories=categories, replay=1)
    agent.update(steps(chance, 5000, 0.9, exact=True))
    while not agent.changes and agent._buffer.last < 8000:
        agent.update(steps(chance, 20, 0.9, good=0, exact=True))
    agent.update(steps(chance, 3000, 0.9, exact=True))
    arrays = agent.snapshot().arrays
    assert agent.changes == 1
    if agent.is_exact:
        assert arrays["rmax.links.count"].sum() > 5000  # of which only 3,000 came after the alarm
    else:
        assert arrays["local_q.oldest"] == 0


def test_an_alarm_stands_where_the_policy_then_avoids_what_changed():
    chance = np.random.default_rng(0)
    before, changed = steps(chance, 5000, 0.9, exact=True), steps(chance, 1500, 0.9, good=None, exact=True)
    assert verdicts(before, changed, steps(chance, 4000, 0.0, good=None, exact=True)) == [1]
