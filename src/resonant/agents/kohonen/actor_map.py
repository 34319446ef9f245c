"""The actor's areas as neurons on a real map, for looking at."""

from typing import NamedTuple

import numpy as np

from resonant.agents.kohonen.quantiser import Quantiser
from resonant.networks.kohonen import Area, KohonenMemory
from resonant.networks.kohonen.areas import MIN_RADIUS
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
    """Store the areas of the most visited states while whole states fit; of the first, at least its largest."""
    cells, radii = quantiser.leaves(), quantiser.pairs["radius"]
    counts = np.count_nonzero(radii >= MIN_RADIUS, axis=1)[cells]
    shown = cells[: max(1, int(np.searchsorted(counts.cumsum(), max_areas, "right")))]
    state_bits, action_bits = (max(1, (count - 1).bit_length()) for count in (len(shown), radii.shape[1]))
    memory, pairs = KohonenMemory(state_bits + action_bits, binary=True, seed=0), {}
    for number, (cell, conditions) in enumerate(zip(shown, quantiser.boxes(shown), strict=True)):
        state, largest = _bits(number, state_bits), np.argsort(-radii[cell])[: min(counts[number], max_areas)]
        for action in sorted(largest.tolist()):
            area = memory.store(state + _bits(action, action_bits), float(radii[cell, action]))
            pairs[area] = Pair(conditions, action, np.array(state + [np.nan] * action_bits))
    return ActorMap(memory, pairs, int(counts.sum()))


def _bits(number: int, width: int) -> list[int]:
    return [number >> place & 1 for place in reversed(range(width))]
