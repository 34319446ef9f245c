"""Small changes to the champion that are worth a race."""

import numpy as np

from resonant.compaction.bounds import Bounds
from resonant.compaction.draft import Draft
from resonant.compaction.grid import Grid
from resonant.compaction.imitation import Imitator, Lessons
from resonant.compaction.race import Champion
from resonant.rules.policy import Policy

LESSONS = 3000
REFIT, SHIFT = 0.4, 0.25  # the shares of these two kinds of edit; the rest redirect one decision


class Editor:
    """Proposes edits to the champion as it is now. The agent's opinion only sorts them; the return decides."""

    def __init__(self, champion: Champion, agent: Policy, grid: Grid, max_rules: int, rng: np.random.Generator) -> None:
        self._champion, self._grid, self._max_rules, self._rng = champion, grid, max_rules, rng
        self.draft, self._bounds = champion.draft, Bounds(grid, champion.draft)
        # Half of the attention goes to the episodes that went badly.
        shortfall = np.maximum(np.median(champion.totals) - champion.totals, 0)[champion.owners] ** 2
        chances = 1 / len(shortfall) + shortfall / (shortfall.sum() or 1)
        self._rows = rng.choice(len(chances), min(LESSONS, len(chances)), p=chances / chances.sum())
        self._lessons = Lessons.ask(agent, grid, champion.states[self._rows], champion.allowed[self._rows])
        self._losses = self._lessons.losses(self.draft)[1]
        self._imitator = Imitator(grid, self._lessons, max_rules, rng)
        self._uses = np.bincount(champion.fired, minlength=self.draft.size)[: self.draft.size - 1]

    def propose(self) -> tuple[Draft, int | None]:
        """An edited draft, and the episode that it was made for, if any."""
        rng, kind = self._rng, self._rng.random()
        if kind < REFIT:
            return self._imitator.fit(self._imitator.move(self.draft), rng.choice([0, 0, 3, 10])), None
        if kind < REFIT + SHIFT and len(self._bounds.cells):
            return self._shifted(), None
        lesson = self._doubtful()
        edits = [self._redirected(lesson) for _ in range(rng.choice([1, 3, 8]))]
        return min(edits, key=self._imitator.loss), int(self._champion.owners[self._rows[lesson]])

    def _shifted(self) -> Draft:
        bounds, rng = self._bounds, self._rng
        cells, which = bounds.cells.astype(float), rng.integers(len(bounds.cells))
        width = bounds.stops[which] - bounds.starts[which]
        cells[which] += rng.choice([-1, 1]) * np.ceil(width * 0.3 * rng.random() ** 2)
        return bounds.moved(cells)

    def _doubtful(self) -> int:
        """A state in which to act otherwise: mostly one where the agent would."""
        running = (self._losses + 0.3 * (self._losses.mean() or 1)).cumsum()
        return int(running.searchsorted(self._rng.random() * running[-1]))

    def _redirected(self, lesson: int) -> Draft:
        """The draft, changed so that the rule that fires in this state no longer does."""
        draft, rng = self.draft, self._rng
        cells, allowed, costs = (array[lesson] for array in self._lessons)
        row, last = self._rows[lesson], draft.size - 1
        rule, taken = min(self._champion.fired[row], last), self._champion.actions[row]
        others = np.flatnonzero(allowed & (np.arange(len(allowed)) != taken))
        if not len(others):
            return draft
        action = others[costs[others].argmin()] if rng.random() < 0.7 else rng.choice(others)
        feature, kind = int(rng.integers(len(cells))), rng.random()
        if kind < 0.25 and rule < last:  # shut the state out of its rule
            return draft.with_cells(rule, self._side(feature, cells[feature]), False)
        if kind < 0.55 and len(rivals := np.flatnonzero(draft.actions[:last] == action)):  # let another rule take it
            rival = rng.choice(rivals)
            box = self._widened(draft.boxes[rival], cells)
            return draft.without(rival).inserted(min(rival, rule), box, action)
        if kind < 0.62:
            return draft.with_action(rule, action)
        return self._with_new_rule(rule, cells, action)

    def _with_new_rule(self, rule: int, cells: np.ndarray, action: int) -> Draft:
        """A rule around the state goes in ahead of this one; in a full list, one that is little used makes room."""
        draft, grid, rng, last = self.draft, self._grid, self._rng, self.draft.size - 1
        box = draft.boxes[rule].copy() if rng.random() < 0.3 else np.ones(len(grid), bool)
        for feature in rng.permutation(len(cells))[: rng.integers(1, 4)]:
            kept = np.zeros(len(grid), bool)
            kept[self._side(feature, cells[feature])] = True
            box[grid.of(feature)] &= kept[grid.of(feature)]
        place = rule if rng.random() < 0.6 else int(rng.integers(rule + 1))
        draft = draft.inserted(place, box, action)
        if draft.size > self._max_rules and last:
            spare = min(rng.integers(last, size=1 + last // 3).tolist(), key=self._uses.__getitem__)
            return draft.without(spare + (spare >= place))
        return draft if draft.size <= self._max_rules else self.draft

    def _side(self, feature: int, cell: int) -> slice:
        """The cell, and on an ordered feature all those to one side of it."""
        cells = self._grid.of(feature)
        if not self._grid.ordered[feature]:
            return slice(cell, cell + 1)
        return slice(cells.start, cell + 1) if self._rng.random() < 0.5 else slice(cell, cells.stop)

    def _widened(self, box: np.ndarray, cells: np.ndarray) -> np.ndarray:
        box = box.copy()
        for feature in np.flatnonzero(~box[cells]).tolist():
            box[cells[feature]] = True
            if self._grid.ordered[feature]:
                inside = np.flatnonzero(span := box[self._grid.of(feature)])
                span[inside[0] : inside[-1]] = True
        return box
