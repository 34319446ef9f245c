"""Telling better candidates from worse on as few episodes as will do."""

import numpy as np

from resonant.synthesis.boxes.candidate import Candidate
from resonant.synthesis.boxes.evaluator import RESET_COST, Evaluator, Rollout

# Computing is charged in steps of a quick task, so that a search whose proposals change nothing still ends.
PROPOSAL_COST, STATES_PER_STEP = 25, 400
# In standard errors. A race is lenient: a wrong win is soon undone, while certainty would cost most of the budget.
GIVE_UP, PROOF = 0.7, 1.25
ALLOWANCE = 0.05  # the return that one simplification may lose: twenty of them stay within noise
RENEWAL = 0.3  # the share of the episodes that is replaced after a win, as the winner was lucky in them


def best_of(candidates: list[Candidate], evaluator: Evaluator, steps: float) -> Candidate:
    """Successive halving: all play the same episodes, and the worse half drops out after each round."""
    totals = dict.fromkeys({each.key: each for each in candidates}.values(), 0.0)
    share = steps / max(1, np.ceil(np.log2(len(totals))))
    while len(totals) > 1:
        end = evaluator.spent + share
        while evaluator.spent < end:
            seed = evaluator.new_seed()
            totals = {each: total + evaluator.play(each, seed).total for each, total in totals.items()}
        totals = dict(sorted(totals.items(), key=lambda item: -item[1])[: (len(totals) + 1) // 2])
    return next(iter(totals))


class Incumbent:
    """The best candidate so far, with about `steps` steps of episodes that it has played."""

    def __init__(self, candidate: Candidate, evaluator: Evaluator, steps: float) -> None:
        self.candidate, self._evaluator, self.grid, self.steps = candidate, evaluator, evaluator.grid, steps
        self._episodes: list[Rollout] = []

    def renew(self, share: float) -> None:
        """Replace the oldest episodes, so that the search cannot fit itself to a few seeds."""
        episodes = self._episodes[int(np.ceil(share * len(self._episodes))) :]
        held = sum(len(episode.states) + RESET_COST for episode in episodes)
        while held < self.steps or len(episodes) < 4:  # fewer could not make up a PROOF
            episodes.append(self._evaluator.play(self.candidate, self._evaluator.new_seed()))
            held += len(episodes[-1].states) + RESET_COST
        self._keep(self.candidate, episodes)

    def challenge(self, candidate: Candidate, lead: int | None) -> bool:
        """Take the candidate if it proves better, first of all in the `lead` episode that it was made to mend."""
        episodes = self._race(candidate, 0.0, PROOF, lead)
        if not episodes or sum(episode.total for episode in episodes) <= sum(self.totals.tolist()):
            return False
        self.candidate, self._episodes = candidate, episodes
        self.renew(RENEWAL)
        return True

    def concede(self, candidate: Candidate) -> bool:
        """Take the candidate unless its mean return is lower by more than the allowance."""
        if episodes := self._race(candidate, ALLOWANCE * self.totals.std() * len(self.totals) ** 0.5, proof=0):
            self._keep(candidate, episodes)
        return self.candidate is candidate

    def acts_as(self, candidate: Candidate) -> bool:
        """In all the states that it remembers, so that a race between them takes no steps."""
        return np.array_equal(candidate.decide(self.cells, self.allowed)[1], self._actions)

    def _race(self, candidate: Candidate, credit: float, proof: float, lead: int | None = None) -> list[Rollout]:
        """A sequential paired test, which gives the candidate's episodes if it passes.

        Only those in which it would somewhere act otherwise are replayed, since the rest would end the same.
        At first it must merely not trail, and the bar then rises to `proof`.
        """
        evaluator, episodes = self._evaluator, self._episodes.copy()
        evaluator.spent += PROPOSAL_COST + len(self.cells) / STATES_PER_STEP
        affected = np.unique(self.owners[candidate.decide(self.cells, self.allowed)[1] != self._actions])
        total = squares = 0.0
        for count, index in enumerate(sorted(evaluator.rng.permutation(affected), key=lambda each: each != lead), 1):
            episodes[index] = evaluator.play(candidate, episodes[index].seed)
            difference = episodes[index].total - self.totals[index] + credit / len(affected)
            total, squares = total + difference, squares + difference**2
            bar = -GIVE_UP + (GIVE_UP + proof) * (count / len(affected)) ** 0.5
            bar = min(bar, 0.9 * count**0.5)  # which a few episodes can clear, if all of them gain
            if (index == lead and total <= 0) or (count >= min(2, len(affected)) and total < bar * squares**0.5):
                return []
        return episodes

    def _keep(self, candidate: Candidate, episodes: list[Rollout]) -> None:
        self.candidate, self._episodes = candidate, episodes
        _, totals, states, allowed = zip(*episodes, strict=True)
        self.totals, self.states, self.allowed = np.array(totals), np.concatenate(states), np.concatenate(allowed)
        self.owners = np.repeat(np.arange(len(episodes)), [len(some) for some in states])  # each state's episode
        self.cells = self.grid.cells(self.states)
        self._actions = candidate.decide(self.cells, self.allowed)[1]
