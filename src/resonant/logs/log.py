"""A log, and what can be done with one."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from resonant.logs.behaviour import Behaviour
from resonant.logs.estimate import Estimate, estimate
from resonant.logs.identification import Identified, identify
from resonant.logs.rows import Rows
from resonant.logs.simulator import Simulator
from resonant.rules.policy import Policy
from resonant.spaces.actions import Actions
from resonant.spaces.levels import Levels, choose_levels
from resonant.spaces.task import Task


class Log(Rows):
    """What `read_log` gives."""

    def simulator(self, max_episode_steps: int | None = None) -> Simulator:
        """A Gymnasium environment fitted to the log. Print it to see its error on rows that it was not fitted to."""
        return Simulator(self, self.identified, max_episode_steps)

    def estimate(self, policy: Policy, max_episode_steps: int | None = None, seed: int = 0) -> Estimate:
        """What a policy may be expected to return, beside the logged controller; or why the log cannot tell."""
        if not isinstance(policy, Policy):
            raise ValueError(f"estimate needs an agent or a rule list, not {type(policy).__name__}")
        return estimate(self.simulator(max_episode_steps), policy, seed)

    @cached_property
    def identified(self) -> Identified:
        """The fitted model, which all of this log's simulators share."""
        return identify(self)

    @cached_property
    def behaviour(self) -> Behaviour:
        """The logged controller as a function of the present state."""
        return Behaviour(self, steps=3000, members=2)


def task_to_learn(log: Log, action_levels: Levels | None = None) -> Task:
    """The task of a controller that is to improve on the logged one; ValueError if the log cannot show how."""
    if not isinstance(log, Log):
        raise ValueError(f"this needs a log, not {type(log).__name__}; make one with resonant.read_log")
    log.checked_rewards()
    if not np.ptp(log.actions, axis=0).any():
        raise ValueError("the action is the same on every row, so the log does not show what another would do")
    if action_levels is None:
        return log.task_as_used
    parts, layout = log.task.actions.parts, log.task.actions.layout
    return replace(log.task, actions=Actions(parts, choose_levels(parts, action_levels, continuous=True), layout))
