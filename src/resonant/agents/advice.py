"""Inserted rules, for every agent: which one decides, and which have been overruled."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from resonant.agents.trials import CONTROL, TRIAL, Trials
from resonant.compiled import uniform
from resonant.rules import records
from resonant.rules.frame import Frame
from resonant.rules.program import Program
from resonant.rules.rule import Rule, Veto
from resonant.rules.rule_list import RuleList
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays, Saved, columns

LONGEST_TRIAL = 1000  # steps; a longer episode is compared piece by piece, or a verdict could take for ever
BENEFIT_OF_DOUBT = 5  # matches for which a rule is taken to have been right, so that a rare one does not fall by luck
BLAME = 0.25  # of the greatest dissent, from which a rule falls; sparing more leaves a mixture that nobody has tried
FADING = 0.8  # what is left of the counts of dissent after each trial: the learner's latest opinion counts most

STANDING = np.dtype([("uses", np.int64), ("overruled", bool), ("matches", float), ("dissent", float)], align=True)


class Insertion(NamedTuple):
    """What one call inserted. A later one with the same key replaces it."""

    key: str
    rules: Sequence[Rule]
    vetoes: Sequence[Veto]


def key_of(rules: str | RuleList | os.PathLike[str]) -> str:
    """A digest, so that a model gives away no path."""
    path = rules.path if isinstance(rules, RuleList) else rules
    name = f"file {Path(path).resolve()}" if isinstance(path, os.PathLike) else f"text {rules}"
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()


class Standing(NamedTuple):
    """How an inserted rule has fared."""

    rule: Rule
    uses: int  # training steps in which the agent acted on it
    overruled: bool  # experience has shown other actions to be better


class Advice:
    """Rules are numbered as they were inserted, and the latest insertion decides first."""

    def __init__(
        self, task: Task, insertions: Sequence[Insertion], stream: np.ndarray, before: "Advice | None" = None
    ) -> None:
        """Insertions that were there `before` keep their standing."""
        self.insertions = list(insertions)
        self.rules = [rule for insertion in insertions for rule in insertion.rules]
        self.vetoes = [veto for insertion in insertions for veto in insertion.vetoes]
        self.records = np.zeros(len(self.rules), STANDING)
        ends = np.cumsum([0, *(len(insertion.rules) for insertion in insertions)]).tolist()
        self._numbers = {id(each): range(ends[k], ends[k + 1]) for k, each in enumerate(insertions)}
        for insertion, numbers in self._numbers.items():
            if before and insertion in before._numbers:
                self.records[numbers] = before.records[before._numbers[insertion]]
        self.order = [number for numbers in reversed(self._numbers.values()) for number in numbers]
        self._listed = RuleList(task, [self.rules[number] for number in self.order])
        self.program = Program(task, self._listed.rules, self.vetoes)
        # The rules below an overruled one were written for other states, so older insertions speak in its place.
        self._detours = len(self.rules) - np.repeat(ends[:-1], np.diff(ends))[self.order]
        self._uses, self._overruled = self.records["uses"], self.records["overruled"]
        # A random start spreads the first trial out, rather than have every run dip at the same episode.
        self.trials = Trials(credit=uniform(stream) if self.rules else 0.0)
        self.decides = True  # False where the learner weighs the rules itself, as Falcon's nodes do
        self.refresh()

    def refresh(self) -> None:
        """Drop the episode in hand, and take note of a change in the records."""
        self.in_force = self.decides and not self._overruled.all()
        if self.rules:
            self.program.divert(self._overruled[self.order] | (not self.in_force), self._detours)
        self._return, self._length, self._has_applied = 0.0, 0, False

    @property
    def is_trial(self) -> bool:
        return self.in_force and self.trials.phase == TRIAL

    @property
    def is_control(self) -> bool:
        return self.in_force and self.trials.phase == CONTROL

    def standings(self) -> list[Standing]:
        return [Standing(self.rules[k], int(self._uses[k]), bool(self._overruled[k])) for k in self.order]

    def match(self, frame: Frame) -> int:
        """The number of the rule that decides in a frame that has just sensed, or -1."""
        return self.order[place] if self.in_force and (place := frame.match()) >= 0 else -1

    def first(self, state: np.ndarray, allowed: np.ndarray) -> tuple[int, int]:
        """The number of the first rule that holds here, overruled or not, and its action; or -1."""
        place, action = self._listed.first(state, allowed)
        return self.order[place] if place >= 0 else -1, action

    # Training

    def binds(self, rule: int, may_try: bool) -> bool:
        """Whether a rule that matches is followed now. Of several environments, only one `may_try`."""
        self._has_applied |= may_try
        if may_try and self.trials.phase == TRIAL:
            return False
        self._uses[rule] += 1
        return True

    def note_choice(self, rule: int, distance: float) -> None:
        """The learner took an action in the rule's place, this far from the rule's own."""
        self.records["matches"][rule] += 1
        self.records["dissent"][rule] += distance

    def note_reward(self, reward: float, ended: bool) -> None:
        self._return += reward
        self._length += 1
        if ended or self._length == LONGEST_TRIAL:
            # A control always counts, so that its trial is never set against a later episode.
            is_control = self.trials.phase == CONTROL
            if (self._has_applied or is_control) and self.trials.finish(self._return):
                self._overrule()
            if is_control:
                self.records["matches"] *= FADING
                self.records["dissent"] *= FADING
            self.refresh()

    def _overrule(self) -> None:
        """The rules that the learner went against most fall; the rest are tried further."""
        dissent = np.where(self._overruled, 0, self.records["dissent"] / (self.records["matches"] + BENEFIT_OF_DOUBT))
        self._overruled |= (dissent > 0) & (dissent >= BLAME * dissent.max())

    # Saving

    def header(self) -> dict[str, Any]:
        insertions = [
            {
                "key": key,
                "rules": list(map(records.rule_record, rules)),
                "vetoes": list(map(records.rule_record, vetoes)),
            }
            for key, rules, vetoes in self.insertions
        ]
        return {"insertions": insertions, "trials": asdict(self.trials)}

    def saved(self) -> dict[str, Saved]:
        return columns("advice", self.records, **dict.fromkeys(("uses", "matches", "dissent"), (0, 2**62)))

    @classmethod
    def restored(cls, header: dict[str, Any], arrays: Arrays, task: Task, stream: np.ndarray) -> Self:
        insertions = [
            Insertion(
                str(each["key"]),
                [records.read_rule(rule, task) for rule in each["rules"]],
                [records.read_veto(veto, task) for veto in each["vetoes"]],
            )
            for each in header["insertions"]
        ]
        advice = cls(task, insertions, stream)
        arrays.fill(advice.saved())
        advice.trials = Trials(**header["trials"])
        advice.refresh()
        return advice
