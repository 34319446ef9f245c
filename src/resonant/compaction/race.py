"""Telling better drafts from worse on as few episodes as will do."""

import numpy as np

from resonant.compaction.arena import Arena, Episode
from resonant.compaction.draft import Draft
from resonant.compaction.grid import Grid

STATES_PER_STEP = 400  # checking this many remembered states is charged as one step
GIVE_UP = 0.7  # standard errors behind, at which a challenger is dropped
PROOF = 1.0  # standard errors ahead, at which it wins
RENEWAL = 0.3  # the share of the episodes that is replaced after a win


def best_of(drafts: list[Draft], arena: Arena, grid: Grid, steps: float) -> Draft:
    """Successive halving: all play the same episodes, and the worse half drops out after each round."""
    totals = {draft.key: (0.0, draft) for draft in drafts}
    share = steps / max(1, np.ceil(np.log2(len(totals))))
    while len(totals) > 1:
        end = arena.spent + share
        while arena.spent < end:
            seed = arena.new_seed()
            totals = {key: (t + arena.play(grid, draft, seed).total, draft) for key, (t, draft) in totals.items()}
        totals = dict(sorted(totals.items(), key=lambda item: -item[1][0])[: (len(totals) + 1) // 2])
    return next(iter(totals.values()))[1]


class Champion:
    """The best draft so far, with episodes that it has played.

    A challenger replays only those in which it would somewhere act otherwise, since the rest would end the same.
    """

    def __init__(self, draft: Draft, arena: Arena, grid: Grid, steps: float, rng: np.random.Generator) -> None:
        self.draft, self._arena, self._grid, self._steps, self._rng = draft, arena, grid, steps, rng
        self.episodes: list[Episode] = []
        self._beaten: set[bytes] = set()
        self.renew(1)

    def renew(self, share: float) -> None:
        """Replace the oldest episodes, so that the search cannot fit itself to a few seeds."""
        episodes = self.episodes[int(np.ceil(share * len(self.episodes))) :]
        held = sum(len(episode.actions) for episode in episodes)
        while held < self._steps or len(episodes) < 4:
            episodes.append(self._arena.play(self._grid, self.draft, self._arena.new_seed()))
            held += len(episodes[-1].actions)
        self._keep(episodes)

    def grow(self, factor: float) -> None:
        self._steps *= factor
        self.renew(0)

    def changes(self, draft: Draft) -> np.ndarray:
        """For each remembered state, whether the draft would act otherwise."""
        self._arena.spent += 10 + len(self.cells) / STATES_PER_STEP
        return draft.decide(self.cells, self.allowed)[1] != self.actions

    def challenge(self, draft: Draft, allowance: float = 0.0, lead: int | None = None) -> bool:
        """Crown the draft if it is better, or with an allowance, if it loses no more return than that.

        The `lead` episode, which the draft was made to mend, must improve, and counts for less as evidence.
        """
        changed = self.changes(draft)
        affected = self._rng.permutation(np.unique(self.owners[changed])).tolist()
        if (fingerprint := draft.key) in self._beaten or not (affected or allowance):
            return False
        self._beaten.add(fingerprint)
        episodes, gain = self.episodes.copy(), 0.0
        if lead in affected:
            affected.remove(lead)
            episodes[lead] = self._arena.play(self._grid, draft, episodes[lead].seed)
            if (gain := episodes[lead].total - self.totals[lead]) <= 0:
                return False
        credit = (allowance * len(episodes) + gain / 2) / max(len(affected), 1)
        total = squares = 0.0
        for count, index in enumerate(affected, 1):
            episodes[index] = self._arena.play(self._grid, draft, episodes[index].seed)
            difference = episodes[index].total - self.totals[index] + credit
            total, squares = total + difference, squares + difference**2
            # Early on it must merely not trail; the bar rises to the one that it has to clear in the end.
            bar = -GIVE_UP + (GIVE_UP + (0 if allowance else PROOF)) * (count / len(affected)) ** 0.5
            if (count >= 2 or count == len(affected)) and total < bar * squares**0.5:
                return False
        if total + gain <= 0 and not allowance:
            return False
        self.draft = draft
        self._keep(episodes)
        if not allowance:
            self.renew(RENEWAL)
        return True

    def _keep(self, episodes: list[Episode]) -> None:
        self.episodes = episodes
        _, totals, states, allowed, actions = zip(*episodes, strict=True)
        self.totals, self.states = np.array(totals), np.concatenate(states)
        self.allowed, self.actions = np.concatenate(allowed), np.concatenate(actions)
        self.cells = self._grid.cells(self.states)
        self.owners = np.repeat(np.arange(len(episodes)), [len(some) for some in actions])
        self.fired = self.draft.decide(self.cells, self.allowed)[0]
        self._beaten.clear()
