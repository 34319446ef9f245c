"""Fitting an ordered list to an agent's choices, each mistake weighed by what the agent thinks it costs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from resonant.compaction.draft import Draft
from resonant.compaction.grid import Grid
from resonant.compiled import kernel
from resonant.rules.policy import Policy

MAX_SWEEPS = 12  # changes to one box in one go
PRICE = 4e-4  # of a bound, as a share of the cost of acting at random
DISAGREEMENT = 0.05  # the least that a mistake costs, as a share of the mean


class Lessons(NamedTuple):
    """States, with the cost of each action there: zero for the agent's own choice."""

    cells: np.ndarray
    allowed: np.ndarray
    costs: np.ndarray

    @classmethod
    def ask(cls, agent: Policy, grid: Grid, states: np.ndarray, allowed: np.ndarray) -> Lessons:
        rows, choices = np.arange(len(states)), agent.decide_many(states, allowed)
        values = np.where(allowed, agent.action_values(states, allowed), 0)
        gaps = np.maximum(values[rows, choices, None] - values, 0) * allowed
        costs = (gaps + DISAGREEMENT * (gaps.mean() or 1)) * allowed
        costs[rows, choices] = 0
        return cls(grid.cells(states), allowed, costs)

    @classmethod
    def joined(cls, many: list[Lessons]) -> Lessons:
        return cls(*map(np.concatenate, zip(*many, strict=True)))

    def sample(self, count: int, rng: np.random.Generator) -> Lessons:
        rows = rng.permutation(len(self.cells))[:count]
        return Lessons(*(array[rows] for array in self))

    def blind_to(self, features: np.ndarray, grid: Grid) -> Lessons:
        cells = self.cells.copy()
        cells[:, features] = grid.starts[features]
        return self._replace(cells=cells)

    def choice(self, row: int) -> int:
        return int(np.where(self.allowed[row], self.costs[row], np.inf).argmin())

    def losses(self, draft: Draft) -> tuple[np.ndarray, np.ndarray]:
        """The rule that fires in each state, and what its action costs."""
        fired, taken = draft.decide(self.cells, self.allowed)
        return fired, self.costs.ravel()[np.arange(0, self.costs.size, self.costs.shape[1]) + taken]


@kernel
def best_cells(sums: np.ndarray, start: int, stop: int, ordered: bool, price: float, chosen: np.ndarray) -> float:
    """Choose the cells of one feature with the greatest sum, less the price of their bounds, and return that."""
    total, best, first, last = 0.0, -np.inf, start, stop
    if not ordered:
        best = -price
        for cell in range(start, stop):
            total += sums[cell]
            best += max(sums[cell], 0.0)
        for cell in range(start, stop):
            chosen[cell] = sums[cell] > 0 or total >= best
        return max(best, total)
    since = start
    for cell in range(start, stop):  # Kadane's algorithm, where an end that is open costs nothing
        if total < -price:
            total, since = -price, cell
        total += sums[cell]
        closed = total - price * (cell + 1 < stop)
        if closed > best:
            best, first, last = closed, since, cell + 1
    for cell in range(start, stop):
        chosen[cell] = first <= cell < last
    return best


@kernel
def shape_box(
    box: np.ndarray, cells: np.ndarray, gains: np.ndarray, starts: np.ndarray, ordered: np.ndarray, price: float
) -> None:
    """Change the box, one feature at a time, to hold the states with the greatest total gain."""
    sums, chosen = np.empty(len(box)), np.empty(len(box), np.bool_)
    # The states that matter, how many features shut each out, and the sum of those features' indices.
    rows, misses, missed = (
        np.empty(len(cells), np.int64),
        np.empty(len(cells), np.int64),
        np.empty(len(cells), np.int64),
    )
    count = 0
    for row in range(len(cells)):
        rows[count] = row
        count += gains[row] != 0
    for at in range(count):
        outside = indices = 0
        for feature in range(len(ordered)):
            out = not box[cells[rows[at], feature]]
            outside, indices = outside + out, indices + out * feature
        misses[at], missed[at] = outside, indices
    for _ in range(MAX_SWEEPS):
        for cell in range(len(box)):
            sums[cell] = 0
        for at in range(count):
            row = rows[at]
            if misses[at] == 1:  # it would come in if this one feature let it
                sums[cells[row, missed[at]]] += gains[row]
            elif misses[at] == 0:
                for feature in range(len(ordered)):
                    sums[cells[row, feature]] += gains[row]
        most, winner = 1e-3 * price, -1
        for feature in range(len(ordered)):
            start, stop = starts[feature], starts[feature + 1]
            now, bounds = 0.0, 0
            for cell in range(start, stop):
                now += sums[cell] * box[cell]
                bounds += cell > start and box[cell] != box[cell - 1]
            now -= price * (bounds if ordered[feature] else min(bounds, 1))
            better = best_cells(sums, start, stop, ordered[feature], price, chosen) - now
            if better > most:
                most, winner = better, feature
        if winner < 0:
            return
        for at in range(count):
            cell = cells[rows[at], winner]
            change = int(box[cell]) - int(chosen[cell])
            misses[at], missed[at] = misses[at] + change, missed[at] + change * winner
        for cell in range(starts[winner], starts[winner + 1]):
            box[cell] = chosen[cell]


class Imitator:
    """Local search over lists: take a rule out, put the best rule that can be found in, and keep it if it helps."""

    def __init__(self, grid: Grid, lessons: Lessons, max_rules: int, rng: np.random.Generator) -> None:
        self._grid, self._lessons, self._max_rules, self._rng = grid, lessons, max_rules, rng
        self._price = PRICE * (lessons.costs.mean(axis=1).sum() or 1) * min(1, 8 / max_rules)

    def start(self) -> Draft:
        """ELSE alone, with an action that the agent takes somewhere."""
        row = int(self._rng.integers(len(self._lessons.cells)))
        return Draft.always(self._grid, self._lessons.choice(row))

    def fit(self, draft: Draft, moves: int) -> Draft:
        least = self.loss(draft)
        for _ in range(moves):
            if (loss := self.loss(other := self.move(draft))) <= least:
                draft, least = other, loss
        return draft

    def loss(self, draft: Draft) -> float:
        bounds = np.count_nonzero(self._grid.edges(draft.boxes))
        sets = np.count_nonzero(self._grid.constrained(draft.boxes) & ~self._grid.ordered)
        return self._lessons.losses(draft)[1].sum() + self._price * (bounds + sets + draft.size)

    def move(self, draft: Draft) -> Draft:
        """A random neighbour: with another ELSE, or with one rule added, replaced, dropped, reshaped or moved."""
        rng, count = self._rng, draft.size - 1
        kind, rule = rng.random(), int(rng.integers(max(count, 1)))
        if kind < 0.05 or self._max_rules == 1:
            other = draft.with_action(count, int(rng.integers(self._lessons.costs.shape[1])))
            return self._add(other.without(rule)) if count and rng.random() < 0.7 else other
        if not count or (draft.size < self._max_rules and kind < 0.6):
            return self._add(draft)
        if kind < 0.45:
            return self._add(draft.without(self._dispensable(draft) if kind < 0.3 else rule))
        if kind < 0.65:
            return draft.without(rule) if draft.size < self._max_rules else self._add(draft.without(rule))
        rest, place = draft.without(rule), rule if kind < 0.85 else int(rng.integers(count))
        return self._shaped(rest, *self._lessons.losses(rest), place, draft.boxes[rule].copy(), draft.actions[rule])

    def _dispensable(self, draft: Draft) -> int:
        """The less used of a few rules."""
        uses = np.bincount(draft.decide(*(array[:1000] for array in self._lessons[:2]))[0], minlength=draft.size)
        return min(self._rng.integers(draft.size - 1, size=3).tolist(), key=uses.__getitem__)

    def _add(self, draft: Draft) -> Draft:
        """A new rule, grown around a state in which the list makes a costly mistake."""
        grid, lessons, rng = self._grid, self._lessons, self._rng
        fired, losses = lessons.losses(draft)
        if not (running := losses.cumsum())[-1]:
            return draft
        row = running.searchsorted(rng.random() * running[-1])
        action = lessons.choice(row)
        box = np.ones(len(grid), bool)
        for feature in rng.permutation(len(grid.ordered))[: rng.integers(4)]:
            cell, cells = lessons.cells[row, feature], grid.of(feature)
            above, below = slice(cell + 1, cells.stop), slice(cells.start, cell)
            for side in [(above, below)[rng.integers(2)]] if grid.ordered[feature] else (above, below):
                box[side] = False
        latest = min(fired[row], draft.size - 1)
        place = latest if rng.random() < 0.4 else rng.integers(latest + 1)
        return self._shaped(draft, fired, losses, int(place), box, action)

    def _shaped(
        self, draft: Draft, fired: np.ndarray, losses: np.ndarray, place: int, box: np.ndarray, action: int
    ) -> Draft:
        cells, allowed, costs = self._lessons
        gains = (losses - costs[:, action]) * ((fired >= place) & allowed[:, action])
        shape_box(box, cells, gains, self._grid.starts, self._grid.ordered, self._price)
        return draft.inserted(place, box, action)
