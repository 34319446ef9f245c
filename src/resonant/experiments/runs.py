"""One run of a comparison: what decides its result, doing it on any worker, and keeping it."""

from __future__ import annotations

import hashlib
import json
import os
import pickle
import sys
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium

from resonant.evaluation import Evaluation, evaluate
from resonant.experience.history import History
from resonant.experiments.contenders import Contender
from resonant.storage.arrays import Arrays
from resonant.storage.model_file import Snapshot, read_model, write_model


@dataclass(frozen=True)
class Recipe:
    """How any worker makes the task. Gymnasium's spec serves even where the id was registered by the user's script."""

    spec: bytes  # pickled, so that a worker that lacks the task's module fails within the run and says so
    files: dict[str, str]  # the digest of each file that the task's arguments name
    key: str

    @classmethod
    def of(cls, env: gymnasium.Env) -> Recipe:
        if (spec := env.spec) is None:
            raise ValueError("this task's arguments cannot be copied to workers; use numbers, text and lists")
        paths = {name: Path(value).absolute() for name, value in spec.kwargs.items() if _names_a_file(value)}
        digests = {name: _digest(path.read_bytes()) for name, path in paths.items()}
        identity = {
            "id": spec.id,
            "arguments": sorted(spec.kwargs.items()),
            "files": sorted(digests.items()),
            "max_episode_steps": spec.max_episode_steps,
            "wrappers": [vars(wrapper) for wrapper in spec.additional_wrappers],
            "code": _code_digest(type(env.unwrapped)),
        }
        # Workers may start in another folder. A bare word stays: it may be an option that a file is named like.
        located = {
            name: path if isinstance(spec.kwargs[name], os.PathLike) else str(path)
            for name, path in paths.items()
            if not str(spec.kwargs[name]).isidentifier()
        }
        portable = replace(spec, kwargs={**spec.kwargs, **located})
        files = {str(paths[name]): digests[name] for name in paths}
        return cls(cloudpickle.dumps(portable), files, _plain_digest(identity))

    def make(self) -> gymnasium.Env:
        for path, digest in self.files.items():
            if not _names_a_file(path) or _digest(Path(path).read_bytes()) != digest:
                raise ValueError(f"{path} has changed, or this worker cannot see it; every worker needs the same file")
        return gymnasium.make(pickle.loads(self.spec))


@dataclass(frozen=True)
class Outcome:
    """A run's training, and the greedy evaluation that followed it."""

    history: History
    evaluation: Evaluation
    steps: int


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    contender: Contender
    seed: int
    steps: int | None
    episodes: int | None
    evaluation_episodes: int
    versions: dict[str, str]

    def perform(self) -> Outcome:
        if versions() != self.versions:
            raise ValueError(f"this worker has {versions()}, not {self.versions}; install the same on every worker")
        with self.recipe.make() as env:
            agent = self.contender.build(env, self.seed).learn(self.steps, episodes=self.episodes)
            evaluation = evaluate(agent, env, self.evaluation_episodes, self.seed)
        return Outcome(agent.history, evaluation, agent.steps)

    @cached_property
    def key(self) -> str:
        """A digest of everything that affects the outcome."""
        kind = self.contender.agent_type
        identity = {
            **{field.name: getattr(self, field.name) for field in fields(self)},
            "recipe": self.recipe.key,
            "contender": [kind.__qualname__, _code_digest(kind), self.contender.keywords, self.contender.rules],
            "code": _package_digest(),
        }
        return _plain_digest(identity)

    def path(self, folder: Path) -> Path:
        return folder / f"{self.contender.agent_type.name}-seed{self.seed}-{self.key[:20]}.run"

    def keep(self, folder: Path, outcome: Outcome) -> None:
        header = {"run": self.key, "steps": outcome.steps}
        write_model(self.path(folder), Snapshot(header, {**outcome.history.arrays(), **vars(outcome.evaluation)}))

    def recall(self, folder: Path) -> Outcome | None:
        """The outcome kept for this very run; None if there is none, or if its checksum shows damage."""
        try:
            header, arrays = read_model(self.path(folder))
        except (OSError, ValueError):
            return None
        if header.get("run") != self.key:
            return None
        history = History()
        history.restore(Arrays(arrays))
        return Outcome(history, Evaluation(*(arrays[field.name] for field in fields(Evaluation))), header["steps"])


@cache
def versions() -> dict[str, str]:
    return {package: version(package) for package in ("resonant", "gymnasium")}


def _names_a_file(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and os.path.isfile(value)  # noqa: PTH113, as Path fails on long text


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _plain_digest(value: Any) -> str:
    """JSON is the same from one process to the next. Pickles may not be, which at worst makes a run be done again."""
    try:
        return _digest(json.dumps(value, default=lambda other: _digest(cloudpickle.dumps(other))).encode())
    except TypeError:  # a mapping with keys that JSON lacks
        return _digest(cloudpickle.dumps(value))


def _code_digest(kind: type) -> str:
    """Of the file that defines a class, so that editing one's own task counts as a change. A notebook has no file."""
    path = getattr(sys.modules.get(kind.__module__), "__file__", "")
    return _digest(Path(path).read_bytes() if _names_a_file(path) else cloudpickle.dumps(kind))


@cache
def _package_digest() -> str:
    """Installs from a checkout share a version number, yet may differ."""
    return _digest(b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))
