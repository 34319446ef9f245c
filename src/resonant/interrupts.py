"""Holding signals back while something is half done."""

# The `signal` module turns every argument and result into an enum, which would cost more than a step of learning.
import _signal
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import get_ident, main_thread
from typing import Any, NoReturn, Self


def _signals(*names: str) -> tuple[int, ...]:
    return tuple(getattr(signal, name).value for name in names if hasattr(signal, name))


_ENDINGS = _signals("SIGTERM", "SIGHUP")
_INTERRUPTIONS = _ENDINGS + _signals("SIGINT", "SIGBREAK", "SIGALRM", "SIGVTALRM", "SIGPROF", "SIGUSR1", "SIGUSR2")


def _is_main_thread() -> bool:
    """No other thread runs handlers, or may set them."""
    return get_ident() == main_thread().ident


class Terminated(SystemExit):
    """A signal has asked the process to end; unlike an environment that gives up by calling `sys.exit`."""


class Guard:
    """Within ``with guard``, a signal's handler waits from when `is_held` is set until `release`.

    Handlers raise wherever the program happens to be, as Ctrl-C does.
    """

    def __init__(self) -> None:
        self.is_held = False
        self._depth = 0  # of the `with` statements that are open; the outermost replaces the handlers
        self._handlers: dict[int, Callable[..., Any]] = {}
        self._waiting: list[tuple[int, Any]] = []
        self._handler = self._defer

    def __enter__(self) -> Self:
        self._depth += 1
        try:
            if self._depth == 1 and _is_main_thread():
                for number in _INTERRUPTIONS:
                    if callable(handler := _signal.getsignal(number)) and handler is not self._handler:
                        self._handlers[number] = handler
                        _signal.signal(number, self._handler)
        except BaseException:  # from a handler; `with` does not exit what it has not entered
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        try:
            self._restore()
        except BaseException:  # from a handler that was back in place before the others
            self._restore()
            raise
        if self._waiting and not self.is_held:
            self.release()

    def release(self) -> None:
        self.is_held = False
        while self._waiting:
            number, frame = self._waiting.pop()
            self._handlers[number](number, frame)

    def _restore(self) -> None:
        for number in () if self._depth else self._handlers:
            if _signal.getsignal(number) is self._handler:
                _signal.signal(number, self._handlers[number])

    def _defer(self, number: int, frame: Any) -> None:
        # A handler can run as `__exit__` begins, where no `try` could yet catch what it raises.
        if self.is_held or (frame and frame.f_code is Guard.__exit__.__code__):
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

    fatal = [number for number in _ENDINGS if _is_main_thread() and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, leave)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
