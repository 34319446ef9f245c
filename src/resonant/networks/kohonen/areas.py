"""The geometry of an area: which neurons an ellipse covers (Osana, equation 2).

An area has one size, its long radius a; its short radius is a - 1, as throughout the paper's Figure 5.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

MIN_RADIUS = 1.0  # below this the short radius would be negative, so the area is released
FIRST_RADIUS = 2.5  # Figure 5 has areas of 2.51, 2.53 and 2.56: a few steps of growth from here
MAX_RADIUS = 4.0  # the largest in Figure 5


def reach(radius: ArrayLike, down: ArrayLike, across: ArrayLike) -> NDArray[np.float64]:
    """Equation 2: the distance from an area's centre to its edge, in the direction of an offset.

    The slope m = down / across is multiplied out, and m^2 + 1 stands inside the root, where geometry puts it.
    """
    a, y, x = (np.asarray(value, dtype=np.float64) for value in (radius, down, across))
    b = a - 1
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(y == 0, a, a * b * np.sqrt((x**2 + y**2) / ((b * x) ** 2 + (a * y) ** 2)))


def offsets(extent: float) -> NDArray[np.int64]:
    """Every (down, across) of a square that reaches `extent` from its centre."""
    return np.argwhere(np.ones([2 * int(extent) + 1] * 2)) - int(extent)


def growth_order(max_radius: float) -> tuple[NDArray[np.int64], list[float]]:
    """The offsets of the largest area's neurons in the order in which they join it, and the radius at which each does.

    So an area of radius a is the first `bisect(radii, a)` offsets, boundary included.
    """
    cells = offsets(max_radius)
    distance = np.hypot(*cells.T)
    low, high = np.full(len(cells), MIN_RADIUS), np.full(len(cells), max_radius + 1.0)
    for _ in range(48):  # bisection, to about the precision of a float
        middle = (low + high) / 2
        covered = distance <= reach(middle, *cells.T)
        low, high = np.where(covered, low, middle), np.where(covered, middle, high)
    radii = high - 1e-9  # so that rounding never drops a neuron that lies on the boundary
    order = np.argsort(radii, kind="stable")[: np.count_nonzero(radii <= max_radius)]
    return cells[order], radii[order].tolist()


def keep_out(max_radius: float) -> NDArray[np.int64]:
    """The offsets from a centre at which equation 1 forbids another, both areas being as large as they can get."""
    cells = offsets(2 * max_radius)
    return cells[np.hypot(*cells.T) <= 2 * reach(max_radius, *cells.T) + 1e-9]
