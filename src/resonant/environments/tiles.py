"""Pictures of grid worlds."""

from typing import Any

import numpy as np

Colour = tuple[int, int, int]


class Tiles:
    """A grid of square tiles to paint on. `x`, `y` and `radius` hold each pixel's offset from its tile's middle."""

    def __init__(self, rows: int, columns: int, cell: int) -> None:
        self.cell = cell
        self.y, self.x = np.meshgrid(*[(np.arange(cell) + 0.5) / cell - 0.5] * 2, indexing="ij")
        self.radius = np.hypot(self.x, self.y)
        self._tiles = np.empty((rows, columns, cell, cell, 3), np.uint8)
        self._tiles[:] = np.where((np.maximum(self.x, self.y) > 0.5 - 1 / cell)[..., None], (27, 58, 88), (19, 45, 72))

    def paint(self, where: Any, depth: np.ndarray, colour: Colour) -> None:
        """Paint the pixels that lie at a positive depth inside a shape, with a soft edge."""
        cover = np.clip(depth * self.cell + 0.5, 0, 1)[..., None]
        self._tiles[where] = self._tiles[where] * (1 - cover) + cover * colour

    def footprint(self, where: Any) -> None:
        self.paint(where, 0.13 - self.radius, (240, 200, 110))

    def target(self, where: Any) -> None:
        self.paint(where, np.maximum(0.06 - abs(self.radius - 0.35), 0.16 - self.radius), (95, 220, 150))

    def vehicle(self, where: Any, angle: float) -> None:
        """An arrowhead that points `angle` radians clockwise from north."""
        sine, cosine = np.sin(angle), np.cos(angle)
        ahead, aside = self.x * sine - self.y * cosine, abs(self.x * cosine + self.y * sine)
        self.paint(where, np.minimum(0.17 - 0.38 * ahead - 0.92 * aside, ahead + 0.2 + 0.5 * aside), (250, 250, 245))

    def image(self) -> np.ndarray:
        rows, columns = self._tiles.shape[:2]
        return self._tiles.transpose(0, 2, 1, 3, 4).reshape(rows * self.cell, columns * self.cell, 3)
