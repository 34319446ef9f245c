"""The environment that an agent trains in: who else may have touched it, and how its episodes are seeded."""

import weakref
from dataclasses import replace
from typing import Any

import numpy as np

from resonant.experience.environments import SamplingRunner, remade
from resonant.experience.runner import Runner, TimeStep
from resonant.spaces.source import Source
from resonant.spaces.task import Task


class TrainingEnv:
    """It is `task.env` too if anyone else has had it in hand, and otherwise ours alone, to close when we are done."""

    def __init__(self, env: Any, source: Source | None, stream: dict[str, Any] | None = None) -> None:
        """`source` says how it was or can be made from an id, and `stream` where its generator had got to."""
        self._env, self._source, self._stream = env, source, stream and dict(_generator(stream).bit_generator.state)
        self._closer = weakref.finalize(self, env.close) if env is not None and source else None
        self._runner: Runner | None = None

    @property
    def is_open(self) -> bool:
        return self._env is not None

    @property
    def source(self) -> Source | None:
        """What a saved model records."""
        return self._runner.source if isinstance(self._runner, SamplingRunner) else self._source

    @property
    def stream(self) -> dict[str, Any] | None:
        """Saved so that training resumes exactly. Only Gymnasium's usual kind of generator is."""
        if type(self._runner) is not Runner or self._closer is None:
            return self._stream
        bits = getattr(self._env.np_random, "bit_generator", None)
        return dict(bits.state) if isinstance(bits, np.random.PCG64) else None

    def get(self, task: Task) -> Any:
        if self._env is None:
            self._env = remade(task)
            self._closer = weakref.finalize(self, self._env.close)
        return self._env

    def lend(self, task: Task) -> Any:
        """The environment, for someone else to use until training goes on."""
        self._source, self._stream, self._runner = self.source, self.stream, None
        return self.get(task)

    def hand_out(self, task: Task) -> Task:
        """The task, once its environment is in other hands for good."""
        env = self.lend(task)
        if self._closer:
            self._closer.detach()
        self._closer = None
        return replace(task, source=None, env=env)

    def twin(self, task: Task) -> "TrainingEnv":
        """One for a copy of the agent. It shares a user's environment, as a copy of that could lose their changes."""
        twin = TrainingEnv(task.env, None, self.stream)
        twin._source = self.source
        return twin

    def start(self, task: Task, seed: int, needs_seed: bool) -> tuple[Runner, TimeStep]:
        """A new episode. Seeding costs as much as several steps, so in our own environment it is done only at need."""
        if runner := self._runner:
            return runner, runner.reset(seed if needs_seed or task.env is not None else None)
        env = self.get(task)
        if task.env is not None:
            self._source, self._stream = Source.of(env), None
        runner = SamplingRunner(task, env, self._source) if task.env is not None and self._source else Runner(task, env)
        first = runner.reset(seed)
        if self._stream and not needs_seed:
            env.np_random = _generator(self._stream)
            first = runner.reset()
        self._runner = runner
        return runner, first


def _generator(stream: dict[str, Any]) -> np.random.Generator:
    bits = np.random.PCG64()
    bits.state = stream  # type: ignore[assignment]
    return np.random.Generator(bits)
