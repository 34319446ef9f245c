"""The stages of the search: imitate the agent, refine on the real return, simplify."""

import numpy as np

from resonant.compaction.arena import Arena, Episode
from resonant.compaction.draft import Draft
from resonant.compaction.edits import Editor
from resonant.compaction.grid import Grid
from resonant.compaction.imitation import Imitator, Lessons
from resonant.compaction.race import Champion, best_of
from resonant.compaction.simplify import simplified
from resonant.rules.policy import Policy

IMITATE, SELECT, SIMPLIFY = 0.12, 0.14, 0.1  # shares of the budget; refining has the rest
REMEMBERED = 0.03  # the champion's episodes, as a share of the budget
ROUNDS = 16  # of imitation
LESSONS = 6000  # states that one fit looks at
SOFTENING = (0.2, 0.5, 1.0)  # powers of the cost of a mistake, from nearly all alike to as the agent rates them
VERY_SHORT = 4  # rules
FLAWLESS_EPISODES = 100
ALLOWANCE = 0.05  # the return that one simplification may lose, in standard errors


def imitated(grid: Grid, lessons: Lessons, max_rules: int, rng: np.random.Generator) -> Draft:
    """The best list that imitation alone can find."""
    imitator = Imitator(grid, lessons, max_rules, rng)
    draft = min((imitator.fit(imitator.start(), 4 * _moves(max_rules)) for _ in range(4)), key=imitator.loss)
    most = 1.01 * lessons.losses(draft)[1].sum()
    return simplified(draft, grid, lessons.cells, lessons.allowed, lambda other: lessons.losses(other)[1].sum() <= most)


class Search:
    """A search with an environment to try. `stage` says what it is doing."""

    def __init__(self, agent: Policy, arena: Arena, grid: Grid, max_rules: int, rng: np.random.Generator) -> None:
        self._agent, self._arena, self._grid, self._max_rules, self._rng = agent, arena, grid, max_rules, rng
        self.stage = "imitating the agent"

    def run(self, shown: list[Episode], steps: float) -> Draft:
        """Search for about so many steps, starting from episodes that the agent has played."""
        arena, grid, end = self._arena, self._grid, self._arena.spent + steps
        draft = best_of(self._imitate(shown, IMITATE * steps), arena, grid, SELECT * steps)
        self.stage = "refining on the real return"
        champion = Champion(draft, arena, grid, REMEMBERED * steps, self._rng)
        self._refine(champion, end - SIMPLIFY * steps, max(episode.total for episode in shown))
        self.stage = "simplifying"
        champion.grow(4 if end - arena.spent > steps / 2 else 2)  # so that what is rarely needed is not taken for idle
        return self._simplify(champion, end)

    def _imitate(self, shown: list[Episode], steps: float) -> list[Draft]:
        """DAgger (Ross, Gordon and Bagnell, 2011): the agent corrects each draft in the states that it reaches."""
        arena, grid, rng, very_short = self._arena, self._grid, self._rng, self._max_rules <= VERY_SHORT
        drafts: list[Draft] = []
        lessons = [self._lessons(shown, LESSONS)]
        for turn in range(ROUNDS):
            sample = Lessons.joined(lessons).sample(LESSONS, rng)
            sample = sample._replace(costs=sample.costs ** rng.choice(SOFTENING))
            if very_short and turn % 2:  # the best such list may rest on other features than the agent's choices do
                kept = rng.integers(1, self._max_rules + 1)
                sample = sample.blind_to(rng.permutation(len(grid.ordered))[kept:], grid)
            imitator = Imitator(grid, sample, self._max_rules, rng)
            start = imitator.start() if very_short or not drafts else drafts[-1]
            drafts.append(imitator.fit(start, _moves(self._max_rules)))
            end, episodes = arena.spent + steps / ROUNDS, [arena.play(grid, drafts[-1], arena.new_seed())]
            while arena.spent < end:
                episodes.append(arena.play(grid, drafts[-1], arena.new_seed()))
            lessons.append(self._lessons(episodes, LESSONS // 3))
        return drafts

    def _refine(self, champion: Champion, end: float, agents_best: float) -> None:
        """Race edits against the champion, until the budget ends or it keeps equalling the agent's best episode."""
        arena, flawless = self._arena, 0
        while arena.spent < end and flawless < FLAWLESS_EPISODES:
            if champion.totals.min() == champion.totals.max() >= agents_best:
                flawless += len(champion.totals)
                champion.renew(1)
                continue
            editor, flawless = Editor(champion, self._agent, self._grid, self._max_rules, self._rng), 0
            stale = min(end, arena.spent + 4 * len(champion.states))
            while not champion.challenge(*editor.propose()):
                if arena.spent >= stale:
                    champion.renew(0.5)
                    break

    def _simplify(self, champion: Champion, end: float) -> Draft:
        allowance = ALLOWANCE * champion.totals.std() / len(champion.totals) ** 0.5

        def accept(draft: Draft) -> bool:
            affordable = self._arena.spent < end or not champion.changes(draft).any()
            return affordable and champion.concede(draft, allowance)

        rows = self._rng.permutation(len(champion.cells))[:LESSONS]
        return simplified(champion.draft, self._grid, champion.cells[rows], champion.allowed[rows], accept)

    def _lessons(self, episodes: list[Episode], count: int) -> Lessons:
        states = np.concatenate([episode.states for episode in episodes])
        allowed = np.concatenate([episode.allowed for episode in episodes])
        rows = self._rng.permutation(len(states))[:count]
        return Lessons.ask(self._agent, self._grid, states[rows], allowed[rows])


def _moves(max_rules: int) -> int:
    return 60 + 20 * max_rules
