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
    if len(text) <= most:
        return text
    head, tail = text[: most * 2 // 3 - 3], text[-(most // 3) :]
    if " AND " in head and " AND " in tail:  # half a number would mislead
        return f"{head.rpartition(' AND ')[0]} … AND {tail.partition(' AND ')[2]}"
    return f"{head}…{tail}"
