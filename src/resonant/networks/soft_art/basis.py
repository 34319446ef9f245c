"""Fitting all of a soft ART network's planes at once: with its categories fixed, its outputs are linear in them."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from resonant.compiled import kernel
from resonant.networks.soft_art.forward import MOST_ACTIVE, TREND, encode, forward
from resonant.networks.soft_art.network import SoftART
from resonant.networks.soft_art.training import MEAN, VARIANCE, Network, visit

GROWTH = 300  # states that may make categories, which gives up to 30: more fit no better, and cost more
DECAY = 0.001  # of the weights, in units of one example's loss

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]  # from states x outputs to a total, and its gradient


class Basis:
    """Makes categories for an empty network on these states, which must be in no order."""

    def __init__(self, art: SoftART, states: np.ndarray, novelty: float) -> None:
        self._art, network = art, art.network
        points, slots, shares = _survey(network, np.ascontiguousarray(states), novelty)
        network.averaged.fields[:] = network.online.fields
        rows, places = np.nonzero(shares)
        slots, shares, size = slots[rows, places], shares[rows, places], len(art) + 1
        activations = sparse.csr_array((shares, (slots, rows)), shape=(size, len(states)))
        totals = activations.sum(axis=1)
        means = activations @ points[:, :-1] / (totals[:, None] + 1e-30)
        variances = activations @ points[:, :-1] ** 2 / (totals[:, None] + 1e-30) - means**2
        network.moments[:size, MEAN], network.moments[:size, VARIANCE] = means, np.maximum(variances, 0)
        network.online.visits[1:size] = totals[1:]

        # Standardised inputs, and columns of unit length, let L-BFGS converge in few steps.
        self._mean, self._scale = np.r_[means[TREND], 0], np.r_[np.sqrt(np.maximum(variances[TREND], 1e-6)), 1]
        width, inputs = points.shape[1], (points - self._mean) / self._scale
        columns = (slots[:, None] * width + np.arange(width)).ravel()
        entries = (shares[:, None] * inputs[rows]).ravel(), (rows.repeat(width), columns)
        matrix = sparse.csr_array(entries, shape=(len(states), size * width))
        self._lengths = np.sqrt((matrix * matrix).sum(axis=0) + 1)[:, None]
        self.matrix = matrix

    def minimise(self, loss: Loss, outputs: int, iterations: int) -> np.ndarray:
        """The weights, with a column for each output, that `matrix` turns into the best outputs."""

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights = flat.reshape(-1, outputs) / self._lengths
            total, gradient = loss(self.matrix @ weights)
            gradient = (self.matrix.T @ gradient + DECAY * weights) / self._lengths
            return total + DECAY * np.square(weights).sum() / 2, gradient.ravel()

        start = np.zeros(len(self._lengths) * outputs)
        best = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": iterations})
        return best.x.reshape(-1, outputs) / self._lengths

    def adopt(self, weights: np.ndarray) -> None:
        """Set the planes from a column of weights for each output, and then one that is common to all."""
        size, network = len(self._art) + 1, self._art.network
        planes = weights.reshape(size, len(self._mean), -1).transpose(0, 2, 1) / self._scale
        planes[..., -1] -= planes @ self._mean
        network.online.planes[:size] = network.averaged.planes[:size] = planes.reshape(size, -1)


@kernel
def _survey(network: Network, states: np.ndarray, novelty: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each state's point, and its active slots with their activations. The trend is the last, and is always active."""
    net, work = network.online, network.work
    for row in range(min(GROWTH, len(states))):
        visit(network, states[row], novelty, 1.0)
    points = np.empty((len(states), len(work.point)))
    slots, shares = np.full((len(states), MOST_ACTIVE + 1), TREND), np.zeros((len(states), MOST_ACTIVE + 1))
    for row in range(len(states)):
        encode(net.inputs, states[row], work.point)
        for k in range(min(forward(net, work)[0], MOST_ACTIVE)):
            slots[row, k], shares[row, k] = work.active[k], work.activations[k]
        shares[row, MOST_ACTIVE] = 1
        for i in range(len(work.point)):
            points[row, i] = work.point[i]
    return points, slots, shares
