"""The method as published: a `KohonenMemory` acts, and its areas follow the sign of the TD error (Osana, section 3)."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from resonant.agents.kohonen.quantiser import admit, locate
from resonant.agents.kohonen.settings import KohonenSettings
from resonant.agents.kohonen.splitting import refine
from resonant.agents.kohonen.tables import CELLS, Tree, outer
from resonant.compiled import Pinned, pick, uniform
from resonant.experience.transitions import Transition
from resonant.networks.kohonen import KohonenMemory
from resonant.networks.kohonen.areas import FIRST_RADIUS
from resonant.storage.arrays import Arrays, Saved

FAINTEST_TRACE = 1e-6  # a fainter one changes nothing that matters
LONGEST_TRACE = 256  # steps, which bounds the cost of one where traces never fade
LARGEST_VALUE = 1e36  # long traces at a high rate can diverge, and a model must stay finite to be saved
MAX_AREAS = 100_000  # they take about half of the weights that a map may have


@outer
def criticise(tree: Tree, trail: np.ndarray, rates: tuple, t: int, step: tuple) -> tuple[int, float, int]:
    """The critic's part of step t: its cell, its TD error, and the cell's first half if it is split.

    `trail` is a ring of the cells of the latest steps.
    """
    (discount, trace_decay, rate), (state, action, reward, next_state, terminated) = rates, step
    cell = trail[t % len(trail)] = admit(tree, state, 0.0)
    target = reward + discount * tree.cells[0 if terminated else locate(tree, next_state)]["value"]
    error = target - tree.cells[cell]["value"]  # equation 12

    # Equations 13 and 14, visit by visit. The trace rises at s(t): at s(t + 1), as printed, nothing is learnt.
    trace = 1.0
    for back in range(min(t + 1, len(trail))):
        earlier = tree.cells[trail[(t - back) % len(trail)]]
        earlier["value"] = min(LARGEST_VALUE, max(-LARGEST_VALUE, earlier["value"] + rate * error * trace))
        trace *= discount * trace_decay
        if trace < FAINTEST_TRACE:
            break

    pair = tree.pairs[cell, action]
    pair["tries"] += 1
    pair["advantage"] += rate * (target - pair["advantage"])  # with a baseline of 0, this is Q
    refine(tree, cell, state, action, target - pair["advantage"], 1.0)
    return cell, error, tree.cells[cell]["child"]


@outer
def propose(tree: Tree, stream: np.ndarray, state: np.ndarray, allowed: np.ndarray) -> tuple[int, int]:
    """The state's cell, and a random action."""
    return locate(tree, state), pick(allowed, uniform(stream))


_propose, _criticise = Pinned(propose), Pinned(criticise)


class Published:
    """A pattern is a state's cell and an action (equation 11). Near numbers are unrelated, so cues must be exact."""

    def __init__(self, tree: Tree, settings: KohonenSettings, stream: np.ndarray) -> None:
        self._tree, self._settings, self._stream = tree, settings, stream
        self._rates = settings.discount, settings.trace_decay, settings.critic_rate
        self._q = tree.pairs["advantage"]
        self._trail, self._steps = np.zeros(LONGEST_TRACE, np.int64), 0
        self.memory = memory = KohonenMemory(2, tolerance=0, seed=int(stream[0]))
        self._cue = lru_cache(2**14)(lambda cell, action=None: memory.cue((cell, action)))  # equation 10

    def refresh(self, cells: Iterable[int]) -> None:
        """Copy the sizes of these cells' areas from the memory to the table of pairs, for reading many at once."""
        for cell in set(map(int, cells)):
            pairs = self._tree.pairs[cell].copy()  # another thread may be reading the row
            radii, neurons = pairs["radius"], pairs["neurons"]
            radii[:] = neurons[:] = 0
            for area in self.memory.probabilities(self._cue(cell)):
                radii[int(area.pattern[1])], neurons[int(area.pattern[1])] = area.radius, area.neurons
            self._tree.pairs[cell] = pairs

    def choose(self, state: np.ndarray, allowed: np.ndarray) -> int:
        """Section 3.2.1: "the more desirable" of a recalled action and a random one, which we judge by Q."""
        cell, random = _propose.call(self._tree, self._stream, state, allowed)
        where = (lambda area: allowed[int(area.pattern[1])]) if 0 in allowed.tobytes() else None
        pattern = self.memory.recall(self._cue(cell), where)
        if pattern is None:
            return random
        recalled = int(pattern.item(1))
        return random if self._q.item(cell, random) > self._q.item(cell, recalled) else recalled

    def update(self, transition: Transition) -> None:
        """Section 3.2.2. A pair whose neurons are all destroyed counts as not stored."""
        state, _, action, reward, next_state, _, terminated, truncated, _ = transition
        step = np.ascontiguousarray(state), action, reward, np.ascontiguousarray(next_state), terminated
        cell, error, child = _criticise.call(self._tree, self._trail, self._rates, self._steps, step)
        self._steps = 0 if terminated or truncated else self._steps + 1
        areas = self.memory.find(self._cue(cell, action))
        if areas and not areas[0].neurons:
            self.memory.release(areas.pop())
        if areas and error:
            self.memory.resize(areas[0], self._settings.growth if error > 0 else -self._settings.shrinkage)
        elif error > 0:
            self._store(cell, action, FIRST_RADIUS)
        for area in self.memory.find(self._cue(cell)) if child else ():  # a split cell leaves its areas to its halves
            for half in child, child + 1:
                self._store(half, area.pattern[1], area.radius)
            self.memory.release(area)

    def _store(self, cell: int, action: int, radius: float) -> None:
        if len(self.memory) < MAX_AREAS:
            self.memory.store((cell, action), radius)

    def cut(self) -> None:
        self._steps = 0

    def saved(self) -> dict[str, Saved]:
        return self.memory.saved()

    def restore(self, arrays: Arrays) -> None:
        self.memory.restore(arrays)
        patterns = np.reshape([area.pattern for area in self.memory.areas], (-1, 2))
        limits = self._tree.counts[CELLS], self._tree.pairs.shape[1]
        if (patterns // 1 % limits != patterns).any():
            raise ValueError("the memory holds a pattern that is not a cell and an action")
