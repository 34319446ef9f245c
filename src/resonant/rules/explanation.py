"""Why a policy acts as it does in one state, in numbers and in words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from resonant.messages import listing
from resonant.rules.printer import format_line
from resonant.rules.rule import Rule
from resonant.spaces.actions import Action
from resonant.spaces.features import Feature, Features
from resonant.spaces.formula import variables_in
from resonant.spaces.task import Task

SHOWN_PARTS, SHOWN_ACTIONS, SHOWN_INFLUENCES, SHOWN_READINGS = 5, 12, 3, 6  # so that it fits on one screen
TIE = 1e-6  # of the values: single precision cannot tell closer ones apart


class Part(NamedTuple):
    """Something that counts in a decision: a rule, a category or an area of a map."""

    text: str  # only a written rule reads as IF ... THEN, since nothing else decides alone
    strength: float  # from 0 to 1
    values: np.ndarray  # what it adds to each enumerated action's value, or else to each part of the wish
    rule: Rule | None = None  # how the policy's list of rules shows it
    action: int | None = None  # the one action that it speaks for, if it does not weigh them all
    wish: np.ndarray | None = None  # what it would do alone, where actions are not enumerated


class Influence(NamedTuple):
    """What one variable's reading does, against the mean over its usual values with all else unchanged."""

    variable: int
    effect: float  # on the lead or, if actions are not enumerated, on the wish for one part
    part: int = 0
    reversal: float | None = None  # the nearest usual value at which the next best action would lead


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
    moves: Sequence[str] = ()  # how limits kept the policy from what it would otherwise do
    influences: Sequence[Influence] = ()  # the most telling first
    workings: Sequence[str] = ()  # the values that a written rule was worked out from
    by_rule: bool = False  # whether a written rule decided, which is then the only part

    @property
    def values(self) -> np.ndarray:
        actions = self.task.actions
        count = actions.n_flags if actions.is_enumerated else len(actions.parts)
        return sum((part.values for part in self.parts), np.zeros(count))

    @cached_property
    def rival(self) -> int | None:
        """The next best of the allowed actions, where values were compared."""
        if self.by_rule or not self.task.actions.is_enumerated:
            return None
        others = np.flatnonzero(self.allowed & (np.arange(len(self.allowed)) != self.action))
        return int(others[self.values[others].argmax()]) if len(others) else None

    def lead(self, values: np.ndarray) -> float:
        """By how much these values put the action ahead of its rival."""
        return 0.0 if self.rival is None else float(values[self.action] - values[self.rival])

    @property
    def ranked_parts(self) -> list[Part]:
        """What does most for the action comes first, and then whatever weighs most either way."""
        most = max((self.lead(part.values) for part in self.parts), default=0)

        def rank(part: Part) -> tuple[int, float, float]:
            if part.action is None:
                return 1, -np.inf if self.lead(part.values) == most else -abs(self.lead(part.values)), -part.strength
            return {self.action: 0, self.rival: 2}.get(part.action, 3), -part.values[part.action], -part.strength

        return sorted(self.parts, key=rank)

    @property
    def reasons(self) -> list[str]:
        """The decision in sentences."""
        sentences = list(self.workings) if self.by_rule else [*self._comparison(), *self._influences()]
        if not self.familiar:
            sentences.append("This state is unfamiliar: nothing learnt matches it well, so the action is a guess.")
        return [*sentences, *self.moves]

    def stance(self, part: Part) -> str:
        """What a part has to say on this decision."""
        actions = self.task.actions
        if not actions.is_enumerated:
            wishes = part.values / (part.strength or 1) if part.wish is None else part.wish
            asked = [
                f"{each.name} = {each.format(wish) if each.kind == 'category' else f'{wish:.3g}'}"
                for each, wish in zip(actions.parts, wishes, strict=True)
                if each.kind != "category" or part.wish is not None
            ]
            return f"asks for {listing(asked)}" if asked and part.strength else ""
        if part.action is not None:
            return f"gives {actions.names[part.action]} {part.values[part.action]:.4g}"
        if self.rival is None or not (lead := self.lead(part.values)):
            return "favours neither" if self.rival is not None else ""
        return f"adds {lead:.3g} to the lead" if lead > 0 else f"takes {-lead:.3g} from the lead"

    def _comparison(self) -> list[str]:
        if not self.task.actions.is_enumerated:
            return ["It blends what its categories ask for, by how well each matches this state."]
        names, values = self.task.actions.names, self.values
        if self.rival is None:
            return [f"{names[self.action]} is the only action allowed."]
        ours, theirs, lead = names[self.action], names[self.rival], self.lead(values)
        if lead <= TIE * abs(values[self.action]):
            return [f"{ours} and {theirs} are level in {self.meaning}, and the tie goes to {ours}."]
        return [f"{ours} leads the next best action, {theirs}, by {lead:.3g} in {self.meaning}."]

    def _influences(self) -> list[str]:
        sentences, actions = list[str](), self.task.actions
        for variable, effect, part, reversal in self.influences[:SHOWN_INFLUENCES]:
            feature, moved = self.task.variables[variable], actions.parts[part]
            if self.rival is not None:
                does = f"adds {effect:.3g} to that lead" if effect > 0 else f"takes {-effect:.3g} from that lead"
                if reversal is not None:
                    does += f"; at {reading(feature, reversal)}, {actions.names[self.rival]} would be ahead"
            elif moved.kind == "category":
                does = f"sways the choice of {moved.name}"
            else:
                does = f"{'raises' if effect > 0 else 'lowers'} {moved.name} by {abs(effect):.3g}"
            opening = "" if sentences else "Against its usual values, "
            sentences.append(f"{opening}{feature.name} = {reading(feature, self.state[variable])} {does}.")
        return sentences

    def __str__(self) -> str:
        task, count = self.task, len(self.task.features)
        lines = [f"State: {task.features.format(self.state[:count])}"]
        for index, let in enumerate(task.lets, count):
            variable, value = task.variables[index], self.state[index] + 0.0
            shown = f"{value:.6g}" if variable.is_real else variable.format(value)
            lines.append(f"{format_line(task, let)}  # is {shown}")
        lines.append(f"Action: {task.actions.format(self.action)}")
        if self.by_rule:
            return "\n".join([*lines, f"Decided by {self.parts[0].text}", *self.reasons])
        return "\n".join([*lines, *self.reasons, "", *self._table()])

    def _table(self) -> list[str]:
        actions, values = self.task.actions, self.values
        names = list(actions.names) if actions.is_enumerated else [part.name for part in actions.parts]
        order = [index for index, part in enumerate(actions.parts) if part.kind != "category"]  # only numbers add up
        if actions.is_enumerated:  # a forbidden action's value would only compete with the answer
            order = sorted(np.flatnonzero(self.allowed), key=lambda action: (action != self.action, -values[action]))
        shown, parts = order[:SHOWN_ACTIONS], self.ranked_parts

        def row(head: str, cells: list[str], text: str) -> str:
            columns = (f"  {cell:>{max(len(names[column]), 9)}}" for cell, column in zip(cells, shown, strict=True))
            return f"{head:>8}{''.join(columns)}  {text}".rstrip()

        def part_row(part: Part) -> str:
            cells = [f"{part.values[a]:.4g}" if part.action in (None, a) else "" for a in shown]
            stance = self.stance(part) if part.action is None else ""
            return row(f"{part.strength:.0%}", cells, f"{part.text}; {stance}" if stance else part.text)

        parts = [part for part in parts if part.action is None or part.action in shown]
        if len(rest := parts[SHOWN_PARTS:]) > 1 and all(part.action is None for part in rest):
            strength, total = sum(part.strength for part in rest), np.sum([part.values for part in rest], axis=0)
            parts[SHOWN_PARTS:] = [Part(f"{len(rest)} others together", strength, total)]
        return [
            row("strength", [names[column] for column in shown], "from"),
            *map(part_row, parts),
            *([row("total", [f"{values[column]:.4g}" for column in shown], self.meaning)] if shown else []),
            *([f"{len(order) - len(shown)} more columns are left out."] if len(order) > len(shown) else []),
        ]


def reading(feature: Feature, value: float) -> str:
    """A value at a glance: four digits of a real number, or more where they would not reach its decimal point."""
    if not feature.is_real:
        return feature.format(value)
    return f"{value:.1f}" if 1000 <= abs(value) < 1e9 else f"{value + 0.0:.4g}"


def readings(variables: Features, state: np.ndarray, which: Iterable[int]) -> str:
    return few([f"{variables[k].name} = {reading(variables[k], state[k])}" for k in which])


def few(texts: list[str]) -> str:
    more = len(texts) - SHOWN_READINGS
    return ", ".join(texts[:SHOWN_READINGS]) + (f" and {more} more" if more > 0 else "")


def centred(variables: Features, middle: np.ndarray, rule: Rule) -> str:
    """A voting category by its middle, in the variables that its rule bounds: it has no edge for a state to miss."""
    which = sorted(variables_in(rule.conditions))
    return f"category centred on {readings(variables, middle, which)}" if which else "category that spans all states"
