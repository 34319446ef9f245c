"""Falcon against Subagdja's paper, transcribed plainly."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

from resonant import Channel, Falcon, FusionART

SPACE = Dict(a=Discrete(3), b=Box(0, 1, (2,), float))
ACTIONS = np.eye(3)
ROUNDING = 1e-9


def coded(observation):
    return np.concatenate([np.eye(3)[observation["a"]], observation["b"], 1 - observation["b"]])


def pair(q):
    return np.array([q, 1 - q])


class PaperFalcon:
    """Sections 3.2, 3.3 and 4 on weight vectors: alpha = 0.1, beta = gamma = 1, and every baseline vigilance 0.

    The paper leaves open how Q is read from a template (the middle), and the TD rate and discount (0.5 and 0.9).
    """

    vigilance = (0, 0, 0)

    def __init__(self):
        self.nodes = [[np.ones(7), np.ones(3), np.ones(2)]]  # the last is always the uncommitted node

    def by_choice(self, x):
        """Equations 1 and 2: the nodes in the order in which they win, if each is reset in turn."""
        choices = [sum(np.minimum(x[k], w[k]).sum() / (0.1 + w[k].sum()) for k in range(3)) for w in self.nodes]
        return [self.nodes[j] for j in np.argsort(-np.round(choices, 9), kind="stable")]

    @staticmethod
    def matches(x, w):  # equation 3
        return np.array([np.minimum(x[k], w[k]).sum() / x[k].sum() for k in range(3)]) + ROUNDING

    def search(self, x, vigilance):
        return next(w for w in self.by_choice(x) if (self.matches(x, w) >= vigilance).all())

    def learner(self, x):
        return self.search(x, self.vigilance)

    def retrieve(self, state):  # Algorithm 2, line 4
        return self.search([state, np.ones(3), pair(1)], self.vigilance)

    def q(self, state, action):  # Algorithm 1, line 5
        return self.value(self.search([state, ACTIONS[action], np.ones(2)], self.vigilance))

    @staticmethod
    def value(w):
        return (w[2][0] + 1 - w[2][1]) / 2

    def new_q(self, state, action, reward, following, ended):
        q = self.q(state, action)
        error = reward + 0.9 * (0 if ended else self.value(self.retrieve(following))) - q  # equation 5
        return q + 0.5 * error * (1 - q)  # equation 6

    def step(self, state, action, *outcome):
        x = [state, ACTIONS[action], pair(self.new_q(state, action, *outcome))]
        w = self.learner(x)
        if w is self.nodes[-1]:
            self.nodes.append([np.ones_like(part) for part in w])
        w[:] = map(np.minimum, x, w)  # equation 4


class VigilantFalcon(PaperFalcon):
    """With the departures that docs/papers.md lists for `paper-vigilant`."""

    vigilance = (0.8, 1, 0)

    def retrieve(self, state):
        return self.search([state, np.ones(3), pair(1)], (0.8, 0, 0.35))

    def new_q(self, state, action, reward, following, ended):
        return reward if ended else super().new_q(state, action, reward, following, ended)

    def learner(self, x):
        least = 0.8
        for w in self.by_choice(x):
            state, action, reward = self.matches(x, w)
            if w is self.nodes[-1] or (state >= least and action >= 1 and reward >= 0.9):
                break
            if state >= least and action >= 1:
                if state >= 1:
                    w[2] = x[2]
                    break
                least = state + 0.001
        return w


def random_steps(seed, count):
    """The first two show the agent the ranges that the paper takes for granted."""
    random, corners = np.random.default_rng(seed), [{"a": 0, "b": np.zeros(2)}, {"a": 1, "b": np.ones(2)}]
    places = [{"a": random.integers(3), "b": random.random(2)} for _ in range(count // 4)]  # few, so that they recur
    yield from [(corners[0], 0, 0.0, corners[1], False), (corners[1], 1, 1.0, corners[0], True)]
    for ended in random.random(count) < 0.4:
        here, there = random.choice(places, 2)
        yield here, int(random.integers(3)), ended * random.random(), there, ended


def assert_same_templates(agent, states, rewards):
    arrays = agent.snapshot().arrays
    ours = [*arrays["codes.low"][1:], *1 - arrays["codes.high"][1:], arrays["codes.value_low"]]
    ours = np.column_stack([*ours, 1 - arrays["codes.value_high"]])
    theirs = np.hstack([np.array(states)[:, 3:], rewards])
    np.testing.assert_allclose(*(sorted(codes.round(9).tolist()) for codes in (ours, theirs)), atol=1e-8)


@pytest.mark.parametrize(("preset", "kind"), [("paper", PaperFalcon), ("paper-vigilant", VigilantFalcon)])
def test_a_preset_chooses_and_learns_as_its_transcription(preset, kind):
    exploited = 0
    for seed in range(4):
        agent, plain = Falcon.from_spaces(SPACE, Discrete(3), preset=preset, seed=seed), kind()
        for observation, action, reward, following, ended in random_steps(seed, 80):
            chosen, code = agent.act(observation), plain.retrieve(coded(observation))
            if code[1].sum() == 1:  # Algorithm 4, where ties may fall either way
                values = agent.explain(observation).values
                assert values[chosen] == values[code[1].argmax()] == values.max() > 0
                exploited += 1
            agent.observe(reward, following, ended, False, action=action)
            plain.step(coded(observation), action, reward, coded(following), ended)
        states, _, rewards = zip(*plain.nodes[:-1], strict=True)
        assert_same_templates(agent, states, rewards)
    assert exploited > 20


@pytest.mark.parametrize(("state", "reward", "rate"), [(0.45, 0.6, 1), (0.7, 0.85, 1), (0, 0.8, 1), (0.75, 0.7, 0.5)])
def test_its_codes_are_the_categories_of_a_fusion_art(state, reward, rate):
    vigilances = {"state_vigilance": state, "reward_vigilance": reward, "learning_rate": rate}
    agent = Falcon.from_spaces(SPACE["b"], Discrete(1), preset="paper", final_reward=True, **vigilances)
    channels = [Channel(2, vigilance=state, learning_rate=rate), Channel(1, vigilance=reward, learning_rate=rate)]
    patterns = np.vstack([np.zeros(3), np.ones(3), np.random.default_rng(0).random((300, 3))])
    for pattern in patterns:
        agent.act(pattern[:2])
        agent.observe(pattern[2], pattern[:2], True, False)
    network = FusionART(channels, match_tracking=True).partial_fit([patterns[:, :2], patterns[:, 2]])
    arrays, (states, rewards) = agent.snapshot().arrays, network.weights
    np.testing.assert_allclose(np.vstack([arrays["codes.low"], 1 - arrays["codes.high"]]).T, states, atol=1e-12)
    np.testing.assert_allclose(arrays["codes.value_low"], rewards[:, 0], atol=1e-12)
