"""Improving a draft's numbers on the real return."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import inf
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from resonant.experience.runner import Episode
from resonant.rules.rule import Rule, Veto
from resonant.rules.rule_list import RuleList
from resonant.search.arena import Arena
from resonant.search.budget import Budget
from resonant.search.evolution import Evolution
from resonant.spaces.formula import Comparison, Constant, Formula, Operation
from resonant.synthesis.draft import Draft, whitened
from resonant.synthesis.pruning import without_idle_rules
from resonant.synthesis.terms import Terms
from resonant.synthesis.writing import COARSE, FINE, count_terms, written

PRICE = 3e-4  # of a term, as a share of the gain over random play
ALARM = 0.25  # of that gain: a careful climb whose moves win or lose so much is moving too far
KEPT, RENEWED = 1600, 400  # states that describe where a draft goes, and how many of them each generation replaces
LEAST_VARIANCE = 1e-3  # of an input, as a share of that in random play; less would invite enormous gains
GAIN = 0.5  # the change in an action's overall gain, as a share of itself, for a sigma of 1
EARLY_STEPS, LATE = 3, 0.05  # steps that always count in full, as a start may never vary; and the weight of late ones
WIDEST_TURN = 0.7  # the most that sigma counts for in a test, whose size means nothing


class Candidate(NamedTuple):
    """A list, with what it was written from. A list of boxes, or the user's own, has no draft."""

    policy: RuleList
    draft: Draft | None = None
    inputs: np.ndarray = np.empty((0, 0))  # states that it visits

    @property
    def size(self) -> int:
        return count_terms(self.policy)


class Style(NamedTuple):
    """How to climb. Sigma is the first change in an action, in half-ranges."""

    sigma: float
    careful: bool = True  # see `Evolution`
    ridge: float = 0.01  # towards 1, inputs are only scaled and no longer decorrelated
    baseline: float = 0.0


class Workshop:
    """What all drafts of one search share."""

    def __init__(
        self, arena: Arena, terms: Terms, vetoes: Sequence[Veto], max_rules: int, random_play: list[Episode]
    ) -> None:
        self.arena, self.terms, self.vetoes, self.max_rules = arena, terms, vetoes, max_rules
        self.random_play = random_play
        self.floor = LEAST_VARIANCE * np.diag(terms.along(random_play).var(axis=0))
        self.gain = 0.0  # of the best list so far, over random play
        self.retuning = Style(sigma=0.1)  # what has proved to suit the task

    @property
    def price(self) -> float:
        """The return that a term must earn."""
        return PRICE * self.gain

    def candidate(self, draft: Draft, inputs: np.ndarray, slack: float = FINE) -> Candidate:
        draft = without_idle_rules(draft, inputs)
        return Candidate(written(draft, inputs, self.vetoes, slack), draft, inputs)

    def sample(self, episodes: list[Episode], count: int = KEPT) -> np.ndarray:
        """Inputs from these episodes. Where one ended early, its later states were past saving, and count less."""
        chances = [np.ones(len(each.rewards)) for each in episodes]
        for episode, chance in zip(episodes, chances, strict=True):
            if episode.last.terminated and len(chance) < self.arena.longest:
                chance[max(len(chance) // 2, EARLY_STEPS) :] = LATE
        running = np.concatenate(chances).cumsum()
        rows = running.searchsorted(self.arena.rng.random(min(count, len(running))) * running[-1])
        return self.terms.along(episodes)[rows]


class Climb:
    """One line of search, in coordinates that whiten the inputs. So units, offsets and twin features do no harm."""

    def __init__(self, workshop: Workshop, draft: Draft, inputs: np.ndarray, style: Style) -> None:
        self._workshop, self._draft, self.inputs, self.style = workshop, draft, inputs, style
        self._template, self._places, self._entries = _template(draft, workshop.vetoes)
        self._values = np.array([number.value for number in self._template.numbers])
        numbers = draft.weights.ravel()
        self.evolution = Evolution(workshop.arena, self, numbers, style.sigma, style.careful, style.baseline)

    def run(self, budget: Budget) -> Candidate:
        return self.at(self.evolution.run(budget, self._workshop.price, ALARM * self._workshop.gain or inf))

    def at(self, numbers: np.ndarray) -> Candidate:
        """The list with these numbers, unless the task is deterministic and so the very best is known."""
        if champion := self.evolution.champion:
            draft = without_idle_rules(self._draft.with_weights(champion.numbers), self.inputs)
            return Candidate(champion.player, draft, self.inputs)  # type: ignore[arg-type]
        return self._workshop.candidate(self._draft.with_weights(numbers), self.inputs)

    def player(self, numbers: np.ndarray) -> RuleList:
        if self._workshop.arena.is_deterministic:  # a champion may not survive rounding, so it is rounded first
            return self._workshop.candidate(self._draft.with_weights(numbers), self.inputs, COARSE).policy
        self._values[self._places] = numbers[self._entries]
        return self._template.with_numbers(self._values.copy())

    def axes(self, numbers: np.ndarray, sigma: float) -> np.ndarray:
        draft, blocks = self._draft.with_weights(numbers), []
        for row, (basis, where) in enumerate(zip(draft.bases, draft.localities(self.inputs), strict=True)):
            scale = where.scale * (min(1, WIDEST_TURN / sigma) if row < draft.tests else 1)
            if row < draft.tests and not self.style.careful:
                scale = 1.0  # from nothing, a test's size grows with the evidence for it, and so its turns shrink
            where = where._replace(covariance=where.covariance + self._workshop.floor)
            axes = whitened(basis, where, self.style.ridge) * scale / np.sqrt(max(basis.shape[1], 1))
            blocks.append(axes if row < draft.tests else _with_gain(axes, draft.swing(row), sigma))
        return block_diag(*blocks)

    def note(self, episodes: list[Episode]) -> None:
        self.inputs = np.concatenate([self._workshop.sample(episodes, RENEWED), self.inputs])[:KEPT]


def _with_gain(axes: np.ndarray, swing: np.ndarray, sigma: float) -> np.ndarray:
    """The axes, stretched so that a formula's overall gain moves in proportion to itself, however high it has grown."""
    place = np.linalg.lstsq(axes, swing)[0]
    length = np.linalg.norm(place)
    stretch = max(GAIN * min(1, 1 / sigma) * length - 1, 0)
    return axes + stretch * np.outer(axes @ place, place) / (length**2 or 1)


def _template(draft: Draft, vetoes: Sequence[Veto]) -> tuple[RuleList, list[int], list[int]]:
    """A list whose numbers can be swapped quickly; their places among its numbers, and in the flattened weights."""
    terms, entries = draft.terms, {}

    def formula(row: int) -> Formula:
        products: list[Formula] = []
        for column in np.flatnonzero(draft.bases[row].any(axis=1)).tolist():
            number = Constant(1.0, tunable=True)
            entries[id(number)] = row * len(terms) + column
            products.append(number if column == len(terms) - 1 else Operation("*", (number, terms.numbers[column])))
        return reduce(lambda total, term: Operation("+", (total, term)), products)

    tests = [
        Comparison(formula(row), ">", Constant(0.0))
        if draft.bases[row].shape[1]
        else terms.case(int(np.flatnonzero(draft.weights[row])[0]))
        for row in range(draft.tests)
    ]
    actions = draft.choices or [tuple(map(formula, draft.laws(rule))) for rule in range(draft.rules)]
    policy = RuleList(terms.task, list(map(Rule, [*zip(tests), ()], actions)), vetoes)
    places = [place for place, number in enumerate(policy.numbers) if id(number) in entries]
    return policy, places, [entries[id(policy.numbers[place])] for place in places]
