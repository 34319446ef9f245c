"""The actor's areas as neurons on a real map, for looking at."""

from typing import NamedTuple

import numpy as np

from resonant.agents.kohonen.actor import sizes
from resonant.agents.kohonen.quantiser import Quantiser
from resonant.networks.kohonen import Area, KohonenMemory
from resonant.rules.rule import Condition


class Pair(NamedTuple):
    """What an area stands for."""

    conditions: tuple[Condition, ...]
    action: int
    cue: np.ndarray  # recalls from this state's areas (equation 10)


class ActorMap(NamedTuple):
    memory: KohonenMemory  # patterns are a state's number in binary, then an action's (equation 11)
    pairs: dict[Area, Pair]
    total_areas: int  # in the actor; the map may hold fewer


def lay_out(quantiser: Quantiser, max_areas: int) -> ActorMap:
    """Store the areas of the most visited states, a whole state at a time while they fit."""
    cells, pairs = quantiser.cells, quantiser.pairs
    counts = np.count_nonzero(pairs["radius"] >= 1, axis=1) * (cells["child"] == 0)
    ranked = np.argsort(-cells["visits"] * (counts > 0), kind="stable")
    ranked = ranked[counts[ranked] > 0]
    shown = ranked[: max(1, int(np.searchsorted(counts[ranked].cumsum(), max_areas, "right")))].tolist()
    boxes = dict(quantiser.boxes())
    state_bits, action_bits = (max(1, (count - 1).bit_length()) for count in (len(shown), pairs.shape[1]))
    memory, labels = KohonenMemory(state_bits + action_bits, binary=True, seed=0), {}
    for number, cell in enumerate(shown):
        state = _bits(number, state_bits)
        for action in np.flatnonzero(sizes(pairs[cell])).tolist():
            area = memory.store(state + _bits(action, action_bits), float(pairs["radius"][cell, action]))
            labels[area] = Pair(boxes[cell], action, np.array(state + [np.nan] * action_bits))
    return ActorMap(memory, labels, int(counts.sum()))


def _bits(number: int, width: int) -> list[int]:
    return [number >> place & 1 for place in reversed(range(width))]
