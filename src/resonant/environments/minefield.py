"""The minefield navigation task of Subagdja's paper: reach a target, guided by five sonars and its bearing."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from resonant.compiled import Pinned, kernel
from resonant.environments.tiles import Tiles

FREE, MINE, EDGE = 0, 1, 2
MAX_SIZE = 1000
ACTIONS = 5
# Headings run clockwise from north; rows grow southwards.
ROW_STEP = (-1, -1, 0, 1, 1, 1, 0, -1)
COLUMN_STEP = (0, 1, 1, 1, 0, -1, -1, -1)
COMPASS = (7, 0, 1, 6, 0, 2, 5, 4, 3)  # the heading for each pair of signs of the row and column offsets
ROW, COLUMN, HEADING, TARGET_ROW, TARGET_COLUMN = range(5)  # the entries of a pose
STAY = -1
_SONAR, _MASK = np.zeros(ACTIONS, np.float32), np.zeros(ACTIONS, np.int8)  # copying is the quickest way to new arrays

Observation = dict[str, Any]


@kernel
def _compass(pose: np.ndarray) -> int:
    down, across = pose[TARGET_ROW] - pose[ROW], pose[TARGET_COLUMN] - pose[COLUMN]
    return COMPASS[3 * np.sign(down) + np.sign(across) + 4]


@Pinned
@kernel(_nrt=False, nogil=False)
def _scatter(field: np.ndarray, pose: np.ndarray, cells: np.ndarray, draws: np.ndarray) -> None:
    """Shuffle the cells as far as there are draws: the vehicle gets the first, the target the next, mines the rest."""
    size = len(field) - 2
    for row in range(size):
        for column in range(size):
            field[1 + row, 1 + column], cells[row * size + column] = FREE, row * size + column
    for i in range(len(draws)):
        other = i + int(draws[i] * (len(cells) - i))
        cells[i], cells[other] = cells[other], cells[i]
        if i >= 2:
            field[1 + cells[i] // size, 1 + cells[i] % size] = MINE
    pose[ROW], pose[COLUMN] = 1 + cells[0] // size, 1 + cells[0] % size
    pose[TARGET_ROW], pose[TARGET_COLUMN] = 1 + cells[1] // size, 1 + cells[1] % size
    heading = _compass(pose)
    if heading % 2:  # a diagonal snaps to north or south
        heading = 0 if ROW_STEP[heading] < 0 else 4
    pose[HEADING] = heading


@Pinned
@kernel(_nrt=False, nogil=False)
def _advance(
    field: np.ndarray, pose: np.ndarray, action: int, sonar: np.ndarray, mask: np.ndarray
) -> tuple[int, int, bool]:
    """Turn, move and fill sonar and mask. Return the target's bearing and distance, and whether a mine was hit."""
    row, column, heading = pose[ROW], pose[COLUMN], pose[HEADING]
    if action != STAY:
        heading = (heading + action - 2) % 8
        if field[row + ROW_STEP[heading], column + COLUMN_STEP[heading]] != EDGE:
            row, column = row + ROW_STEP[heading], column + COLUMN_STEP[heading]
        pose[ROW], pose[COLUMN], pose[HEADING] = row, column, heading
    cornered = True
    for move in range(ACTIONS):
        down, across = ROW_STEP[(heading + move - 2) % 8], COLUMN_STEP[(heading + move - 2) % 8]
        reach = 1
        while field[row + reach * down, column + reach * across] == FREE:
            reach += 1
        sonar[move] = 1 / reach
        mask[move] = field[row + down, column + across] != EDGE
        cornered = cornered and not mask[move]
    if cornered:  # facing into a corner, the only way out is to turn on the spot
        for move in range(ACTIONS):
            mask[move] = 1
    distance = max(abs(pose[TARGET_ROW] - row), abs(pose[TARGET_COLUMN] - column))
    return (_compass(pose) - heading) % 8 if distance else 0, distance, field[row, column] == MINE


class Minefield(gymnasium.Env[Observation, Any]):
    """A square field with a start, a target and mines on new random cells in every episode.

    An action (left, forward_left, forward, forward_right, right) turns by a multiple of 45 degrees and moves one
    cell; a move off the field, which `info["action_mask"]` rules out, only turns. Each sonar reads
    1 / (1 + free cells) along one of the five moves, and the bearing counts eighths of a turn clockwise from ahead.
    An episode ends at the target or on a mine, and is truncated after 30 steps (2 * (size - 1) on a larger field).

    The `delayed` reward is 1 at the target; the `immediate` one pays 1 / (1 + distance to it) for every safe step.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 6}  # noqa: RUF012

    def __init__(self, size: int = 16, mines: int = 10, reward: str = "delayed", render_mode: str | None = None):
        if not isinstance(size, int | np.integer) or not 2 <= size <= MAX_SIZE:
            raise ValueError(f"size must be a whole number from 2 to {MAX_SIZE}, not {size!r}")
        if not isinstance(mines, int | np.integer) or not 0 <= mines <= size * size - 2:
            raise ValueError(f"mines must be a whole number from 0 to {size * size - 2} at size {size}, not {mines!r}")
        if reward not in ("delayed", "immediate"):
            raise ValueError(f"reward must be 'delayed' or 'immediate', not {reward!r}")
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(f"render_mode must be 'ansi' or 'rgb_array', not {render_mode!r}")
        self.size, self.mines, self.render_mode = int(size), int(mines), render_mode
        self.step_limit = max(30, 2 * (self.size - 1))
        self.observation_space = spaces.Dict(bearing=spaces.Discrete(8), sonar=spaces.Box(0, 1, (ACTIONS,), np.float32))
        self.action_space = spaces.Discrete(ACTIONS)
        self._immediate = reward == "immediate"
        self._field = np.full((self.size + 2, self.size + 2), EDGE, np.int8)  # the border stops every sonar
        self._pose = np.zeros(5, np.int64)
        self._cells = np.zeros(self.size**2, np.int32)
        self._trail: list[list[int]] = []
        self._steps = -1

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        _scatter.call(self._field, self._pose, self._cells, self.np_random.random(self.mines + 2))
        self._steps, self._trail = 0, []
        sonar, mask = _SONAR.copy(), _MASK.copy()
        bearing, _, _ = _advance.call(self._field, self._pose, STAY, sonar, mask)
        return {"bearing": bearing, "sonar": sonar}, {"action_mask": mask}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._steps < 0:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        if (choice := int(action)) != action or not 0 <= choice < ACTIONS:
            raise ValueError(f"the action must be a whole number from 0 to {ACTIONS - 1}, not {action!r}")
        if self.render_mode:
            self._trail.append(self._pose[:2].tolist())
        sonar, mask = _SONAR.copy(), _MASK.copy()
        bearing, distance, exploded = _advance.call(self._field, self._pose, choice, sonar, mask)
        self._steps += 1
        arrived = distance == 0
        reward = 1 / (1 + distance) if arrived or (self._immediate and not exploded) else 0.0
        terminated = arrived or exploded
        truncated = not terminated and self._steps >= self.step_limit
        info = {"action_mask": mask, "is_success": arrived}
        return {"bearing": bearing, "sonar": sonar}, reward, terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self._steps < 0:
            raise gymnasium.error.ResetNeeded("call reset() before render()")
        return self._text() if self.render_mode == "ansi" else self._picture()

    def _text(self) -> str:
        row, column, heading, target_row, target_column = self._pose
        cells = np.where(self._field == MINE, "*", ".")
        for visited in self._trail:
            cells[tuple(visited)] = "o"
        cells[target_row, target_column] = "T"
        cells[row, column] = "X" if self._field[row, column] == MINE else "↑↗→↘↓↙←↖"[heading]
        return "".join(" ".join(line) + "\n" for line in cells[1:-1, 1:-1])

    def _picture(self) -> np.ndarray:
        row, column, heading, target_row, target_column = self._pose
        tiles = Tiles(self.size, self.size, cell=max(2, 448 // self.size))
        angle = np.arctan2(tiles.y, tiles.x)
        for turn in range(-2, 3):  # the sonar beams
            down, across = ROW_STEP[(heading + turn) % 8], COLUMN_STEP[(heading + turn) % 8]
            reach = 1
            while self._field[row + reach * down, column + reach * across] == FREE:
                tiles.paint((row + reach * down - 1, column + reach * across - 1), 0.06 - tiles.radius, (70, 130, 170))
                reach += 1
        for visited_row, visited_column in self._trail:
            tiles.footprint((visited_row - 1, visited_column - 1))
        tiles.paint(self._field[1:-1, 1:-1] == MINE, 0.24 + 0.14 * np.cos(4 * angle) ** 8 - tiles.radius, (235, 95, 85))
        tiles.target((target_row - 1, target_column - 1))
        if self._field[row, column] == MINE:
            tiles.paint((row - 1, column - 1), 0.4 + 0.1 * np.cos(9 * angle) - tiles.radius, (255, 170, 50))
        tiles.vehicle((row - 1, column - 1), heading * np.pi / 4)
        return tiles.image()
