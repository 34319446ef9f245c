"""The soft ART network against a plain transcription of its equations, and its promises about growth."""

import numpy as np
import pytest

from resonant.agents.soft_falcon import SoftFalcon
from resonant.agents.soft_falcon.replay import poll
from resonant.networks.soft_art import SoftART
from resonant.networks.soft_art.vote import ATTENTION, MOST_VOTERS, REACH, TEMPLATE, new_ballot
from resonant.spaces.features import Feature, Features


def outputs_at(net, state):
    ballot = new_ballot(net)
    poll(net, ballot, np.array(state, float))
    return ballot.outputs


def plain_vote(net, point):
    count = net.tally[0]["count"]
    templates, attention = net.shapes[TEMPLATE].T.astype(float), net.shapes[ATTENTION].T
    distances = np.array([sum(attention[-1] * attention[j] * (point - templates[j]) ** 2) for j in range(count)])
    excess, reach = distances - distances.min(), float(REACH)
    while (excess < reach).sum() > MOST_VOTERS and reach > 0.05:
        reach *= 0.7
    votes = np.maximum(reach - excess, 0) ** 4
    heights = net.planes.reshape(len(net.planes), -1, len(point) + 1) @ [*point, 1]
    mixed = heights[-1] + votes @ heights[:count] / votes.sum()
    return mixed[:-1] + mixed[-1]


@pytest.mark.parametrize("count", [1, 5, 60])
def test_the_vote_is_that_of_the_equations(count):
    chance = np.random.default_rng(count)
    features = [Feature("speed"), Feature("gear", "category", -1, 1), Feature("on", "category", 0, 1)]
    net = SoftART(Features([*features, Feature("room", "category", 0, 99)]), 3, 64).settled
    net.inputs[0] = (0, 0, 0, 10, 30, 1 / 20)
    net.tally["count"] = count
    net.shapes[TEMPLATE] = chance.uniform(-0.5, 0.5, net.shapes[TEMPLATE].shape)
    net.shapes[ATTENTION] = chance.uniform(0.1, 3, net.shapes[ATTENTION].shape)
    net.planes[:] = chance.normal(size=net.planes.shape)
    for _ in range(50):
        speed, gear, on, room = chance.uniform(0, 40), chance.integers(-1, 2), chance.integers(2), chance.integers(100)
        digits = [int(digit) for digit in f"{room:07b}"[::-1]]
        point = np.array([(speed - 10) / 20, gear == -1, gear == 0, gear == 1, on, *digits]) - 0.5
        np.testing.assert_allclose(outputs_at(net, [speed, gear, on, room]), plain_vote(net, point), atol=1e-3)


@pytest.fixture
def agent():
    """One whose next few states are met with no replay in between."""
    return SoftFalcon("CartPole-v1", seed=0, categories="soft").learn(1600)


def test_a_new_category_starts_at_the_values_already_voted(agent):
    net, count = agent._learner._trainee.net, agent.n_categories
    corner = np.where([1, 0, 1, 0], net.inputs["high"], net.inputs["low"])
    before = outputs_at(net, corner)
    net.tally["wait"] = 0
    agent.act(corner)
    assert agent.n_categories == count + 1
    np.testing.assert_allclose(outputs_at(net, corner.astype(np.float32)), before, rtol=1e-4)


def test_a_wild_reading_at_most_doubles_a_range_and_moves_no_template(agent):
    net, count = agent._learner._trainee.net, agent.n_categories

    def span_and_templates():
        low, high = net.inputs[0]["low"], net.inputs[0]["high"]
        return high - low, (low + high) / 2 + (high - low) * net.shapes[TEMPLATE, 0, :count].astype(float)

    span, templates = span_and_templates()
    agent.act([1e20, 0, 0, 0])
    assert span_and_templates()[0] == pytest.approx(2 * span)
    np.testing.assert_allclose(span_and_templates()[1], templates, atol=1e-5)


def test_a_full_network_makes_room_for_a_new_region():
    chance, agent = np.random.default_rng(0), SoftFalcon("MountainCar-v0", seed=0, categories="soft", max_categories=6)
    for centre in (0, 1):
        for _ in range(1500):
            state = chance.normal(centre, 0.02, 2)
            agent.observe(float(agent.act(state) == 2 * centre), state, True, False)
        assert agent.n_categories == 6
        assert agent.explain([centre, centre]).familiar
    assert [agent.predict([centre, centre])[0] for centre in (0, 1)] == [0, 2]
