"""Lines of search that compete for the budget, each from a start of its own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from resonant.experience.runner import Episode
from resonant.search.budget import Budget
from resonant.synthesis.climbing import Candidate, Climb, Style, Workshop
from resonant.synthesis.draft import MOST_TERMS, Draft, varying
from resonant.synthesis.fitting import sizes_to_try
from resonant.synthesis.growing import with_exception
from resonant.synthesis.pruning import cut
from resonant.synthesis.shrinking import RECHECK, best_of, improved, ladder
from resonant.synthesis.survey import usual_reward

GENTLE = Style(sigma=0.4, careful=False)  # suits regulators, whose inputs go together
BOLD = Style(sigma=1.0, careful=False, ridge=0.1)  # suits gaits and switching, where actions are mostly at their bounds
EPISODES = 300  # that two searches from nothing need between them
REFINING, SHRINKING = 0.52, 0.65  # shares of the budget that is left
KEPT_BONUS = 0.05  # the share of a reward for staying alive that still counts, in case there is no other
RETUNING_SIGMAS = 0.02, 0.2  # the range within which later climbs take over the winner's step size
RESTARTS = 0.2, 0.5, 0.1, 1.0  # sigmas to try in turn on a deterministic task, whose return may be rough


class Arm(Protocol):
    kind: str
    refining: float  # the share of the remaining budget that it takes once it has won
    best: Candidate

    def advance(self, budget: Budget) -> None:
        """Search on, in competition with others."""

    def refine(self, budget: Budget) -> None:
        """Search on, having won."""

    def finished(self) -> Candidate:
        """Its best list, in a form that may be handed over."""

    def smaller(self, budget: Budget) -> Iterator[Candidate]:
        """Ever smaller lists."""


class FormulaArm:
    def __init__(self, workshop: Workshop, start: Candidate, style: Style) -> None:
        self._workshop, self.best, self._style = workshop, start, style
        self.refining = SHRINKING if workshop.arena.is_deterministic else REFINING  # there races cost next to nothing
        self.kind = "imitation" if style.careful else "direct"
        self._climb = Climb(workshop, start.draft, start.inputs, style) if start.draft and start.draft.freedom else None

    @property
    def length(self) -> float:
        """Of its recent episodes."""
        return self._climb.evolution.length if self._climb else 0.0

    def advance(self, budget: Budget) -> None:
        if self._climb is None:
            return
        if self.kind == "direct" and not self._climb.evolution.generations:  # nothing could be worse than its start
            self.best = self._climb.run(budget)
        else:
            climbed = self._climb.run(budget.part(1 - RECHECK / 2))
            self.best = best_of(self._workshop, [self.best, climbed], budget)[0]

    def refine(self, budget: Budget) -> None:
        """Go on as before; then with care and on the real return, while formulas narrow to their finished width."""
        workshop = self._workshop
        if self._climb is None:
            return
        evolution, is_deterministic = self._climb.evolution, workshop.arena.is_deterministic
        evolution.baseline = min(evolution.baseline, 0)  # a reward for surviving does no harm to survivors
        self.advance(budget.part(0.25 if is_deterministic else 0.8 if self._style.careful else 0.6))
        workshop.retuning = Style(float(np.clip(evolution.sigma, *RETUNING_SIGMAS)), baseline=evolution.baseline)
        if (widest := self._width) > 2 * MOST_TERMS:
            self.best = improved(workshop, self._narrowed((widest + MOST_TERMS) // 3), budget.part(0.4))
        self.best = self.finished()
        if len(self.best.policy) < workshop.max_rules:
            self.best = with_exception(workshop, self.best, budget.part(0.2))
        for sigma in RESTARTS if is_deterministic else ():
            self.best = improved(workshop, self.best, budget.part(0.35), sigma)
        self.best = improved(workshop, self.best, budget)

    def so_far(self) -> Candidate | None:
        """Where its search has got to, if it has begun, even in the middle of a run."""
        if self._climb is None or not self._climb.evolution.generations:
            return None
        self.best = self._climb.at(self._climb.evolution.numbers)
        return self.finished()

    def finished(self) -> Candidate:
        return self._narrowed(MOST_TERMS)

    def smaller(self, budget: Budget) -> Iterator[Candidate]:
        return ladder(self._workshop, self.finished(), budget.part(SHRINKING))

    @property
    def _width(self) -> int:
        return max(self.best.draft.widths, default=0) if self.best.draft else 0

    def _narrowed(self, width: int) -> Candidate:
        _, draft, inputs = self.best
        if draft is None or self._width <= width:
            return self.best
        return self._workshop.candidate(cut(draft, inputs, width=width), inputs)


def direct_arms(workshop: Workshop, seen: list[Episode], budget: Budget) -> list[FormulaArm]:
    """Searches from nothing, for one linear law or for one rule an action.

    Two traps await them. Where each step costs, ending the episode at once beats a poor controller; where each step
    pays, standing still does. So one of them is scored on what it earns beyond the usual reward of a step.
    """
    terms, actions, rng = workshop.terms, workshop.terms.task.actions, workshop.arena.rng
    if not (sizes := sizes_to_try(terms, workshop.max_rules)):
        return []
    inputs, baseline = workshop.sample(seen), usual_reward(seen)
    styles = [GENTLE, BOLD._replace(baseline=max(baseline, 0) * (1 - KEPT_BONUS))]
    if baseline < 0:
        styles = [GENTLE._replace(baseline=baseline), GENTLE]
    elif budget.left < EPISODES * np.mean([len(episode.rewards) for episode in seen]):
        styles = styles[1:]  # too few to tell two apart; and where even random play lasts, boldness is safe
    arms = []
    for style in styles:
        choices = rng.permutation(len(actions))[: sizes[-1]].tolist() if actions.is_enumerated else []
        draft = Draft.blank(terms, varying(terms, inputs), len(choices) or 1, choices)
        start = workshop.candidate(draft, inputs)._replace(draft=draft)  # with the rules that are idle so far
        arms.append(FormulaArm(workshop, start, style))
    return arms
