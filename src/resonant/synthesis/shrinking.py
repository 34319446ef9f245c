"""Making every term pay for itself: a ladder of ever smaller lists, and the choice among them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

import numpy as np

from resonant.experience.runner import Episode
from resonant.search.budget import Budget
from resonant.search.race import FEWEST, OUT, race, ranking, standard_error
from resonant.synthesis.climbing import Candidate, Climb, Workshop
from resonant.synthesis.fitting import distilled
from resonant.synthesis.pruning import cut, cut_sparing

RUNG = 0.4  # the share of the remaining budget that each rung takes
PRUNING = 0.4  # of a rung's budget; re-tuning has the rest
TRIALS = 8  # cuts that a rung's budget should allow to be tried
FAILED = 0.4  # the share of the gain whose loss ends the ladder; the last rung has that share of a budget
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
    """Ever smaller lists, until one fails. Each has lost the terms that seemed idle, and the next some regardless."""
    arena, candidate = workshop.arena, top
    most = 1 if arena.is_deterministic else MOST_EPISODES
    first = reference = arena.watch(top.policy, budget.part(RUNG * PRUNING / TRIALS), most)
    while (rung := budget.part(RUNG)).left > 2 * arena.longest:
        has_failed = _losses(first, reference).mean() > FAILED * workshop.gain
        if has_failed:
            yield improved(workshop, candidate, rung.part(FAILED))
            return
        candidate = improved(workshop, _pruned(workshop, candidate, reference, rung.part(PRUNING)), rung)
        if candidate is not top:
            yield candidate
        draft, inputs = candidate.draft, candidate.inputs
        if draft is None or (smaller := cut(draft, inputs, max(round(FORCED * draft.size), 1))) is draft:
            return
        candidate = workshop.candidate(distilled(smaller, draft, inputs), inputs)
        seeds = [each.seed for each in reference[: max(round((1 - RUNG) * len(reference)), FEWEST)]]
        reference = arena.table([candidate.policy], seeds)[0]
    if candidate is not top:
        yield candidate


def smallest_as_good(workshop: Workshop, candidates: list[Candidate], budget: Budget) -> Candidate:
    """The smallest that fresh episodes do not show to be worse than the best, by more than its terms' price."""
    if len(candidates) == 1:
        return candidates[0]
    handicaps = [workshop.price * each.size for each in candidates]
    returns = race(workshop.arena, [each.policy for each in candidates], budget, handicaps)
    scores = returns - np.array(handicaps)[:, None]
    lags = scores[ranking(returns, handicaps)[0]] - scores
    as_good = np.flatnonzero(lags.mean(axis=1) <= DOUBT / 2 * standard_error(lags) + workshop.price / 2)
    return min((candidates[place] for place in as_good), key=lambda each: each.size)


def _pruned(workshop: Workshop, start: Candidate, reference: list[Episode], budget: Budget) -> Candidate:
    """Try the least harmful cuts on the start's own episodes: many at once, and fewer after a failure."""
    # States off the list's own track show which terms bring it back, so those from the climb are kept too.
    inputs = np.concatenate([workshop.sample(reference, len(start.inputs) // 2 + 1), start.inputs])[: len(start.inputs)]

    def is_as_good(candidate: Candidate) -> bool:
        allowance, losses = workshop.price * (start.size - candidate.size), np.empty(0)
        while len(losses) < len(reference):
            some = reference[len(losses) :][: max(len(losses), 2)]
            played = workshop.arena.table([candidate.policy], [each.seed for each in some])[0]
            losses = np.append(losses, _losses(some, played))
            if losses.mean() > allowance + (OUT if len(losses) < len(reference) else DOUBT) * standard_error(losses):
                return False
        return True

    best, count = start, max(start.size // 4, 1)
    spared: set[Hashable] = set()
    while budget.left and best.draft is not None:
        draft, names = cut_sparing(best.draft, inputs, count, spared)
        if not names:
            break
        if is_as_good(candidate := workshop.candidate(distilled(draft, best.draft, inputs), inputs)):
            spared = spared if draft.rules == best.draft.rules else set()
            best = candidate
        elif len(names) == 1:
            spared.update(names)
        else:
            count = len(names) // 2
    return best


def _losses(old: list[Episode], new: list[Episode]) -> np.ndarray:
    return np.array([before.total - after.total for before, after in zip(old, new, strict=False)])
