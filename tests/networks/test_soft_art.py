"""The soft ART network against a plain transcription of its equations, and its promises about growth."""

import numpy as np
import pytest

from resonant.agents.soft_falcon import SoftFalcon
from resonant.compiled import kernel
from resonant.networks.soft_art import SoftART
from resonant.networks.soft_art.forward import ATTENTION, MOST_ACTIVE, REACH, TEMPLATE, evaluate, new_workspace
from resonant.networks.soft_art.training import visit
from resonant.spaces.features import Feature, Features


def outputs_at(net, state):
    work = new_workspace(net)
    evaluate(net, work, np.array(state, float))
    return work.outputs


def plain_outputs(net, point):
    size = net.stats[0]["size"]
    templates, attention = net.fields[TEMPLATE].T.astype(float), net.fields[ATTENTION].T
    distances = np.array([sum(attention[0] * attention[j] * (point - templates[j]) ** 2) for j in range(1, size)])
    excess, reach = distances - distances.min(), float(REACH)
    while (excess < reach).sum() > MOST_ACTIVE and reach > 0.05:
        reach *= 0.7
    activations = np.maximum(reach - excess, 0) ** 4
    heights = net.planes.reshape(len(net.planes), -1, len(point) + 1) @ [*point, 1]
    mixed = heights[0] + activations @ heights[1:size] / activations.sum()
    return mixed[:-1] + mixed[-1]


@pytest.mark.parametrize("count", [1, 5, 60])
def test_the_outputs_are_those_of_the_equations(count):
    chance = np.random.default_rng(count)
    features = [Feature("speed"), Feature("gear", "category", -1, 1), Feature("on", "category", 0, 1)]
    net = SoftART(Features([*features, Feature("room", "category", 0, 99)]), 3, 64).averaged
    net.inputs[0] = (0, 0, 0, 10, 30, 1 / 20, 0, 0, 0, 0)
    net.stats["size"] = 1 + count
    net.fields[TEMPLATE] = chance.uniform(-0.5, 0.5, net.fields[TEMPLATE].shape)
    net.fields[ATTENTION] = chance.uniform(0.1, 3, net.fields[ATTENTION].shape)
    net.planes[:] = chance.normal(size=net.planes.shape)
    for _ in range(50):
        speed, gear, on, room = chance.uniform(0, 40), chance.integers(-1, 2), chance.integers(2), chance.integers(100)
        digits = [int(digit) for digit in f"{room:07b}"[::-1]]
        point = np.array([(speed - 10) / 20, gear == -1, gear == 0, gear == 1, on, *digits]) - 0.5
        np.testing.assert_allclose(outputs_at(net, [speed, gear, on, room]), plain_outputs(net, point), atol=1e-3)


def trained(steps):
    return SoftFalcon("CartPole-v1", seed=0, categories="soft").learn(steps)._q._network


@kernel
def visit_alone(network, state):
    visit(network, state, 0.5, 1.0)


def test_a_new_category_starts_at_the_values_already_given():
    network = trained(1600)
    net, size = network.online, network.online.stats[0]["size"]
    corner = np.where([1, 0, 1, 0], net.inputs["high"], net.inputs["low"])
    before = outputs_at(net, corner)
    net.stats["wait"] = 0
    visit_alone(network, corner)
    assert net.stats["size"] == size + 1
    np.testing.assert_allclose(outputs_at(net, corner), before, rtol=1e-4)


@pytest.mark.parametrize(("steps", "growth"), [(400, 2), (1600, 1)])
def test_a_wild_reading_at_most_doubles_a_young_range_and_moves_no_template(steps, growth):
    network = trained(steps)
    net, size = network.online, network.online.stats[0]["size"]

    def span_and_templates():
        low, high = net.inputs[0]["low"], net.inputs[0]["high"]
        return high - low, (low + high) / 2 + (high - low) * net.fields[TEMPLATE, 0, 1:size].astype(float)

    span, templates = span_and_templates()
    visit_alone(network, np.array([1e20, 0, 0, 0]))
    assert span_and_templates()[0] == pytest.approx(growth * span)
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
