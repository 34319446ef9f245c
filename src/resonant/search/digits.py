"""Numbers as short as their purpose allows."""

from math import floor, log10

ALL_DIGITS = 7  # as a constant may need, such as a threshold of 1013.25


def shortest(value: float, error: float, most_digits: int = ALL_DIGITS) -> float:
    """The number with the fewest digits that lies within the error of the value."""
    if abs(value) <= error:
        return 0.0
    top = floor(log10(abs(value)))
    options = [round(float(value), digits - 1 - top) for digits in range(1, most_digits + 1)]
    return next((each for each in options if abs(each - value) <= error), options[-1])
