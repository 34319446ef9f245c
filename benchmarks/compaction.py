"""How well compact() does: the return of its lists on fresh episodes, and its CPU time.

python benchmarks/compaction.py [--seeds N] [--first-seed N] [--only TEXT]... [--rules N]...
"""

import argparse
import sys
from time import process_time
from typing import NamedTuple

import numpy as np

import resonant


class Row(NamedTuple):
    task: str
    training_steps: int
    episodes: int  # on which the agent and its lists are scored
    goals: dict[int, float]  # the return wanted of each number of rules


ROWS = [
    Row("CartPole-v1", 20_000, 100, {4: 475, 3: 500}),
    Row("MountainCar-v0", 60_000, 300, {4: -104}),
    Row("Acrobot-v1", 40_000, 300, {3: -90, 2: -84}),
    Row("minefield", 30_000, 10_000, {16: 0.98, 10: 0.995}),
    Row("LunarLander-v3", 150_000, 100, {32: 200, 12: 230}),
]
SCORING_SEED = 10**6


def measure(row: Row, seed: int, sizes: list[int]) -> list[tuple[float, float, int, float]]:
    """For each size: the agent's return, the list's return and length, and the CPU seconds that it took."""
    agent = resonant.SoftFalcon(row.task, seed=seed).learn(row.training_steps)
    theirs = resonant.evaluate(agent, episodes=row.episodes, seed=SCORING_SEED + seed).mean
    results = []
    for size in sizes:
        start = process_time()
        rules = agent.compact(size, seed=seed)
        seconds = process_time() - start
        ours = resonant.evaluate(rules, episodes=row.episodes, seed=SCORING_SEED + seed).mean
        print(f"{row.task}, seed {seed}, {size} rules: {ours:.4g} ({theirs:.4g}), {seconds:.0f} s", file=sys.stderr)
        results.append((theirs, ours, len(rules), seconds))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=300)
    parser.add_argument("--only", action="append", help="only the tasks whose name contains this")
    parser.add_argument("--rules", action="append", type=int, help="only these values of max_rules")
    arguments = parser.parse_args()
    resonant.SoftFalcon("CartPole-v1", seed=0).learn(100).compact(2, steps=3000)  # so that compiling is not timed

    print("| Task | `max_rules` | Goal | List: median | List: each seed | Agent | Rules used | CPU s: median, most |")
    print("|---|---|---|---|---|---|---|---|")
    for row in ROWS:
        sizes = [size for size in row.goals if size in (arguments.rules or row.goals)]
        if not sizes or not any(text.casefold() in row.task.casefold() for text in arguments.only or [""]):
            continue
        results = np.array([measure(row, arguments.first_seed + n, sizes) for n in range(arguments.seeds)])
        for size, runs in zip(sizes, results.swapaxes(0, 1), strict=True):
            theirs, ours, length, seconds = np.median(runs, axis=0)
            each = ", ".join(f"{value:.4g}" for value in runs[:, 1])
            print(
                f"| {row.task} | {size} | {row.goals[size]:g} | {ours:.4g} | {each} | {theirs:.4g} | {length:g} "
                f"| {seconds:.0f}, {runs[:, 3].max():.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
