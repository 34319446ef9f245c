"""How kernels are compiled, and the random stream that they draw from."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

from resonant.compiled.internals import cache_on_disk, writable


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """``numba.njit``, cached on disk and releasing the GIL. Use as ``@kernel`` or ``@kernel(fastmath=True)``."""
    if function is None:
        return partial(kernel, **options)
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return np.errstate(all="ignore")(function)  # as compiled code, it lets whole numbers wrap
    compiled: Any = numba.njit(function, **{"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options})
    cache_on_disk(compiled)
    return compiled


class Pinned:
    """A kernel whose `call` keeps the argument types of its first use, and so saves the microsecond of checking them.

    Only for arguments that the caller has built itself: an array of another type or layout would be misread.
    """

    def __init__(self, compiled: Any) -> None:
        def first_call(*arguments: Any) -> Any:
            self.call: Callable[..., Any] = compiled.compile(tuple(writable(numba.typeof(a)) for a in arguments))
            return self.call(*arguments)

        self.call = first_call if hasattr(compiled, "compile") else compiled  # plain Python where JIT is disabled


def random_stream(seed: int | None) -> np.ndarray:
    """The state for `uniform`: one word, which is cheap to pass to a kernel and plain to save."""
    return np.random.SeedSequence(seed).generate_state(1, np.uint64)


@kernel
def uniform(stream: np.ndarray) -> float:
    """The next number in [0, 1), by SplitMix64."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    z = stream[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def pick(weights: np.ndarray, draw: float) -> int:
    """The index that a draw in [0, 1) selects, in proportion to the weights (or evenly among true flags)."""
    total = 0.0
    for weight in weights:
        total += weight
    left, chosen = draw * total, -1
    for index in range(len(weights)):
        if weights[index] > 0 and left >= 0:
            left, chosen = left - weights[index], index
    return chosen
