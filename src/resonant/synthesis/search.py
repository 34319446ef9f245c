"""The stages of a design: try several starts, back the best, and make it small."""

from __future__ import annotations

from collections.abc import Callable
from math import inf, sqrt
from typing import Any, NamedTuple

import numpy as np

from resonant.experience.runner import Episode
from resonant.rules.rule_list import RuleList
from resonant.search.arena import Arena, Player
from resonant.search.budget import Budget
from resonant.search.evolution import FIRST_HORIZON
from resonant.search.race import race, ranking
from resonant.synthesis.arms import Arm, direct_arms, imitation_arm
from resonant.synthesis.boxes.arm import BoxArm
from resonant.synthesis.climbing import Candidate, Workshop
from resonant.synthesis.draft import settings
from resonant.synthesis.fitting import ROWS, fit_list, narrowed, sizes_to_try
from resonant.synthesis.shrinking import smallest_as_good
from resonant.synthesis.survey import RandomPlay, survey
from resonant.synthesis.teacher import Teacher, imitation
from resonant.synthesis.terms import Terms
from resonant.synthesis.writing import COARSE

# Each stage's share of the budget that is left when it begins, so that what one does not need goes to the next.
SURVEY, DIRECT, IMITATE, BOXES, HALVE, CHOOSE = 0.01, 0.13, 0.15, 0.11, 0.12, 0.65
GLANCE = 0.06  # for direct search beside a teacher, or on enumerated actions, where it wins at once or seldom
OVERTIME = 2  # times the teacher's usual episode, after which an imitation is only repeating itself
WATCH = 0.15  # of imitation's budget, for watching the teacher
COMPARE = 0.03  # for each comparison of the arms
CHECK = 0.08  # of a direct search or of training, for seeing what it has come to
SURVEY_STEPS = 2000  # at the most
TRAINING = 0.22, 120_000  # the share and the most steps; a teacher need only show the way
LONG_TRAINING = 0.3, 170_000  # for enumerated actions, where refining adds less to what a teacher has shown
# A small budget cannot be spread so thin, so each stage that can do the job alone first gets what it needs.
MOST_TRAINING, MOST_IMITATING = 0.6, 0.7  # shares
QUICK = 5000, 100  # steps that direct search gets on enumerated actions, if they hold so many random episodes
FEWEST_DIRECT = 30  # episodes, or about three generations; with fewer, the teacher gets their steps
LESSON = 20_000  # steps; training gets the geometric mean of these and the budget
IMITATED, FEWEST_WATCHED = 40, 3  # of the teacher's episodes: for imitating it, and for seeing it play without noise
SHORTEST_TRAINING = 1000  # steps, in fewer than which no teacher learns anything
FIRST_CHECK = 5000  # steps of training, before which a teacher is not worth setting against direct search
IDEAL = 0.01  # a list is left alone once it is within this share of the best conceivable gain
TRAINED = 0.1  # likewise, a teacher is trained no further
HOPELESS = 0.4  # an arm or a teacher with less than this share of the leader's gain is given up
PROMISING = 0.75  # likewise, for a teacher halfway through its training, and an arm that will not go far
CLOSE = 0.9  # likewise, for a second round of halving
TRAPPED = 20  # an arm's episodes are suspect if another's are this many times as long

Trainer = Callable[[Budget], tuple[Any, list[Episode]]]  # trains one agent further; gives it and its last episodes


class Standings(NamedTuple):
    order: list[int]
    gains: np.ndarray  # over random play
    shortfall: float  # of the leader at its worst, from the most that could conceivably be earned


def _usual_length(episodes: list[Episode]) -> float:
    return float(np.median([len(episode.rewards) for episode in episodes]))


def _at_least(budget: Budget, share: float, steps: float, most: float) -> Budget:
    """That share, or enough for so many steps, but no more than the share `most`."""
    return budget.part(float(np.clip(steps / (budget.left or 1), share, most)))


class Search:
    """`best` is always the list to fall back on, and `smaller` has shorter ones that do worse."""

    def __init__(self, arena: Arena, given: RuleList, max_rules: int, past: bool) -> None:
        """`given` has the task, the NEVER lines and any advice."""
        self._arena, self._given, self._max_rules, self._past = arena, given, max_rules, past
        self.random = RandomPlay(given, arena.rng)
        self.teacher: Teacher | None = None
        self.best: Candidate | None = None
        self.smaller: list[Candidate] = []
        self._gains: dict[Arm, float] = {}  # over random play, at the last comparison
        self._is_ideal = False

    def run(self, budget: Budget, teacher: Teacher | None, train: Trainer | None) -> None:
        arena, given, self.teacher = self._arena, self._given, teacher
        arena.report("playing at random")
        seen = survey(arena, given, budget.part(SURVEY, SURVEY_STEPS))
        terms = Terms.of(given.task, np.concatenate([episode.states for episode in seen]), self._past)
        self._workshop = Workshop(arena, terms, given.vetoes.lines, self._max_rules, seen)

        arms = self._imitations(Teacher(given, given, arena.env), budget) if given.has_else else []
        if teacher:
            arms += self._imitations(teacher, budget)
        self._random_return = float(np.mean([episode.total for episode in seen]))
        if direct := self._for_direct_search(seen, budget, bool(arms), train is not None):
            arms = self._with_direct_search(arms, seen, direct)
        elif arms:
            arms = self._ranked(arms, budget.part(COMPARE))
        if train and not self._is_ideal and (budget.left > SHORTEST_TRAINING or not arms):
            try:
                arms += self._from_own_teacher(train, arms, budget)
            finally:
                self.best = self.best or self._fitted_without_play(*train(budget.part(0)))
        arm = self._halved(arms, budget)

        arena.report("refining on the real return")
        arm.refine(budget.part(arm.refining))
        self.best = arm.finished()
        arena.report("simplifying")
        smaller = list(arm.smaller(budget))
        rungs = [self.best, *(each for each in smaller if each.draft)]  # boxes have had each rule tried already
        if given.has_else and len(given) <= self._max_rules:
            rungs.append(Candidate(given))
        arena.report("choosing on fresh episodes")
        self.best = best = smallest_as_good(self._workshop, rungs, budget.part(CHOOSE))
        self.smaller = [each for each in smaller if each.size < best.size]
        if best.draft:
            rounder = self._workshop.candidate(best.draft, best.inputs, slack=COARSE)
            self.best = smallest_as_good(self._workshop, [rounder, best], budget)

    def _for_direct_search(self, seen: list[Episode], budget: Budget, has_arms: bool, may_train: bool) -> Budget | None:
        is_enumerated, length = self._given.task.actions.is_enumerated, _usual_length(seen)
        share = GLANCE if has_arms or is_enumerated else DIRECT
        if is_enumerated and not has_arms and length <= QUICK[0] / QUICK[1]:
            return _at_least(budget, share, QUICK[0], 1)
        is_futile = may_train and share * budget.left < FEWEST_DIRECT * min(length, FIRST_HORIZON)
        return None if is_futile else budget.part(share)

    def _with_direct_search(self, arms: list[Arm], seen: list[Episode], budget: Budget) -> list[Arm]:
        if arms:
            arms = self._ranked(arms, budget.part(CHECK))
        self._arena.report("searching directly")
        fresh = direct_arms(self._workshop, seen, budget)
        for number, arm in enumerate(fresh):
            if self._is_ideal:
                break
            part = budget.part(1 / (len(fresh) - number))
            try:
                arm.advance(part.part(1 - CHECK))
            finally:
                self.best = self.best or arm.so_far()
            arms = self._ranked([*arms, arm], part)
        # One that has only learnt to end its episodes at once may lead for now, but will get no further.
        longest, loss = max((arm.length for arm in fresh), default=0), -self._random_return
        trapped = [arm for arm in fresh if 0 < TRAPPED * arm.length < longest and self._gains[arm] < HOPELESS * loss]
        return [arm for arm in arms if arm not in trapped]

    def _from_own_teacher(self, train: Trainer, arms: list[Arm], budget: Budget) -> list[Arm]:
        """Imitations of a teacher that we train, unless it falls well short of direct search. Halfway may do."""
        share, most = LONG_TRAINING if self._given.task.actions.is_enumerated else TRAINING
        # The search for boxes has no use for a teacher without many episodes of its own.
        wanted = sqrt(LESSON * budget.left) if sizes_to_try(self._workshop.terms, self._max_rules) else 0
        training = _at_least(budget, share, wanted, MOST_TRAINING).part(1, most)
        theirs, ours = 1.0, 0.0
        for share in 0.5, 1.0:
            self._arena.report("training a teacher")
            part = training.part(share)
            can_check = bool(arms) and CHECK * part.left > self._arena.longest and part.left > FIRST_CHECK
            agent, practice = train(part.part(1 - CHECK * can_check))
            self.teacher = teacher = Teacher(agent, self._given, self._arena.env)
            if can_check:
                _, (theirs, ours), shortfall = self._standings([teacher, arms[0].best.policy], part)
                if theirs < PROMISING * ours or shortfall < TRAINED * max(theirs, ours):
                    break
            elif arms and agent.history.returns:
                theirs = np.mean(agent.history.returns[-FEWEST_WATCHED:]) - self._random_return
                ours = self._gains[arms[0]]
        if theirs <= HOPELESS * ours or not practice:
            return []
        return self._imitations(teacher, budget, practice, is_ahead=CLOSE * theirs > ours)

    def _fitted_without_play(self, agent: Any, practice: list[Episode]) -> Candidate | None:
        """A list to keep, if something stops the search before it has made any."""
        terms, rng = self._workshop.terms, self._arena.rng
        if not (practice and (sizes := sizes_to_try(terms, self._max_rules))):
            return None
        examples = Teacher(agent, self._given, self._arena.env).examples(terms, practice, rng)
        return self._workshop.candidate(narrowed(fit_list(terms, examples, sizes[-1], rng), examples), examples.inputs)

    def _imitations(
        self, teacher: Teacher, budget: Budget, practice: list[Episode] | None = None, is_ahead: bool = False
    ) -> list[Arm]:
        """`practice` has episodes of its training, which will do where there are no steps to spare for watching it."""
        arena, workshop = self._arena, self._workshop
        arena.report("imitating the teacher")
        watching = budget.part(IMITATE * WATCH, 3 * ROWS)
        is_tight = practice and watching.left < FEWEST_WATCHED * _usual_length(practice[-FEWEST_WATCHED:])
        shown = practice if practice and is_tight else arena.watch(teacher, watching)
        lessons = [teacher.examples(workshop.terms, shown, arena.rng).sample(ROWS, arena.rng)]
        length = max(len(episode.rewards) for episode in shown) if is_tight else _usual_length(shown)
        whole, budget = budget, _at_least(budget, IMITATE * (1 - WATCH), IMITATED * length, MOST_IMITATING)
        horizon = int(OVERTIME * length)
        arms: list[Arm] = []
        sizes = sizes_to_try(workshop.terms, self._max_rules)[::-1]
        if not teacher.task.actions.is_enumerated and settings(workshop.terms, lessons[0].inputs):
            sizes = [1]  # several rules would learn one law for each set-point that they met, and know no other
        for number, rules in enumerate(sizes):
            part = budget.part(rules**2 / sum(each**2 for each in sizes[number:]))  # more rules go wrong in more ways
            start = imitation(workshop, teacher, lessons, rules, horizon, part)
            arms.append(imitation_arm(workshop, start, shown))
            self.best = start if self.best is None or (is_ahead and not number) else self.best
        if teacher.task.actions.is_enumerated and self._wants_boxes(teacher, arms, whole.part(COMPARE / 2)):
            given = self._given
            limits = RuleList(given.task.with_past() if self._past else given.task, (), given.vetoes.lines)
            arms.append(BoxArm(workshop, limits, teacher, shown, whole.part(BOXES if sizes else 2 * BOXES)))
        return arms

    def _wants_boxes(self, teacher: Teacher, arms: list[Arm], budget: Budget) -> bool:
        """With no rule to spare beyond one for each action, they seldom beat slanted rules that are doing well."""
        if not arms or self._workshop.terms.cases or self._max_rules > len(teacher.task.actions):
            return True
        theirs, ours = self._standings([teacher, arms[0].best.policy], budget).gains
        return bool(ours < PROMISING * theirs)

    def _halved(self, arms: list[Arm], budget: Budget) -> Arm:
        """Successive halving (Jamieson and Talwalkar, 2016). The best of each kind of start gets a first round."""
        self._arena.report("comparing starts")
        arms = self._ranked(arms, budget.part(COMPARE))
        firsts = [next(arm for arm in arms if arm.kind == kind) for kind in dict.fromkeys(arm.kind for arm in arms)]
        # Formulas may yet come a long way, unless the task is one for boxes.
        climbers = [arm for arm in firsts if "boxes" not in (arm.kind, arms[0].kind)]
        hopeful = [arm for arm in arms if self._is_within(arm, arms[0], HOPELESS if arm in climbers else PROMISING)]
        arms = [arm for arm in dict.fromkeys([*firsts, *arms]) if arm in hopeful][:3]
        while len(arms) > 1 and not self._is_ideal:
            part = budget.part(HALVE)
            for number, arm in enumerate(arms):
                arm.advance(part.part(1 / (len(arms) - number)))
            arms = self._ranked(arms, budget.part(COMPARE))
            arms = arms[: 2 if len(arms) > 2 and self._is_within(arms[1], arms[0], CLOSE) else 1]
        return arms[0]

    def _is_within(self, arm: Arm, leader: Arm, share: float) -> bool:
        return self._gains[arm] >= min(share * self._gains[leader], self._gains[leader])

    def _ranked(self, arms: list[Arm], budget: Budget) -> list[Arm]:
        """Best first."""
        handicaps = [self._workshop.price * arm.best.size for arm in arms]
        order, gains, shortfall = self._standings([arm.best.policy for arm in arms], budget, handicaps)
        self._gains = dict(zip(arms, gains, strict=True))
        self._workshop.gain = max(gains[order[0]], 0)
        self._arena.stake = self._workshop.gain
        # Where nothing has paid yet, doing nothing may seem ideal only because the goal has not been found.
        self._is_ideal = bool(self._arena.best_reward > 0 and shortfall < IDEAL * self._workshop.gain)
        self.best = arms[order[0]].finished()
        return [arms[place] for place in order]

    def _standings(self, players: list[Player], budget: Budget, handicaps: list[float] | None = None) -> Standings:
        arena, handicaps = self._arena, [*(handicaps or [0.0] * len(players)), 0.0]
        returns = race(arena, [*players, self.random], budget, handicaps)
        order = [place for place in ranking(returns, handicaps) if place < len(players)]
        leader = returns[order[0]]
        gains = np.nanmean(leader - returns[-1]) - np.nanmean(leader - returns[:-1], axis=1)
        # No episode can earn more than the best reward at each of its steps, or at its only one.
        ideal = max(arena.best_reward * arena.longest, arena.best_reward)
        is_known = len(leader) > 1 or arena.is_deterministic
        return Standings(order, gains, ideal - np.nanmin(leader) if is_known else inf)
