"""The path-finding task of Osana's paper: walk to the goal, seeing only the three neighbouring cells."""

import math
import os
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from resonant.environments.maze_layout import TURNS, Cell, load_layout
from resonant.environments.tiles import Tiles

# For reaching the goal, for any other move, and for walking into a wall.
REWARDS = {"steps": (-1.0, -1.0, -1.0), "paper": (3.0, 2.0, -1.0)}
REMEMBERED_STEPS = 50_000


class Maze(gymnasium.Env[np.ndarray, Any]):
    """A maze, by built-in name (bend, snake, spiral, tee, spurs) or from a text file.

    The agent starts facing north and sees whether there is a wall to its left, front and right. An action (left,
    forward, right) turns and then moves one cell; a blocked turn still turns. An episode ends at a goal, and is
    truncated after 200 steps, or 10 for each floor cell if that is more.

    The `steps` reward is -1 a step; the `paper` one is 3 at the goal, 2 for a move and -1 against a wall.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 6}  # noqa: RUF012

    def __init__(self, layout: str | os.PathLike[str] = "bend", reward: str = "steps", render_mode: str | None = None):
        if reward not in tuple(REWARDS):
            raise ValueError(f"reward must be 'steps' or 'paper', not {reward!r}")
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(f"render_mode must be 'ansi' or 'rgb_array', not {render_mode!r}")
        self.layout, self.render_mode = load_layout(layout), render_mode
        self.step_limit = max(200, 10 * len(self.layout.floor))
        self.observation_space = spaces.MultiBinary(len(TURNS))
        self.action_space = spaces.Discrete(len(TURNS))
        self.route: list[Cell] = []  # the agent's cell at the start of this episode and after each step
        self._heading = 0
        self._rewards = REWARDS[reward]
        self._first_walls = self._walls(self.layout.start, 0)
        self._known_steps: dict[tuple[Cell, int, int], tuple[Cell, int, np.ndarray, float, bool]] = {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.route, self._heading = [self.layout.start], 0
        return self._first_walls.copy(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self.route:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        if (choice := int(action)) != action or not 0 <= choice <= 2:
            raise ValueError(f"the action must be 0 (left), 1 (forward) or 2 (right), not {action!r}")
        step = self.route[-1], self._heading, choice
        cell, self._heading, walls, reward, arrived = self._known_steps.get(step) or self._work_out(*step)
        self.route.append(cell)
        return walls.copy(), reward, arrived, not arrived and len(self.route) > self.step_limit, {"is_success": arrived}

    def _work_out(self, cell: Cell, heading: int, action: int) -> tuple[Cell, int, np.ndarray, float, bool]:
        after, facing = self.layout.move(cell, heading, action)
        arrived = after in self.layout.goals
        reward = self._rewards[0 if arrived else 1 if after != cell else 2]
        outcome = after, facing, self._walls(after, facing), reward, arrived
        if len(self._known_steps) < REMEMBERED_STEPS:
            self._known_steps[cell, heading, action] = outcome
        return outcome

    def _walls(self, cell: Cell, heading: int) -> np.ndarray:
        return np.array([self.layout.move(cell, heading, turn)[0] == cell for turn in range(len(TURNS))], np.int8)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if not self.route:
            raise gymnasium.error.ResetNeeded("call reset() before render()")
        cells = np.array([list(row) for row in self.layout.rows])
        for visited in set(self.route) - self.layout.goals:
            cells[visited] = "o"
        if self.render_mode == "ansi":
            cells[self.route[-1]] = "↑→↓←"[self._heading]
            return "".join(" ".join(row) + "\n" for row in cells)
        tiles = Tiles(len(cells), len(cells[0]), max(2, 336 // max(cells.shape)))
        tiles.paint(cells == "#", np.ones_like(tiles.radius), (110, 130, 150))
        tiles.footprint(cells == "o")
        tiles.target(cells == "G")
        tiles.vehicle(self.route[-1], self._heading * math.pi / 2)
        return tiles.image()
