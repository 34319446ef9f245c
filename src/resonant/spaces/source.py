"""Where an environment comes from: making one from an id, and recording how to make it again."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any

import gymnasium
from gymnasium import wrappers
from gymnasium.vector import VectorEnv, VectorWrapper

from resonant.messages import suggestion

SHORT_NAMES = {name: f"resonant/{name.title()}-v0" for name in ("minefield", "maze", "tank", "room", "log")}
PASS_IT = "pass it (--env on the command line, env= in Python)"

# Gymnasium's and Stable-Baselines3's wrappers that change nothing that an agent sees, but for its time limit.
_TRANSPARENT = {"OrderEnforcing", "PassiveEnvChecker", "TimeLimit", "RecordEpisodeStatistics", "Monitor", "VecMonitor"}
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Source:
    """An id (a short name, a Gymnasium id or ``module:Env-v0``) and the keywords for `gymnasium.make`."""

    id: str
    args: dict[str, Any] = field(default_factory=dict)
    sample: dict[str, Any] | None = None  # where the user held the environment: an episode that a new one must repeat

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", SHORT_NAMES.get(self.id.casefold(), self.id))

    @classmethod
    def of(cls, env: gymnasium.Env) -> Source | None:
        """The id and the changed keywords of an environment; None where it has been wrapped or built by hand."""
        if is_vector(env) or not all(map(is_transparent, layers(env)[:-1])):
            return None
        if (spec := env.unwrapped.spec) is None:
            return None
        registered = gymnasium.registry.get(spec.id, spec)
        try:
            usual = {name: repr(value) for name, value in registered.kwargs.items()}
            args = {name: value for name, value in spec.kwargs.items() if repr(value) != usual.get(name)}
            args.pop("render_mode", None)
            if (limit := time_limit(env)) != registered.max_episode_steps:
                args["max_episode_steps"] = limit or -1
            return cls(spec.id, json.loads(json.dumps(args)), sample={})
        except TypeError:  # a keyword that a file cannot hold
            return None

    def make(self, **more: Any) -> gymnasium.Env:
        """Make the environment that the user asked for, importing its module if the id names one."""
        try:
            env = gymnasium.make(self.id, **{"disable_env_checker": True, **self.args, **more})
        except gymnasium.error.DependencyNotInstalled as error:
            raise ValueError(f"{self.id} needs more packages: {missing_extra(error)}") from None
        except gymnasium.error.UnregisteredEnv:
            hint = suggestion(self.id.rpartition(":")[2], [*SHORT_NAMES, *gymnasium.registry])
            raise ValueError(f"there is no environment {self.id} (name your own as module:Env-v0); {hint}") from None
        except (gymnasium.error.Error, ModuleNotFoundError, TypeError) as error:
            raise ValueError(f"cannot make {self.id}: {str(error).partition(' was raised from')[0]}") from error
        if not (words := _words_for_flags(env, self.args)):
            return env
        env.close()
        for name, word in words.items():
            if word.casefold() not in _FLAGS:
                raise ValueError(f"{name} takes true or false, not {word!r}")
        return replace(self, args=self.args | {name: _FLAGS[words[name].casefold()] for name in words}).make(**more)

    def with_cap(self, steps: int | None) -> Source:
        """With its episodes cut off after that many steps, unless they end sooner already."""
        spec = gymnasium.registry.get(self.id.rpartition(":")[2])
        limit = self.args.get("max_episode_steps", spec and spec.max_episode_steps) or -1
        return (
            self
            if steps is None or 0 < limit <= steps
            else replace(self, args=self.args | {"max_episode_steps": steps})
        )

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


def make(env: Env, **more: Any) -> tuple[gymnasium.Env, Source | None]:
    """A new environment and how to make it again; or the user's own, of which that cannot be known."""
    if isinstance(env, gymnasium.Env) or is_vector(env):
        return env, None  # type: ignore[return-value]
    if not isinstance(env, str | Source):
        is_old = hasattr(env, "step") and hasattr(env, "reset")
        fix = "; derive it from gymnasium.Env, or wrap an old Gym task with Shimmy" if is_old else ""
        fix = "; for a log, pass log.simulator()" if hasattr(env, "simulator") else fix
        raise ValueError(f"the environment must be an id or a gymnasium.Env, not {type(env).__name__}{fix}")
    source = Source(env) if isinstance(env, str) else env
    instance, (module, colon, _) = source.make(**more), source.id.rpartition(":")
    spec = instance.unwrapped.spec
    return instance, replace(source, id=module + colon + spec.id) if spec else source  # with its version, if left out


def is_vector(env: Any) -> bool:
    """Gymnasium's kind, or Stable-Baselines3's, which is known by its methods so as not to import PyTorch."""
    return isinstance(env, VectorEnv) or hasattr(type(env), "step_wait")


def spaces_of(env: Any) -> tuple[gymnasium.Space, gymnasium.Space]:
    """The observation and action spaces; of each one, in a vector of environments."""
    names = [f"{'single_' * isinstance(env, VectorEnv)}{kind}_space" for kind in ("observation", "action")]
    observations, actions = (getattr(env, name, None) for name in names)
    if not isinstance(observations, gymnasium.Space) or not isinstance(actions, gymnasium.Space):
        raise ValueError("the environment must set observation_space and action_space to spaces of gymnasium.spaces")
    return observations, actions


def layers(env: Any) -> list[Any]:
    """The environment's wrappers from the outside in, and then what they wrap."""
    inner = env.env if isinstance(env, gymnasium.Wrapper | VectorWrapper) else vars(env).get("venv")
    return [env] if inner is None else [env, *layers(inner)]


def is_transparent(wrapper: Any) -> bool:
    """By name, so as not to import PyTorch. A user's subclass may do anything."""
    kind = type(wrapper)
    return kind.__name__ in _TRANSPARENT and kind.__module__.startswith(("gymnasium.", "stable_baselines3."))


def time_limit(env: gymnasium.Env) -> int | None:
    """The tightest. The spec knows only the outermost, and only as it first was."""
    return min((each._max_episode_steps for each in layers(env) if isinstance(each, wrappers.TimeLimit)), default=None)


def call_each(env: Any, method: str, *arguments: Any) -> list[Any]:
    """Call a method of each environment in a vector; of none, where the vector is written as one piece."""
    call = getattr(env.unwrapped, "call" if isinstance(env, VectorEnv) else "env_method", None)
    return list(call(method, *arguments)) if call else []


def drifting_wrapper(env: Any) -> str:
    """The name of a wrapper that goes on changing the units of observations, if there is one."""
    for layer in layers(env) if env is not None else ():
        settings = vars(layer)
        if "obs_rms" in settings and settings.get("_update_running_mean", settings.get("training")):
            return type(layer).__name__
    is_within = is_vector(env) and all(call_each(env, "has_wrapper_attr", "obs_rms") or [False])
    is_running = is_within and any(call_each(env, "get_wrapper_attr", "update_running_mean"))
    return "NormalizeObservation" if is_running else ""


def check_fixed_units(env: Any, recorded: str = "") -> None:
    """A number in a rule means nothing if units drift. With no environment, the `recorded` wrapper counts."""
    if wrapper := recorded if env is None else drifting_wrapper(env):
        raise ValueError(
            f"{wrapper} keeps changing the units of observations, so rules in them would not hold; "
            "leave it out, as Resonant needs no scaling"
        )


def _words_for_flags(env: gymnasium.Env, args: dict[str, Any]) -> dict[str, str]:
    """Keywords given as text whose default is True or False. Any text would count as true, even "no"."""
    texts = {name: value for name, value in args.items() if isinstance(value, str)}
    known = signature(type(env.unwrapped)).parameters if texts else {}
    return {name: text for name, text in texts.items() if name in known and isinstance(known[name].default, bool)}


def missing_extra(error: Exception) -> str:
    """Gymnasium's complaint about a missing package, as the extra of this project that brings it."""
    for package, extra in (("box2d", "box2d"), ("pygame", "render")):
        if package in str(error).casefold():
            return f"install Resonant's {extra} extra, with pip install '.[{extra}]' in its folder"
    return str(error)
