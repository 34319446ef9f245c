"""The commands that make many runs: compare and reproduce."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import resonant
from resonant_cli.console import progress_bar
from resonant_cli.inputs import named_source


def compare(arguments: Namespace) -> int:
    source = named_source(arguments)
    options = {name: getattr(arguments, name) for name in ("out", "seeds", "steps", "episodes", "jobs", "scheduler")}
    with _counting_runs("Comparing") as progress:
        comparison = resonant.compare(source.id, arguments.agent, env_args=source.args, progress=progress, **options)
    print(comparison)
    return 1 if comparison.failures else 0


def reproduce(arguments: Namespace) -> None:
    from resonant.experiments.claims import format_claims

    paper = import_module(f"resonant.experiments.{arguments.paper.replace('-', '_')}")
    with _counting_runs("Reproducing") as progress:
        claims = paper.reproduce(Path(arguments.out), arguments.jobs, progress)
    print(f"{format_claims(claims)}\n\nThe figures are in {arguments.out}")


@contextmanager
def _counting_runs(title: str) -> Iterator[Callable[[int, int], None]]:
    with progress_bar(title) as show:
        yield lambda done, total: show(done / total, f"{done} of {total} runs")
