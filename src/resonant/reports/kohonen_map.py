"""A picture of a Kohonen actor's map: each area in its action's colour, labelled with its state and action."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from resonant.reports.curves import COLOURS, GRID, INK, new_figure
from resonant.rules.printer import format_action, format_conditions

if TYPE_CHECKING:
    from resonant.agents.kohonen import KohonenActorCritic
    from resonant.agents.kohonen.agent import ActorMap

WIDTH = 8.5  # inches
MOST_LABELS = 24
CLOSE_UP_AREAS = 12
OVERVIEW_AREAS = 1500
LABEL_LINES, LABEL_WIDTH = 5, 40


def draw_map(agent: KohonenActorCritic) -> Figure:
    """The actor's map. A large one shows its most visited states with labels, beside an overview without them."""
    close = agent.actor_map(MOST_LABELS)
    total = close.total_areas
    whole = total <= MOST_LABELS
    if not whole:
        close = agent.actor_map(CLOSE_UP_AREAS)
    rows, columns = close.memory.owners.shape
    widths = [WIDTH] if whole else [WIDTH, WIDTH / 2]
    figure, panels = new_figure(1, len(widths), (sum(widths), WIDTH * rows / columns + 0.4), width_ratios=widths)
    _draw_neurons(panels[0], close)
    _label(panels[0], agent, close)
    if whole:
        _title(panels[0], f"The actor's map: {total} areas (neurons in brackets)" if total else "No area is learnt yet")
        return figure
    _title(panels[0], f"The most visited states: {len(close.pairs)} areas (neurons in brackets)")
    wide = agent.actor_map(OVERVIEW_AREAS)
    _draw_overview(panels[1], agent, wide)
    _title(panels[1], f"{'All' if len(wide.pairs) == total else f'{len(wide.pairs):,} of'} {total:,} areas")
    return figure


def _draw_neurons(axes: Axes, actor_map: ActorMap) -> None:
    owners = actor_map.memory.owners
    _discs(axes, np.argwhere(owners < 0), 0.3, 0.3, facecolors=GRID)
    _frame(axes, actor_map)
    if actor_map.pairs:
        colours = _colours(actor_map)
        _draw_ellipses(axes, actor_map, facecolors=colours * (1, 1, 1, 0.12), edgecolors=colours)
        for area, colour in zip(actor_map.pairs, colours, strict=True):  # destroyed neurons leave gaps
            _discs(axes, area.cells, 0.5, 0.5, facecolors=colour * (1, 1, 1, 0.7))


def _draw_ellipses(axes: Axes, actor_map: ActorMap, **look: Any) -> None:
    radii = np.array([area.radius for area in actor_map.pairs])
    centres = np.array([area.centre for area in actor_map.pairs])
    _discs(axes, centres, 2 * radii, np.maximum(0.8, 2 * radii - 2), **look)


def _label(axes: Axes, agent: KohonenActorCritic, actor_map: ActorMap) -> None:
    area_points = 7 * 72 * WIDTH / actor_map.memory.owners.shape[1]  # the room across one area
    for area, pair in actor_map.pairs.items():
        lines = [_clipped(format_conditions(agent.task, [each])) for each in pair.conditions] or ["anywhere"]
        if len(lines) > LABEL_LINES:
            lines[LABEL_LINES - 1 :] = [f"and {len(lines) - LABEL_LINES + 1} more"]
        lines.append(f"→ {_clipped(format_action(agent.task, pair.action))} ({pair.neurons})")
        axes.text(
            *area.centre[::-1],
            "\n".join(lines),
            fontsize=min(9, area_points / (0.55 * max(map(len, lines))), area_points / (2 * len(lines))),
            bbox={"facecolor": "white", "alpha": 0.75, "linewidth": 0, "boxstyle": "round,pad=0.2"},
            color=INK,
            ha="center",
            va="center",
            parse_math=False,
            usetex=False,
            in_layout=False,
        )


def _draw_overview(axes: Axes, agent: KohonenActorCritic, actor_map: ActorMap) -> None:
    _draw_ellipses(axes, actor_map, facecolors=_colours(actor_map))
    _frame(axes, actor_map)
    actions = sorted({pair.action for pair in actor_map.pairs.values()})
    if actions[-1] < len(COLOURS):  # beyond that, colours repeat and name no single action
        patches = [Patch(color=COLOURS[action]) for action in actions]
        legend = axes.legend(patches, [""] * len(actions), loc="upper left", bbox_to_anchor=(0, 0), ncols=2)
        legend.set_frame_on(False)
        for text, action in zip(legend.get_texts(), actions, strict=True):
            text.set(text=_clipped(format_action(agent.task, action)), parse_math=False, usetex=False, fontsize=9)


def _discs(axes: Axes, cells: np.ndarray, width: float | np.ndarray, height: float | np.ndarray, **look: Any) -> None:
    shapes = EllipseCollection(width, height, 0, units="xy", offsets=cells[:, ::-1], offset_transform=axes.transData)
    shapes.set(**look)
    axes.add_collection(shapes)


def _colours(actor_map: ActorMap) -> np.ndarray:
    return to_rgba_array(COLOURS)[[pair.action % len(COLOURS) for pair in actor_map.pairs.values()]]


def _frame(axes: Axes, actor_map: ActorMap) -> None:
    rows, columns = actor_map.memory.owners.shape
    axes.set(xlim=(-1, columns), ylim=(rows, -1), aspect="equal", anchor="N")
    axes.set_axis_off()


def _title(axes: Axes, text: str) -> None:
    axes.set_title(text, loc="left", color=INK, fontsize=11, fontweight="bold")


def _clipped(text: str) -> str:
    return text if len(text) <= LABEL_WIDTH else text[: LABEL_WIDTH - 1] + "…"
