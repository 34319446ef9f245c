"""Fitting an ordered list to a teacher's choices, each mistake weighed by what the teacher thinks it costs."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from resonant.compiled import kernel
from resonant.synthesis.boxes.candidate import Candidate
from resonant.synthesis.boxes.grid import Grid

PRICE = 4e-4  # of a threshold, as a share of the cost of acting at random: none is added for a stray state or two
DISAGREEMENT = 0.05  # the least that a mistake costs, as a share of the mean, so that near ties still count


class Adviser(Protocol):
    """An agent, or a teacher that stands in for one."""

    def decide_many(self, states: np.ndarray, allowed: np.ndarray, /) -> np.ndarray: ...

    def action_values(self, states: np.ndarray, allowed: np.ndarray, /) -> np.ndarray: ...


class DataSet(NamedTuple):
    """States, with the cost of each action there: zero for the teacher's own choice."""

    cells: np.ndarray
    allowed: np.ndarray
    costs: np.ndarray

    @classmethod
    def labelled(cls, teacher: Adviser, grid: Grid, states: np.ndarray, allowed: np.ndarray) -> Self:
        rows, choices = np.arange(len(states)), teacher.decide_many(states, allowed)
        values = np.where(allowed, teacher.action_values(states, allowed), 0)
        gaps = np.maximum(values[rows, choices, None] - values, 0) * allowed
        costs = (gaps + DISAGREEMENT * (gaps.mean() or 1)) * allowed
        costs[rows, choices] = 0
        return cls(grid.cells(states), allowed, costs)

    def choice(self, row: int) -> int:
        return int(np.where(self.allowed[row], self.costs[row], np.inf).argmin())

    def losses(self, candidate: Candidate) -> tuple[np.ndarray, np.ndarray]:
        """The rule that fires in each state, and what its action costs."""
        fired, taken = candidate.decide(self.cells, self.allowed)
        return fired, self.costs.ravel()[np.arange(0, self.costs.size, self.costs.shape[1]) + taken]


@kernel
def best_cells(sums: np.ndarray, ordered: bool, price: float, chosen: np.ndarray) -> float:
    """Choose the cells of one feature with the greatest sum, less the price of their thresholds, and return that."""
    total, best, since, first, last = 0.0, -np.inf, 0, 0, len(sums)
    if not ordered:
        best = -price
        for value in sums:
            total, best = total + value, best + max(value, 0.0)
        for cell in range(len(sums)):
            chosen[cell] = sums[cell] > 0 or total >= best
        return max(best, total)
    for cell in range(len(sums)):  # Kadane's algorithm, where an end that is open costs nothing
        if total < -price:
            total, since = -price, cell
        total += sums[cell]
        closed = total - price * (cell + 1 < len(sums))
        if closed > best:
            best, first, last = closed, since, cell + 1
    for cell in range(len(sums)):
        chosen[cell] = first <= cell < last
    return best


@kernel
def shape_box(
    box: np.ndarray, cells: np.ndarray, gains: np.ndarray, starts: np.ndarray, ordered: np.ndarray, price: float
) -> None:
    """Coordinate ascent: change the box, the best feature at a time, to hold the states with the greatest gain."""
    chosen = box.copy()
    while True:
        sums = np.zeros(len(box))  # for each cell, the gain of its states that no other feature shuts out
        for row in range(len(cells)):
            misses = 0
            for feature in range(len(ordered)):
                misses += not box[cells[row, feature]]
            for feature in range(len(ordered) if misses < 2 else 0):
                sums[cells[row, feature]] += gains[row] * (misses + box[cells[row, feature]] == 1)
        most, winner = 1e-3 * price, -1  # anything less is rounding
        for feature in range(len(ordered)):
            start, stop = starts[feature], starts[feature + 1]
            now, bounds = 0.0, 0
            for cell in range(start, stop):
                now += sums[cell] * box[cell]
                bounds += cell > start and box[cell] != box[cell - 1]
            now -= price * (bounds if ordered[feature] else min(bounds, 1))
            better = best_cells(sums[start:stop], ordered[feature], price, chosen[start:stop]) - now
            if better > most:
                most, winner = better, feature
        if winner < 0:
            return
        for cell in range(starts[winner], starts[winner + 1]):
            box[cell] = chosen[cell]


class Imitator:
    """Local search over lists: take a rule out, put the best rule that can be found in, and keep it if it helps."""

    def __init__(self, grid: Grid, data: DataSet, max_rules: int, rng: np.random.Generator) -> None:
        self._grid, self._data, self._max_rules, self._rng = grid, data, max_rules, rng
        # Whoever allows many rules wants the small gains that the later ones bring.
        self._price = PRICE * (data.costs.mean(axis=1).sum() or 1) * min(1, 8 / max_rules)

    def start(self) -> Candidate:
        """ELSE alone, with an action that the teacher takes somewhere."""
        action = self._data.choice(int(self._rng.integers(len(self._data.cells))))
        return Candidate(np.ones((1, len(self._grid)), bool), np.array([action]))

    def fit(self, best: Candidate, moves: int | None = None) -> Candidate:
        """By default, each rule is revisited some twenty times."""
        least = self.loss(best)
        for _ in range(20 * (self._max_rules + 3) if moves is None else moves):
            if (loss := self.loss(other := self.move(best))) <= least:
                best, least = other, loss
        return best

    def loss(self, candidate: Candidate) -> float:
        thresholds = np.count_nonzero(self._grid.edges(candidate.boxes))
        sets = np.count_nonzero(self._grid.constrained(candidate.boxes) & ~self._grid.ordered)
        return self._data.losses(candidate)[1].sum() + self._price * (thresholds + sets + candidate.size)

    def move(self, candidate: Candidate) -> Candidate:
        """A random neighbour: with another ELSE, or with one rule added, replaced, dropped, reshaped or moved."""
        rng, count, has_room = self._rng, candidate.size - 1, candidate.size < self._max_rules
        kind, rule = rng.random(), int(rng.integers(max(count, 1)))
        if kind < 0.05 or self._max_rules == 1:  # seldom, as there are few to try; a rule may need to change with it
            other = candidate.with_action(count, int(rng.integers(self._data.costs.shape[1])))
            return self._add(other.without(rule)) if count else other
        if not count or kind < 0.6:
            return self._add(candidate if has_room else candidate.without(rule))
        rest, place = candidate.without(rule), rule if kind < 0.85 else int(rng.integers(count))
        box, action = candidate.boxes[rule].copy(), candidate.actions[rule]
        return rest if kind < 0.65 else self._shaped(rest, *self._data.losses(rest), place, box, action)

    def _add(self, candidate: Candidate) -> Candidate:
        """A new rule, grown around a state in which the list makes a costly mistake."""
        data, rng = self._data, self._rng
        fired, losses = data.losses(candidate)
        if not (running := losses.cumsum())[-1]:
            return candidate
        row = running.searchsorted(rng.random() * running[-1])
        box = self._grid.around(data.cells[row], rng.permutation(data.cells.shape[1])[: rng.integers(4)], rng)
        latest = min(fired[row], candidate.size - 1)
        place = int(
            rng.choice([latest, int(rng.integers(latest + 1))])
        )  # just ahead of the rule at fault, or anywhere above
        return self._shaped(candidate, fired, losses, place, box, data.choice(row))

    def _shaped(
        self, candidate: Candidate, fired: np.ndarray, losses: np.ndarray, place: int, box: np.ndarray, action: int
    ) -> Candidate:
        cells, allowed, costs = self._data
        gains = (losses - costs[:, action]) * ((fired >= place) & allowed[:, action])
        rows = np.flatnonzero(gains)
        shape_box(box, cells.take(rows, axis=0), gains[rows], self._grid.starts, self._grid.ordered, self._price)
        return candidate.inserted(place, box, action)
