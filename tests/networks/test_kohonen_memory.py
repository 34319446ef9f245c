from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import chisquare

from resonant import KohonenMemory
from resonant.networks.kohonen.areas import reach

FIGURE_5 = [(4.0, 35), (2.56, 11), (2.53, 11), (2.51, 11), (2.23, 11), (1.9, 3), (1.04, 3)]


def one_to_many(**options):
    memory = KohonenMemory(4, seed=0, **options)
    for pattern, radius in [([1, 0, 0, 0], 4), ([1, 0, 0, 1], 2.5), ([1, 0, 1, 1], 1.5), ([0, 1, 1, 1], 4)]:
        memory.store(pattern, radius)
    return memory


@pytest.mark.parametrize(("radius", "neurons"), FIGURE_5)
def test_neuron_counts_of_figure_5(radius, neurons):
    memory = KohonenMemory(2, seed=0)
    area = memory.store([0.25, 0.5], radius)
    assert area.neurons == (memory.owners == area.number).sum() == neurons
    assert (memory.weights == [0.25, 0.5]).all(axis=2).sum() == neurons


def test_an_area_is_the_lattice_points_of_its_ellipse_in_exact_arithmetic():
    memory = KohonenMemory(1, max_radius=6, seed=0)
    area = memory.store([0], 1)
    for twentieths in range(20, 121):
        a, b = Fraction(twentieths, 20), Fraction(twentieths - 20, 20)
        span = [(y, x) for y in range(-6, 7) for x in range(-6, 7) if abs(x) <= a and abs(y) <= b]
        inside = {(y, x) for y, x in span if (x * b) ** 2 + (y * a) ** 2 <= (a * b) ** 2}
        assert set(map(tuple, area.cells - area.centre)) == inside
        memory.resize([0], 0.05)


def test_the_centre_is_the_nearest_neuron_with_room_by_equation_1():
    random, memory = np.random.default_rng(0), KohonenMemory(3, shape=(30, 30), seed=0)
    for pattern in random.random((6, 3)):
        distances = np.linalg.norm(memory.weights - pattern, axis=2)
        roomy = [
            (row, column)
            for row in range(3, 27)
            for column in range(4, 26)
            if all(
                2 * reach(4, row - y, column - x) + 1e-9 < np.hypot(row - y, column - x)
                for y, x in (area.centre for area in memory.areas)
            )
        ]
        assert memory.store(pattern).centre == min(roomy, key=distances.__getitem__)


def test_an_areas_weights_are_where_equations_3_and_4_lead():
    pattern, memory = np.array([0.3, -7.0, 40.0]), KohonenMemory(3, seed=0)
    weights = memory.weights.copy()
    inside = memory.store(pattern).number == memory.owners
    for t in range(100):
        weights[inside] += -0.5 * (t - 100) / 100 * (pattern - weights[inside])
    np.testing.assert_allclose(memory.weights, weights, rtol=0, atol=1e-10)


def test_a_growing_map_forgets_nothing_and_areas_never_overlap():
    patterns, memory = np.random.default_rng(1).normal(0, 50, (150, 5)), KohonenMemory(5, seed=1)
    for pattern in patterns:
        memory.store(pattern)
    for pattern in patterns:
        memory.resize(pattern, 9)
    assert all(not set(map(tuple, a.cells)) & set(map(tuple, b.cells)) for a, b in combinations(memory.areas[:40], 2))
    assert (memory.owners >= 0).sum() == 35 * len(patterns)
    assert all(np.array_equal(memory.recall([*pattern[:2], None, None, None]), pattern) for pattern in patterns)


def test_a_fixed_map_evicts_its_smallest_area():
    memory = KohonenMemory(1, shape=(20, 20), seed=0)
    memory.store([0], 4)
    for value in range(1, 30):
        memory.store([value], 2)
    assert memory.owners.shape == (20, 20)
    assert 2 <= len(memory) < 10
    assert memory.recall([0]) == 0 and memory.recall([29]) == 29 and memory.recall([1]) is None


@pytest.mark.parametrize("options", [{}, {"binary": True}, {"threshold": 0.9}])
def test_recall_frequencies_match_area_sizes(options):
    memory = one_to_many(**options)
    counts = Counter(tuple(memory.recall([1, 0, None, None])) for _ in range(2450))
    seen = [counts[1, 0, 0, 0], counts[1, 0, 0, 1], counts[1, 0, 1, 1]]
    assert chisquare(seen, [35 * 50, 11 * 50, 3 * 50]).pvalue > 0.01


@pytest.mark.parametrize(("binary", "tolerance"), [(True, None), (False, None), (False, 0)])
def test_fast_recall_draws_from_the_very_neurons_that_the_scan_finds(binary, tolerance):
    random, memory = np.random.default_rng(2), KohonenMemory(5, binary=binary, tolerance=tolerance, seed=2)
    for step in range(250):
        pattern = random.integers(0, 2, 5) + (0 if binary else random.choice([0, 0.05], 5))
        memory.store(pattern, random.uniform(1, 4))
        memory.resize(random.choice(memory.areas).pattern, random.normal(-0.5, 1))
        if step % 50 == 49:
            memory.damage(0.3)
        cue = np.where([False, *(random.random(4) < 0.5)], np.nan, pattern)
        owners = Counter(memory.owners[memory.scan(cue)].tolist())
        chances = {area.number: chance for area, chance in memory.probabilities(cue).items()}
        assert chances == {number: count / owners.total() for number, count in owners.items()}


def test_recall_from_noisy_cues_with_half_the_neurons_destroyed():
    random, memory = np.random.default_rng(3), KohonenMemory(100, binary=True, seed=3)
    patterns = random.integers(0, 2, (20, 100))
    for pattern in patterns:
        memory.store(pattern, 4)
    memory.damage(0.5)
    assert 0.4 < sum(area.neurons for area in memory.areas) / (20 * 35) < 0.6
    assert all(np.array_equal(memory.recall(pattern ^ (random.random(100) < 0.2)), pattern) for pattern in patterns)
    memory.damage(1)
    assert memory.recall(patterns[0]) is None


def test_analog_cues_may_be_off_by_the_tolerance():
    memory = KohonenMemory(3, seed=0)
    memory.store([0.2, 0.4, 0.9])
    assert memory.recall([0.28, 0.33, None]).tolist() == [0.2, 0.4, 0.9]
    assert memory.recall([0.5, 0.7, None]) is None  # though the random weights of some free neuron are that near


def test_an_area_shrinks_and_is_released():
    memory = KohonenMemory(2, seed=0)
    area = memory.store([3, 4])
    assert memory.store([3, 4]) is area
    assert memory.resize([3, 4], -1.5).neurons == 3
    assert memory.resize([3, 4], -0.01) is None
    assert len(memory) == 0 and memory.recall([3, None]) is None
    assert (memory.owners == -1).all() and memory.weights.max() < 1


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda memory: memory.store([1, 0]), "4 numbers"),
        (lambda memory: memory.store([1, 0, None, 0]), "unit 2"),
        (lambda memory: memory.store([1, 0, 0.5, 0]), "0 or 1"),
        (lambda memory: memory.store([1, 1, 1, 1], 5), "radius"),
        (lambda memory: memory.recall([None] * 4), "no unit"),
        (lambda memory: memory.recall("1001"), "4 numbers"),
        (lambda memory: memory.resize([1, 1, 1, 1], 1), "not in the memory"),
        (lambda memory: memory.release(one_to_many().areas[0]), "not in the memory"),
        (lambda memory: memory.resize([1, 0, 0, 0], np.nan), "change"),
        (lambda _: KohonenMemory(4, shape=(5, 5)), r"at least \(7, 9\)"),
        (lambda _: KohonenMemory(4, shape=(10**6, 10**6)), "limit"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(mistake, message):
    memory = one_to_many(binary=True)
    weights = memory.weights.copy()
    with pytest.raises(ValueError, match=message):
        mistake(memory)
    assert np.array_equal(memory.weights, weights)
