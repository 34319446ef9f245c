"""Resonant beside Stable-Baselines3 and artlib, in one run on one machine. It needs the `peers` extra."""

import argparse
from statistics import geometric_mean, median

from threadpoolctl import threadpool_limits

import art_peers
import latency
import scaling
import time_to_solve
from resonant.parallel import run_all


def print_table(title: str, heads, rows) -> None:
    lines = ["| " + " | ".join(row) + " |" for row in (heads, ["---"] * len(heads), *rows)]
    print(f"\n## {title}\n", *lines, sep="\n", flush=True)


def learning(options: argparse.Namespace) -> None:
    tasks, theirs = list(time_to_solve.THRESHOLDS), range(options.peer_seeds)
    seeds = dict.fromkeys(options.peer, theirs) | {"soft-falcon": range(9000, 9005)}
    jobs = [(name, task, seed) for task in tasks[::-1] for name in seeds for seed in seeds[name]]
    results = dict(zip(jobs, run_all(time_to_solve.run, jobs, jobs=options.jobs), strict=True))
    rows, ratios = [], {"seconds": [], "steps": []}
    for task in tasks:
        cells, medians = [], {}
        for name in seeds:
            runs = [result for job, result in results.items() if job[:2] == (name, task)]
            medians[name] = middle = {measure: median(run[measure] for run in runs) for measure in ratios}
            missed = sum(not run["solved"] for run in runs)
            cells.append(
                f"{middle['seconds']:.3g} s, {middle['steps'] / 1000:.1f}k" + f" ({missed} unsolved)" * bool(missed)
            )
        for measure, column in ratios.items():
            column.append(min(medians[peer][measure] for peer in options.peer) / medians["soft-falcon"][measure])
        rows.append([task, *cells, *(f"{column[-1]:.1f}x" for column in ratios.values())])
    rows.append(
        ["Geometric mean", *[""] * len(seeds), *(f"{geometric_mean(column):.1f}x" for column in ratios.values())]
    )
    print_table("CPU time and steps to a solved task", ["Task", *seeds, "Less time", "Fewer steps"], rows)


def prediction(_: argparse.Namespace) -> None:
    rows = []
    for task, steps in zip(time_to_solve.THRESHOLDS, (20_000, 40_000, 60_000, 100_000), strict=True):
        ours, theirs = latency.one_prediction(task, steps)
        rows.append([task, f"{ours:.1f} µs", f"{theirs:.0f} µs", f"{theirs / ours:.0f}x"])
    print_table("One prediction", ["Task", "soft-falcon", "ppo", "Faster"], rows)


def art(_: argparse.Namespace) -> None:
    with threadpool_limits(1):
        measured = art_peers.measure()
    rows = [
        [name, f"{ours:,.0f}", f"{theirs:,.0f}", unit, f"{ratio:,.1f}x"] for name, ours, theirs, unit, ratio in measured
    ]
    print_table("Beside artlib", ["Measure", "Resonant", "artlib", "Unit", "Faster"], rows)


def waiting(_: argparse.Namespace) -> None:
    batch = ("Batched `predict` on 2 cores against 1", f"{latency.gain_from_second_core():.2f}x")
    print_table("Start-up, memory and cores", ["Measure", "Result"], [*latency.start_up(), batch])


def growth(_: argparse.Namespace) -> None:
    print_table("CPU seconds at usual size and at ten times that", *scaling.table())


SECTIONS = {section.__name__: section for section in (learning, prediction, art, waiting, growth)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="sections to run (default: all)")
    parser.add_argument("--jobs", type=int, help="learning runs at a time, one thread each (default: one a core)")
    parser.add_argument("--peer-seeds", type=int, default=3, help="runs of each peer on each task (default: 3)")
    parser.add_argument("--peer", nargs="+", choices=("ppo", "dqn"), default=("ppo", "dqn"), help="default: both")
    options = parser.parse_args()
    for name in options.only:
        SECTIONS[name](options)
