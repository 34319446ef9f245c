"""Telling better drafts from worse on as few episodes as will do."""

import numpy as np

from resonant.compaction.arena import Arena, Episode
from resonant.compaction.draft import Draft
from resonant.compaction.grid import Grid

PROPOSAL_COST = 25  # in steps, so that thinking uses up the budget too
STATES_PER_STEP = 400  # checking this many remembered states is charged as one step
GIVE_UP = 0.7  # standard errors behind, at which a challenger is dropped
PROOF = 1.25  # standard errors ahead, at which it wins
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
        self._tried: set[bytes] = set()
        self.renew(1)

    def renew(self, share: float) -> None:
        """Replace the oldest episodes, so that the search cannot fit itself to a few seeds."""
        episodes = self.episodes[int(np.ceil(share * len(self.episodes))) :]
        held = sum(episode.cost for episode in episodes)
        while held < self._steps or len(episodes) < 4:
            episodes.append(self._arena.play(self._grid, self.draft, self._arena.new_seed()))
            held += episodes[-1].cost
        self._keep(episodes)

    def grow(self, factor: float) -> None:
        """Remember this many times as many episodes."""
        self._steps *= factor
        self.renew(0)

    def changes(self, draft: Draft) -> np.ndarray:
        """For each remembered state, whether the draft would act otherwise."""
        self._arena.spent += PROPOSAL_COST + len(self.cells) / STATES_PER_STEP
        return draft.decide(self.cells, self.allowed)[1] != self.actions

    def challenge(self, draft: Draft, lead: int | None = None) -> bool:
        """Crown the draft if it proves better.

        The `lead` episode, which the draft was made to mend, must improve, and counts for half as evidence.
        """
        affected, episodes, gain = self._affected(draft), self.episodes.copy(), 0.0
        if not affected or draft.key in self._tried:
            return False
        self._tried.add(draft.key)
        if lead is not None and lead in affected:
            affected.remove(lead)
            if (gain := self._replay(draft, episodes, lead)) <= 0:
                return False
        if not self._race(draft, episodes, affected, gain / 2, PROOF):
            return False
        if sum(episode.total for episode in episodes) <= sum(episode.total for episode in self.episodes):
            return False
        self.draft, self.episodes = draft, episodes
        self.renew(RENEWAL)
        return True

    def concede(self, draft: Draft, allowance: float) -> bool:
        """Crown the draft unless its mean return is lower by more than the allowance."""
        episodes = self.episodes.copy()
        if not self._race(draft, episodes, self._affected(draft), allowance * len(episodes), proof=0):
            return False
        self.draft = draft
        self._keep(episodes)
        return True

    def _affected(self, draft: Draft) -> list[int]:
        return self._rng.permutation(np.unique(self.owners[self.changes(draft)])).tolist()

    def _race(self, draft: Draft, episodes: list[Episode], affected: list[int], credit: float, proof: float) -> bool:
        """A sequential paired test: at first the draft must merely not trail, and the bar then rises to `proof`."""
        total = squares = 0.0
        for count, index in enumerate(affected, 1):
            difference = self._replay(draft, episodes, index) + credit / len(affected)
            total, squares = total + difference, squares + difference**2
            bar = -GIVE_UP + (GIVE_UP + proof) * (count / len(affected)) ** 0.5
            bar = min(bar, 0.9 * count**0.5)  # which a few episodes can clear, if all of them gain
            if count >= min(2, len(affected)) and total < bar * squares**0.5:
                return False
        return True

    def _replay(self, draft: Draft, episodes: list[Episode], index: int) -> float:
        """Let the draft play this episode in the champion's place, and say what it gains."""
        episodes[index] = self._arena.play(self._grid, draft, episodes[index].seed)
        return episodes[index].total - self.totals[index]

    def _keep(self, episodes: list[Episode]) -> None:
        self.episodes = episodes
        _, totals, states, allowed, actions = zip(*episodes, strict=True)
        self.totals, self.states = np.array(totals), np.concatenate(states)
        self.allowed, self.actions = np.concatenate(allowed), np.concatenate(actions)
        self.cells = self._grid.cells(self.states)
        self.owners = np.repeat(np.arange(len(episodes)), [len(some) for some in actions])
        self.fired = self.draft.decide(self.cells, self.allowed)[0]
        self._tried.clear()
