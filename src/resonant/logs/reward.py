"""A reward that is a formula of the rule language, over an action and the features that followed it."""

from collections.abc import Callable

import numpy as np

from resonant.rules.columns import evaluate
from resonant.rules.parser import parse_formula
from resonant.rules.rule import Rule
from resonant.rules.rule_list import RuleList
from resonant.spaces.actions import Actions
from resonant.spaces.features import Feature, Features
from resonant.spaces.task import Task


class RewardFormula:
    def __init__(self, text: str, task: Task) -> None:
        seen = [*task.features, *task.actions.parts]
        self._task = Task(Features(seen), Actions([Feature("(reward)", "float64")], [()]))
        self._formula = parse_formula(text, self._task)
        self._as_list = RuleList(self._task, [Rule((), (self._formula,))])

    def over(self, next_states: np.ndarray, actions: np.ndarray, starts: np.ndarray) -> np.ndarray:
        return evaluate(self._task, self._formula, np.hstack([next_states, actions]), starts=starts)

    def for_episode(self) -> Callable[[np.ndarray, np.ndarray], float]:
        """The formula as a function of each next state and action in turn, as it may use the past."""
        actor = self._as_list.actor()
        return lambda next_state, action: float(actor(np.concatenate([next_state, action]), None)[0])
