"""Moving all of a draft's thresholds at once, up the slope of the real return."""

from collections.abc import Iterator

import numpy as np

from resonant.compaction.arena import Arena
from resonant.compaction.draft import Draft
from resonant.compaction.grid import Grid

SPREAD = 0.05  # of the trial moves, as a share of a feature's cells
RATE = 0.12
LAST_SPREAD = 0.5


class Bounds:
    """The closed ends of a draft's spans on ordered features, each as the first cell above it."""

    def __init__(self, grid: Grid, draft: Draft) -> None:
        self._draft = draft
        features = np.repeat(np.arange(len(grid.ordered)), np.diff(grid.starts))
        inner = (features[1:] == features[:-1]) & grid.ordered[features[1:]]
        self.rules, below = np.nonzero((draft.boxes[:, 1:] != draft.boxes[:, :-1]) & inner)
        self.cells = below + 1
        self.is_low = draft.boxes[self.rules, self.cells]
        self.starts, self.stops = grid.starts[features[below]], grid.starts[features[below] + 1]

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


def tuned(draft: Draft, arena: Arena, grid: Grid, steps: float, rng: np.random.Generator) -> Draft:
    """An evolution strategy: a random move and its mirror image play one seed, and the better draws the bounds on."""
    bounds, start = Bounds(grid, draft), arena.spent
    if not len(bounds.cells):
        return draft
    centre, typical, recent = bounds.cells.astype(float), 0.0, []
    while (done := (arena.spent - start) / steps) < 1:
        spread = SPREAD * (1 - (1 - LAST_SPREAD) * done) * (bounds.stops - bounds.starts)
        move, seed = spread * rng.standard_normal(len(centre)), arena.new_seed()
        forth, back = (arena.play(grid, bounds.moved(centre + way), seed).total for way in (move, -move))
        typical += (abs(forth - back) - typical) / min(len(recent) + 1, 30)
        if forth != back:
            centre += RATE * (1 - 0.7 * done) * np.clip((forth - back) / typical, -2, 2) * move
        centre = np.clip(centre, bounds.starts, bounds.stops)
        recent.append(centre.copy())
    return bounds.moved(np.mean(recent[-max(1, len(recent) // 5) :], axis=0))
