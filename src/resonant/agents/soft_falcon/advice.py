"""Inserted rules: followed outright until real returns show that the agent does better without them.

Training is cut into spells. In most, a rule that matches decides. In some, the trials, the agent decides for itself.
When trials score clearly more, the rules that the learnt values disagree with most are overruled, and the comparison
starts again with the rest.
"""

from dataclasses import astuple, dataclass
from math import comb, inf, sqrt

import numpy as np

from resonant.compiled import kernel, uniform
from resonant.rules.rule import Rule
from resonant.rules.table import first_trusted, tabulate
from resonant.storage.model_file import Arrays

GRACE_SPELLS, GRACE_STEPS = 20, 1000  # new advice is put to the test after either
TRIAL_COST = 0.03  # the share of the advice's lead over ignorant play that trials may give up
MOST_TRIALS = 0.6  # the share of spells, once they cost nothing
FEWEST_SPELLS = 4  # of each kind, for a verdict
VERDICT = 2.5  # standard errors
LONG_ODDS = 1000  # to one, against a streak of trials that all beat the advice's best by chance
SHORTEST_STREAK, LONGEST_STREAK = 3, 20  # the second only keeps the odds cheap to work out
MEMORY = 0.2  # the least weight of a new score, over the root of the count: old ones fade as the agent improves


@dataclass
class Scores:
    """A running mean that favours recent spells."""

    count: float = 0.0
    mean: float = 0.0
    variance: float = 0.0
    weights_squared: float = 0.0
    lowest_mean: float = 0.0
    highest: float = 0.0

    def add(self, score: float) -> None:
        self.count += 1
        weight, surprise = max(2 / (self.count + 1), MEMORY / sqrt(self.count)), score - self.mean
        self.mean += weight * surprise
        self.variance = (1 - weight) * (self.variance + weight * surprise**2)
        self.weights_squared = (1 - weight) ** 2 * self.weights_squared + weight**2
        self.lowest_mean = self.mean if self.count <= FEWEST_SPELLS else min(self.lowest_mean, self.mean)
        self.highest = max(self.highest, score) if self.count > 1 else score

    @property
    def error_squared(self) -> float:
        return self.variance * self.weights_squared / (1 - self.weights_squared) if self.count > 1 else inf


class Advice:
    def __init__(self, stream: np.ndarray) -> None:
        self._stream = stream
        self.rules: list[Rule] = []
        self._ranks = np.zeros(0, np.int64)  # the lowest decides among rules that match
        self.uses = np.zeros(0, np.int64)
        self.overruled = np.zeros(0, bool)
        self._doubts = np.zeros((2, 0))  # for each rule, lately: the value that it gave up, and how often it matched
        self._start_over()
        self._tabulate()

    def add(self, rules: list[Rule]) -> None:
        count = len(rules)
        self.rules += rules
        self._ranks = np.append(self._ranks + count, np.arange(count))
        self.uses, self.overruled = np.pad(self.uses, (0, count)), np.pad(self.overruled, (0, count))
        self._doubts = np.pad(self._doubts, ((0, 0), (0, count)))
        self._start_over()
        self._tabulate()

    def _start_over(self) -> None:
        self._advised, self._free = Scores(), Scores()
        self._advised_steps = self._streak = 0
        self._flawless = True  # so far the rules have earned the top reward at every step, and never ended an episode
        self._on_trial = False
        self.drop_spell()

    def drop_spell(self) -> None:
        self._score: float | None = None  # counted from the first match, before which the two kinds do not differ

    def _tabulate(self) -> None:
        self._table = tabulate(self.rules, np.argsort(self._ranks).tolist())
        self._actions = np.array([rule.action for rule in self.rules], np.int64)
        self.in_force = not self.overruled.all()

    def match(self, state: np.ndarray, allowed: np.ndarray) -> int:
        """The index of the trusted rule that decides here, or -1."""
        return first_trusted(self._table, self._actions, self.overruled, state, allowed) if self.in_force else -1

    def overwrite(self, states: np.ndarray, allowed: np.ndarray, actions: np.ndarray) -> None:
        """In each state where a trusted rule decides, put its action."""
        if self.in_force:
            _overwrite(self._table, self._actions, self.overruled, states, allowed, actions)

    def consult(self, state: np.ndarray, allowed: np.ndarray) -> tuple[int, bool]:
        """In training: the index of the trusted rule that matches, or -1, and whether it is to be followed."""
        if (index := self.match(state, allowed)) < 0:
            return -1, False
        if self._score is None:
            self._score = 0.0
            self._on_trial = uniform(self._stream) < self._trial_share()
        self.uses[index] += not self._on_trial
        return index, not self._on_trial

    def weigh(self, index: int, allowed: np.ndarray, values: np.ndarray) -> None:
        """Note how much a matching rule gives up, by the agent's own action values."""
        _doubt(self._doubts, index, self.rules[index].action, values, allowed)

    def credit(self, reward: float, is_flawless: bool) -> None:
        if self._score is not None:
            self._score += reward
            if not self._on_trial:
                self._advised_steps += 1
                self._flawless &= is_flawless

    def end_spell(self) -> bool:
        """Weigh the spell's score, and say whether it was a trial."""
        if self._score is None:
            return False
        advised, free = self._advised, self._free
        (free if self._on_trial else advised).add(self._score)
        if self._on_trial:
            self._streak = self._streak + 1 if self._score > advised.highest else 0
        self.drop_spell()
        if min(advised.count, free.count) >= FEWEST_SPELLS and self._trials_lead():
            self._overrule()
        return self._on_trial

    def _trials_lead(self) -> bool:
        """By Welch's test or, as means lag behind an agent that has just got it, by the ranks of the latest trials."""
        advised, free = self._advised, self._free
        error = sqrt(free.error_squared + advised.error_squared)
        streak = min(self._streak, LONGEST_STREAK)
        orders = comb(int(advised.count) + streak, streak)
        return free.mean - advised.mean > VERDICT * error or (streak >= SHORTEST_STREAK and orders > LONG_ODDS)

    def _trial_share(self) -> float:
        advised, free = self._advised, self._free
        if self._flawless or not advised.count:
            return 0.0
        if not free.count:
            return float(advised.count >= GRACE_SPELLS or self._advised_steps >= GRACE_STEPS)
        if (lead := advised.mean - free.mean) <= 0:
            return MOST_TRIALS
        # Trials may also cost as much as the advice usually falls short of its own best.
        affordable = TRIAL_COST * (advised.mean - free.lowest_mean) + max(advised.highest - advised.mean, 0)
        return min(MOST_TRIALS, affordable / lead)

    def _overrule(self) -> None:
        given_up, matches = self._doubts
        # A rule that seldom matched is given the benefit of the doubt.
        doubts = np.where(self.overruled, 0, given_up / (matches + 10))
        if doubts.max() > 0:
            self.overruled |= doubts >= doubts.max() / 2
            self._advised, self._flawless, self._streak = Scores(), False, 0
            self.in_force = not self.overruled.all()

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "advice.ranks": self._ranks,
            "advice.uses": self.uses,
            "advice.overruled": self.overruled,
            "advice.doubts": self._doubts,
            "advice.scores": np.array([astuple(self._advised), astuple(self._free)]),
            "advice.progress": np.array([self._advised_steps, self._flawless, self._streak], np.int64),
        }

    def restore(self, rules: list[Rule], arrays: Arrays) -> None:
        self.rules, count = list(rules), len(rules)
        self._ranks = arrays.take("advice.ranks", np.int64, (count,), 0, count)
        self.uses = arrays.take("advice.uses", np.int64, (count,), low=0)
        self.overruled = arrays.take("advice.overruled", bool, (count,))
        self._doubts = arrays.take("advice.doubts", float, (2, count), low=0)
        scores = arrays.take("advice.scores", float, (2, 6), -1e100, 1e100).tolist()
        self._advised, self._free = (Scores(*row) for row in scores)
        if any(min(each.count, each.variance, each.error_squared) < 0 for each in (self._advised, self._free)):
            raise ValueError("the scores of its advice cannot have come from any spells")
        self._advised_steps, flawless, self._streak = arrays.take("advice.progress", np.int64, (3,), low=0).tolist()
        self._flawless = bool(flawless)
        self._tabulate()


@kernel
def _doubt(doubts: np.ndarray, rule: int, action: int, values: np.ndarray, allowed: np.ndarray) -> None:
    best = values[action]
    for other in range(len(values)):
        if allowed[other]:
            best = max(best, values[other])
    kept = 1 - 0.005  # about the last two hundred matches count
    doubts[0, rule] = kept * doubts[0, rule] + (best - values[action])
    doubts[1, rule] = kept * doubts[1, rule] + 1


@kernel
def _overwrite(
    table: np.ndarray,
    advised: np.ndarray,
    overruled: np.ndarray,
    states: np.ndarray,
    masks: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(states)):
        rule = first_trusted(table, advised, overruled, states[row], masks[row])
        if rule >= 0:
            out[row] = advised[rule]
