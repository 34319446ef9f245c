"""The mixture's passes against a plain transcription, and its changes against the outputs that they must keep."""

import numba
import numpy as np
import pytest
from scipy.special import softmax

from resonant.networks.mixture import Mixture
from resonant.networks.mixture.passes import backward, forward


def plain(weights, points):
    activity = weights.astype(float) @ points
    return (softmax(activity[:, :, :1], axis=1) * activity[:, :, 1:]).sum(axis=1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def points(rng):
    return np.vstack([np.ones(5), rng.normal(size=(2, 5))]).astype(np.float32)


@pytest.fixture
def mixture(rng):
    mixture = Mixture(fields=2, categories=3, outputs=2, inputs=3)
    mixture.weights.online[:] = rng.normal(0, 0.3, mixture.weights.online.shape)
    return mixture


def test_forward_is_a_softmax_blend_of_linear_laws(mixture, points):
    assert forward(mixture.weights.online, points)[1] == pytest.approx(plain(mixture.weights.online, points), abs=0.01)


def test_backward_agrees_with_finite_differences(mixture, points, rng):
    weights, errors = mixture.weights.online, rng.normal(size=(2, 2, 5)).astype(np.float32)
    activity, outputs = forward(weights, points)
    numba.njit(lambda *arguments: backward(*arguments))(activity, outputs, errors, np.empty(5, np.float32))
    for direction in rng.normal(size=(5, *weights.shape)):
        change = plain(weights + 1e-6 * direction, points) - plain(weights, points)
        assert (activity @ points.T * direction).sum() == pytest.approx((change * errors).sum() / 1e-6, abs=0.15)


def test_other_units_new_inputs_and_a_split_leave_the_outputs(mixture, points):
    before = plain(mixture.weights.online, points)
    stretch, shift = np.array([100, 0.5]), np.array([3, -1])
    points[1:] = (points[1:] - shift[:, None]) / stretch[:, None]
    mixture.substitute(stretch, shift)
    mixture.add_inputs(at=2, count=1)
    mixture.split(parent=1, child=3, preference=np.zeros(4))
    mixture.scale(7)
    assert len(mixture) == 4
    assert plain(mixture.weights.online, np.insert(points, 2, 9, axis=0)) == pytest.approx(7 * before, abs=1e-4)
