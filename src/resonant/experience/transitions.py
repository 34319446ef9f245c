"""One step of experience, whoever took it."""

from typing import Any, NamedTuple

import numpy as np

Action = Any  # an index where a task's actions are enumerated, and otherwise an array with a value for each part

# Who chose the action: the learner, an inserted rule, or someone else, such as the controller behind a log.
OWN, ADVISED, WATCHED = range(3)


# `new_tuple(SomeNamedTuple, fields)` is twice as quick as the class's own constructor, which counts at every step.
new_tuple = tuple.__new__


class Transition(NamedTuple):
    """Its arrays are handed over for keeps: nobody writes to them afterwards."""

    state: np.ndarray
    allowed: Any  # flags where actions are enumerated, and otherwise `Limits`
    action: Action
    reward: float
    next_state: np.ndarray
    next_allowed: Any
    terminated: bool
    truncated: bool
    origin: int = OWN
