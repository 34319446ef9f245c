"""Learning from logs of poor controllers: true returns, the stated intervals, and CPU time.

python benchmarks/logs.py [--seeds N] [--first-seed N] [--only TEXT]... [--lists N] [--peer PYTHON] [--held-out]
python benchmarks/logs.py --scaling
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import pandas as pd
from gymnasium.envs.box2d.lunar_lander import heuristic

import field
import resonant


class Recipe(NamedTuple):
    task: str
    rows: int
    random_share: float  # of the actions
    controller: Callable[[gymnasium.Env, Any], Any] | None = None  # by default the field task's own
    limit: int | None = None  # the episodes' limit, where no logged one lasts long enough to show it


RECIPES = [
    Recipe("CartPole-v1", 10_000, 1.0, limit=500),
    Recipe("Pendulum-v1", 20_000, 1.0),
    Recipe("Acrobot-v1", 30_000, 0.6, lambda _, state: 2 if state[5] > 0 else 0),
    Recipe("MountainCar-v0", 20_000, 0.3, lambda _, state: 2 if state[1] > 0 else 0),
    Recipe("LunarLander-v3", 60_000, 0.4, heuristic),
]
HELD_OUT = [  # nothing was tuned on these
    Recipe("LunarLanderContinuous-v3", 60_000, 0.4, heuristic),
    Recipe("InvertedPendulum-v5", 10_000, 1.0, limit=1000),
    Recipe("FrozenLake-v1", 20_000, 1.0, limit=100),
    Recipe("reactor", 10_000, 0.3),
    Recipe("reacher", 20_000, 0.5),
]
EPISODES, SCORING_SEED, PEER_UPDATES = 100, 10**6, 5000


def record(recipe: Recipe, seed: int) -> pd.DataFrame:
    """Whole episodes, until there are enough rows."""
    (env, _, own), rng, rows = field.load(recipe.task), np.random.default_rng(seed), []
    env.action_space.seed(seed)
    while len(rows) < recipe.rows:
        (state, _), ended, act = env.reset(seed=int(rng.integers(2**31))), False, own and own()
        while not ended:
            meant = recipe.controller(env, state) if recipe.controller else act and act(state)
            action = env.action_space.sample() if rng.random() < recipe.random_share else meant
            after, reward, terminated, truncated, _ = env.step(action)
            rows.append([*np.ravel(state), *np.ravel(action), reward, terminated, truncated])
            state, ended = after, terminated or truncated
    names = [f"{stem}{i}" for stem, value in (("x", state), ("u", action)) for i in range(np.size(value))]
    return pd.DataFrame(rows, columns=[*names, "reward", "terminated", "truncated"])


def read(source: Any, columns: list[str], env: gymnasium.Env) -> Any:
    actions = [name for name in columns if name.startswith("u")]
    return resonant.read_log(source, actions, observation_space=env.observation_space, action_space=env.action_space)


def true_return(policy: Any, env: gymnasium.Env) -> float:
    return field.score(env, policy.controller, EPISODES, SCORING_SEED)


def peer(python: str, log: Any, env: gymnasium.Env) -> tuple[float, float]:
    """d3rlpy's true return, and its CPU seconds."""
    import torch

    is_discrete = isinstance(env.action_space, gymnasium.spaces.Discrete)
    with tempfile.TemporaryDirectory() as folder:
        rows, saved = Path(folder, "rows.npz"), Path(folder, "policy.pt")
        states, actions = log.states.astype("f"), log.actions.astype(int if is_discrete else "f")
        np.savez(
            rows,
            observations=states,
            actions=actions,
            rewards=log.rewards.astype("f"),
            terminals=log.terminated,
            timeouts=log.truncated,
        )
        command = [python, Path(__file__).with_name("logs_peer.py"), rows, saved, str(PEER_UPDATES)]
        seconds = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()[-1])
        network = torch.jit.load(saved)

    def act(state: np.ndarray) -> Any:
        return network(torch.tensor(state[None])).detach().numpy()[0]

    return field.score(env, lambda: act, EPISODES // 4, SCORING_SEED), seconds


def measure(recipe: Recipe, seed: int, arguments: argparse.Namespace) -> dict[str, float]:
    frame, env = record(recipe, seed), field.load(recipe.task).env
    start, log = process_time(), read(frame, list(frame), env)
    agent = resonant.SoftFalcon.from_log(log, seed=seed, max_episode_steps=recipe.limit)
    result = {"CPU s": process_time() - start, "Logged": agent.estimate.logged, "Agent": true_return(agent, env)}
    if not agent.estimate.reason:
        result["Inside"] = agent.estimate.low <= result["Agent"] <= agent.estimate.high
        result["Width"] = agent.estimate.high - agent.estimate.low
    if seed < arguments.first_seed + arguments.lists:
        start, policy = (
            process_time(),
            resonant.design(log, 8, teacher=agent, seed=seed, max_episode_steps=recipe.limit),
        )
        result |= {"List CPU s": process_time() - start, "List": true_return(policy, env)}
        result["Kept"] = (result["List"] - result["Logged"]) / (result["Agent"] - result["Logged"])
    if arguments.peer and seed == arguments.first_seed:
        result["d3rlpy"], result["d3rlpy CPU s"] = peer(arguments.peer, log, env)
    figures = ", ".join(f"{name} {value:.4g}" for name, value in result.items())
    print(f"{recipe.task}, seed {seed}: {figures}; {agent.estimate}", file=sys.stderr, flush=True)
    return result


def scaling() -> None:
    """Each size runs in a process of its own, so that its peak memory is its own."""
    episodes = record(RECIPES[2], 0)
    print("| Rows | Reading, CPU s | Learning, CPU s | Peak MB |\n|---|---|---|---|", flush=True)
    for rows in (10_000, 100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            episodes.iloc[np.arange(rows) % len(episodes)].to_csv(path := Path(folder, "log.csv"), index=False)
            subprocess.run([sys.executable, __file__, "--file", path], check=True)


def time_file(path: str) -> None:
    env, start = gymnasium.make(RECIPES[2].task), process_time()
    log, middle = read(path, ["u0"], env), process_time()
    resonant.SoftFalcon.from_log(log, seed=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"| {len(log):,} | {middle - start:.1f} | {process_time() - middle:.1f} | {peak:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--only", action="append", help="only the tasks whose name contains this")
    parser.add_argument("--held-out", action="store_true", help="the tasks on which nothing was tuned")
    parser.add_argument("--lists", type=int, default=0, metavar="N", help="design 8 rules from the first N logs")
    parser.add_argument("--peer", metavar="PYTHON", help="an interpreter that has d3rlpy, to run on each first log")
    parser.add_argument("--scaling", action="store_true", help="time and memory up to a million rows")
    parser.add_argument("--file", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # the simulators' own
    if arguments.scaling or arguments.file:
        return scaling() if arguments.scaling else time_file(arguments.file)
    for recipe in (RECIPES[0], RECIPES[1], RECIPES[4]):  # so that compiling is not timed
        frame = record(recipe._replace(rows=1000), 0)
        resonant.SoftFalcon.from_log(read(frame, list(frame), gymnasium.make(recipe.task)), steps=600)

    table = {}
    for recipe in HELD_OUT if arguments.held_out else RECIPES:
        if any(text in recipe.task for text in arguments.only or [""]):
            seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
            runs = pd.DataFrame([measure(recipe, seed, arguments) for seed in seeds])
            inside = runs.pop("Inside").dropna() if "Inside" in runs else []
            figures = {name: f"{value:.4g}" for name, value in runs.median().items()}
            table[recipe.task] = {
                **figures,
                "Worst": f"{runs['Agent'].min():.4g}",
                "Inside": f"{sum(inside)} of {len(inside)}",
            }
    return print(pd.DataFrame(table).T.fillna("").to_string())


if __name__ == "__main__":
    main()
