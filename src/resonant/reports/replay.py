"""The steps that a report's reader goes through, each with the reasons for its action."""

from __future__ import annotations

from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from resonant.experience.runner import Episode
from resonant.reports.policy_map import Axis
from resonant.reports.situations import Situations, along, evenly
from resonant.reports.text import figure, rounded, shortened
from resonant.rules.explanation import Explanation, reading
from resonant.rules.policy import Policy
from resonant.rules.rule import Rule

FEWEST_STEPS, MOST_STEPS = 40, 501  # the latter shows an episode of 500 whole
EFFORT = 8000  # steps times the variables and actions, with which the cost of explaining a step grows
LOGGED_ROWS = 1500  # a stretch that is thinned any further no longer looks like the plant
BYTES = 1_200_000
SHOWN_ACTIONS, SHOWN_PARTS = 9, 24
ENDINGS = {"terminated": "The task ends the episode", "truncated": "Time is up", "capped": "The episode is cut short"}

Step = dict[str, Any]


class Replay:
    """`variables` and `parts` are those that the page draws. Texts recur, so steps hold their places in `texts`."""

    def __init__(self, policy: Policy, variables: list[int], parts: list[int], axes: list[Axis]) -> None:
        self._policy, self._variables, self._parts, self._axes = policy, variables, parts, axes
        size = len(policy.task.variables) + policy.task.actions.n_flags
        self._most = int(np.clip(EFFORT // size, FEWEST_STEPS, MOST_STEPS))
        self.steps: list[Step] = []
        self.texts: dict[str, int] = {}
        self.cited: dict[Rule, int] = {}  # the rules that steps link to, by number

    def add_played(self, episode: Episode) -> None:
        count, totals, last = len(episode.actions), np.cumsum([0, *episode.rewards]), episode.last
        whole = Episode(None, [*episode.states], [*episode.masks], [*episode.actions], [], last)
        whole.record(last, episode.actions[-1])  # so that the last state has its LET values; this action is never shown
        rows = evenly(count + 1, self._most)
        self._add(along(self._policy, [whole], rows), rows, ends=last.is_last)
        for step in self.steps:
            step["total"] = figure(totals[step["number"]])
        if last.is_last:
            self.steps[-1]["ending"] = f"{ENDINGS[last.ending]}, with a return of {figure(episode.total)}."

    def add_logged(self, episode: Episode, first_row: int) -> None:
        count, actions = min(len(episode.actions), LOGGED_ROWS), self._policy.task.actions
        rows = len(episode.actions) - count + evenly(count, self._most)
        self._add(along(self._policy, [episode], rows), rows)
        for step in self.steps:
            step["logged"] = rounded(actions.values(episode.actions[step["number"]])[self._parts])
            step["number"] += first_row + 1

    def add_lone(self, situations: Situations) -> None:
        """Different states, in no order."""
        rows = np.sort(np.unique(situations.states, axis=0, return_index=True)[1])[:FEWEST_STEPS]
        self._add(situations.take(rows), np.arange(len(rows)))

    def _add(self, situations: Situations, numbers: np.ndarray, ends: bool = False) -> None:
        """Steps are explained coarse to fine, so that they are still evenly spread if the bytes run out."""
        order = sorted(range(len(numbers)), key=lambda k: -(k & -k) if 0 < k < len(numbers) - 1 else -len(numbers))
        size = 0
        for index in order:
            known, (state, memory, flags) = len(self.texts), (each[index] for each in situations)
            step = self._readings(state, int(numbers[index]))
            try:
                if not (ends and index == len(numbers) - 1):
                    step |= self._decision(self._policy.explain_state(state, flags, memory))
            except ValueError as error:  # nothing decides here, which is what the reader needs to see
                step["ending"] = shortened(f"There is no action: {error}.", 600)
            self.steps.append(step)
            size += len(htmlsafe_json_dumps([step, list(self.texts)[known:]]))
            if size > BYTES:
                break
        self.steps.sort(key=lambda step: step["number"])

    def _readings(self, state: np.ndarray, number: int) -> Step:
        variables = self._policy.task.variables
        return {
            "number": number,
            "state": rounded(state[self._variables]),
            "readings": [shortened(reading(variables[index], state[index]), 24) for index in self._variables],
            "place": rounded([axis.places(state[None])[0] for axis in self._axes]),
        }

    def _decision(self, why: Explanation) -> Step:
        actions, values, parts = why.task.actions, why.values, why.ranked_parts
        done = actions.values(why.action)
        named = (f"{part.name} = {reading(part, value)}" for part, value in zip(actions.parts, done, strict=True))
        is_named = actions.is_simple and actions.parts[0].labels
        step = {
            "action": rounded(done[self._parts]),
            "title": self._text(actions.format(why.action) if is_named else ", ".join(named), 120),
            "reasons": [self._text(reason, 400) for reason in why.reasons[:12]],
            "parts": [
                [
                    self._text(part.text, 400),
                    round(100 * float(part.strength)),
                    shortened(why.stance(part), 120),
                    None if part.rule is None else self.cited.setdefault(part.rule, len(self.cited)),
                ]
                for part in parts[:SHOWN_PARTS]
            ],
            "unlisted": max(len(parts) - SHOWN_PARTS, 0),
            "byRule": why.by_rule,
        }
        if not actions.is_enumerated:
            limits = {"wish": values, "low": why.allowed.low, "high": why.allowed.high}
            return step | {name: rounded(each[self._parts]) for name, each in limits.items()}
        if why.by_rule:
            return step
        shown = np.lexsort((-values, ~why.allowed, np.arange(len(values)) != why.action))[:SHOWN_ACTIONS]
        bars = [
            [self._text(actions.names[each], 64), value if why.allowed[each] else None]
            for each, value in zip(shown, rounded(values[shown]), strict=True)
        ]
        return step | {"values": bars, "meaning": self._text(why.meaning, 80)}

    def _text(self, text: str, most: int) -> int:
        return self.texts.setdefault(shortened(text, most), len(self.texts))
