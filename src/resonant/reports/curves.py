"""Learning curves with confidence bands, and the one look that all our figures share.

Figures are made without pyplot, so nothing here touches a program's own plots or needs a screen.
"""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike

from resonant.storage.files import PathLike, write_atomically

# Okabe and Ito's colours, which stay apart for colour-blind readers, and two more.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#5b3fa8", "#d55e00", "#56b4e9", "#8c8c3a")
DASHES = ("-", "--", ":", "-.")
INK, MUTED, GRID = "#1c2733", "#5d6b7a", "#e3e8ee"
LONGEST_LABEL = 100

Band = Literal["confidence", "deviation"] | None


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (7.5, 4.2), **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `size` inches and its axes, row by row. Options, such as ``sharey=True``, go to `subplots`."""
    figure = Figure(size, dpi=120, layout="constrained", facecolor="white")
    panels = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(MUTED)
        axes.tick_params(colors=MUTED, labelsize=9)
        axes.grid(color=GRID, linewidth=0.8)
        axes.set_axisbelow(True)
    return figure, panels


def draw_curves(
    axes: Axes,
    x: ArrayLike,
    curves: Mapping[str, ArrayLike],
    *,
    band: Band = "confidence",
    title: str = "",
    xlabel: str = "",
    ylabel: str = "",
    legend: str | None = "best",
) -> None:
    """For each label, the mean of its runs (a row each, a column for each `x`; NaN for no value).

    The band is the mean's 95% confidence interval, or one standard deviation of the runs, cut off at the
    extremes of all the runs. The legend goes to one of Matplotlib's places, or "below" the figure.
    """
    lines, x = [], np.asarray(x)
    tables = [np.atleast_2d(np.asarray(runs, float)) for runs in curves.values()]
    values = np.concatenate([[], *(table[np.isfinite(table)] for table in tables)])
    limits = (values.min(), values.max()) if len(values) else (0, 0)
    for index, runs in enumerate(tables):
        mean, spread = mean_and_spread(runs, band)
        colour, dashes = COLOURS[index % len(COLOURS)], DASHES[index // len(COLOURS) % len(DASHES)]
        marker = "o" if np.isfinite(mean).sum() == 1 else ""
        lines += axes.plot(x, mean, color=colour, linestyle=dashes, linewidth=1.8, marker=marker)
        axes.fill_between(x, *np.clip([mean - spread, mean + spread], *limits), color=colour, alpha=0.18, linewidth=0)
    axes.set_title(title, loc="left", color=INK, fontsize=11, fontweight="bold")
    axes.set_xlabel(xlabel, color=MUTED)
    axes.set_ylabel(ylabel, color=MUTED)
    axes.margins(x=0.01)
    if x.max(initial=0) >= 10_000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if legend and lines:
        style: dict[str, Any] = {"handles": lines, "fontsize": 9, "edgecolor": "none", "labelcolor": INK}
        owner, place = (axes.figure, "outside lower left") if legend == "below" else (axes, legend)
        box = owner.legend(labels=[""] * len(lines), loc=place, **style)  # type: ignore[call-overload]
        for text, label in zip(box.get_texts(), curves, strict=True):  # Matplotlib may skip labels that start with _
            text.set_text(label if len(label) <= LONGEST_LABEL else f"{label[:30]}…{label[31 - LONGEST_LABEL :]}")
    _take_literally(axes)


def mean_and_spread(runs: ArrayLike, band: Band = "confidence") -> tuple[np.ndarray, np.ndarray]:
    """The mean over the first axis, leaving out NaN, and half the band's width (NaN with fewer than two runs)."""
    from scipy.special import stdtrit

    values = np.asarray(runs, float)
    count = np.isfinite(values).sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(values, axis=0) / count
        deviation = np.sqrt(np.nansum((values - mean) ** 2, axis=0) / np.where(count > 1, count - 1, np.nan))
        if band == "confidence":
            return mean, stdtrit(count - 1, 0.975) * deviation / np.sqrt(count)  # Student's t interval
    return mean, deviation if band else np.zeros_like(mean)


def block_means(values: ArrayLike, size: int) -> np.ndarray:
    """The mean of each `size` values in a row along the last axis; the last block may be shorter."""
    values = np.asarray(values, float)
    starts = np.arange(0, values.shape[-1], size)
    return np.add.reduceat(values, starts, axis=-1) / np.diff(starts, append=values.shape[-1])


def image_bytes(figure: Figure, kind: str = "png") -> bytes:
    _take_literally(figure)
    with io.BytesIO() as buffer, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in another script is drawn as boxes
        figure.savefig(buffer, format=kind, dpi="figure")
        return buffer.getvalue()


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write the figure whole or not at all, in the format that the path's ending names."""
    write_atomically(path, image_bytes(figure, Path(path).suffix[1:]))


def _take_literally(within: Figure | Axes) -> None:
    """Dollar signs in a user's names are not mathematics. Only the ticks of a logarithmic axis are."""
    for text in within.findobj(Text):
        if text.get_text() and not text.get_text().startswith(r"$\mathdefault"):
            text.set_parse_math(False)
            text.set_usetex(False)
