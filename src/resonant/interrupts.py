"""Holding signals back while something is half done."""

# The `signal` module turns every argument and result into an enum, which would cost more than a step of learning.
import _signal
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import current_thread, get_ident, main_thread
from typing import Any, NoReturn, Self


def _signals(*names: str) -> tuple[int, ...]:
    return tuple(getattr(signal, name).value for name in names if hasattr(signal, name))


_ENDINGS = _signals("SIGTERM", "SIGHUP")
_INTERRUPTIONS = _ENDINGS + _signals("SIGINT", "SIGBREAK", "SIGALRM", "SIGVTALRM", "SIGPROF", "SIGUSR1", "SIGUSR2")


class Terminated(SystemExit):
    """A signal has asked the process to end; unlike an environment that gives up by calling `sys.exit`."""


class Guard:
    """Within ``with guard``, a signal's handler waits from when `is_held` is set until `release`.

    Handlers raise wherever the program happens to be, as Ctrl-C does.
    """

    def __init__(self) -> None:
        self.is_held = False
        self._handlers: dict[int, Callable[..., Any]] = {}
        self._replaced: list[list[int]] = []  # by each `with` that is open
        self._waiting: list[tuple[int, Any]] = []
        self._handler = self._defer

    def __enter__(self) -> Self:
        self._replaced.append(replaced := [])
        if get_ident() == main_thread().ident:  # no other thread runs handlers
            for number in _INTERRUPTIONS:
                if callable(handler := _signal.getsignal(number)) and handler is not self._handler:
                    self._handlers[number] = handler
                    replaced.append(number)
                    _signal.signal(number, self._handler)
        return self

    def __exit__(self, *_: object) -> None:
        for number in self._replaced.pop():
            if _signal.getsignal(number) is self._handler:
                _signal.signal(number, self._handlers[number])

    def release(self) -> None:
        self.is_held = False
        while self._waiting:
            self._defer(*self._waiting.pop())

    def _defer(self, number: int, frame: Any) -> None:
        if self.is_held:
            self._waiting.append((number, frame))
        else:
            self._handlers[number](number, frame)


@contextmanager
def uninterrupted() -> Iterator[None]:
    with Guard() as guard:
        guard.is_held = True
        try:
            yield
        finally:
            guard.release()


@contextmanager
def exiting_cleanly() -> Iterator[None]:
    """SIGTERM and SIGHUP raise `Terminated`, where they would otherwise end the process with nothing saved."""

    def leave(number: int, _: Any) -> NoReturn:
        raise Terminated(128 + number)  # the status that a shell gives for that signal

    is_main = current_thread() is main_thread()
    fatal = [number for number in _ENDINGS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, leave)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
