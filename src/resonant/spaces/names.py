"""Readable names for well-known tasks."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium
from gymnasium.utils.env_checker import data_equivalence

from resonant.spaces.source import is_transparent, is_vector, layers


class KnownNames(NamedTuple):
    features: Mapping[str, Sequence[str]]  # each feature's name, and the names of its values
    actions: Sequence[str] | Mapping[str, Sequence[str]]
    digits: tuple[int, ...] = ()  # how a single Discrete observation packs the features


def _plain(names: str) -> dict[str, Sequence[str]]:
    return dict.fromkeys(names.split(), ())


_LANDER = _plain("x y x_velocity y_velocity angle angular_velocity left_leg_contact right_leg_contact")
_TAXI_STANDS = ("red", "green", "yellow", "blue")
_BEARINGS = ("ahead", "ahead_right", "right", "behind_right", "behind", "behind_left", "left", "ahead_left")
_LAKE = KnownNames(_plain("cell"), ("left", "down", "right", "up"))
_CLIFF = KnownNames(_plain("cell"), ("up", "right", "down", "left"))

# By an id's namespace and name, so that every version of a task has them.
KNOWN_NAMES = {
    "Acrobot": KnownNames(
        _plain("cos_shoulder sin_shoulder cos_elbow sin_elbow shoulder_velocity elbow_velocity"),
        ("torque_negative", "no_torque", "torque_positive"),
    ),
    "Blackjack": KnownNames(_plain("player_sum dealer_card usable_ace"), ("stick", "hit")),
    "CartPole": KnownNames(_plain("cart_position cart_velocity pole_angle pole_velocity"), ("push_left", "push_right")),
    "CliffWalking": _CLIFF,
    "CliffWalkingSlippery": _CLIFF,
    "FrozenLake": _LAKE,
    "FrozenLake8x8": _LAKE,
    "LunarLander": KnownNames(_LANDER, ("coast", "fire_left", "fire_main", "fire_right")),
    "LunarLanderContinuous": KnownNames(_LANDER, ("main_engine", "side_engine")),
    "MountainCar": KnownNames(_plain("position velocity"), ("push_left", "coast", "push_right")),
    "MountainCarContinuous": KnownNames(_plain("position velocity"), ("force",)),
    "Pendulum": KnownNames(_plain("cos_angle sin_angle angular_velocity"), ("torque",)),
    "Taxi": KnownNames(
        {"row": (), "column": (), "passenger": (*_TAXI_STANDS, "in_taxi"), "destination": _TAXI_STANDS},
        ("south", "north", "east", "west", "pick_up", "drop_off"),
        digits=(5, 5, 5, 4),
    ),
    "resonant/Room": KnownNames(_plain("room outside"), ("off", "on")),
    "resonant/Tank": KnownNames(_plain("level target"), ("pump",)),
    "resonant/Maze": KnownNames(_plain("wall_left wall_front wall_right"), ("left", "forward", "right")),
    "resonant/Minefield": KnownNames(
        {"bearing": _BEARINGS, **_plain("sonar_left sonar_front_left sonar_front sonar_front_right sonar_right")},
        ("left", "forward_left", "forward", "forward_right", "right"),
    ),
}


def known_names(env: Any, checked: bool = True) -> KnownNames | None:
    """The usual names, as far as no wrapper has changed what they mean. Unless `checked`, wrappers are trusted."""
    *wrappers, inner = layers(env)
    wrappers, spec = [each for each in wrappers if not is_transparent(each)], getattr(inner, "spec", None)
    if is_vector(inner):
        if wrappers:
            return None
        if "envs" in vars(inner):
            first, *others = (known_names(each, checked) for each in inner.envs)
            return first if all(each == first for each in others) else None
        spec = None if spec is None or spec.kwargs.get("wrappers") else spec
    known = KNOWN_NAMES.get(spec.id.rsplit("-v", 1)[0]) if spec else None
    if isinstance(own := getattr(inner, "metadata", {}).get("names"), KnownNames):  # a simulator fitted to a log
        known = own
    if known and checked and any(isinstance(each, gymnasium.ActionWrapper) for each in wrappers):
        known = known._replace(actions=())
    if known and checked and wrappers and _changes_observations(wrappers):
        known = known._replace(features={}, digits=())
    return known


def _changes_observations(wrappers: list[gymnasium.Wrapper]) -> bool:
    outermost, innermost, inner = wrappers[0], wrappers[-1], wrappers[-1].env
    if any(isinstance(each, gymnasium.ObservationWrapper) for each in wrappers):
        return True
    if outermost.observation_space != inner.observation_space:
        return True
    if all(type(each).reset.__module__.startswith("gymnasium.") for each in wrappers):
        return False
    # A wrapper of the user's own may do anything, so it is handed an observation to pass on. A real first one would
    # not do, as its zeros hide a change of scale. These tasks are all simulated, so a reset does no harm.
    space = deepcopy(inner.observation_space)
    space.seed(0)
    probe = space.sample()
    innermost.env = gymnasium.wrappers.TransformObservation(inner, lambda _: deepcopy(probe), None)
    try:
        return not data_equivalence(probe, outermost.reset()[0])
    finally:
        innermost.env = inner
