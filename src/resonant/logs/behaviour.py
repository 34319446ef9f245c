"""The logged controller, as a network that gives the distribution of its actions."""

import numpy as np

from resonant.compiled import random_stream
from resonant.experience.runner import Actor
from resonant.logs.fitting import fit
from resonant.logs.network import coding_of, draw, encode, has_few_levels, predict
from resonant.logs.rows import Rows

AIMLESS = 0.1  # a fit to random actions seems to know about half as much as this


class Behaviour:
    """Some of its actions may be slips, such as exploration or an operator's override; the rest are its usual ones.

    With `past` it also sees the last state and action, which is enough for a PI loop or a hysteresis.
    """

    def __init__(self, log: Rows, steps: int, members: int = 1, past: bool = False) -> None:
        self._actions, self._past, count = log.task.actions, past, len(log.task.features)
        is_category = np.array([each.kind == "category" for each in log.columns])
        seen, is_category = log.states, np.r_[is_category[:count], is_category if past else []].astype(bool)
        if past:
            first = np.column_stack([log.states, np.tile(self._actions.resting, (len(log), 1))])
            seen = np.hstack([log.states, np.where(log.starts[:, None], first, np.roll(log.table, 1, axis=0))])
        self._coding = coding_of(seen, is_category)
        has_levels = has_few_levels(log.actions) | ~self._actions.is_free
        inputs, rng = encode(self._coding, np.ascontiguousarray(seen)), np.random.default_rng(0)
        self.network = fit(inputs, log.actions, has_levels, rng, steps=steps, members=members, may_slip=True)

    def opinions(self, seen: np.ndarray) -> np.ndarray:
        """Rows x the network's slots, for its usual actions."""
        return predict(self.network, encode(self._coding, np.ascontiguousarray(seen)))

    def is_aimless(self, seen: np.ndarray) -> bool:
        """Whether its actions there are hardly better known than uniformly random ones."""
        slots, known = self.opinions(seen), []
        for (start, size), low, high in zip(
            self.network.coding.columns[["start", "size"]].tolist(), self._actions.low, self._actions.high, strict=True
        ):
            if size:
                known.append(slots[:, start : start + size].max(axis=1).mean() - 1 / size + (size == 1))
            else:  # uniform numbers have a standard deviation of the range over √12
                known.append(1 - 12**0.5 * slots[:, start + 1].mean() / (high - low))
        return bool(((1 - self.network.slips) * known < AIMLESS).all())

    def actor(self, seed: int) -> Actor:
        """Acts for one episode as the logged controller might, slips and all."""
        stream, before = random_stream(seed), None

        def act(state: np.ndarray, _: object) -> object:
            nonlocal before
            before = np.concatenate([state, self._actions.resting]) if before is None else before
            seen = np.concatenate([state, before]) if self._past else state
            action = self._actions.from_values(draw(self.network, self.opinions(seen[None])[0], stream, True))
            before = np.concatenate([state, self._actions.values(action)])
            return action

        return act
