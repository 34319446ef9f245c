"""Time of comparisons, reproductions and reports, each through the command line. Run it on a quiet machine."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import resonant

COMPARISON = ["compare", "minefield", "--agent", "falcon", "--agent", "falcon:exploration=softmax"]
COMPARISON_SECONDS = 60
REPORTS = [  # agent, task, training steps
    ("SoftFalcon", "CartPole-v1", 20_000),
    ("SoftFalcon", "LunarLander-v3", 60_000),
    ("SoftFalcon", "Pendulum-v1", 8_000),
    ("Falcon", "minefield", 30_000),
    ("KohonenActorCritic", "Taxi-v4", 100_000),
]


class Row(NamedTuple):
    measure: str
    value: float
    unit: str


def seconds(*arguments: object) -> float:
    start = perf_counter()
    subprocess.run([Path(sys.executable).with_name("resonant"), *map(str, arguments)], check=True, capture_output=True)
    return perf_counter() - start


def two_workers_against_one(folder: Path) -> Iterator[Row]:
    def timed(name: str, seeds: int, jobs: int) -> float:
        return seconds(*COMPARISON, "--seeds", seeds, "--jobs", jobs, "--out", folder / name)

    timed("compile", 1, 1)
    short, longer = timed("short", 1, 1), timed("longer", 4, 1)
    seeds = 1 + max(round((COMPARISON_SECONDS - short) * 3 / (longer - short)), 1)  # as many as fill the minute
    one, two = timed("one", seeds, 1), timed("two", seeds, 2)
    if (folder / "one/episodes.csv").read_bytes() != (folder / "two/episodes.csv").read_bytes():
        raise RuntimeError("one worker and two gave different results")
    yield Row(f"compare, {2 * seeds} runs, one worker", one, "s")
    yield Row(f"compare, {2 * seeds} runs, two workers", two, "s")
    yield Row("two workers against one", one / two, "x")


def reproductions(folder: Path) -> Iterator[Row]:
    for paper in ("adaptive-exploration", "kohonen-paths"):
        yield Row(f"reproduce {paper}", warm("reproduce", paper, "--out", folder / paper), "s")


def reports(folder: Path) -> Iterator[Row]:
    model, page = folder / "model.resonant", folder / "report.html"
    for agent, task, steps in REPORTS:
        getattr(resonant, agent)(task, seed=0).learn(steps).save(model)
        yield from report(f"{agent} on {task}", model, page)
    yield from report("the PI loop", Path(__file__).parents[1] / "examples/pi_loop.rules", page)


def report(name: str, policy: Path, page: Path) -> Iterator[Row]:
    """In CPU time, after a run that may compile kernels."""
    seconds("report", policy, "--out", page)
    before = sum(os.times()[2:4])
    seconds("report", policy, "--out", page)
    yield Row(f"report, {name}", sum(os.times()[2:4]) - before, "s")
    yield Row(f"report, {name}", page.stat().st_size / 1e6, "MB")


def warm(*arguments: object) -> float:
    """The second of two runs, as the first may compile kernels."""
    seconds(*arguments)
    return seconds(*arguments)


def measure() -> list[Row]:
    with TemporaryDirectory() as folder:
        return [row for part in (two_workers_against_one, reproductions, reports) for row in part(Path(folder))]


if __name__ == "__main__":
    for row in measure():
        print(f"{row.measure:<50}{row.value:>8.2f} {row.unit}")
