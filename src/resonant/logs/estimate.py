"""What a policy may be expected to return, judged from a log alone; and when the log cannot tell."""

from collections.abc import Callable
from copy import copy
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from resonant.experience.runner import Actor, Runner
from resonant.logs.behaviour import Behaviour
from resonant.logs.identification import MEMBERS
from resonant.logs.simulator import Simulator
from resonant.rules.policy import Policy
from resonant.spaces.task import Task

EPISODES, FEWEST_EPISODES, STEPS = 30, 4, 3000  # for each of the model's members
WIDTH = 2.5  # standard deviations to either side: Student's t at 93%, as five members measure the spread
UNSUPPORTED = 0.02  # the share of steps that may leave the log's support, as the model's own noise causes a few
SHARED_ERROR = 0.05  # of the gain: allows for errors that all members make alike
TRUSTED = 0.5  # of the gain: with an interval that reaches no farther, a trial's mean is taken at its word
MISMATCH = 0.25  # of the gain: how far the simulator may miss the logged controller's own return


class Estimate(NamedTuple):
    """A mean return for one episode. Where the log cannot tell, there is a `reason` and no numbers."""

    logged: float  # the logged controller's
    mean: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str = ""
    steps: int | None = None  # what counts as an episode, where the log has none

    def __str__(self) -> str:
        span = f" in {self.steps:,} steps" if self.steps else ""
        logged = f"the logged controller's was {self.logged:.4g}{span}"
        if self.reason:
            return f"the log cannot tell what this will return, as {self.reason}; {logged}"
        return f"expected return {self.mean:.4g} (from {self.low:.4g} to {self.high:.4g}); {logged}"


class Trial(NamedTuple):
    """How a policy fared under each of the model's members."""

    mean: float
    deviation: float  # of the true mean about that one: from the model, and from the few starts that the log has
    unsupported: float  # the share of steps, under the median member: one that goes astray shows in the deviation
    unfinished: float  # the share of episodes that ran into the simulator's limit

    @property
    def low(self) -> float:
        return self.mean - WIDTH * self.deviation


def try_out(simulator: Simulator, task: Task, new_actor: Callable[[int], Actor], seed: int) -> Trial:
    """`new_actor` is given each episode's seed."""
    simulator, rng = copy(simulator), np.random.default_rng(seed)
    runner, returns = Runner(task, simulator, simulator.max_episode_steps), []
    shares, unfinished, errors = [], 0, 0.0
    for simulator.member in range(MEMBERS):
        totals, first, unsupported = list[float](), runner.steps, 0
        while len(totals) < FEWEST_EPISODES or (len(totals) < EPISODES and runner.steps - first < STEPS):
            episode_seed, total = int(rng.integers(2**31)), 0.0
            for now, _ in runner.moments(new_actor(episode_seed), episode_seed):
                total += now.reward
                unsupported += not now.info.get("is_supported", True)
                errors += now.info.get("reward_error", 0)
            totals.append(total)
            unfinished += not now.terminated
        returns.append(totals)
        shares.append(unsupported / (runner.steps - first))
    # A one-way analysis of variance: the members' disagreement is what luck does not explain.
    means, count = [np.mean(each) for each in returns], sum(map(len, returns))
    luck = np.mean([np.var(each, ddof=1) for each in returns])
    disagreement = max(np.var(means, ddof=1) - luck * MEMBERS / count, 0)
    starts = len(simulator.log.episodes) if simulator.is_episodic else inf
    # A policy that lingers meets the same error in the reward again and again, so those errors simply add up.
    deviation = errors / count + sqrt(disagreement + luck / count + luck / starts)
    return Trial(float(np.mean(means)), deviation, float(np.median(shares)), unfinished / count)


def try_the_usual(simulator: Simulator, behaviour: Behaviour, seed: int) -> Trial | None:
    """None for a logged controller that acts at random, and so has no usual way to fall back on."""
    return None if behaviour.is_aimless else try_out(simulator, simulator.log.task, behaviour.usual_actor, seed)


def can_tell(simulator: Simulator, usual: Trial | None) -> bool:
    """False where the simulator is so unsure even of the usual way that nothing found in it could be believed."""
    logged = logged_returns(simulator)
    return usual is None or usual.deviation <= max(WIDTH * logged.std(), TRUSTED * abs(logged).mean())


def is_better(simulator: Simulator, new: Trial, usual: Trial | None) -> bool:
    """Whether to prefer a policy that was trained in the simulator, and may have found its errors, to the usual one."""
    if usual is None:
        return True
    is_trusted = WIDTH * new.deviation < TRUSTED * (new.mean - logged_returns(simulator).mean())
    return (
        new.unsupported <= max(UNSUPPORTED, usual.unsupported) and (new.mean if is_trusted else new.low) >= usual.mean
    )


def logged_returns(simulator: Simulator) -> np.ndarray:
    """Of the log's whole episodes, or else of spans as long as the simulator's episodes."""
    log, length = simulator.log, simulator.max_episode_steps
    if simulator.is_episodic:
        first, end = log.episodes.T
        return log.returns(np.column_stack([first, np.minimum(end, first + length)]))
    rewards = log.checked_rewards()
    return np.array([span.mean() * length for span in np.array_split(rewards, max(len(rewards) // length, 1))])


def estimate(simulator: Simulator, policy: Policy, seed: int = 0, trial: Trial | None = None) -> Estimate:
    logged = logged_returns(simulator)
    known = Estimate(float(logged.mean()), steps=None if simulator.is_episodic else simulator.max_episode_steps)
    trial = trial or try_out(simulator, policy.task, lambda _: policy.actor(), seed)
    if trial.unsupported > UNSUPPORTED:
        return known._replace(reason=f"{trial.unsupported:.0%} of its steps go where the log gives no evidence")
    if trial.unfinished > UNSUPPORTED and not simulator.has_limit:
        return known._replace(reason="the log does not show how long an episode may last (give max_episode_steps)")

    gain = abs(trial.mean - known.logged)
    reach = WIDTH * trial.deviation + SHARED_ERROR * gain
    if reach > max(gain, WIDTH * logged.std()):
        return known._replace(reason="simulators that fit the log equally well disagree too much")

    # The one return that is known is the logged controller's, so the simulator is tested on that.
    control = try_out(simulator, simulator.log.task, Behaviour(simulator.log, steps=1200, past=True).actor, seed)
    chance = sqrt(control.deviation**2 + logged.var() / len(logged))
    miss = max(abs(control.mean - known.logged) - chance, 0)
    if miss > max(MISMATCH * gain, WIDTH * chance):
        return known._replace(reason=f"its simulator gives even the logged controller {control.mean:.4g}")
    best = max(simulator.log.checked_rewards().max(), 0) * simulator.max_episode_steps  # every step the best ever seen
    high = min(trial.mean + reach + miss, best if best >= trial.mean else inf)
    return known._replace(mean=trial.mean, low=trial.mean - reach - miss, high=float(high) + 0.0)
