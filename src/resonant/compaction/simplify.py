"""Dropping idle rules and conditions, and rounding thresholds."""

from collections.abc import Callable, Iterator

import numpy as np

from resonant.compaction.bounds import Bounds
from resonant.compaction.draft import Draft
from resonant.compaction.grid import Grid

REACH = 0.06  # how far a threshold may move to a rounder number, as a share of its feature's cells
MOST_CHANGED = 0.03  # the share of decisions beyond which a change is no longer a matter of tidiness

Change = tuple[int, slice, bool]  # in this rule, set these cells to this


def simplified(
    draft: Draft, grid: Grid, cells: np.ndarray, allowed: np.ndarray, accept: Callable[[Draft], bool]
) -> Draft:
    """Offer each simplification to `accept`, beginning with those that change the fewest decisions in these states."""
    for changes in (_removals, _roundings, _removals):
        taken = draft.decide(cells, allowed)[1]
        offers = [
            (np.mean(draft.with_cells(*change).decide(cells, allowed)[1] != taken), change)
            for change in changes(draft, grid)
        ]
        for share, change in sorted(offers, key=lambda offer: offer[0]):
            simpler = draft.with_cells(*change)
            if share <= MOST_CHANGED and draft.boxes[change[0]].any() and simpler.key != draft.key and accept(simpler):
                draft = simpler
        draft = draft.trimmed(grid)
    while draft.size > 1 and draft.boxes[-2].all() and accept(shorter := draft.without(draft.size - 1)):
        draft = shorter  # a rule that has lost all its conditions is the new ELSE
    return draft


def _removals(draft: Draft, grid: Grid) -> Iterator[Change]:
    for rule in reversed(range(draft.size - 1)):
        yield rule, slice(None), False
    for rule, feature in np.argwhere(grid.constrained(draft.boxes) & ~grid.ordered):
        yield rule, grid.of(feature), True
    for rule, start, stop, is_low, cell in Bounds(grid, draft):
        yield rule, slice(start, cell) if is_low else slice(cell, stop), True


def _roundings(draft: Draft, grid: Grid) -> Iterator[Change]:
    for rule, start, stop, is_low, cell in Bounds(grid, draft):
        reach = int(REACH * (stop - start))
        nearest_first = sorted(
            range(max(start + 1, cell - reach), min(stop, cell + reach + 1)), key=lambda c: abs(c - cell)
        )
        if (rounder := max(nearest_first, key=grid.coarseness.__getitem__)) != cell:
            yield rule, slice(min(cell, rounder), max(cell, rounder)), (rounder < cell) == is_low
