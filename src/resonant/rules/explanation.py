"""Why a policy acts as it does in one state."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from resonant.spaces.task import Task

SHOWN_PARTS = 5
SHOWN_ACTIONS = 12


class Part(NamedTuple):
    """Something that fired: a rule, a category or an area of a map."""

    text: str  # in the rule language where it can be
    strength: float  # from 0 to 1
    values: np.ndarray  # what it adds to each action's value


@dataclass(frozen=True)
class Explanation:
    """The real computation behind a decision: the parts' values add up to the values acted on."""

    task: Task
    state: np.ndarray
    allowed: np.ndarray
    action: int  # the index of the action taken
    parts: list[Part]
    meaning: str  # what the values are, such as "expected return" or "probability"
    familiar: bool

    @property
    def values(self) -> np.ndarray:
        return sum((part.values for part in self.parts), np.zeros(len(self.allowed)))

    def __str__(self) -> str:
        names, values = self.task.actions.names, self.values
        lines = [f"State: {self.task.features.format(self.state)}", f"Action: {names[self.action]}"]
        if not self.familiar:
            lines.append("This state is unfamiliar: nothing learnt matches it well, so the values are a guess.")
        best_first = sorted(range(len(names)), key=lambda action: (action != self.action, -values[action]))
        shown = sorted(best_first[:SHOWN_ACTIONS])
        widths = [max(len(names[action]), 9) for action in shown]

        def row(head: str, cells: list[str], text: str) -> str:
            columns = "".join(f"  {cell:>{width}}" for cell, width in zip(cells, widths, strict=True))
            return f"{head:>8}{columns}  {text}".rstrip()

        parts = sorted(self.parts, key=lambda part: -part.strength)
        if len(rest := parts[SHOWN_PARTS:]) > 1:
            strength, total = sum(part.strength for part in rest), np.sum([part.values for part in rest], axis=0)
            parts[SHOWN_PARTS:] = [Part(f"{len(rest)} weaker ones together", strength, total)]
        lines += ["", row("strength", [names[action] for action in shown], "what fired")]
        lines += [row(f"{part.strength:.0%}", [f"{part.values[a]:.4g}" for a in shown], part.text) for part in parts]
        lines.append(row("total", [f"{values[action]:.4g}" for action in shown], self.meaning))
        if len(names) > len(shown):
            lines.append(f"The other {len(names) - len(shown)} actions have lower values.")
        if barred := [name for name, allowed in zip(names, self.allowed, strict=True) if not allowed]:
            lines.append(f"Not allowed here, by the mask or a NEVER line: {', '.join(barred)}")
        return "\n".join(lines)
