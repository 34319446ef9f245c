"""Why a policy acts as it does in one state."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from resonant.rules.frame import Frame
from resonant.rules.printer import format_line
from resonant.rules.rule import Veto
from resonant.spaces.actions import Action
from resonant.spaces.task import Task

SHOWN_PARTS = 5
SHOWN_ACTIONS = 12


class Part(NamedTuple):
    """Something that fired: a rule, a category or an area of a map."""

    text: str  # in the rule language where it can be
    strength: float  # from 0 to 1
    values: np.ndarray  # what it adds to each enumerated action's value, or else to each part of the wish


@dataclass(frozen=True)
class Explanation:
    """The real computation behind a decision: the parts' values add up to the values acted on."""

    task: Task
    state: np.ndarray  # the features, and then the LET values
    allowed: Any  # flags, or `Limits`
    action: Action
    parts: list[Part]
    meaning: str  # what the values are, such as "expected return" or "probability"
    familiar: bool
    moves: Sequence[str] = ()  # how limits took the action away from the wish

    @property
    def values(self) -> np.ndarray:
        actions = self.task.actions
        count = actions.n_flags if actions.is_enumerated else len(actions.parts)
        return sum((part.values for part in self.parts), np.zeros(count))

    def __str__(self) -> str:
        task, count = self.task, len(self.task.features)
        lines = [f"State: {task.features.format(self.state[:count])}"]
        for index, let in enumerate(task.lets, count):
            variable, value = task.variables[index], self.state[index] + 0.0
            lines.append(
                f"{format_line(task, let)}  # is {f'{value:.6g}' if variable.is_real else variable.format(value)}"
            )
        lines += [f"Action: {task.actions.format(self.action)}", *self.moves]
        if not self.familiar:
            lines.append("This state is unfamiliar: nothing learnt matches it well, so the values are a guess.")
        if not task.actions.is_enumerated:
            names = [part.name for part in task.actions.parts]
            return "\n".join([*lines, *self._table(names, list(range(len(names)))[:SHOWN_ACTIONS])])
        names, values = list(task.actions.names), self.values
        best_first = sorted(range(len(names)), key=lambda action: (action != self.action, -values[action]))
        lines += self._table(names, sorted(best_first[:SHOWN_ACTIONS]))
        if len(names) > SHOWN_ACTIONS:
            lines.append(f"The other {len(names) - SHOWN_ACTIONS} actions have lower values.")
        if barred := [name for name, allowed in zip(names, self.allowed, strict=True) if not allowed]:
            lines.append(f"Not allowed here, by the mask or a NEVER line: {', '.join(barred)}")
        return "\n".join(lines)

    def _table(self, names: list[str], shown: list[int]) -> list[str]:
        widths, values = [max(len(names[column]), 9) for column in shown], self.values

        def row(head: str, cells: list[str], text: str) -> str:
            columns = "".join(f"  {cell:>{width}}" for cell, width in zip(cells, widths, strict=True))
            return f"{head:>8}{columns}  {text}".rstrip()

        parts = sorted(self.parts, key=lambda part: -part.strength)
        if len(rest := parts[SHOWN_PARTS:]) > 1:
            strength, total = sum(part.strength for part in rest), np.sum([part.values for part in rest], axis=0)
            parts[SHOWN_PARTS:] = [Part(f"{len(rest)} weaker ones together", strength, total)]
        return [
            "",
            row("strength", [names[column] for column in shown], "what fired"),
            *(row(f"{part.strength:.0%}", [f"{part.values[a]:.4g}" for a in shown], part.text) for part in parts),
            row("total", [f"{values[column]:.4g}" for column in shown], self.meaning),
        ]


def explain_rule(frame: Frame, state: np.ndarray, allowed: Any, text: str, meaning: str) -> Explanation:
    """The decision of the written rule that has just matched in this frame."""
    task, wish = frame.program.task, frame.values[frame.program.outputs].copy()
    action = frame.action()
    values = (np.arange(len(allowed)) == action).astype(float) if task.actions.is_enumerated else wish
    return Explanation(task, state, allowed, action, [Part(text, 1.0, values)], meaning, True)


def moves(frame: Frame, why: Explanation) -> list[str]:
    """For each free part that a limit took away from its wish, a sentence that names the limit."""
    program, actions, wish = frame.program, frame.program.task.actions, why.values

    def settled_by(start: int, stop: int) -> np.ndarray:
        """The action if the bounds and these instructions were the only limits."""
        trial = frame.copy()
        trial.values[program.flags] = True
        trial.run(program.starts.start, program.ends.start)
        trial.run(start, stop)
        return trial.nearest(wish)

    starts = [(at, line) for at, line in program.sections if isinstance(line, Veto) and at >= program.starts.forbid]
    stops = [*(at for at, _ in starts[1:]), program.ends.forbid]
    bounded = settled_by(0, 0)
    alone = [(line, settled_by(start, stop)) for (start, line), stop in zip(starts, stops, strict=False)]
    sentences = []
    for index in np.flatnonzero(actions.is_free):
        part, taken = actions.parts[index], why.action[index]
        causes = [line for line, action in alone if action[index] == taken != bounded[index]]
        causes = causes or [line for line, action in alone if taken != bounded[index] and (action != bounded).any()]
        if causes or not actions.low[index] <= wish[index] <= actions.high[index]:
            cause = " and ".join(map(program.cite, causes[:3])) or "its bounds"
            sentences.append(f"{part.name} was moved from {wish[index]:.6g} to {taken:.6g} by {cause}.")
    return sentences
