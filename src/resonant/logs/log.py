"""A log, and what can be done with one."""

from functools import cached_property

from resonant.logs.estimate import Estimate, estimate
from resonant.logs.identification import Identified, identify
from resonant.logs.rows import Rows
from resonant.logs.simulator import Simulator
from resonant.rules.policy import Policy


class Log(Rows):
    """What `read_log` gives."""

    def simulator(self, max_episode_steps: int | None = None) -> Simulator:
        """A Gymnasium environment fitted to the log. Print it to see its error on rows that it was not fitted to."""
        return Simulator(self, self.identified, max_episode_steps)

    def estimate(self, policy: Policy, max_episode_steps: int | None = None, seed: int = 0) -> Estimate:
        """What a policy may be expected to return, beside the logged controller; or why the log cannot tell."""
        return estimate(self.simulator(max_episode_steps), policy, seed)

    @cached_property
    def identified(self) -> Identified:
        """The fitted model, which all of this log's simulators share."""
        return identify(self)
