"""The stages of the search: imitate the agent, refine on the real return, simplify."""

import numpy as np

from resonant.compaction.arena import Arena, Episode
from resonant.compaction.draft import Draft
from resonant.compaction.edits import Editor
from resonant.compaction.grid import Grid
from resonant.compaction.imitation import Imitator, Lessons
from resonant.compaction.race import Champion, best_of
from resonant.compaction.simplify import simplified
from resonant.compaction.thresholds import tuned
from resonant.rules.policy import Policy

ROUNDS = 16
LESSONS = 6000
MOVES = 20
RESTART = 4
IMITATE, SELECT, BANK, ES, CYCLES, SIMPLIFY = 0.12, 0.1, 0.02, 0.5, 3, 0.1
ALLOWANCE = 0.05
LOG = lambda *a: None


def imitated(grid: Grid, lessons: Lessons, max_rules: int, rng: np.random.Generator) -> Draft:
    """The best list that imitation alone can find."""
    imitator = Imitator(grid, lessons, max_rules, rng)
    draft = min((imitator.fit(imitator.start(), 4 * _moves(max_rules)) for _ in range(4)), key=imitator.loss)
    most = 1.01 * lessons.losses(draft)[1].sum()
    return simplified(draft, grid, *lessons[:2], accept=lambda simpler: lessons.losses(simpler)[1].sum() <= most)


class Search:
    def __init__(self, agent: Policy, arena: Arena, grid: Grid, max_rules: int, rng: np.random.Generator) -> None:
        self._agent, self._arena, self._grid, self._max_rules, self._rng = agent, arena, grid, max_rules, rng
        self.stage = "imitating the agent"
        self._best_seen, self._flawless = -np.inf, False

    def run(self, shown: list[Episode], steps: float) -> Draft:
        """Search for about so many steps, starting from episodes that the agent has played."""
        arena, grid, rng = self._arena, self._grid, self._rng
        end, self._best_seen = arena.spent + steps, max(episode.total for episode in shown)
        draft = best_of(self._imitate(shown, IMITATE * steps), arena, grid, SELECT * steps)
        LOG("selected", draft)
        self.stage = "refining on the real return"
        champion, last = Champion(draft, arena, grid, BANK * steps, rng), end - SIMPLIFY * steps
        for left in range(CYCLES, 0, -1):
            share = (last - arena.spent) / left
            if share <= 0 or self._is_flawless(champion):
                break
            if ES:
                won = champion.challenge(tuned(champion.draft, arena, grid, ES * share, rng), 1e-9)
                champion.renew(0.3)
                LOG(f"es{won:d}", champion.draft)
            self._edit(champion, last - (left - 1) * share)
            LOG("edit", champion.draft)
        self.stage = "simplifying"
        champion.grow(2)
        return self._simplify(champion, end)

    def _imitate(self, shown: list[Episode], steps: float) -> list[Draft]:
        """DAgger (Ross, Gordon and Bagnell, 2011): the agent corrects each draft in the states that it reaches."""
        arena, rng = self._arena, self._rng
        drafts: list[Draft] = []
        lessons = [self._lessons(shown, LESSONS)]
        for turn in range(ROUNDS):
            sample = Lessons.joined(lessons).sample(LESSONS, rng)
            sample = sample._replace(costs=sample.costs ** rng.choice([0.3, 0.6, 1.0]))
            imitator = Imitator(self._grid, sample, self._max_rules, rng)
            afresh = not turn or (self._max_rules <= RESTART and turn % 2)
            drafts.append(imitator.fit(imitator.start() if afresh else drafts[-1], _moves(self._max_rules)))
            end, episodes = arena.spent + steps / ROUNDS, []
            while not episodes or arena.spent < end:
                episodes.append(arena.play(self._grid, drafts[-1], arena.new_seed()))
            lessons.append(self._lessons(episodes, LESSONS // 3))
            LOG("", drafts[-1])
        return drafts

    def _edit(self, champion: Champion, end: float) -> None:
        arena = self._arena
        while arena.spent < end and not self._is_flawless(champion):
            editor = Editor(champion, self._agent, self._grid, self._max_rules, self._rng)
            stale = min(end, arena.spent + 4 * len(champion.states))
            while arena.spent < stale:
                draft, lead = editor.propose()
                if champion.challenge(draft, lead=lead):
                    LOG(f"k{editor.kind}", draft)
                    break
            else:
                champion.renew(0.5)

    def _simplify(self, champion: Champion, end: float) -> Draft:
        allowance = ALLOWANCE * champion.totals.std() / len(champion.totals) ** 0.5 + 1e-12

        def accept(draft: Draft) -> bool:
            affordable = self._arena.spent < end or not champion.changes(draft).any()
            return affordable and champion.challenge(draft, allowance)

        rows = self._rng.permutation(len(champion.cells))[:LESSONS]
        return simplified(champion.draft, self._grid, champion.cells[rows], champion.allowed[rows], accept)

    def _is_flawless(self, champion: Champion) -> bool:
        """Whether many fresh episodes in a row all earn one return, and the agent never earned more."""
        streak = 0
        while not self._flawless:
            if not champion.totals.min() == champion.totals.max() >= self._best_seen:
                return False
            streak += len(champion.totals)
            self._flawless = streak >= 100
            champion.renew(1)
        return True

    def _lessons(self, episodes: list[Episode], count: int) -> Lessons:
        states = np.concatenate([episode.states for episode in episodes])
        allowed = np.concatenate([episode.allowed for episode in episodes])
        rows = self._rng.permutation(len(states))[:count]
        return Lessons.ask(self._agent, self._grid, states[rows], allowed[rows])


def _moves(max_rules: int) -> int:
    return 60 + MOVES * max_rules
