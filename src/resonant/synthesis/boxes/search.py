"""The stages of the search: imitate the teacher, refine on the real return, simplify."""

from collections.abc import Callable, Iterator

import numpy as np

from resonant.synthesis.boxes.candidate import Candidate
from resonant.synthesis.boxes.evaluator import Evaluator, Rollout
from resonant.synthesis.boxes.grid import Grid
from resonant.synthesis.boxes.imitation import Adviser, DataSet, Imitator
from resonant.synthesis.boxes.mutation import Mutator
from resonant.synthesis.boxes.race import Incumbent

ROUNDS = 16  # of imitation, each giving a candidate: four halvings leave one
SAMPLE = 6000  # states that one fit looks at: some fifty for each cell of a feature
SOFTENING = (0.2, 0.5, 1.0)  # powers of the cost of a mistake, as a teacher's values may be less sound than its choices
VERY_SHORT = 4  # rules: too few to copy a teacher, so that variety among the candidates matters more than a close fit
FLAWLESS_EPISODES = 100  # after which failures are rarer than 3%, at 95% confidence
# Changes beyond these are no longer a matter of tidiness, and would only lose a race.
REACH = 0.06  # how far a threshold may move to a rounder number, as a share of its feature's cells
MOST_CHANGED = 0.03  # the share of decisions that may change

Change = tuple[int, slice, bool]  # in this rule, set these cells to this


def imitated(grid: Grid, data: DataSet, max_rules: int, rng: np.random.Generator) -> Candidate:
    """The best list that imitation alone can find."""
    imitator = Imitator(grid, data, max_rules, rng)
    best = min((imitator.fit(imitator.start()) for _ in range(ROUNDS)), key=imitator.loss)
    most = 1.01 * data.losses(best)[1].sum()  # a hundredth more is a fair price for a tidy list
    return simplified(best, grid, data.cells, data.allowed, lambda other: data.losses(other)[1].sum() <= most)


def dagger(evaluator: Evaluator, teacher: Adviser, data: DataSet, max_rules: int, steps: float) -> list[Candidate]:
    """DAgger (Ross, Gordon and Bagnell, 2011): the teacher corrects each candidate in the states that it reaches."""
    grid, rng, very_short = evaluator.grid, evaluator.rng, max_rules <= VERY_SHORT
    candidates: list[Candidate] = []
    for turn in range(ROUNDS):
        rows = rng.permutation(len(data.cells))[:SAMPLE]
        cells, allowed, costs = (column[rows] for column in data)
        if very_short and turn % 2:  # the best such list may rest on other features than the teacher's choices do
            hidden = rng.permutation(len(grid.ordered))[rng.integers(1, max_rules + 1) :]
            cells[:, hidden] = grid.starts[hidden]
        imitator = Imitator(grid, DataSet(cells, allowed, costs ** rng.choice(SOFTENING)), max_rules, rng)
        candidates.append(imitator.fit(imitator.start() if very_short or not candidates else candidates[-1]))
        end, episodes = evaluator.spent + steps / ROUNDS, []
        while evaluator.spent < end:
            episodes.append(evaluator.play(candidates[-1], evaluator.new_seed()))
        data = DataSet(*map(np.concatenate, zip(data, _labelled(evaluator, teacher, episodes), strict=True)))
    return candidates


def refine(
    evaluator: Evaluator, teacher: Adviser, incumbent: Incumbent, max_rules: int, steps: float, ideal: float
) -> None:
    """Race mutations against the incumbent, for so many steps or until all of its returns are the ideal."""
    end, flawless = evaluator.spent + steps, 0
    incumbent.renew(1)
    while evaluator.spent < end and flawless < FLAWLESS_EPISODES:
        if incumbent.totals.min() == incumbent.totals.max() >= ideal:
            flawless += len(incumbent.totals)
            incumbent.renew(1)
            continue
        mutator, flawless = Mutator(incumbent, teacher, max_rules, evaluator.rng), 0
        stale = min(end, evaluator.spent + 4 * len(incumbent.states))  # so renewing takes about a tenth of the steps
        while not incumbent.challenge(*mutator.propose()):
            if evaluator.spent >= stale:
                incumbent.renew(0.5)
                break


def _labelled(evaluator: Evaluator, teacher: Adviser, episodes: list[Rollout]) -> DataSet:
    states = np.concatenate([episode.states for episode in episodes])
    allowed = np.concatenate([episode.allowed for episode in episodes])
    rows = evaluator.rng.permutation(len(states))[: SAMPLE // 3]
    return DataSet.labelled(teacher, evaluator.grid, states[rows], allowed[rows])


def simplified(
    best: Candidate, grid: Grid, cells: np.ndarray, allowed: np.ndarray, accept: Callable[[Candidate], bool]
) -> Candidate:
    """Offer `accept` each simplification that changes few of the decisions in these states."""
    for changes in (_removals, _roundings, _removals):
        taken = best.decide(cells, allowed)[1]
        for change in list(changes(best, grid)):
            simpler = best.with_cells(*change)
            is_slight = np.mean(simpler.decide(cells, allowed)[1] != taken) <= MOST_CHANGED
            if is_slight and best.boxes[change[0]].any() and simpler.key != best.key and accept(simpler):
                best, taken = simpler, simpler.decide(cells, allowed)[1]
        best = best.trimmed(grid)
    while best.size > 1 and best.boxes[-2].all() and accept(shorter := best.without(best.size - 1)):
        best = shorter  # a rule that has lost all its conditions is the new ELSE
    return best


def _removals(candidate: Candidate, grid: Grid) -> Iterator[Change]:
    for rule in reversed(range(candidate.size - 1)):
        yield rule, slice(None), False
    for rule, feature in np.argwhere(grid.constrained(candidate.boxes) & ~grid.ordered):
        yield rule, grid.of(feature), True
    for rule, cell, cells in grid.thresholds(candidate.boxes):
        yield candidate.threshold_move(rule, cell, cells.start if candidate.boxes[rule, cell] else cells.stop)


def _roundings(candidate: Candidate, grid: Grid) -> Iterator[Change]:
    for rule, cell, cells in grid.thresholds(candidate.boxes):
        reach = int(REACH * (cells.stop - cells.start))
        nearby = range(max(cells.start + 1, cell - reach), min(cells.stop, cell + reach + 1))
        roundest = max(nearby, key=lambda other: (grid.coarseness[other], -abs(other - cell)))
        yield candidate.threshold_move(rule, cell, roundest)
