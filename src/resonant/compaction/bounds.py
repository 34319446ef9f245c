"""A draft's thresholds, as things that can be moved."""

from collections.abc import Iterator

import numpy as np

from resonant.compaction.draft import Draft
from resonant.compaction.grid import Grid


class Bounds:
    """The closed ends of a draft's spans on ordered features, each as the first cell above it."""

    def __init__(self, grid: Grid, draft: Draft) -> None:
        self._draft = draft
        self.rules, below = np.nonzero(grid.edges(draft.boxes))
        self.cells = below + 1
        self.is_low = draft.boxes[self.rules, self.cells]
        self.starts, self.stops = grid.starts[grid.owners[below]], grid.starts[grid.owners[below] + 1]

    def __iter__(self) -> Iterator[tuple[int, int, int, bool, int]]:
        """Each bound's rule, the start and stop of its feature's cells, whether it is a low end, and its cell."""
        columns = self.rules, self.starts, self.stops, self.is_low, self.cells
        return zip(*(column.tolist() for column in columns), strict=True)

    def moved(self, cells: np.ndarray) -> Draft:
        """The draft with its bounds at these cells. One that passes the end of its feature is gone."""
        boxes, places = self._draft.boxes.copy(), np.clip(np.rint(cells), self.starts, self.stops).astype(int)
        for rule, start, stop, _, _ in self:
            boxes[rule, start:stop] = True
        for (rule, start, stop, is_low, _), place in zip(self, places.tolist(), strict=True):
            boxes[rule, slice(start, place) if is_low else slice(place, stop)] = False
        return Draft(boxes, self._draft.actions)
