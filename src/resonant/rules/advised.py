"""A policy whose written rules decide where they match, and which decides for itself elsewhere."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from resonant.rules.causes import explain_rule, influences
from resonant.rules.explanation import Explanation
from resonant.rules.frame import Frame, Frames, PlainFrame
from resonant.rules.policy import GREEDY, Flags, Policy
from resonant.rules.printer import format_rule
from resonant.spaces.actions import Action


class AdvisedPolicy(Policy):
    """A state is a row of the task's variables. What is allowed is flags or, unless actions are enumerated, `Limits`.

    An action that is not enumerated is only a wish: it is moved to the nearest that is allowed.
    """

    @abstractmethod
    def _greedy(self, state: np.ndarray, allowed: Any, draw: float) -> Action:
        """Its own best action if the draw is negative, else the one that a draw in [0, 1) samples.

        It changes nothing, and may be called from several threads at once.
        """

    @abstractmethod
    def _greedy_many(self, states: np.ndarray, allowed: Any, draws: np.ndarray) -> np.ndarray:
        """`_greedy` for each row, in a kernel that releases the GIL."""

    @abstractmethod
    def _explain_learnt(self, state: np.ndarray, allowed: Any) -> Explanation:
        """The computation behind `_greedy`."""

    @abstractmethod
    def _usual_states(self) -> np.ndarray:
        """Some states that it has met, against which a reading's influence is measured."""

    def frame(self) -> Any:
        program = self.program
        return PlainFrame(program) if program.is_empty else Frame(program)

    def _step(self, frame: Frame, state: np.ndarray, flags: Flags, draw: float) -> Action:
        state, allowed = frame.sense(state, flags)
        action = frame.action() if frame.match() >= 0 else frame.nearest(self._greedy(state, allowed, draw))
        frame.remember(action)
        return action

    def _decide_rows(
        self, states: np.ndarray, flags: Flags, draws: np.ndarray, memories: np.ndarray | None, *, required: bool
    ) -> np.ndarray:
        if self.program.is_empty and (flags is None or flags.any(axis=1).all()):
            allowed = np.ones((len(states), len(self.task.actions)), bool) if flags is None else flags
            return self._greedy_many(states, allowed, draws)
        return super()._decide_rows(states, flags, draws, memories, required=required)

    def _run_many(self, frames: Frames, draws: np.ndarray) -> None:
        starts, ends, variables = self.program.starts, self.program.ends, self.task.variables
        rows = frames.run(starts.sense, ends.match).open_rows()
        states = np.ascontiguousarray(frames.values[rows, : len(variables)])
        variables.check_batch(states)
        frames.choose(rows, self._greedy_many(states, frames.allowed(rows), draws[rows]))
        frames.run(starts.otherwise, ends.remember)

    def _explain(self, frame: Frame, state: np.ndarray, allowed: Any) -> Explanation:
        if (number := frame.match()) >= 0:
            rule = frame.program.rules[number]
            return explain_rule(frame, state, allowed, rule, f"{format_rule(self.task, rule)}  # advice")
        why, is_enumerated = self._explain_learnt(state, allowed), self.task.actions.is_enumerated

        def values_in(trial: np.ndarray) -> np.ndarray:
            return self._values(trial, allowed) if is_enumerated else self._greedy(trial, allowed, GREEDY)

        found = influences(why, self._usual_states(), values_in)
        return replace(why, action=frame.nearest(why.action), influences=found)
