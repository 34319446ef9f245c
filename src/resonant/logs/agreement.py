"""How closely a list does what a log's controller did."""

from typing import NamedTuple

import numpy as np

from resonant.logs.rows import Rows
from resonant.rules.rule_list import RuleList


class Agreement(NamedTuple):
    """For one part of the action: the share of rows that are right or, if it has no levels, the RMS error."""

    part: str
    is_share: bool
    rules: float
    same_as_before: float
    constant: float  # always the commonest action, or the mean one

    @property
    def is_beaten(self) -> bool:
        """Whether simply to repeat the last action comes closer."""
        return self.same_as_before > self.rules if self.is_share else self.same_as_before < self.rules

    def __str__(self) -> str:
        ours, same, constant = (f"{figure:.1%}" if self.is_share else f"{figure:.3g}" for figure in self[2:])
        measure, usual = ("agreement", "commonest") if self.is_share else ("RMS error", "mean")
        return f"{self.part}: {measure} {ours}; the same as before gives {same}, and always the {usual} {constant}"


def agreement(policy: RuleList, log: Rows, first: int = 0) -> list[Agreement]:
    """On the rows from `first` on. Like the trivial guess, the list is told what was really done on earlier rows."""
    guesses = policy.trace(log.states, log.actions, log.begins).actions[first:]
    done, before = log.actions[first:], log.actions[np.maximum(np.arange(first, len(log)) - 1, 0)]
    results = []
    for index, (part, levels) in enumerate(zip(policy.task.actions.parts, policy.task.actions.levels, strict=True)):
        values, counts = np.unique(done[:, index], return_counts=True)
        constant = values[counts.argmax()] if levels else done[:, index].mean()
        errors = (guess - done[:, index] for guess in (guesses[:, index], before[:, index], constant))
        figures = [float((error == 0).mean() if levels else np.sqrt(np.mean(error**2))) for error in errors]
        results.append(Agreement(part.name, bool(levels), *figures))
    return results
