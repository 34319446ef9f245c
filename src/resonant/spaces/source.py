"""Where an environment comes from: making one from an id, and recording how to make it again."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

import gymnasium
from gymnasium import wrappers

from resonant.messages import suggestion
from resonant.spaces.names import SHORT_NAMES

# Wrappers that change nothing that an agent sees, or that `gymnasium.make` puts back by itself.
_TRANSPARENT = (
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.TimeLimit,
)


@dataclass(frozen=True)
class Source:
    """An id (a short name, a Gymnasium id or ``module:Env-v0``) and the keywords for `gymnasium.make`."""

    id: str
    args: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", SHORT_NAMES.get(self.id.casefold(), self.id))

    @classmethod
    def of(cls, env: gymnasium.Env) -> Source | None:
        """How to make this environment again; None where it has been wrapped or built by hand."""
        layer, spec = env, env.unwrapped.spec
        while isinstance(layer, _TRANSPARENT):
            layer = layer.env
        if layer is not env.unwrapped or spec is None or env.spec is None:
            return None
        args = {name: value for name, value in spec.kwargs.items() if name != "render_mode"}
        registered = gymnasium.registry.get(spec.id, spec)
        if env.spec.max_episode_steps != registered.max_episode_steps:
            args["max_episode_steps"] = env.spec.max_episode_steps or -1
        try:
            return cls(spec.id, json.loads(json.dumps(args)))
        except TypeError:  # a keyword that a file cannot hold
            return None

    def make(self, **more: Any) -> gymnasium.Env:
        """Make the environment that the user asked for, importing its module if the id names one."""
        try:
            return gymnasium.make(self.id, **{"disable_env_checker": True, **self.args, **more})
        except gymnasium.error.DependencyNotInstalled as error:
            raise ValueError(f"{self.id} needs more packages: {missing_extra(error)}") from None
        except gymnasium.error.UnregisteredEnv:
            hint = suggestion(self.id.rpartition(":")[2], [*SHORT_NAMES, *gymnasium.registry])
            raise ValueError(f"there is no environment {self.id} (name your own as module:Env-v0); {hint}") from None
        except (gymnasium.error.Error, ModuleNotFoundError, TypeError) as error:
            raise ValueError(f"cannot make {self.id}: {str(error).partition(' was raised from')[0]}") from error

    def remake(self, **more: Any) -> gymnasium.Env:
        """Make the environment on a file's word, which must never lead to an import."""
        registered = self.id.rpartition(":")[2]
        # Gymnasium's compatibility environments import whatever their env_id keyword names.
        if registered not in gymnasium.registry or "env_id" in self.args:
            importable = self.id if ":" in self.id else f"your_module:{self.id}"
            raise ValueError(
                f"this was made for {self.id}, and a file never imports a module by itself; if you trust that task, "
                f"pass it (--env {importable} on the command line, env= in Python)"
            )
        return Source(registered, self.args).make(**more)


Env = str | Source | gymnasium.Env


def make(env: Env) -> tuple[gymnasium.Env, Source | None]:
    """The environment itself or a new one from its id, and how to make it again."""
    if isinstance(env, gymnasium.Env):
        return env, Source.of(env)
    if not isinstance(env, str | Source):
        raise ValueError(f"the environment must be an id or one gymnasium.Env, not {type(env).__name__}")
    source = Source(env) if isinstance(env, str) else env
    return source.make(), source


def missing_extra(error: Exception) -> str:
    """Gymnasium's complaint about a missing package, as the extra of this project that brings it."""
    for package, extra in (("box2d", "box2d"), ("pygame", "render")):
        if package in str(error).casefold():
            return f"install Resonant's {extra} extra, with pip install '.[{extra}]' in its folder"
    return str(error)
