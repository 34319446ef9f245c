"""Policies from elsewhere: a plain function, or a model with Stable-Baselines3's `predict`."""

from inspect import signature
from typing import Any

import numpy as np

from resonant.experience.runner import Actor
from resonant.spaces.source import layers


def foreign_actor(policy: Any, env: Any, deterministic: bool = True) -> Actor:
    """From an observation and its mask to the environment's action, for one episode."""
    if not hasattr(policy, "predict"):
        if not callable(policy):
            raise ValueError(f"a policy must be a function or have a predict method, unlike {type(policy).__name__}")
        if hasattr(policy, "reset"):  # as a PID controller may have
            policy.reset()
        return lambda observation, _: policy(observation)

    # A model that was trained behind VecNormalize understands only observations scaled by it.
    scaler = policy.get_vec_normalize_env() if hasattr(policy, "get_vec_normalize_env") else None
    is_scaled = scaler is None or any(type(layer) is type(scaler) for layer in layers(env))
    accepted, memory, is_first = signature(policy.predict).parameters, None, True

    def actor(observation: Any, mask: Any) -> Any:
        nonlocal memory, is_first
        offered = {"state": memory, "episode_start": np.array([is_first]), "deterministic": deterministic}
        keywords = {name: value for name, value in (offered | {"action_masks": mask}).items() if name in accepted}
        action, memory = policy.predict(observation if is_scaled else scaler.normalize_obs(observation), **keywords)  # type: ignore[union-attr]
        is_first = False
        return action[()] if isinstance(action, np.ndarray) else action  # a Discrete action comes as a 0-d array

    return actor
