"""A mixture's weights, and the changes to them that leave its outputs as they were."""

from math import log

import numpy as np

from resonant.networks.mixture.passes import CHOICE, Weights
from resonant.storage.arrays import Arrays, Saved

CHOICE_RATE = 3.0  # choices must grow to several units before they tell categories apart, so they take longer steps
MOST_WHITENED = 128  # inputs; with more, whitening would cost more than the rest of an update
LARGEST = 1e15  # of a saved weight, so that float32 holds its products


class Mixture:
    def __init__(self, fields: int, categories: int, outputs: int, inputs: int, law_rate: float = 1.0) -> None:
        self._law_rate = law_rate
        self._adopt(np.zeros((4, fields, categories, 1 + outputs, inputs), np.float32))

    def _adopt(self, stack: np.ndarray) -> None:
        """Take the online and averaged weights and the two moments, of any size."""
        self._stack = stack = np.ascontiguousarray(stack)
        self.rates = np.full(stack.shape[1:], self._law_rate, np.float32)
        self.rates[:, :, CHOICE] = CHOICE_RATE
        whitening = np.eye(stack.shape[-1] * (stack.shape[-1] <= MOST_WHITENED), dtype=np.float32)
        self.weights = Weights(stack[0], stack[1], stack[2:].reshape(2, -1), self.rates.reshape(-1), whitening)

    def __len__(self) -> int:
        """The number of categories in a field."""
        return self._stack.shape[2]

    def whiten(self, samples: np.ndarray, ridge: float) -> None:
        """Suit the optimiser to such inputs, one a row. No direction counts as having less variance than `ridge`."""
        if len(self.weights.whitening):
            # Of all whitenings the symmetric one turns least from one sample to the next, so Adam's moments stay valid.
            variances, axes = np.linalg.eigh(samples.T @ samples / len(samples))
            self.weights.whitening[:] = axes / np.sqrt(variances + ridge) @ axes.T

    def substitute(self, stretch: np.ndarray, shift: np.ndarray) -> None:
        """Each input after the first, as far as these reach, was `stretch` times what it now is, plus `shift`."""
        slopes = self._stack[:2, ..., 1 : 1 + len(stretch)]
        self._stack[:2, ..., 0] += slopes @ shift
        slopes[:] = np.clip(slopes * stretch, -LARGEST, LARGEST)

    def scale(self, factor: float) -> None:
        """Multiply the outputs, whose errors will be multiplied likewise."""
        self._stack[:3, :, :, CHOICE + 1 :] *= factor
        self._stack[3, :, :, CHOICE + 1 :] *= factor**2
        self._stack[2, :, :, CHOICE] *= factor**2
        self._stack[3, :, :, CHOICE] *= factor**4

    def split(self, parent: int, child: int, preference: np.ndarray) -> None:
        """Give the child, a new category or one to be replaced, its parent's laws and a part of its region.

        The child prevails where `preference`, a linear function of the inputs, is above zero.
        """
        if child == len(self):
            self._adopt(np.insert(self._stack, child, 0, axis=2))
        self._stack[:2, :, parent, CHOICE, 0] -= log(2)
        self._stack[:, :, child] = self._stack[:, :, parent]
        self._stack[:2, :, child, CHOICE] += preference / 2
        self._stack[:2, :, parent, CHOICE] -= preference / 2

    def add_inputs(self, at: int, count: int) -> None:
        self._adopt(np.insert(self._stack, [at] * count, 0, axis=-1))

    def saved(self, name: str) -> dict[str, Saved]:
        return {
            f"{name}.weights": Saved(self._stack[:2], -LARGEST, LARGEST),
            f"{name}.first_moments": Saved(self._stack[2]),
            f"{name}.second_moments": Saved(self._stack[3], 0),
            f"{name}.whitening": Saved(self.weights.whitening, -1e3, 1e3),
        }

    def restore(self, name: str, arrays: Arrays, categories: int) -> None:
        if categories != len(self):
            self._adopt(self._stack[:, :, [0] * categories])
        arrays.fill(self.saved(name))
