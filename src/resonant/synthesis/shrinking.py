"""Making every term pay for itself: a ladder of ever smaller lists, and the choice among them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

import numpy as np

from resonant.search.budget import Budget
from resonant.search.race import OUT, race, ranking, standard_error
from resonant.synthesis.climbing import Candidate, Climb, Workshop
from resonant.synthesis.pruning import cut, cut_sparing

RUNG = 0.4  # the share of the remaining budget that each rung takes
PRUNING = 0.4  # of a rung's budget; re-tuning has the rest
TRIALS = 8  # cuts that a rung's budget should allow to be tried
FORCED = 0.25  # the share of the terms that go between two rungs, whatever it costs
DOUBT = 0.5  # standard errors of a loss that are put down to luck
MOST_EPISODES = 200  # for trying one cut
RECHECK = 0.25  # of a climb's budget, for racing its result against its start


def best_of(workshop: Workshop, candidates: list[Candidate], budget: Budget) -> list[Candidate]:
    """Best first, with each term charged its price."""
    if len(candidates) == 1:
        return candidates
    handicaps = [workshop.price * each.size for each in candidates]
    returns = race(workshop.arena, [each.policy for each in candidates], budget, handicaps)
    return [candidates[place] for place in ranking(returns, handicaps)]


def improved(workshop: Workshop, start: Candidate, budget: Budget, sigma: float | None = None) -> Candidate:
    """With better numbers, or else as it was."""
    if start.draft is None or not start.draft.freedom:
        return start
    style = workshop.retuning._replace(sigma=sigma or workshop.retuning.sigma)
    climbed = Climb(workshop, start.draft, start.inputs, style).run(budget.part(1 - RECHECK))
    return best_of(workshop, [start, climbed], budget)[0]


def ladder(workshop: Workshop, top: Candidate, budget: Budget) -> Iterator[Candidate]:
    """Ever smaller lists. Each has lost the terms that seemed idle, and the next loses some more regardless."""
    candidate = top
    while candidate.draft is not None:
        rung = budget.part(RUNG)
        is_affordable = rung.left > 2 * workshop.arena.longest
        if is_affordable:
            candidate = improved(workshop, _pruned(workshop, candidate, rung.part(PRUNING)), rung)
        if candidate is not top:
            yield candidate
        draft = candidate.draft
        assert draft is not None
        smaller = cut(draft, candidate.inputs, max(round(FORCED * draft.size), 1))
        if smaller is draft or not is_affordable:
            return
        candidate = workshop.candidate(smaller, candidate.inputs)


def smallest_as_good(workshop: Workshop, candidates: list[Candidate], budget: Budget) -> Candidate:
    """The smallest that fresh episodes do not show to be worse than the best, by more than its terms' price."""
    if len(candidates) == 1:
        return candidates[0]
    handicaps = [workshop.price * each.size for each in candidates]
    returns = race(workshop.arena, [each.policy for each in candidates], budget, handicaps)
    scores = returns - np.array(handicaps)[:, None]
    lags = scores[ranking(returns, handicaps)[0]] - scores
    as_good = np.flatnonzero(lags.mean(axis=1) <= DOUBT * standard_error(lags) + workshop.price / 2)
    return min((candidates[place] for place in as_good), key=lambda each: each.size)


def _pruned(workshop: Workshop, start: Candidate, budget: Budget) -> Candidate:
    """Try the least harmful cuts on the same episodes as the start: many at once, and fewer after a failure."""
    arena = workshop.arena
    reference = arena.watch(start.policy, budget.part(1 / (TRIALS + 1)), 1 if arena.is_deterministic else MOST_EPISODES)
    # States off the list's own track show which terms bring it back, so those from the climb are kept too.
    inputs = np.concatenate([workshop.sample(reference, len(start.inputs) // 2 + 1), start.inputs])[: len(start.inputs)]

    def is_as_good(candidate: Candidate) -> bool:
        allowance, losses = workshop.price * (start.size - candidate.size), np.empty(0)
        while len(losses) < len(reference):
            some = reference[len(losses) :][: max(len(losses), 2)]
            played = arena.play([(candidate.policy, each.seed) for each in some])  # type: ignore[misc]
            losses = np.append(losses, [old.total - new.total for old, new in zip(some, played, strict=True)])
            if losses.mean() > allowance + (OUT if len(losses) < len(reference) else DOUBT) * standard_error(losses):
                return False
        return True

    best, count = start, max(start.size // 4, 1)
    spared: set[Hashable] = set()
    while budget.left and best.draft is not None:
        draft, names = cut_sparing(best.draft, inputs, count, spared)
        if not names:
            break
        if is_as_good(candidate := workshop.candidate(draft, inputs)):
            spared = spared if draft.rules == best.draft.rules else set()
            best = candidate
        elif len(names) == 1:
            spared.update(names)
        else:
            count = len(names) // 2
    return best
