"""Tasks from drives, process control, stock, energy, medicine and robotics, all written by other people.

Each comes with the controller that an engineer would try first. They need the `field` extra.
`python benchmarks/field.py` prints the returns of random play and of those controllers.
"""

import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import gymnasium
import numpy as np

Controller = Callable[[Any], Any]  # from observation to action, for one episode


class FieldTask(NamedTuple):
    env: gymnasium.Env
    names: dict[str, list[str]]  # an agent's naming keywords
    controller: Callable[[], Controller] | None = None


def score(env: gymnasium.Env, controller: Callable[[], Controller], episodes: int = 100, seed: int = 1000) -> float:
    """The mean return. It uses nothing of Resonant's, so that it can referee it."""
    total = 0.0
    for number in range(seed, seed + episodes):
        control, ended = controller(), False
        observation, _ = env.reset(seed=number)
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(control(observation))
            total += float(reward)
            ended = terminated or truncated
    return total / episodes


def _vector(*values: float) -> np.ndarray:
    return np.array(values, np.float32)


def _naming(features: str, actions: str) -> dict[str, list[str]]:
    return {"feature_names": features.split(), "action_names": actions.split()}


# Drives


class CurrentLoop:
    """PI on the current, starting from the duty that balances the back EMF."""

    integral: float | None = None

    def __call__(self, observation: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        (speed, _, current, *_), (wanted,) = observation
        if self.integral is None:
            self.integral = 1.1 * speed
        self.integral = np.clip(self.integral + 0.02 * (wanted - current), -1, 1)
        return np.clip([self.integral + 0.6 * (wanted - current)], -1, 1)


def _drive(name: str) -> gymnasium.Env:
    return gymnasium.make(f"gym_electric_motor:{name}", max_episode_steps=200, visualization=())


def motor() -> FieldTask:
    """A DC motor's current must follow a wandering reference. Too much current trips the drive."""
    return FieldTask(_drive("Cont-CC-PermExDc-v0"), _naming("omega torque i u u_sup i_ref", "duty"), CurrentLoop)


def synchronous_motor() -> FieldTask:
    """The two currents of a permanent-magnet synchronous motor, through three phase voltages."""
    return FieldTask(_drive("Cont-CC-PMSM-v0"), {})


def series_motor() -> FieldTask:
    """The current of a series DC motor."""
    return FieldTask(_drive("Cont-CC-SeriesDc-v0"), {})


# Process control


class CoolantLoop:
    """PI on the concentration."""

    integral = 0.0

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        concentration, _, wanted = observation
        self.integral = np.clip(self.integral + 30 * (concentration - wanted), -3.5, 3.5)
        return _vector(298.5 + 300 * (concentration - wanted) + self.integral).clip(295, 302)


def _process(**description: Any) -> gymnasium.Env:
    return import_module("pcgym").make_env({"normalise_a": False, "normalise_o": False, **description})


def reactor(setpoints: tuple[float, float] = (0.85, 0.9)) -> FieldTask:
    """A stirred tank's coolant must hold its concentration at one set-point, and then at another."""
    env = _process(
        model="cstr",
        N=100,
        tsim=25,
        x0=np.array([0.8, 330, 0.8]),
        SP={"Ca": np.repeat(setpoints, 50).tolist()},
        r_scale={"Ca": 1e3},
        o_space={"low": _vector(0.7, 300, 0.8), "high": _vector(1, 350, 0.9)},
        a_space={"low": _vector(295), "high": _vector(302)},
    )
    return FieldTask(env, _naming("Ca T Ca_sp", "Tc"), CoolantLoop)


def four_tanks() -> FieldTask:
    """Two pumps must hold the levels of two of four coupled tanks."""
    env = _process(
        model="four_tank",
        N=60,
        tsim=1000,
        x0=np.array([0.141, 0.112, 0.072, 0.42, 0.5, 0.2]),
        SP={"h3": [0.5] * 30 + [0.1] * 30, "h4": [0.2] * 30 + [0.3] * 30},
        r_scale={"h3": 1e2, "h4": 1e2},
        o_space={"low": np.zeros(6, np.float32), "high": np.full(6, 0.6, np.float32)},
        a_space={"low": _vector(0.1, 0.1), "high": _vector(10, 10)},
    )
    return FieldTask(env, _naming("h1 h2 h3 h4 h3_sp h4_sp", "v1 v2"))


# Stock


def inventory(name: str = "InvManagement-v1") -> FieldTask:
    """Three stages of a supply chain order whole units. The base-stock controller reads the simulator's own books."""
    env = gymnasium.make(f"or_gymnasium:{name}")
    chain: Any = env.unwrapped

    def base_stock(_: np.ndarray) -> np.ndarray:
        echelons = np.cumsum(chain.I[chain.period] + chain.T[chain.period])
        return np.clip([80, 170, 340] - echelons, 0, chain.action_space.high).astype(np.int16)

    return FieldTask(env, {}, lambda: base_stock)


# Energy


class GloballySeeded(gymnasium.Wrapper):
    """For a simulator that draws from NumPy's global generator."""

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        if seed is not None:
            np.random.seed(seed % 2**32)
        return self.env.reset()


def battery() -> FieldTask:
    """A building's battery, for a week of real loads and prices. The controller stores what solar power is spare."""
    package = import_module("building_energy_storage_simulation")
    env = package.Environment(
        package.BuildingSimulation(), max_timesteps=168, num_forecasting_steps=4, randomize_start_time_step=True
    )
    forecasts = " ".join(f"{quantity}{hour}" for quantity in ("load", "pv", "price") for hour in range(4))

    def store_surplus(observation: np.ndarray) -> np.ndarray:
        load, solar = observation[1], observation[5]
        return _vector((solar - load) / 20).clip(-1, 1)

    return FieldTask(GloballySeeded(env), _naming(f"soc {forecasts}", "charge"), lambda: store_surplus)


# Medicine, and robots


def sepsis() -> FieldTask:
    """Treat a patient: 716 states, 25 actions, and one noisy reward at the end. The optimum is 0.875."""
    return FieldTask(gymnasium.make("icu_sepsis:Sepsis/ICU-Sepsis-v2"), {})


class PoleLoop:
    """PD, with speeds taken from successive positions."""

    last: np.ndarray | None = None

    def __call__(self, observation: np.ndarray) -> int:
        speeds = np.zeros(2) if self.last is None else (observation - self.last) / 0.02
        self.last = observation.copy()
        return int(observation @ [0.3, 10] + speeds @ [0.6, 2] > 0)


def blind_cartpole() -> FieldTask:
    """CartPole without its speeds, which only the past can tell."""
    env = gymnasium.make("popgym:popgym-PositionOnlyCartPoleEasy-v0")
    return FieldTask(env, {"feature_names": ["position", "angle"]}, PoleLoop)


def reacher() -> FieldTask:
    """A two-joint arm must touch a point. The controller is PD through a damped inverse of the arm's Jacobian."""

    def reach(observation: np.ndarray) -> np.ndarray:
        angles = np.cumsum(np.arctan2(observation[2:4], observation[:2]))
        upper, lower = (np.array([-np.sin(angles), np.cos(angles)]) * [0.1, 0.11]).T
        jacobian = np.column_stack([upper + lower, lower])
        miss = np.linalg.solve(jacobian @ jacobian.T + 1e-3 * np.eye(2), observation[8:10])
        return _vector(*(-0.15 * jacobian.T @ miss - 0.025 * observation[6:8])).clip(-1, 1)

    return FieldTask(gymnasium.make("Reacher-v5"), {}, lambda: reach)


TASKS: dict[str, Callable[[], FieldTask]] = {
    make.__name__: make for make in (motor, reactor, inventory, battery, sepsis, blind_cartpole, reacher)
}
# Siblings of those. No default was tuned on them, but the two motors have served to find faults.
HELD_OUT: dict[str, Callable[[], FieldTask]] = {
    "series_motor": series_motor,
    "synchronous_motor": synchronous_motor,
    "four_tanks": four_tanks,
    "backlog": partial(inventory, "InvManagement-v0"),
}


def load(name: str) -> FieldTask:
    """One of the tasks above, or any of Gymnasium's by its id."""
    make = (TASKS | HELD_OUT).get(name)
    return make() if make else FieldTask(gymnasium.make(name), {})


def random_return(env: gymnasium.Env, episodes: int = 100) -> float:
    env.action_space.seed(0)
    return score(env, lambda: lambda _: env.action_space.sample(), episodes)


def main() -> None:
    warnings.simplefilter("ignore")  # the simulators' own, about their spaces
    print("| Task | Random | Controller |\n|---|---|---|")
    for name in TASKS | HELD_OUT:
        env, _, controller = load(name)
        controlled = f"{score(env, controller):.6g}" if controller else ""
        print(f"| {name} | {random_return(env):.6g} | {controlled} |", flush=True)


if __name__ == "__main__":
    main()
