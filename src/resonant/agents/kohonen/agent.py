"""The Kohonen actor-critic."""

from typing import NamedTuple

import numpy as np

from resonant.agents.agent import Agent
from resonant.agents.kohonen.actor import decide, decide_many
from resonant.agents.kohonen.improved import Improved
from resonant.agents.kohonen.published import Published
from resonant.agents.kohonen.quantiser import Quantiser, locate, locate_many
from resonant.agents.kohonen.settings import KohonenSettings
from resonant.compiled import Pinned
from resonant.experience.transitions import Transition
from resonant.messages import whole_number
from resonant.networks.kohonen import Area, KohonenMemory
from resonant.rules.explanation import Explanation, Part
from resonant.rules.policy import GREEDY
from resonant.rules.printer import format_conditions
from resonant.rules.rule import Condition, Rule
from resonant.storage.arrays import Arrays, Saved

FAMILIAR_VISITS = 3  # with fewer, a state has hardly compared two actions
FAMILIAR_MARGIN = 0.25  # of a feature's range, which is taken from a sample of states and so misses the extremes
PER_FEATURE = "rollout", "quantiser.statistics"  # the saved arrays that have a column for each feature

_locate, _decide = Pinned(locate), Pinned(decide)


class Pair(NamedTuple):
    """What an area stands for."""

    conditions: tuple[Condition, ...]
    action: int
    cue: tuple[int, None]  # recalls from this state's areas
    neurons: int  # that work, in the actor


class ActorMap(NamedTuple):
    memory: KohonenMemory  # a pattern is a state's number and an action's
    pairs: dict[Area, Pair]
    total_areas: int  # in the actor; the map may hold fewer


class KohonenActorCritic(Agent[KohonenSettings]):
    """Osana's actor-critic, whose actor is a Kohonen memory: an action's probability is the size of its area.

    It suits tasks where states look alike or the best policy is random; sample it with ``deterministic=False``.
    ``preset="paper"`` gives the published method.
    """

    name = "kohonen"
    settings_type = KohonenSettings

    @property
    def memory(self) -> KohonenMemory:
        """The network that acts in the published method."""
        if not isinstance(self._method, Published):
            raise AttributeError('only preset="paper" acts through a memory; actor_map() lays this agent out in one')
        return self._method.memory

    def actor_map(self, max_areas: int = 2000) -> ActorMap:
        """The actor's areas on a map: `memory` itself if that holds no more, or else a copy of the most visited."""
        max_areas, cells, table = whole_number("max_areas", max_areas, least=1), self._leaves(), self._quantiser.pairs
        total = int(np.count_nonzero(table["neurons"], axis=1)[cells].sum())
        is_whole = isinstance(self._method, Published) and len(self.memory) <= max_areas
        memory = self.memory if is_whole else KohonenMemory(2, tolerance=0, seed=0)
        pairs: dict[Area, Pair] = {}
        for cell, conditions in zip(cells, self._quantiser.boxes(cells), strict=True):
            radii, neurons = table["radius"][cell], table["neurons"][cell].tolist()
            if pairs and len(pairs) + np.count_nonzero(neurons) > max_areas:  # of the first state, at least the largest
                break
            for action in sorted(np.argsort(-radii)[: min(np.count_nonzero(neurons), max_areas)].tolist()):
                area = memory.store((cell, action), float(radii[action]))
                pairs[area] = Pair(conditions, action, (cell, None), neurons[action])
        return ActorMap(memory, pairs, total)

    def _build(self, max_roots: int = 0) -> None:
        self._quantiser = Quantiser(self.task, self.settings.max_splits, max_roots)
        parts = self._quantiser.tree, self.settings, self._stream
        self._method = Published(*parts) if self.settings.method == "published" else Improved(*parts, self.history)

    def _add_features(self, count: int) -> None:
        """The task has more variables at its end. Steps not yet learnt from lack them, and are dropped."""
        kept = self._saved()
        self._build(len(self._quantiser.tree.roots))
        kept |= {name: blank for name, blank in self._saved().items() if name.startswith(PER_FEATURE)}
        self._restore(Arrays({name: saved.array for name, saved in kept.items()}))

    def _choose(self, state: np.ndarray, allowed: np.ndarray) -> int:
        return self._method.choose(state, allowed)

    def _update(self, transition: Transition) -> None:
        self._method.update(transition)

    def _cut(self) -> None:
        self._method.cut()

    def _cell(self, state: np.ndarray) -> int:
        """The state's cell, whose pairs are then fit to read."""
        cell = _locate.call(self._quantiser.tree, np.ascontiguousarray(state, float))
        self._method.refresh([cell])
        return cell

    def _leaves(self) -> list[int]:
        """The unsplit cells that have an area, the most visited first."""
        cells, pairs = self._quantiser.cells, self._quantiser.pairs
        self._method.refresh(range(len(cells)))
        found = np.flatnonzero((cells["child"] == 0) & pairs["neurons"].any(axis=1))
        return found[np.argsort(-cells["visits"][found], kind="stable")].tolist()

    def _greedy(self, state: np.ndarray, allowed: np.ndarray, draw: float) -> int:
        return _decide.call(self._quantiser.tree.pairs[self._cell(state)], allowed, draw)

    def _greedy_many(self, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray:
        cells, actions = np.empty((2, len(states)), np.int64)
        locate_many(self._quantiser.tree, states, cells)
        self._method.refresh(cells)
        decide_many(self._quantiser.tree.pairs, cells, allowed, draws, actions)
        return actions

    def _learnt_rules(self) -> tuple[list[Rule], str]:
        quantiser, cells, rules = self._quantiser, self._leaves(), []
        for cell, conditions in zip(cells, quantiser.boxes(cells), strict=True):
            pairs = quantiser.tree.pairs[cell]
            action, neurons = _decide.call(pairs, self.task.actions.everything, GREEDY), pairs["neurons"]
            note = f"{neurons[action]} of {neurons.sum()} neurons, {quantiser.tree.cells['visits'][cell]:,} visits"
            rules.append(Rule(conditions, action, self._q(cell, action), note))
        return rules, "Each learnt rule names a state's largest area; sampling draws from all of its areas."

    def _q(self, cell: int, action: int) -> float:
        baseline = self._quantiser.cells["value"][cell] if isinstance(self._method, Improved) else 0.0
        return float(f"{baseline + self._quantiser.pairs['advantage'][cell, action]:.4g}")

    def _explain_learnt(self, state: np.ndarray, allowed: np.ndarray) -> Explanation:
        quantiser, cell, parts = self._quantiser, self._cell(state), []
        box, pairs = next(quantiser.boxes([cell])), quantiser.pairs[cell]
        neurons = pairs["neurons"] * allowed
        best = _decide.call(pairs, self.task.actions.everything, GREEDY)
        rule, where = Rule(box, best, self._q(cell, best)), format_conditions(self.task, box)
        for action in np.flatnonzero(neurons).tolist():
            share = neurons[action] / neurons.sum()
            text = f"area of {neurons[action]} neurons, in the cell {'where ' * bool(box)}{where}"
            parts.append(Part(text, share, share * (np.arange(len(allowed)) == action), rule, action))
        familiar = bool(parts and quantiser.cells["visits"][cell] >= FAMILIAR_VISITS and self._is_in_range(state))
        parts = parts or [Part("no area, so any allowed action", 1.0, allowed / allowed.sum())]
        action = _decide.call(pairs, allowed, GREEDY)
        return Explanation(self.task, state, allowed, action, parts, "probability when sampling", familiar)

    def _values(self, state: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        neurons = self._quantiser.pairs["neurons"][self._cell(state)] * allowed
        return neurons / neurons.sum() if neurons.any() else allowed / allowed.sum()

    def _is_in_range(self, state: np.ndarray) -> bool:
        """The outermost cells reach to infinity, so their visits say nothing of a state far out."""
        least, most = self.seen.states.min(axis=0, initial=np.inf), self.seen.states.max(axis=0, initial=-np.inf)
        return bool((np.maximum(least - state, state - most) <= FAMILIAR_MARGIN * (most - least)).all())

    def _saved(self) -> dict[str, Saved]:
        self._method.refresh(range(len(self._quantiser.cells)))
        return {**self._quantiser.saved(), **self._method.saved()}

    def _restore(self, arrays: Arrays) -> None:
        self._build(arrays.rows("quantiser.roots"))  # features may have been added since the roots were settled
        self._quantiser.restore(arrays)
        self._method.restore(arrays)
