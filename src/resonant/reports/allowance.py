"""Each part of a report gets a share of its time and size, so that no model or task can make it slow or large."""

from time import perf_counter


class Allowance:
    def __init__(self, seconds: float, size: float = float("inf")) -> None:
        self._seconds, self._size = seconds, size
        self._start, self._written = perf_counter(), 0

    def spend(self, size: int) -> None:
        self._written += size

    @property
    def used(self) -> float:
        """The share that has gone, of the time or of the bytes, whichever is larger."""
        return max((perf_counter() - self._start) / self._seconds, self._written / self._size)


def shortened(text: str, most: int) -> str:
    """The text with its middle left out if need be: a rule's end names its action."""
    tail = most // 3
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"
