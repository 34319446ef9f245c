"""A training run that looks after itself: it reports progress, checkpoints, and knows when to stop."""

from collections.abc import Callable
from contextlib import closing
from math import inf
from time import monotonic
from typing import Literal, NamedTuple

from resonant.agents.agent import Agent
from resonant.evaluation import Evaluation, Verdict, random_play, runner_for, score, threshold
from resonant.experience.runner import STEP_CAP, Runner
from resonant.interrupts import Terminated, exiting_cleanly, uninterrupted
from resonant.storage.destination import Destination
from resonant.storage.files import PathLike
from resonant.storage.model_file import Snapshot

CHECKPOINT_SECONDS = 30.0
PROGRESS_SECONDS = 0.1
FIRST_CHECK = 1000  # steps; later checks come each time that the run has grown by CHECK_GROWTH
CHECK_GROWTH = 0.2
PATIENCE = 50_000  # steps without a gain, at the least, before learning has levelled off
PATIENCE_WHILE_FLAT = 300_000  # while every check has scored the same, a sparse reward may be still to find
LEAST_GAIN = 0.002  # of the climb so far; without it, a task with no noise would go on for ever smaller gains

# The fewest and the most episodes of each kind of score, and the steps within which it plays as many as it can.
CHECK_EPISODES, CHECK_STEPS = (10, 2000), 4000  # or half the steps since the last, so checks take a third of a long run
PROOF_EPISODES, PROOF_STEPS = (100, 1000), 20_000  # Gymnasium's thresholds are for the mean of 100 episodes
VERDICT_EPISODES, VERDICT_STEPS = (3, 100), 75_000  # enough for 100 episodes of most tasks, and their random play

Ending = Literal["budget spent", "solved", "levelled off", "stopped"]


class Progress(NamedTuple):
    steps: int  # of this run
    fraction: float | None  # of the budget, if there is one
    best: float | None  # the best evaluation, in a run with no budget


class Outcome(NamedTuple):
    agent: Agent  # at its best evaluation in a run with no budget, and otherwise the one that was passed
    ending: Ending

    def verdict(self, steps: float = inf) -> Verdict:
        """The agent beside random play, on fresh episodes of its own environment that take about so many steps."""
        agent, steps = self.agent, min(steps, VERDICT_STEPS)
        runner, seed = runner_for(agent.task, agent.pause()), agent.seed + 10**9  # far from the seeds of the checks
        if isinstance(runner, Runner) and runner.is_open_ended:  # our usual cap could cost far more than the run did
            cap = min(STEP_CAP, max(int(steps), 2 * max(agent.history.lengths, default=1)))
            runner = Runner(agent.task, runner.env, cap)
        own = score(runner, agent.actor, seed, VERDICT_EPISODES, steps * 2 / 3)
        return Verdict(own, random_play(agent, runner, seed, VERDICT_EPISODES, steps / 3))


def train(
    agent: Agent,
    steps: int | None = None,
    *,
    episodes: int | None = None,
    seconds: float | None = None,
    out: PathLike | Destination | None = None,
    progress: Callable[[Progress], bool | None] | None = None,
) -> Outcome:
    """Train for the budget or, with none, until the task is solved or learning levels off.

    The result goes to `out`. So does what was learnt if the run ends early, unless that would replace another model.
    `progress` is called up to ten times a second, and stops the run by returning False.
    """
    destination = out if out is None or isinstance(out, Destination) else Destination(out)
    identity = agent.name, agent.seed, agent.steps, agent.history.returns
    is_continuation = destination is not None and destination.holds(*identity)
    run = _Run(agent, destination, progress)
    with exiting_cleanly():
        try:
            ending = run.until_done() if steps is episodes is seconds is None else run.learn(steps, episodes, seconds)
            run.save(may_replace=ending != "stopped" or is_continuation)
        except BaseException as error:
            if agent.steps > run.first_step and (run.best or agent.is_whole):
                run.save(may_replace=is_continuation and isinstance(error, KeyboardInterrupt | Terminated))
            raise
    return Outcome(agent.rewound(run.best.snapshot) if run.best else agent, ending)


class _Best(NamedTuple):
    mean: float
    snapshot: Snapshot


class _Run:
    def __init__(self, agent: Agent, out: Destination | None, progress: Callable[[Progress], bool | None] | None):
        self._agent, self._out, self._progress = agent, out, progress
        self.first_step, self._saved_at = agent.steps, monotonic()
        self.best: _Best | None = None

    @property
    def steps(self) -> int:
        return self._agent.steps - self.first_step

    def learn(
        self, steps: int | None, episodes: int | None, seconds: float | None, check_at: float = inf
    ) -> Literal["budget spent", "stopped"]:
        """Within the budget, and until the first episode that ends after `check_at` steps."""
        agent, returns = self._agent, self._agent.history.returns
        first_episode, due = len(returns), (started := monotonic())
        with closing(agent.learning(steps, episodes, seconds)) as learning:
            for ended in learning:
                if (now := monotonic()) - self._saved_at >= CHECKPOINT_SECONDS:
                    self.save(may_replace=False)
                # Someone who holds the environment may use it while they are told, so not within an episode.
                if self._progress and now >= due and (ended or agent.task.env is None):
                    spent = (self.steps, steps), (len(returns) - first_episode, episodes), (now - started, seconds)
                    fraction = max((part / whole for part, whole in spent if whole), default=None)
                    if self._progress(Progress(self.steps, fraction, self.best.mean if self.best else None)) is False:
                        return "stopped"
                    due = monotonic() + PROGRESS_SECONDS
                if self.steps >= check_at + (0 if ended else STEP_CAP):
                    break
        return "budget spent"

    def until_done(self) -> Ending:
        agent, worst, to_beat, gained_at = self._agent, inf, -inf, 0
        goal = threshold(agent.task, agent.pause())
        due = 0 if agent.steps else FIRST_CHECK  # an agent that is resumed must not come out worse than it went in
        while True:
            is_stopped = due > 0 and self.learn(None, None, None, due) == "stopped"
            interval = max(FIRST_CHECK, int(CHECK_GROWTH * self.steps))
            # Every check starts from the same seed, so that two of them differ by the agent more than by luck.
            check = self._score(agent.seed + 1, CHECK_EPISODES, max(CHECK_STEPS, interval // 2))
            if self.best is None or check.mean >= self.best.mean:
                self.best = _Best(check.mean, agent.snapshot())
            if is_stopped:
                return "stopped"
            if goal is not None and check.mean >= goal and not check.ending_counts["capped"]:
                again = self._score(agent.seed + 2 + agent.steps, PROOF_EPISODES, PROOF_STEPS)
                if again.mean - again.standard_error >= goal and not again.ending_counts["capped"]:
                    self.best = _Best(again.mean, agent.snapshot())
                    return "solved"
            worst = min(worst, check.mean)
            if check.mean > to_beat:
                to_beat = check.mean + max(check.standard_error, LEAST_GAIN * (check.mean - worst))
                gained_at = self.steps
            patience = PATIENCE_WHILE_FLAT if worst == self.best.mean else PATIENCE
            if self.steps - gained_at >= max(patience, gained_at):
                return "levelled off"
            due = self.steps + interval

    def _score(self, seed: int, episodes: tuple[int, int], steps: int) -> Evaluation:
        return score(runner_for(self._agent.task, self._agent.pause()), self._agent.actor, seed, episodes, steps)

    def save(self, may_replace: bool) -> None:
        if self._out is not None:
            with uninterrupted():
                self._out.write(self.best.snapshot if self.best else self._agent.snapshot(), may_replace)
        self._saved_at = monotonic()
