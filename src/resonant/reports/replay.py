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
from resonant.rules.policy import Policy

SECONDS = 3.0
BYTES = 2_200_000
HEAD_START = 0.15  # the share of the allowance that may be spent ahead of the episode's progress
LONE_STATES = 60
SHOWN_ACTIONS = 9
SHOWN_PARTS = 3

Step = dict[str, Any]


class Recorder:
    """`shown` are the features whose values the page lists, and `axes` those of its policy map."""

    def __init__(self, policy: Policy, shown: list[int], axes: list[Axis]) -> None:
        self._policy, self._shown, self._axes = policy, shown, axes

    def episode(self, camera: Camera, seed: int, length: int) -> list[Step]:
        """An episode of about this length. Where its steps would not all fit, some are left out evenly."""
        steps: list[Step] = []
        allowance, total = None, 0.0
        with suppress(ValueError):  # the survey played the same episode, and has reported the error
            for number, (state, info, reward, action) in enumerate(episodes(self._policy, camera.env, 1, seed)):
                total += reward
                used = allowance.used if allowance else 0
                last = action is None or used > 1.1
                if last or used <= HEAD_START + (1 - HEAD_START) * min(number / max(length, 1), 1):
                    step = self._step(state, info.get("action_mask"), action) | camera.take()
                    steps.append(step | {"number": number, "reward": _short(reward), "total": _short(total)})
                    allowance = allowance or Allowance(SECONDS, BYTES)  # the first step also loads the drawing code
                    allowance.spend(len(htmlsafe_json_dumps(steps[-1])))
                if last:
                    break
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
        parts = sorted(why.parts, key=lambda part: -part.strength)
        return step | {
            "action": int(action),
            "values": [[int(a), _short(values[a]), bool(why.allowed[a])] for a in sorted(best_first[:SHOWN_ACTIONS])],
            "parts": [[shortened(part.text, 360), round(float(part.strength), 2)] for part in parts[:SHOWN_PARTS]],
            "weaker": max(len(parts) - SHOWN_PARTS, 0),
            "meaning": why.meaning,
            "familiar": bool(why.familiar),
        }


def _short(value: float) -> float | None:
    return float(f"{value:.4g}") if np.isfinite(value) else None
