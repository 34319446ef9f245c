"""Keeping what a search has found when the budget, Ctrl-C or a failing environment ends it."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from resonant.experience.runner import RAISED_BY_ENVIRONMENT
from resonant.search.budget import Exhausted

RAISED_IN_PLAY = "This was raised while an episode was being played."  # a note on such an exception


@dataclass
class Stop:
    cause: BaseException | None = None

    def __str__(self) -> str:
        if isinstance(self.cause, KeyboardInterrupt):
            return "the search was interrupted"
        return f"an episode failed ({type(self.cause).__name__}: {' '.join(str(self.cause).split())[:300]})"


@contextmanager
def stoppable(has_result: Callable[[], bool]) -> Iterator[Stop]:
    """With nothing to keep, or for a fault that is not the environment's, the exception goes on its way."""
    stop = Stop()
    try:
        yield stop
    except Exhausted:
        pass
    except (Exception, KeyboardInterrupt) as error:
        is_played = {RAISED_BY_ENVIRONMENT, RAISED_IN_PLAY} & set(getattr(error, "__notes__", ()))
        if not (has_result() and (is_played or isinstance(error, KeyboardInterrupt | BrokenExecutor))):
            raise
        stop.cause = error
        warnings.warn(f"{stop}; keeping the best list so far", RuntimeWarning, stacklevel=5)
