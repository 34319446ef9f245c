"""SoftFalcon's greedy returns on Gymnasium's tasks, with one set of defaults.

python benchmarks/tasks.py [SUITE] [--seeds N] [--first-seed N] [--only TEXT]... [--times N] [--set NAME=VALUE]...
"""

import argparse
import resource
from ast import literal_eval
from collections.abc import Callable
from functools import partial
from time import process_time
from typing import NamedTuple

import gymnasium
import numpy as np

import resonant
import variants
from resonant.agents.soft_falcon.settings import SoftFalconSettings
from resonant.parallel import run_all
from variants import make


class Row(NamedTuple):
    name: str
    env: Callable[[], gymnasium.Env]
    goal: float
    steps: tuple[int, ...]  # at which it is scored: early, then at its budget
    episodes: int = 100
    settings: tuple[tuple[str, object], ...] = ()
    before: Callable[[], gymnasium.Env] | None = None  # the task as it was for one whole budget before it changed


def plain(task: str, goal: float, *steps: int, episodes: int = 100) -> Row:
    return Row(task.removeprefix("resonant/"), partial(make, task), goal, steps, episodes)


def varied(row: Row, how: str, wrap, *arguments, **changes) -> Row:
    return row._replace(name=f"{row.name}, {how}", env=partial(wrap, *row.env.args, *arguments), **changes)


def changed(row: Row, how: str, after: Callable[[], gymnasium.Env], **changes) -> Row:
    return row._replace(name=f"{row.name}, then {how}", env=after, before=row.env, **changes)


CARTPOLE = plain("CartPole-v1", 475, 5_000, 20_000)
ACROBOT = plain("Acrobot-v1", -100, 12_000, 40_000)
CAR = plain("MountainCar-v0", -110, 25_000, 60_000)
LANDER = plain("LunarLander-v3", 200, 45_000, 150_000)
PENDULUM = plain("Pendulum-v1", -180, 15_000, 60_000)
MINEFIELD = plain("resonant/Minefield-v0", 0.99, 10_000, 30_000, episodes=1000)
TAXI = plain("Taxi-v4", 7.7, 40_000, 150_000, episodes=1000)
CLIFF = plain("CliffWalking-v1", -13, 5_000, 30_000, episodes=1000)
LAKE = plain("FrozenLake-v1", 0.7, 50_000, 150_000, episodes=1000)
WITHOUT = {"discount": 0.99, "replay": 0.0, "trace": 0.0, "gap": 0.0, "reshape": False, "settling": 1, "curiosity": 0.0}

SUITES = {
    "main": [CARTPOLE, ACROBOT, CAR, LANDER, PENDULUM, MINEFIELD, TAXI, CLIFF, LAKE],
    "more": [
        plain("MountainCarContinuous-v0", 90, 10_000, 30_000),
        plain("LunarLanderContinuous-v3", 200, 50_000, 150_000),
        plain("FrozenLake8x8-v1", 0.85, 50_000, 150_000, episodes=1000),
        plain("Blackjack-v1", -0.06, 100_000, episodes=20_000),
    ],
    "variants": [
        varied(CARTPOLE, "other units", variants.other_units),
        varied(CAR, "other units", variants.other_units),
        varied(CARTPOLE, "rewards x 1e6", variants.other_rewards, 1e6, goal=475e6),
        varied(CAR, "rewards x 1e-6", variants.other_rewards, 1e-6, goal=-110e-6),
        varied(CARTPOLE, "8 irrelevant features", variants.irrelevant, 8),
        varied(CAR, "4 irrelevant features", variants.irrelevant, 4),
        varied(CARTPOLE, "sensor noise", variants.noisy, [0.05, 0.1, 0.01, 0.1]),
        varied(CARTPOLE, "10% random actions", variants.disturbed, 0.1),
        varied(LAKE, "one-hot", variants.one_hot, steps=(50_000,)),
        Row("Catch, an 8 x 5 grid", variants.Catch, 0.99, (2_000, 10_000), 200),
        Row("Fetch, 12 x 12 coordinates", variants.fetch, 0.95, (10_000, 30_000), 200),
        Row("Fetch, a 7 x 7 grid", partial(variants.fetch, True), 0.95, (20_000, 60_000), 200),
    ],
    "change": [
        changed(PENDULUM._replace(steps=(10_000, 30_000)), "gravity 15", partial(make, "Pendulum-v1", g=15), goal=-250),
        changed(CARTPOLE, "mirrored", partial(variants.mirrored, "CartPole-v1")),
        changed(CAR._replace(steps=(15_000, 40_000)), "mirrored", partial(variants.mirrored, "MountainCar-v0")),
        changed(LAKE._replace(steps=(20_000, 50_000)), "mirrored", partial(variants.mirrored, "FrozenLake-v1")),
        changed(CLIFF._replace(steps=(5_000, 20_000)), "mirrored", partial(variants.mirrored, "CliffWalking-v1")),
    ],
    "ablations": [
        row._replace(
            name=f"{row.name}, {name}={value}",
            steps=row.steps[:1],
            episodes=row.episodes // 4,
            settings=((name, value),),
        )
        for name, value in {"vigilance": SoftFalconSettings.vigilance, **WITHOUT}.items()  # the first changes nothing
        for row in (CARTPOLE, CAR, PENDULUM, MINEFIELD)
    ],
}


def run(job: tuple[Row, int]) -> tuple[list[float], int, float]:
    """The return at each of the row's steps, the number of categories, and the CPU seconds of training."""
    row, seed = job
    agent = resonant.SoftFalcon((row.before or row.env)(), seed=seed, **dict(row.settings))
    if row.before:
        agent.learn(row.steps[-1]).env = row.env()
    start, returns, seconds = agent.steps, [], 0.0
    for steps in row.steps:
        started = process_time()
        agent.learn(start + steps - agent.steps)
        seconds += process_time() - started
        returns.append(resonant.evaluate(agent, row.env(), row.episodes, 10**6 + seed, max_episode_steps=1000).mean)
    return returns, agent.n_categories, seconds


def report(row: Row, seeds: range, jobs: int | None) -> None:
    returns, categories, seconds = map(
        np.array, zip(*run_all(run, [(row, seed) for seed in seeds], jobs=jobs), strict=True)
    )
    cells = [
        f"{steps:,} | {np.median(scores):.4g} ({scores.min():.4g}) | {(scores >= row.goal).sum()}/{len(scores)}"
        for steps, scores in zip(row.steps, returns.T, strict=True)
    ]
    cost = f"{np.median(categories):.0f} | {np.median(seconds):.1f}"
    early = cells[0] if len(cells) > 1 else " | | "
    print(f"| {row.name} | {row.goal:g} | {early} | {cells[-1]} | {cost} |", flush=True)


def endure(seed: int) -> None:
    """Five million steps with a network small enough to be full nearly all the time."""
    agent = resonant.SoftFalcon(make("MountainCar-v0"), seed=seed, max_categories=32)
    print("| Steps | Return | Categories | Microseconds a step | Peak MB |\n|---|---|---|---|---|")
    for _ in range(5):
        started = process_time()
        agent.learn(1_000_000)
        seconds, peak = process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        score = resonant.evaluate(agent, seed=seed).mean
        print(f"| {agent.steps:,} | {score:.1f} | {agent.n_categories} | {seconds:.0f} | {peak:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", nargs="?", default="main", choices=[*SUITES, "endurance"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=300, help="the defaults were tuned on lower seeds")
    parser.add_argument("--only", action="append", help="rows whose names hold this text")
    parser.add_argument("--times", type=float, help="score only at this multiple of each budget")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="change a setting")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    resonant.SoftFalcon("CartPole-v1", seed=0).learn(100)  # so that no row's time includes compiling
    if options.suite == "endurance":
        return endure(options.first_seed)
    settings = tuple((name, literal_eval(value)) for name, value in (each.split("=") for each in options.set))
    print("| Task | Goal" + " | Steps | Median (worst) | Seeds at goal" * 2 + " | Categories | CPU s |")
    print("|---" * 10 + "|")
    for row in SUITES[options.suite]:
        if any(text in row.name for text in options.only or [""]):
            steps = (round(row.steps[-1] * options.times),) if options.times else row.steps
            seeds = range(options.first_seed, options.first_seed + options.seeds)
            report(row._replace(steps=steps, settings=row.settings + settings), seeds, options.jobs)
    return None


if __name__ == "__main__":
    main()
