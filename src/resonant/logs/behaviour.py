"""The logged controller, as a network that gives the distribution of its actions."""

import numpy as np

from resonant.compiled import Pinned, random_stream
from resonant.experience.runner import Actor
from resonant.logs.fitting import fit
from resonant.logs.network import coding_of, draw, encode, has_few_levels, predict
from resonant.logs.rows import Rows
from resonant.spaces.actions import Actions

MOST_ROWS = 100_000  # that are fitted to
FAR = 0.25  # of a numeric action's range: a departure by more is no worse
AIMLESS = 0.1  # how much better than at random actions must be known; a fit to random ones seems to know half of this

_encode, _predict, _draw = Pinned(encode), Pinned(predict), Pinned(draw)


class Behaviour:
    """Some of its actions may be slips, such as exploration or an operator's override; the rest are its usual ones.

    With `past` it also sees the last state and action, which is enough for a PI loop or a hysteresis.
    """

    def __init__(self, log: Rows, steps: int, members: int = 1, past: bool = False) -> None:
        log, self._actions, self._past = log.thinned(MOST_ROWS), log.task.actions, past
        seen, columns = log.states, list(log.task.features)
        if past:
            first = np.column_stack([seen, np.tile(self._actions.resting, (len(log), 1))])
            seen = np.hstack([seen, np.where(log.starts[:, None], first, np.roll(log.table, 1, axis=0))])
            columns += log.columns
        self._coding = coding_of(seen, np.array([each.kind == "category" for each in columns]))
        has_levels, rng = has_few_levels(log.actions) | ~self._actions.is_free, np.random.default_rng(0)
        inputs = encode(self._coding, np.ascontiguousarray(seen))
        self._network = fit(inputs, log.actions, has_levels, rng, steps=steps, members=members, may_slip=True)
        self._places = self._network.coding.columns[["start", "size"]].tolist()
        self._spans = np.ptp(log.actions, axis=0).tolist()
        self.is_aimless = bool((self._certainty(seen[:: 1 + len(seen) // 1000]) < AIMLESS).all())

    def usual(self, states: np.ndarray) -> np.ndarray:
        """Rows x parts: the likeliest action."""
        stream = random_stream(0)
        return np.array([_draw.call(self._network, slots, stream, False) for slots in self._opinions(states)])

    def chances(self, states: np.ndarray, actions: Actions) -> np.ndarray:
        """Rows x enumerated actions: how likely each is, but for slips."""
        slots, logarithms = self._opinions(states), np.zeros((len(states), len(actions)))
        for (start, size), values in zip(self._places, actions.table.T, strict=True):
            if size:
                logarithms += np.log(slots[:, start : start + size] @ (self._levels(start, size) == values) + 1e-12)
            else:
                logarithms -= ((values - slots[:, start, None]) / slots[:, start + 1, None]) ** 2 / 2
        chances = np.exp(logarithms - logarithms.max(axis=1, keepdims=True))
        return chances / chances.sum(axis=1, keepdims=True)

    def departure(self, state: np.ndarray, action: np.ndarray) -> float:
        """How unusual an action's values are: from 0, for the likeliest, to 1."""
        slots, total = self._opinions(state[None])[0].tolist(), 0.0
        for (start, size), value, span in zip(self._places, action.tolist(), self._spans, strict=True):
            if size:
                chances = dict(
                    zip(self._network.coding.levels[start : start + size].tolist(), slots[start:], strict=False)
                )
                total += 1 - chances.get(value, 0) / max(chances.values())
            else:
                total += min(abs(value - slots[start]) / (FAR * span), 1)
        return total / len(action)

    def actor(self, seed: int, is_noisy: bool = True) -> Actor:
        """Acts for one episode as the logged controller might, slips and all."""
        stream, before = random_stream(seed), None

        def act(state: np.ndarray, _: object) -> object:
            nonlocal before
            before = np.concatenate([state, self._actions.resting]) if before is None else before
            slots = self._opinions((np.concatenate([state, before]) if self._past else state)[None])[0]
            action = self._actions.from_values(_draw.call(self._network, slots, stream, is_noisy))
            before = np.concatenate([state, self._actions.values(action)])
            return action

        return act

    def usual_actor(self, seed: int) -> Actor:
        return self.actor(seed, is_noisy=False)

    def _opinions(self, seen: np.ndarray) -> np.ndarray:
        return _predict.call(self._network, _encode.call(self._coding, np.array(seen, float, order="C")))

    def _levels(self, start: int, size: int) -> np.ndarray:
        return self._network.coding.levels[start : start + size, None]

    def _certainty(self, seen: np.ndarray) -> np.ndarray:
        """For each part: 0 where it is no better known than a uniformly random one, and near 1 where it is sure."""
        slots = self._opinions(seen)
        known = [
            slots[:, start : start + size].max(axis=1).mean() - 1 / size
            if size
            else 1 - 12**0.5 * slots[:, start + 1].mean() / span  # a uniform number's deviation is its range / √12
            for (start, size), span in zip(self._places, self._spans, strict=True)
        ]
        return (1 - self._network.slips) * known
