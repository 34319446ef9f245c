"""The environment that an agent trains in, and its place in the stream of episodes."""

from typing import Any

import gymnasium
import numpy as np


class World:
    """Seeds an environment once, and carries its random stream across saves so that training resumes exactly."""

    def __init__(self, env: gymnasium.Env | None, seed: int, stream: dict[str, Any] | None = None) -> None:
        self.env = env
        self._seed = seed
        self._saved_stream = stream
        self._generator: np.random.Generator | None = None  # the environment's, once this has reset it
        self._left_at: dict[str, Any] | None = None

    @property
    def stream(self) -> dict[str, Any] | None:
        """The state of the environment's generator, where it is of Gymnasium's usual kind."""
        if self._generator is None:
            return self._saved_stream
        state = dict(self._generator.bit_generator.state)
        return state if state["bit_generator"] == "PCG64" else None

    def reset(self, env: gymnasium.Env, episode: int) -> tuple[Any, dict[str, Any]]:
        if self._generator is not None:
            first = env.reset()
        else:
            first = env.reset(seed=int(np.random.SeedSequence([self._seed, episode]).generate_state(1)[0]))
            if self._saved_stream:
                env.np_random = generator_at(self._saved_stream)
                first = env.reset()
        self._generator = env.np_random
        return first

    def leave(self) -> None:
        self._left_at = self.stream

    def was_disturbed(self, env: gymnasium.Env) -> bool:
        """Whether something else has reset or run the environment since `leave`, as far as its generator shows."""
        return env.np_random is not self._generator or self.stream != self._left_at


def generator_at(stream: dict[str, Any]) -> np.random.Generator:
    bits = np.random.PCG64()
    bits.state = stream  # type: ignore[assignment]
    return np.random.Generator(bits)
