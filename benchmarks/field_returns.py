"""SoftFalcon's greedy returns on the field tasks and on MuJoCo, with one set of defaults. It needs the `field` extra.

python benchmarks/field_returns.py [tuned|held-out] [--seeds N] [--first-seed N] [--only NAME]... [--times F]
"""

import argparse
import resource
import sys
import warnings
from time import process_time
from typing import NamedTuple

import numpy as np

import field
import resonant
from resonant.parallel import run_all


class Row(NamedTuple):
    task: str
    steps: tuple[int, int]  # at which it is scored: early, then at its budget
    goal: float | None = None
    episodes: int = 100
    past: bool = False


SUITES = {
    "tuned": [
        Row("motor", (20_000, 100_000), -0.65),
        Row("reactor", (5_000, 30_000), -11.5, episodes=1),  # it has no chance in it
        Row("inventory", (50_000, 200_000), 400),
        Row("battery", (50_000, 200_000), -292_400),
        Row("reacher", (20_000, 100_000), -4.8),
        Row("InvertedDoublePendulum-v5", (15_000, 100_000), 9_100),
        Row("Hopper-v5", (150_000, 300_000), 2_500),
        Row("HalfCheetah-v5", (50_000, 300_000), 2_500),
        Row("blind_cartpole", (10_000, 50_000), 0.95, past=True),
        Row("sepsis", (100_000, 500_000), 0.8, episodes=20_000),
        Row("Swimmer-v5", (50_000, 200_000), 300, episodes=5),
    ],
    "held-out": [
        Row("series_motor", (10_000, 40_000), episodes=30),
        Row("synchronous_motor", (10_000, 40_000), episodes=30),
        Row("four_tanks", (5_000, 20_000), episodes=1),
        Row("backlog", (25_000, 100_000)),
        Row("InvertedPendulum-v5", (5_000, 20_000), episodes=10),
        Row("Pusher-v5", (25_000, 100_000), episodes=30),
        Row("Walker2d-v5", (100_000, 200_000), episodes=10),
        Row("BipedalWalker-v3", (100_000, 200_000), episodes=5),
    ],
}


def run(job: tuple[Row, int]) -> tuple[list[float], float]:
    """The return at each of the row's steps, and the CPU seconds of training."""
    row, seed = job
    warnings.simplefilter("ignore")  # the simulators' own, about their spaces
    (env, names, _), referee = field.load(row.task), field.load(row.task).env
    agent, returns, seconds = resonant.SoftFalcon(env, seed=seed, past=row.past, **names), [], 0.0
    for steps in row.steps:
        started = process_time()
        agent.learn(steps - agent.steps)
        seconds += process_time() - started
        returns.append(field.score(referee, agent.controller, row.episodes))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(row.task, seed, returns, f"{seconds:.1f} s, {agent.changes} changes, peak {peak} MB", file=sys.stderr)
    return returns, seconds


def report(row: Row, seeds: range, jobs: int | None) -> None:
    returns, seconds = map(np.array, zip(*run_all(run, [(row, seed) for seed in seeds], jobs=jobs), strict=True))
    cells = [row.task, "" if row.goal is None else f"{row.goal:,g}"]
    for steps, scores in zip(row.steps, returns.T, strict=True):
        cells += [f"{steps // 1000}k", f"{np.median(scores):,.6g} ({scores.min():,.6g})"]
    passed = "" if row.goal is None else f"{(returns[:, -1] >= row.goal).sum()}/{len(seeds)}"
    print("|", " | ".join([*cells, passed, f"{np.median(seconds):.0f}"]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", nargs="?", default="tuned", choices=SUITES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=900, help="the defaults were tuned on lower seeds")
    parser.add_argument("--only", action="append", help="a task's name")
    parser.add_argument("--times", type=float, help="stop at this multiple of each budget")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    resonant.SoftFalcon("Pendulum-v1", seed=0).learn(300)  # so that no row's time includes compiling
    print("| Task | Goal" + " | Steps | Median (worst)" * 2 + " | Seeds at goal | CPU s |\n" + "|---" * 8 + "|")
    for row in SUITES[options.suite]:
        if row.task in (options.only or [row.task]):
            if options.times:
                budget = round(row.steps[1] * options.times)
                row = row._replace(steps=(min(row.steps[0], budget // 2), budget))
            report(row, range(options.first_seed, options.first_seed + options.seeds), options.jobs)


if __name__ == "__main__":
    main()
