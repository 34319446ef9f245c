"""The search for boxes, as one arm of a design."""

from collections.abc import Iterator

import numpy as np

from resonant.experience.runner import Episode
from resonant.rules.columns import extend
from resonant.rules.rule_list import RuleList
from resonant.search.arena import steps_of
from resonant.search.budget import Budget
from resonant.synthesis import climbing
from resonant.synthesis.boxes.candidate import MOST_RULES, Candidate
from resonant.synthesis.boxes.evaluator import Evaluator
from resonant.synthesis.boxes.grid import Grid
from resonant.synthesis.boxes.imitation import DataSet
from resonant.synthesis.boxes.race import Incumbent, best_of
from resonant.synthesis.boxes.search import SAMPLE, dagger, refine, simplified
from resonant.synthesis.teacher import Teacher

IMITATE = 0.45  # of the first budget; the rest selects among the imitations
REMEMBERED = 0.03  # the incumbent's episodes, as a share of the whole budget: so it pays for some twenty whole races
SIMPLIFY = 0.15  # of the winner's budget


class BoxArm:
    kind = "boxes"
    refining = 0.85  # as it makes its smaller lists without playing

    def __init__(
        self, workshop: climbing.Workshop, limits: RuleList, teacher: Teacher, shown: list[Episode], budget: Budget
    ) -> None:
        """It starts from episodes that the teacher has played. `limits` has the LET and NEVER lines."""
        arena, task = workshop.arena, limits.task
        self._limits, self._teacher, self._max_rules = limits, teacher, min(workshop.max_rules, MOST_RULES)
        self._teachers_best = max(episode.total for episode in shown)
        states = extend(task, *steps_of(task, shown))
        masks = [task.actions.everything if mask is None else mask for episode in shown for mask in episode.masks]
        allowed, rows = limits.vetoes.restrict(states, np.array(masks)), arena.rng.permutation(len(states))[:SAMPLE]
        grid = Grid(task.variables, np.vstack([states, extend(task, *steps_of(task, workshop.random_play))]))
        self._evaluator = evaluator = Evaluator(arena, limits, grid)
        data, steps = DataSet.labelled(teacher, grid, states[rows], allowed[rows]), budget.left
        imitations = dagger(evaluator, teacher, data, self._max_rules, IMITATE * steps)
        start = best_of(imitations, evaluator, (1 - IMITATE) * steps)
        self._incumbent = Incumbent(start, evaluator, REMEMBERED * arena.limit.left)
        self.best = self._listed(start)

    def advance(self, budget: Budget) -> None:
        try:
            refine(self._evaluator, self._teacher, self._incumbent, self._max_rules, budget.left, self._teachers_best)
        finally:
            self.best = self._listed(self._incumbent.candidate)

    def refine(self, budget: Budget) -> None:
        steps, incumbent = budget.left, self._incumbent
        self.advance(budget.part(1 - SIMPLIFY))
        # More episodes, so that what is rarely needed is not taken for idle.
        incumbent.steps *= 4 if budget.left > steps / 2 else 2
        incumbent.renew(0)

        def concede(candidate: Candidate) -> bool:
            return bool(budget.left or incumbent.acts_as(candidate)) and incumbent.concede(candidate)

        grid = self._evaluator.grid
        self.best = self._listed(simplified(incumbent.candidate, grid, incumbent.cells, incumbent.allowed, concede))

    def finished(self) -> climbing.Candidate:
        return self.best

    def smaller(self, budget: Budget) -> Iterator[climbing.Candidate]:
        """Each without the rule whose loss changes the fewest decisions."""
        candidate, cells, allowed = self._incumbent.candidate, self._incumbent.cells, self._incumbent.allowed
        taken = candidate.decide(cells, allowed)[1]
        while candidate.size > max(len(self.best.policy) - 3, 2):
            shorter = map(candidate.without, range(candidate.size - 1))
            candidate = min(shorter, key=lambda each: np.count_nonzero(each.decide(cells, allowed)[1] != taken))
            yield self._listed(candidate)

    def _listed(self, candidate: Candidate) -> climbing.Candidate:
        rules = candidate.rules(self._evaluator.grid)
        return climbing.Candidate(RuleList(self._limits.task, rules, self._limits.vetoes.lines))
