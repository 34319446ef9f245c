"""Rules as one flat array that kernels can match states against."""

from collections.abc import Iterable, Sequence

import numpy as np

from resonant.compiled import kernel
from resonant.rules.rule import Rule, Veto

# One row for each span. `end` is the row after its rule's last, and `next` the row after its condition's last.
SPAN = np.dtype(
    [("feature", np.int32), ("next", np.int32), ("end", np.int32), ("rule", np.int32), ("low", float), ("high", float)]
)


def tabulate(rules: Sequence[Rule | Veto], order: Iterable[int] | None = None) -> np.ndarray:
    """The rules, each under its own index, in their order or in the one given."""
    rows: list[tuple[int, int, int, int, float, float]] = []
    for index in range(len(rules)) if order is None else order:
        conditions = rules[index].conditions or ((0, ((-np.inf, np.inf),)),)
        end = len(rows) + sum(len(spans) for _, spans in conditions)
        for feature, spans in conditions:
            following = len(rows) + len(spans)
            rows += [(feature, following, end, index, low, high) for low, high in spans]
    return np.array(rows, SPAN)


def prepended(table: np.ndarray, rules: Sequence[Rule], first: int) -> np.ndarray:
    """The table with new rules, numbered from `first`, ahead of its own."""
    newest, older = tabulate(rules), table.copy()
    newest["rule"] += first
    for link in ("next", "end"):
        older[link] += len(newest)
    return np.concatenate([newest, older])


@kernel(inline="always")
def matches(table: np.ndarray, row: int, state: np.ndarray) -> bool:
    """Whether the rule that starts at this row holds. The next rule starts at ``table[row]["end"]``."""
    end = table[row]["end"]
    while row < end:
        span = table[row]
        if span["low"] <= state[span["feature"]] <= span["high"]:
            row = span["next"]
        elif row + 1 < span["next"]:
            row += 1
        else:
            return False
    return True


@kernel
def first_match(table: np.ndarray, actions: np.ndarray, state: np.ndarray, allowed: np.ndarray) -> int:
    """The first rule that holds and whose action (``actions[rule]``) is allowed, or -1."""
    row = 0
    while row < len(table):
        rule = table[row]["rule"]
        if allowed[actions[rule]] and matches(table, row, state):
            return rule
        row = table[row]["end"]
    return -1


@kernel(_nrt=False)
def first_trusted(
    table: np.ndarray, actions: np.ndarray, overruled: np.ndarray, state: np.ndarray, allowed: np.ndarray
) -> int:
    """`first_match` for advice, which is numbered as inserted and tabulated with the latest insertion first.

    Where an overruled rule holds, the rules below it stay silent, as they were written for other states. Those of
    earlier insertions, which have lower numbers, speak again.
    """
    row, silent_from = 0, len(actions)
    while row < len(table):
        rule = table[row]["rule"]
        if rule < silent_from and allowed[actions[rule]] and matches(table, row, state):
            if not overruled[rule]:
                return rule
            silent_from = rule
        row = table[row]["end"]
    return -1


@kernel
def strike_out(table: np.ndarray, forbidden: np.ndarray, states: np.ndarray, allowed: np.ndarray) -> None:
    """In each state, clear the flags of the actions (``forbidden[veto]``) of every veto that holds."""
    for index in range(len(states)):
        row = 0
        while row < len(table):
            if matches(table, row, states[index]):
                for action in range(allowed.shape[1]):
                    if forbidden[table[row]["rule"], action]:
                        allowed[index, action] = False
            row = table[row]["end"]


class Vetoes:
    """A policy's NEVER lines."""

    def __init__(self, lines: Sequence[Veto], n_actions: int) -> None:
        self.lines = tuple(dict.fromkeys(lines))
        self._table = tabulate(self.lines)
        self._forbidden = np.zeros((len(self.lines), n_actions), bool)
        for flags, veto in zip(self._forbidden, self.lines, strict=True):
            flags[list(veto.actions)] = True

    def restrict(self, states: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The masks (one row a state) without the vetoed actions. A row may come out empty."""
        if not self.lines:
            return masks
        allowed = masks.copy()
        strike_out(self._table, self._forbidden, states, allowed)
        return allowed
