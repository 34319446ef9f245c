"""Maze layouts: the five built-in ones, and the reader of text files."""

from __future__ import annotations

import os
import statistics
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from resonant.storage.files import read_text

MAX_SIDE = 500
MAX_BYTES = 2_000_000

BUILT_IN = {
    "bend": "####### ###..G# ###.### #...### #.##### #S##### #######",
    "snake": "####### #....G# #.##### #.....# #####.# #.....# #S##### #######",
    "spiral": "####### #.....# #.###.# #.#G#.# #.#...# #S##### #######",
    "tee": "######## #G...### ###.#### ###....# #####.## #####S## ########",
    "spurs": "####### #....G# #.##.## #...### #.##### #....## ##.#.## ####S## #######",
}

Cell = tuple[int, int]  # row, column
HEADINGS = ((-1, 0), (0, 1), (1, 0), (0, -1))  # north, east, south, west
TURNS = (-1, 0, 1)  # left, forward, right


@dataclass(frozen=True)
class Layout:
    """A maze whose goal can be reached. Everything outside `floor` is wall, beyond the edges too."""

    rows: tuple[str, ...]
    floor: frozenset[Cell]
    start: Cell
    goals: frozenset[Cell]

    def move(self, cell: Cell, heading: int, action: int) -> tuple[Cell, int]:
        """Turn, then step ahead unless a wall is there."""
        heading = (heading + TURNS[action]) % 4
        down, across = HEADINGS[heading]
        ahead = (cell[0] + down, cell[1] + across)
        return (ahead if ahead in self.floor else cell), heading

    def shortest_path(self) -> int | None:
        """The fewest steps from the start, facing north, to a goal."""
        steps = {(self.start, 0): 0}
        queue = deque(steps)
        while queue:
            pose = queue.popleft()
            if pose[0] in self.goals:
                return steps[pose]
            for action in range(len(TURNS)):
                if (after := self.move(*pose, action)) not in steps:
                    steps[after] = steps[pose] + 1
                    queue.append(after)
        return None


def load_layout(layout: str | os.PathLike[str]) -> Layout:
    """A built-in maze by name, or the maze in a text file."""
    if not isinstance(layout, str | os.PathLike):
        raise ValueError(f"layout must be one of {', '.join(BUILT_IN)} or a text file's path, not {layout!r}")
    if isinstance(layout, str) and (rows := BUILT_IN.get(layout.lower())):
        return parse_layout(rows.replace(" ", "\n"), layout)
    if not Path(layout).exists():
        raise FileNotFoundError(f"no maze file {str(layout)!r}: give a file's path or one of {', '.join(BUILT_IN)}")
    return parse_layout(read_text(layout, MAX_BYTES), str(layout))


def parse_layout(text: str, source: str = "maze") -> Layout:
    """Read rows of `#` (wall), `.` (floor), `S` (start) and `G` (goal); errors name `source` and the line."""
    numbers, rows = _read_rows(text, source)

    def find(symbols: str) -> list[Cell]:
        return [(r, c) for r, row in enumerate(rows) for c, symbol in enumerate(row) if symbol in symbols]

    starts, goals = find("S"), find("G")
    for cells, name, symbol in ((starts, "start", "S"), (goals, "goal", "G")):
        if not cells:
            raise ValueError(f"{source}, lines {numbers[0]}-{numbers[-1]}: no {name}; mark one cell with {symbol}")
    if len(starts) > 1:
        first, second = (numbers[r] for r, _ in starts[:2])
        raise ValueError(f"{source}, line {second}: a second start (the first is on line {first}); keep one S")
    layout = Layout(tuple(rows), frozenset(find(".SG")), starts[0], frozenset(goals))
    if layout.shortest_path() is None:
        raise ValueError(
            f"{source}, line {numbers[goals[0][0]]}: the goal cannot be reached from the start on line "
            f"{numbers[starts[0][0]]}; open a path of '.' cells, with no diagonal steps"
        )
    return layout


def _read_rows(text: str, source: str) -> tuple[list[int], list[str]]:
    """The line numbers and the cells of a rectangle of known symbols."""
    lines = {number: line.strip() for number, line in enumerate(text.splitlines(), 1) if line.strip()}
    if not lines:
        raise ValueError(f"{source}, line 1: the file is empty; draw the maze with # . S and G")
    rows = ["".join(line.split()).upper() for line in lines.values()]
    if "." not in text and len(set(map(len, rows))) > 1:  # no other floor, and not just spacing between cells
        rows = ["".join("." if symbol.isspace() else symbol for symbol in line).upper() for line in lines.values()]
    if max(len(rows), *map(len, rows)) > MAX_SIDE:
        raise ValueError(f"{source}: too large; a maze has at most {MAX_SIDE} rows of {MAX_SIDE} cells")
    for number, line in lines.items():
        if strange := [symbol for symbol in line if symbol not in "#.SGsg" and not symbol.isspace()]:
            raise ValueError(
                f"{source}, line {number}: {strange[0]!r} is not a cell; use # (wall), . (floor), S (start), G (goal)"
            )
    width = statistics.mode(map(len, rows))
    for number, row in zip(lines, rows, strict=True):
        if len(row) != width:
            raise ValueError(
                f"{source}, line {number}: {len(row)} cells where other rows have {width}; make all rows equally long"
            )
    return list(lines), rows
