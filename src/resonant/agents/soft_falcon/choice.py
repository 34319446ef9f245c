"""From action values to an action."""

import numpy as np

from resonant.compiled import kernel, pick


@kernel(_nrt=False, no_cpython_wrapper=True)
def best(values: np.ndarray, allowed: np.ndarray, but: int) -> int:
    """The allowed action with the highest value, leaving one out unless that is -1. With none left, -1."""
    leader = -1
    for action in range(len(values)):
        if allowed[action] and action != but and (leader < 0 or values[action] > values[leader]):
            leader = action
    return leader


@kernel(_nrt=False, no_cpython_wrapper=True)
def select(values: np.ndarray, allowed: np.ndarray, draw: float, chance: float) -> int:
    """The best action, unless a draw in [0, 1) falls within the chance of a random one."""
    return pick(allowed, draw / chance) if 0 <= draw < chance else best(values, allowed, np.int64(-1))
