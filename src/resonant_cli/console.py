"""Progress and notices, which go to stderr so that stdout holds only results."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from time import monotonic

from numba.core import event

SECONDS_PER_LOG_LINE = 5.0

Show = Callable[[float | None, str], None]  # the fraction done, if that is known, and what is going on


def notice(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress_bar(title: str, live: bool = True) -> Iterator[Show]:
    """A bar on a terminal, and a line every few seconds in a log."""
    if not (live and sys.stderr.isatty()):
        yield _log_lines(title)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    heading, status = (TextColumn(f"{{task.{part}}}", markup=False) for part in ("description", "fields[status]"))
    columns = heading, BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), status
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, transient=True) as bar:
        row = bar.add_task(title, total=None, status="")
        yield lambda done, text: bar.update(row, completed=done, total=None if done is None else 1, status=text)


def _log_lines(title: str) -> Show:
    due = monotonic()

    def show(fraction: float | None, text: str) -> None:
        nonlocal due
        if monotonic() >= due:
            notice(f"{title}: {'' if fraction is None else f'{fraction:.0%}, '}{text}")
            due = monotonic() + SECONDS_PER_LOG_LINE

    return show


class _CompileListener(event.Listener):
    announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.announced:
            self.announced = True
            notice("Compiling for this machine; later runs start at once.")

    def on_end(self, _: event.Event) -> None:
        pass


def compiling_announced() -> AbstractContextManager[None]:
    return event.install_listener("numba:compile", _CompileListener())
