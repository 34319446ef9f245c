"""Reading what users type, and wording what is wrong with it."""

import ast
import json
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any


def listing(items: Iterable[object], most: int = 12) -> str:
    """The items with commas between them, cut short where there are many."""
    words = [str(item) for item in items]
    return ", ".join(words if len(words) <= most else [*words[: most - 2], "...", words[-1]])


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else the choices."""
    folded = {choice.casefold(): choice for choice in known}
    nearest = get_close_matches(name.casefold()[:100], folded, n=1)
    return f"did you mean {folded[nearest[0]]}?" if nearest else f"choose from {listing(folded.values())}"


def whole_number(name: str, value: Any, least: int = 0) -> int:
    """The value as an int; 1e5 will do, but 0.5 and True will not."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def positive_number(name: str, value: Any) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not value > 0:  # type: ignore[operator]
        raise ValueError(f"{name} must be a number above 0, not {value!r}")
    return float(value)


def literal(text: str) -> Any:
    """The number, flag, list or mapping that a value typed as text stands for; anything else stays text."""
    text = text.strip()
    words = {"true": True, "false": False, "none": None}
    try:
        # Through JSON, so that whatever is accepted here can also be saved.
        return words[text.lower()] if text.lower() in words else json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text


def number_within(name: str, value: Any, low: float, high: float) -> float:
    if not isinstance(value, (float, Real)) or not low <= float(value) <= high:  # float first, as Real is slow to test
        raise ValueError(f"{name} must be a number from {low:g} to {high:.10g}, not {value!r}")
    return float(value)
