"""The moments that a report's reader steps through, each with the reasons for its action."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from resonant.reports.allowance import Allowance, shortened
from resonant.reports.camera import Camera
from resonant.reports.policy_map import Axis, reading
from resonant.reports.survey import NO_ACTION, Survey, episodes
from resonant.rules.explanation import Part
from resonant.rules.policy import Policy
from resonant.rules.rule_list import RuleList

SECONDS = 3.2
BYTES = 2_500_000
HEAD_START = 0.15  # the share of the allowance that may be spent ahead of the episode's progress
FINISH = 0.9  # the share to have spent by its end, which leaves room for a hiccup
STEPS_A_PICTURE = 4  # at the most
WORTH_WATCHING = 20  # steps
LONE_STATES = 60
SHOWN_ACTIONS = 9
SHOWN_PARTS = 3

Step = dict[str, Any]


class Recorder:
    """`shown` are the features whose values the page lists, and `axes` those of its policy map."""

    def __init__(self, policy: Policy, shown: list[int], axes: list[Axis]) -> None:
        self._policy, self._shown, self._axes = policy, shown, axes

    def episode(self, camera: Camera, seed: int, survey: Survey) -> list[Step]:
        """One of the survey's episodes again. Where all would not fit, pictures and then steps are left out evenly."""
        index = episode_to_show(survey)
        moments = episodes(self._policy, camera.env, index + 1, seed)
        steps: list[Step] = []
        allowance, total = None, 0.0
        with suppress(ValueError):  # the survey met the same error, and has reported it
            for _ in range(index):
                next(now for now, action in moments if action is None)
            for number, ((state, mask, reward, *_), action) in enumerate(moments):
                total += reward
                used = allowance.used if allowance else 0
                in_hand = HEAD_START + (FINISH - HEAD_START) * min(number / survey.lengths[index], 1) - used
                last = action is None
                if used > 1 and not last:
                    break
                if last or in_hand >= 0:
                    step = self._step(state, mask, action)
                    if last or in_hand >= HEAD_START / 3 or len(steps) % STEPS_A_PICTURE == 0:
                        step |= camera.take()
                    steps.append(step | {"number": number, "reward": _short(reward), "total": _short(total)})
                    allowance = allowance or Allowance(SECONDS, BYTES)  # the first step also loads the drawing code
                    allowance.spend(len(htmlsafe_json_dumps(steps[-1])))
        return steps

    def lone_states(self, survey: Survey) -> list[Step]:
        """Different states from a survey that played no episode."""
        rows = np.flatnonzero(survey.actions != NO_ACTION)
        rows = rows[np.sort(np.unique(survey.states[rows], axis=0, return_index=True)[1])]
        steps, allowance = [], Allowance(SECONDS, BYTES)
        for number, row in enumerate(rows[:LONE_STATES]):
            steps.append(self._step(survey.states[row], survey.allowed[row], survey.actions[row]) | {"number": number})
            allowance.spend(len(htmlsafe_json_dumps(steps[-1])))
            if allowance.used > 1:
                break
        return steps

    def _step(self, state: np.ndarray, mask: Any, action: int | None) -> Step:
        features = self._policy.task.features
        step = {
            "state": [float(f"{state[index]:.6g}") for index in self._shown],
            "readings": [reading(features[index], state[index]) for index in self._shown],
            "place": [axis.place(state[axis.feature]) for axis in self._axes],
        }
        if action is None:
            return step
        why = self._policy.explain_state(state, mask)
        values = why.values
        best_first = np.lexsort((-values, ~why.allowed, np.arange(len(values)) != action))
        parts = sorted(why.parts, key=lambda part: (part.values[action] == 0, -part.strength))  # for the action first
        return step | {
            "action": int(action),
            "values": [[int(a), _short(values[a]), bool(why.allowed[a])] for a in sorted(best_first[:SHOWN_ACTIONS])],
            "parts": [_part(part, why.allowed) for part in parts[:SHOWN_PARTS]],
            "more": max(len(parts) - SHOWN_PARTS, 0),
            "meaning": why.meaning,
            "familiar": bool(why.familiar),
            "rule": self._policy.fired(state, mask) + 1 if isinstance(self._policy, RuleList) else None,
        }


def episode_to_show(survey: Survey) -> int:
    """The first episode, unless it is over before much happens and one of the next few is longer."""
    if survey.problem:
        return len(survey.lengths) - 1
    lengths = np.array(survey.lengths[:10])
    return int((lengths >= min(WORTH_WATCHING, np.quantile(lengths, 0.75))).argmax())


def _part(part: Part, allowed: np.ndarray) -> tuple[str, float, int | None]:
    """Its text, its strength and, if it weighs several actions, its favourite here: the text names its usual one."""
    weighs = len(np.unique(part.values[part.values != 0])) > 1
    favourite = int(np.where(allowed, part.values, -np.inf).argmax()) if weighs else None
    return shortened(part.text, 360), round(float(part.strength), 2), favourite


def _short(value: float) -> float | None:
    return float(f"{value:.4g}") if np.isfinite(value) else None
