"""Lines of search that compete for the budget, each from a start of its own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from resonant.experience.runner import STEP_CAP, Episode
from resonant.search.budget import Budget
from resonant.synthesis.climbing import Candidate, Climb, Style, Workshop
from resonant.synthesis.draft import MOST_TERMS, Draft, varying
from resonant.synthesis.fitting import sizes_to_try
from resonant.synthesis.growing import with_exception
from resonant.synthesis.pruning import cut
from resonant.synthesis.shrinking import RECHECK, best_of, improved, ladder
from resonant.synthesis.survey import usual_reward

GENTLE = Style(sigma=0.4, careful=False)  # suits regulators, whose inputs go together
BOLD = Style(sigma=1.0, careful=False, ridge=1.0)  # suits gaits and switching, where actions are mostly at their bounds
POLISHING = Style(sigma=0.12)  # after an imitation that is good already
VENTURING = Style(sigma=0.3, careful=False, ridge=0.1)  # after one that has far to go
EPISODES = 300  # that two searches from nothing need between them
SWITCHING = BOLD._replace(sigma=3.0)
REFINING, MORE_REFINING, SHRINKING = 0.52, 0.75, 0.62  # shares of the budget that is left
LONG = 500  # steps of an episode
KEPT_BONUS = 0.05  # the share of a reward for staying alive that still counts, in case there is no other
RETUNING_SIGMAS = 0.02, 0.2  # the range within which later climbs take over the winner's step size
RESTARTS = 0.2, 0.5, 0.1, 1.0  # sigmas to try in turn on a deterministic task, whose return may be rough


class Arm(Protocol):
    kind: str
    best: Candidate

    @property
    def refining(self) -> float:
        """The share of the remaining budget that it takes once it has won."""

    def advance(self, budget: Budget) -> None:
        """Search on, in competition with others."""

    def refine(self, budget: Budget) -> None:
        """Search on, having won."""

    def finished(self) -> Candidate:
        """Its best list, in a form that may be handed over."""

    def smaller(self, budget: Budget) -> Iterator[Candidate]:
        """Ever smaller lists."""


class FormulaArm:
    def __init__(self, workshop: Workshop, kind: str, start: Candidate, style: Style) -> None:
        self._workshop, self.kind, self.best, self._style = workshop, kind, start, style
        self._is_blank = kind == "direct"
        self._climb = Climb(workshop, start.draft, start.inputs, style) if start.draft and start.draft.freedom else None

    @property
    def refining(self) -> float:
        """More where races cost next to nothing, or where episodes are so long that generations are few."""
        arena = self._workshop.arena
        is_long = (arena.longest if arena.cap == STEP_CAP else arena.cap) > LONG
        return MORE_REFINING if arena.is_deterministic or is_long else REFINING

    @property
    def length(self) -> float:
        """Of its recent episodes."""
        return self._climb.evolution.length if self._climb else 0.0

    def advance(self, budget: Budget) -> None:
        if self._climb is None:
            return
        if self._is_blank:  # nothing could be worse than its start
            self.best, self._is_blank = self._climb.run(budget), False
        else:
            climbed = self._climb.run(budget.part(1 - RECHECK / 2))
            self.best = best_of(self._workshop, [self.best, climbed], budget)[0]

    def refine(self, budget: Budget) -> None:
        """Go on as before, while formulas narrow to their finished width; then with care."""
        if self._climb is None:
            return
        workshop, is_deterministic = self._workshop, self._workshop.arena.is_deterministic
        baseline = self._climb.evolution.baseline = min(self._style.baseline, 0)  # which does no harm to survivors
        going_on = budget.part(0.25 if is_deterministic else 0.8)
        widths = [width for width in (2 * MOST_TERMS, MOST_TERMS) if width < self._width]
        self.advance(going_on.part(1 / (1 + len(widths))))
        for turn, width in enumerate(widths):
            self.best = _, draft, inputs = self._narrowed(width)
            style = self._style._replace(
                sigma=min(self._climb.evolution.sigma, self._style.sigma) / 2, baseline=baseline
            )
            self._climb = Climb(workshop, draft, inputs, style)  # type: ignore[arg-type]
            self.advance(going_on.part(1 / (len(widths) - turn)))
        workshop.retuning = Style(float(np.clip(self._climb.evolution.sigma, *RETUNING_SIGMAS)), baseline=baseline)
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


def imitation_arm(workshop: Workshop, start: Candidate, shown: list[Episode]) -> FormulaArm:
    """Where each step pays and the teacher's episodes end early, it has shown only how to begin."""
    policy, draft, inputs = start
    length = np.mean([len(episode.rewards) for episode in shown])
    if (
        draft is None
        or draft.tests
        or draft.choices
        or usual_reward(workshop.random_play) <= 0
        or length > 0.9 * workshop.arena.cap
    ):
        return FormulaArm(workshop, "imitation", start, POLISHING)
    # Terms that imitation could spare may matter further on, so all are let back in if there is room.
    wide = Draft.blank(draft.terms, varying(draft.terms, inputs), 1)
    if all((basis.sum(axis=1)[row != 0] != 0).all() for basis, row in zip(wide.bases, draft.weights, strict=True)):
        draft = wide.with_weights(draft.weights)
    return FormulaArm(workshop, "imitation", Candidate(policy, draft, inputs), VENTURING)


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
    # In long episodes with nothing to end them, a constant lets a search settle in a pose after one good move.
    # Without one, a law can only keep moving.
    arena, arms = workshop.arena, []
    if arena.is_timed and arena.longest > LONG and actions.is_free.all() and not (actions.low + actions.high).any():
        styles[-1] = SWITCHING
    for style in styles:
        choices = rng.permutation(len(actions))[: sizes[-1]].tolist() if actions.is_enumerated else []
        draft = Draft.blank(terms, varying(terms, inputs), len(choices) or 1, choices)
        if style is SWITCHING and draft.freedom > len(draft.bases):
            draft = replace(draft, bases=tuple(basis[:, :-1] for basis in draft.bases))
        start = workshop.candidate(draft, inputs)._replace(draft=draft)  # with the rules that are idle so far
        arms.append(FormulaArm(workshop, "direct", start, style))
    return arms
