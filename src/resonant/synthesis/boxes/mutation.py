"""Small changes to the incumbent that are worth a race."""

import numpy as np

from resonant.synthesis.boxes.candidate import Candidate
from resonant.synthesis.boxes.imitation import Adviser, DataSet, Imitator
from resonant.synthesis.boxes.race import Incumbent

SAMPLE = 3000  # states that the teacher labels for each incumbent: asking it costs more than a step of most tasks


class Mutator:
    """Proposes changes to the incumbent as it is now. The teacher's opinion only sorts them; the return decides."""

    def __init__(self, incumbent: Incumbent, teacher: Adviser, max_rules: int, rng: np.random.Generator) -> None:
        self._candidate, self._grid, self._max_rules, self._rng = incumbent.candidate, incumbent.grid, max_rules, rng
        # Half of the attention goes to the episodes that went badly.
        shortfall = np.maximum(np.median(incumbent.totals) - incumbent.totals, 0)[incumbent.owners] ** 2
        chances = 1 / len(shortfall) + shortfall / (shortfall.sum() or 1)
        rows = rng.choice(len(chances), min(SAMPLE, len(chances)), p=chances / chances.sum())
        self._data = DataSet.labelled(teacher, self._grid, incumbent.states[rows], incumbent.allowed[rows])
        self._imitator = Imitator(self._grid, self._data, max_rules, rng)
        self._fired, self._losses = self._data.losses(self._candidate)
        self._episodes = incumbent.owners[rows]

    def propose(self) -> tuple[Candidate, int | None]:
        """A move towards the teacher, a shifted threshold or another decision; and the episode that it is to mend."""
        rng, kind = self._rng, self._rng.integers(3)
        if kind == 0:
            return self._imitator.fit(self._imitator.move(self._candidate), rng.choice([0, 0, 3, 10])), None
        if kind == 1 and (thresholds := self._grid.thresholds(self._candidate.boxes)):
            rule, cell, cells = thresholds[rng.integers(len(thresholds))]
            reach = 0.3 * (cells.stop - cells.start) * rng.random() ** 2  # mostly near, as the list is good already
            target = np.clip(cell + rng.choice([-1, 1]) * int(np.ceil(reach)), cells.start, cells.stop)
            return self._candidate.with_cells(*self._candidate.threshold_move(rule, cell, target)), None
        running = (self._losses + 0.3 * (self._losses.mean() or 1)).cumsum()  # mostly where the teacher would differ
        row = running.searchsorted(rng.random() * running[-1])
        tries = [self._redirected(row) for _ in range(rng.choice([1, 3, 8]))]
        return min(tries, key=self._imitator.loss), self._episodes[row]

    def _redirected(self, row: int) -> Candidate:
        """The state is shut out of its rule, let into another, or given a new one; each as often as the others."""
        candidate, grid, rng, cells = self._candidate, self._grid, self._rng, self._data.cells[row]
        last, kind, features = candidate.size - 1, rng.integers(3), rng.permutation(len(cells))
        rule, other = int(min(self._fired[row], last)), int(rng.integers(max(last, 1)))
        if kind == 0 and rule < last:
            span, near = grid.of(features[0]), grid.around(cells, features[:1], rng)
            return candidate.with_cells(rule, span, candidate.boxes[rule, span] & ~near[span])
        if kind == 1 and other < last:
            box = grid.stretched(candidate.boxes[other], cells)
            return candidate.without(other).inserted(min(other, rule), box, candidate.actions[other])
        action = self._data.choice(row) if self._losses[row] else int(rng.integers(self._data.costs.shape[1]))
        longer = candidate.inserted(rule, grid.around(cells, features[: rng.integers(1, 4)], rng), action)
        if longer.size <= self._max_rules:
            return longer
        return longer.without(other + (other >= rule)) if last else candidate.with_action(0, action)
