"""Text and numbers, cut down to what a page can show."""

import numpy as np


def shortened(text: str, most: int) -> str:
    """The text with its middle left out if need be: a rule's end names its action."""
    if len(text) <= most:
        return text
    head, tail = text[: most * 2 // 3 - 3], text[-(most // 3) :]
    if " AND " in head and " AND " in tail:  # half a number would mislead
        return f"{head.rpartition(' AND ')[0]} … AND {tail.partition(' AND ')[2]}"
    return f"{head}…{tail}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value + 0.0:.4g}"


def rounded(values: np.ndarray | list[float]) -> list[float | None]:
    """For JSON, which has no NaN. Whole numbers stay exact, as they may stand for categories."""
    numbers = np.asarray(values, float).tolist()
    return [None if not np.isfinite(x) else int(x) if x % 1 == 0 else float(f"{x:.6g}") for x in numbers]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
