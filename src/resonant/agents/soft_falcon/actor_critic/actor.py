"""The actor: an ART field whose categories each hold a linear law for every part of the action."""

import numpy as np

from resonant.networks.mixture import Inputs, Mixture
from resonant.networks.mixture.passes import CHOICE, forward
from resonant.spaces.features import Features
from resonant.storage.arrays import Arrays, Saved

RIDGE = 0.05  # the actor's steps in a direction where states hardly vary stay within five times the usual
NOVEL = 0.95  # the quantile of mismatch that is held against the vigilance, as the very worst may be a fault
SHARPNESS = 3.0  # how far a new category's choice leads its parent's at its own template, and trails at the parent's
LEAST_SHARE = 0.002  # a category with less of the remembered states is reused
UNFAMILIAR = 8.0  # times the mismatch that counts as novel


class Actor:
    """Templates and spreads are the mean and standard deviation of each category's states, in the task's units.

    Heights and slopes are the means there of the whole field's outputs and of their gradients. They tell more than a
    category's own law, which may only offset a neighbour's.
    """

    def __init__(self, features: Features, outputs: int, capacity: int, vigilance: float) -> None:
        self._features, self._outputs, self._capacity, self._vigilance = features, outputs, capacity, vigilance
        self.inputs = Inputs(features)
        self._novelty = 0.25 / vigilance  # a mean square, in standard deviations
        self.network = Mixture(1, 1, outputs, len(self.inputs))
        self._resize(1)

    def _resize(self, categories: int) -> None:
        self.templates, self.spreads = np.zeros((2, categories, len(self.inputs.table)))
        self.heights = np.zeros((categories, self._outputs))
        self.slopes = np.zeros((categories, self._outputs, len(self.inputs.table)))
        self.shares = np.full(categories, 1 / categories)

    def __len__(self) -> int:
        return len(self.network)

    def survey(self, states: np.ndarray) -> None:
        """Fit the categories to a sample of remembered states, adding one if many of those match none well."""
        points = self.inputs.points(states)
        self._grow(points)
        self.network.whiten(points.T, RIDGE)
        activity, (outputs,) = forward(self.network.weights.averaged, points)
        activations = activity[0, :, CHOICE].astype(float)
        self._resize(len(self))
        self.shares[:] = activations.mean(axis=1)
        activations /= activations.sum(axis=1, keepdims=True)
        means = self.inputs.table["mean"]
        offsets = self.inputs.raw(states) - means
        centres = activations @ offsets
        self.templates[:] = means + centres
        self.spreads[:] = np.sqrt(np.maximum(activations @ offsets**2 - centres**2, 0))
        self.heights[:] = activations @ outputs.clip(-1, 1).T
        self.slopes[:] = self._mean_gradients(activity[0], outputs, activations)[..., 1:] * self.inputs.table["gain"]

    def _mean_gradients(self, activity: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Category x output x input, for each row of weights on the points. An output past its bounds has none."""
        net = self.network.weights.averaged[0]
        through_laws = activity[:, CHOICE, None] * (np.abs(outputs) < 1)
        through_choices = through_laws * (activity[:, CHOICE + 1 :] - outputs)
        laws = np.einsum("koc,koi->coi", through_laws @ weights.T, net[:, CHOICE + 1 :])
        return laws + np.einsum("koc,ki->coi", through_choices @ weights.T, net[:, CHOICE])

    def _grow(self, points: np.ndarray) -> None:
        activations = self.activity(self.network.weights.online, points)[:, CHOICE]
        totals, winners = activations.sum(axis=1), activations.argmax(axis=0)
        templates = activations @ points.T / totals[:, None]
        gaps = points.T - templates[winners]
        mismatches = (gaps**2).sum(axis=1) / max(np.count_nonzero(self.inputs.table["gain"]), 1)
        novel = np.argsort(mismatches)[int(NOVEL * len(mismatches))]
        child = int(totals.argmin()) if totals.min() < LEAST_SHARE * len(winners) else len(self)
        if mismatches[novel] > self._novelty and child < self._capacity and child != winners[novel]:
            preference = 2 * SHARPNESS * gaps[novel] / (gaps[novel] @ gaps[novel])
            preference[0] -= preference @ (points[:, novel] - gaps[novel] / 2)
            self.network.split(winners[novel], child, preference)

    @staticmethod
    def activity(weights: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Category x (its activation, then its laws' values) x point."""
        return forward(weights, points)[0][0]

    def is_familiar(self, state: np.ndarray) -> bool:
        gains = self.inputs.table["gain"]
        squares = ((self.inputs.raw(state[None]) - self.templates) * gains) ** 2
        nearest = squares[squares.sum(axis=1).argmin()]
        is_near = nearest.sum() <= max(UNFAMILIAR * self._novelty, 4) * np.count_nonzero(gains)
        return bool(gains.any() and is_near and nearest.max() < UNFAMILIAR**2)

    def add_features(self, features: Features) -> int:
        """Take on further features, which count for nothing until they are learnt. Returns the inputs added."""
        old, self.inputs, self._features = self.inputs, Inputs(features), features
        self.inputs.table[: len(old.table)] = old.table
        added = len(self.inputs) - len(old)
        self.network.add_inputs(len(old), added)
        self.templates, self.spreads = np.pad([self.templates, self.spreads], [(0, 0), (0, 0), (0, added)])
        self.slopes = np.pad(self.slopes, [(0, 0), (0, 0), (0, added)])
        return added

    def copy(self) -> "Actor":
        twin = Actor(self._features, self._outputs, self._capacity, self._vigilance)
        twin.restore("copy", Arrays({name: saved.array for name, saved in self.saved("copy").items()}))
        return twin

    def saved(self, name: str) -> dict[str, Saved]:
        return {
            **self.inputs.saved(name),
            **self.network.saved(name),
            f"{name}.templates": Saved(self.templates, -1e31, 1e31),
            f"{name}.spreads": Saved(self.spreads, 0, 1e31),
            f"{name}.heights": Saved(self.heights, -1.001, 1.001),
            f"{name}.slopes": Saved(self.slopes),
            f"{name}.shares": Saved(self.shares, 0, 1.001),
        }

    def restore(self, name: str, arrays: Arrays) -> None:
        if not 1 <= (categories := arrays.rows(f"{name}.shares")) <= self._capacity:
            raise ValueError(f"its actor has {categories} categories, but room for 1 to {self._capacity}")
        self.network.restore(name, arrays, categories)
        self._resize(categories)
        arrays.fill(self.saved(name))
