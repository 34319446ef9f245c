import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from plain_art import PlainART
from resonant import Channel, FusionART

channels = st.builds(
    Channel,
    st.integers(1, 9),
    vigilance=st.sampled_from([0, 0.3, 0.5, 0.75, 0.9, 1]),
    choice=st.sampled_from([1e-6, 0.001, 0.1, 2]),
    learning_rate=st.sampled_from([0.25, 0.5, 1]),
    contribution=st.sampled_from([0.125, 0.5, 1]),
    complement=st.booleans(),
)


def coded(channels, parts, row):
    return [
        None if part is None else np.append(part[row], 1 - part[row]) if channel.complement else part[row]
        for channel, part in zip(channels, parts, strict=True)
    ]


@settings(max_examples=25, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(st.lists(channels, min_size=1, max_size=3), st.booleans(), st.booleans(), st.integers(0, 2**32))
def test_agrees_with_the_plain_equations(channels, tracking, coarse, seed):
    random = np.random.default_rng(seed)
    parts = [random.random((80, channel.size)) for channel in channels]
    if coarse:  # ties, repeats, and matches that equal the vigilance
        parts = [np.round(part * 4) / 4 for part in parts]
    network, plain = FusionART(channels, match_tracking=tracking), PlainART(channels, tracking)
    assert network.learn(parts).tolist() == [plain.learn(coded(channels, parts, row)) for row in range(80)]
    for k, weights in enumerate(network.weights):
        np.testing.assert_allclose(weights, [node[k] for node in plain.nodes], atol=1e-12)
    cues = [random.random((10, channels[0].size)), *(part[:10] if seed % 2 else None for part in parts[1:])]
    for resonance in (False, True):
        expected = [plain.predict(coded(channels, cues, row), resonance) for row in range(10)]
        assert network.predict(cues, resonance=resonance).tolist() == expected


def test_a_box_worked_out_by_hand():
    network = FusionART([Channel(2, vigilance=0.75)])
    assert network.learn([[[0.2, 0.2], [0.4, 0.5], [0.5, 0.5], [0.3, 0.3]]]).tolist() == [0, 0, 1, 0]
    assert network.weights[0][0] == pytest.approx([0.2, 0.2, 0.6, 0.5])
    assert network.recall([[0.25, 0.25]])[0][0] == pytest.approx([0.3, 0.35])


def test_differences_below_single_precision_count():
    network = FusionART([Channel(1, vigilance=1)])
    points = 0.5 + 1e-9 * np.arange(200)
    assert network.learn([points]).tolist() == network.predict([points]).tolist() == list(range(200))
    assert network.partial_fit([points]).n_categories == 200


def test_a_missing_channel_is_read_out():
    points = np.random.default_rng(0).random((3000, 2))
    labels = np.eye(2)[(np.hypot(*(points - 0.5).T) < 0.4).astype(int)]
    label = Channel(2, vigilance=1, contribution=0, complement=False)
    network = FusionART([Channel(2, vigilance=0), label], match_tracking=True)
    network.partial_fit([points[:2500], labels[:2500]])
    assert (network.recall([points[2500:], None])[1] == labels[2500:]).mean() > 0.9
    assert network.n_categories < 100


def test_nothing_resonates_far_from_what_was_learnt():
    network = FusionART([Channel(1, vigilance=0.9), Channel(1)])
    assert network.predict([[0.9], None], resonance=True).tolist() == [-1]
    network.partial_fit([[0.1], [0.7]])
    assert network.predict([[0.9], None]).tolist() == [0]
    np.testing.assert_allclose(network.recall([[0.9, 0.15], None], resonance=True)[1], [[np.nan], [0.7]])


def test_batches_equal_single_patterns_as_the_network_grows():
    points = np.random.default_rng(1).random((700, 5))
    whole, single = (FusionART([Channel(5, vigilance=0.9)]) for _ in range(2))
    assert whole.learn([points]).tolist() == [single.learn([point])[0] for point in points]
    assert whole.n_categories > 256


@pytest.mark.parametrize(
    ("inputs", "named"),
    [
        ([[[0.5, 0.5], [0.5, np.nan]], [0, 0]], "channel 0 has nan in row 1, column 1"),
        ([[0.5, 0.5], [1.5]], "channel 1 has 1.5"),
        ([[0.5, 0.5, 0.5], [1]], r"shape \(3,\)"),
        ([[0.5, 0.5], [1, 1]], "as many patterns"),
        ([[0.5, 0.5], None], "every channel"),
        ([[0.5, 0.5]], "each of the 2 channels"),
        ([["a", "b"], [1]], "not an array of numbers"),
    ],
)
def test_bad_input_is_named_and_nothing_is_learnt(inputs, named):
    network = FusionART([Channel(2), Channel(1)])
    with pytest.raises(ValueError, match=named):
        network.partial_fit(inputs)
    assert network.n_categories == 0


@pytest.mark.parametrize("keywords", [{"size": 0}, {"vigilance": 1.1}, {"choice": np.nan}, {"learning_rate": "1"}])
def test_bad_settings_are_named(keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        Channel(**{"size": 2} | keywords)
