"""Our versions of Figures 3, 4 and 5 of Osana's paper, and one of a damaged actor."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Ellipse, Rectangle

from resonant.environments.maze_layout import BUILT_IN, load_layout
from resonant.experiments.kohonen_runs import DAMAGE, PUBLISHED, LearntArea, Outcome, Results
from resonant.networks.kohonen.areas import MAX_RADIUS, growth_order
from resonant.reports.curves import COLOURS, INK, MUTED, draw_curves, new_figure, save_figure

ACTIONS = ("left", "forward", "right")
WALL = "#8493a3"
AREA_WIDTH = 14  # in neurons, with its picture of the walls


def draw_figures(results: Results, out: Path) -> None:
    """Routes and areas are those of the published method's median run on each maze; the curves show every method."""
    typical = {maze: _median_run(results[PUBLISHED, maze]) for maze in BUILT_IN}

    figure, panels = new_figure(1, len(BUILT_IN), (11, 3.1))
    for axes, (maze, outcome) in zip(panels, typical.items(), strict=True):
        _draw_route(axes, maze, outcome)
    save_figure(figure, out / "figure-3-routes.png")

    figure, panels = new_figure(1, len(BUILT_IN), (12, 3.2), sharey=True)
    for axes, maze in zip(panels, BUILT_IN, strict=True):
        curves = {name: [run.lengths for run in runs] for (name, where), runs in results.items() if where == maze}
        episodes = 1 + np.arange(len(typical[maze].lengths))
        legend = "upper right" if axes is panels[0] else None
        draw_curves(axes, episodes, curves, title=maze, xlabel="episode", legend=legend)
        axes.axhline(load_layout(maze).shortest_path() or 0, color=INK, linewidth=0.8, linestyle=":")
    panels[0].set(ylabel="steps (dotted: shortest path)", ylim=(0, 200))
    save_figure(figure, out / "figure-4-steps.png")

    most = max(1, *(len(outcome.areas) for outcome in typical.values()))
    figure, panels = new_figure(len(BUILT_IN), 1, (1.45 * most, 7.5))
    for axes, (maze, outcome) in zip(panels, typical.items(), strict=True):
        for place, area in enumerate(outcome.areas):
            _draw_area(axes, place * AREA_WIDTH, area)
        _frame(axes, maze, xlim=(-1, most * AREA_WIDTH - 1), ylim=(-6.5, 3.3))
    save_figure(figure, out / "figure-5-areas.png")

    figure, (axes,) = new_figure()
    damaged = {maze: [run.damaged_lengths for run in results[PUBLISHED, maze]] for maze in BUILT_IN}
    title, xlabel = "A trained actor, as its neurons are destroyed", "neurons destroyed (%); at 100, play is random"
    draw_curves(axes, 100 * np.array(DAMAGE), damaged, title=title, xlabel=xlabel, ylabel="steps, by recall alone")
    axes.set_ylim(0, 200)
    save_figure(figure, out / "damage.png")


def _median_run(runs: list[Outcome]) -> Outcome:
    return sorted(runs, key=lambda run: len(run.route))[len(runs) // 2]


def _draw_route(axes: Axes, maze: str, outcome: Outcome) -> None:
    layout = load_layout(maze)
    axes.imshow([[cell == "#" for cell in row] for row in layout.rows], cmap=ListedColormap(["white", WALL]))
    for before, after in dict.fromkeys(zip(outcome.route, outcome.route[1:], strict=False)):
        if before != after:
            arrow = {"arrowstyle": "-|>", "color": COLOURS[0], "shrinkA": 4, "shrinkB": 4}
            axes.annotate("", after[::-1], before[::-1], arrowprops=arrow)
    for (row, column), letter in {layout.start: "S", **dict.fromkeys(layout.goals, "G")}.items():
        axes.text(column, row, letter, ha="center", va="center", color=COLOURS[5], fontweight="bold")
    _frame(axes, f"{maze}: {len(outcome.route) - 1} steps" if outcome.arrived else f"{maze}: lost")


def _draw_area(axes: Axes, left: float, area: LearntArea) -> None:
    """The three cells that the agent sees, walls filled, beside the area's neurons."""
    for wall, (x, y) in zip(area.walls, ((0, -1), (1.1, 0.1), (2.2, -1)), strict=True):
        axes.add_patch(Rectangle((left + x, y), 1.1, 1.1, facecolor=WALL if wall else "white", edgecolor=MUTED))
    axes.plot(left + 1.65, -0.5, "^", color=INK, markersize=4)
    centre, colour = left + 8, COLOURS[area.action]
    axes.add_patch(Ellipse((centre, 0), 2 * area.radius, 2 * area.radius - 2, color=colour, alpha=0.2))
    down, across = growth_order(MAX_RADIUS)[0][: area.neurons].T
    axes.plot(centre + across, down, "o", color=colour, markersize=3)
    text = f"{ACTIONS[area.action]}, {area.neurons} neurons\na = {area.radius:.2f}, b = {area.radius - 1:.2f}"
    axes.text(left + 6, -3.3, text, ha="center", va="top", fontsize=8, color=INK)


def _frame(axes: Axes, title: str, **limits: tuple[float, float]) -> None:
    axes.set(aspect="equal", anchor="NW", **limits)
    axes.set_title(title, loc="left", color=INK, fontsize=11, fontweight="bold")
    axes.set_axis_off()
