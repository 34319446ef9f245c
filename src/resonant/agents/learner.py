"""What each kind of agent supplies: it estimates values and explores, and knows nothing of environments or advice."""

from abc import abstractmethod
from typing import ClassVar, Generic, TypeVar

import numpy as np

from resonant.agents.advice import Advice
from resonant.agents.settings import Settings
from resonant.experience.transitions import Action, Transition
from resonant.rules.advised import AdvisedPolicy
from resonant.rules.program import Program
from resonant.rules.rule import Rule
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays, Saved

S = TypeVar("S", bound=Settings)


class Learner(AdvisedPolicy, Generic[S]):
    """States and masks are checked, and handed over for keeps: nobody writes to them afterwards."""

    name: ClassVar[str]  # on the command line and in saved files
    continuous: ClassVar[bool] = False  # whether it takes numbers with no levels, and actions too many to enumerate
    settings_type: type[S]
    settings: S
    _stream: np.ndarray  # for the kernels' `uniform`
    _pairs_episodes = False  # whether each seed is to be played twice, so that luck cancels between the two
    _advice: Advice

    @property
    def program(self) -> Program:
        return self._advice.program

    @abstractmethod
    def _build(self) -> None:
        """Set up an agent that knows nothing, from `self.task` and `self.settings`."""

    @abstractmethod
    def _choose(self, state: np.ndarray, allowed: np.ndarray) -> Action:
        """The action to take while training. A signal may stop it anywhere, so it changes only exploration's state."""

    @abstractmethod
    def _update(self, transition: Transition) -> None:
        """Learn from a step, whether or not `_choose` saw it. Unless cut or ended, it follows on from the last."""

    @abstractmethod
    def _cut(self) -> None:
        """The next transition does not follow on from the last: drop traces and any choice in hand."""

    @abstractmethod
    def _learnt_rules(self) -> tuple[list[Rule], str]:
        """The learnt categories as rules, weightiest first, and a sentence on how the agent really uses them."""

    def _check_rules(self, task: Task, rules: list[Rule]) -> None:
        """Refuse these rules, or this task's new LET names, before anything has changed."""

    @abstractmethod
    def _add_features(self, count: int) -> None:
        """The last `count` of `self.task.variables` are new, and others may have new formulas. Keep what was learnt."""

    def _rules_changed(self) -> None:
        """Rules were inserted or withdrawn, so `self.vetoes` may forbid remembered actions."""

    @abstractmethod
    def _saved(self) -> dict[str, Saved]:
        """All else that is needed to go on learning."""

    @abstractmethod
    def _restore(self, arrays: Arrays) -> None:
        """Undo `_saved` on a newly built agent whose rules are in place; ValueError if the arrays clash."""
