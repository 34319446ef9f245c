"""A training run that looks after itself: it reports progress, checkpoints, and knows when to stop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import Literal, NamedTuple

from resonant.agents.agent import Agent
from resonant.evaluation import STEP_CAP, Evaluation, Moment, borrowed, play
from resonant.messages import whole_number
from resonant.storage.files import PathLike, check_writable
from resonant.storage.model_file import Snapshot, write_model

CHECKPOINT_SECONDS = 30.0
SLICE_SECONDS = 0.1  # between two calls of `progress`
FIRST_CHECK = 1000  # steps; later checks come each time that the run has grown by CHECK_GROWTH
CHECK_GROWTH = 0.2
PATIENCE = 50_000  # steps without a gain, at the least, before learning has levelled off
PATIENCE_WHILE_FLAT = 300_000  # while every check has scored the same, a sparse reward may be still to find

Ending = Literal["budget spent", "solved", "levelled off", "stopped"]


class Progress(NamedTuple):
    steps: int  # of this run
    fraction: float | None  # of the budget, if there is one
    best: float | None  # the best evaluation, in a run with no budget


class Outcome(NamedTuple):
    agent: Agent  # at its best evaluation in a run with no budget, and otherwise the one that was passed
    ending: Ending


def train(
    agent: Agent,
    steps: int | None = None,
    *,
    episodes: int | None = None,
    out: PathLike | Callable[[], PathLike] | None = None,
    progress: Callable[[Progress], bool | None] | None = None,
) -> Outcome:
    """Train for the budget or, with none, until the task is solved or learning levels off.

    The result goes to `out`, as do checkpoints, and what was learnt if the run ends in an exception.
    `progress` is called about ten times a second, and stops the run by returning False.
    """
    if out is not None and not callable(out):
        check_writable(out)
    run = _Run(agent, out, progress)
    try:
        ending = run.until_done() if steps is None and episodes is None else run.for_budget(steps, episodes)
    except BaseException:
        if agent.steps > run.first_step:
            run.save(agent.snapshot())
        raise
    run.checkpoint()
    return Outcome(agent.from_snapshot(run.best.snapshot) if run.best else agent, ending)


def score(agent: Agent, seed: int, episodes: tuple[int, int], steps: int) -> Evaluation:
    """Greedy play in the agent's own environment: between so many episodes, as many as fit in about `steps`."""

    def enough(moments: Iterator[Moment]) -> Iterator[Moment]:
        finished = 0
        for count, moment in enumerate(moments):
            yield moment
            finished += moment.action is None
            if moment.action is None and count >= steps and (finished >= episodes[0] or count >= 25 * steps):
                return

    with borrowed(agent, agent.env) as env:
        return Evaluation.of(enough(play(agent, env, episodes[1], seed, max_episode_steps=agent.max_episode_steps)))


def threshold(agent: Agent) -> float | None:
    """The return at which the task counts itself solved. That says nothing once its keywords are changed."""
    spec, source = agent.env.unwrapped.spec, agent.task.source
    return spec.reward_threshold if spec and source and not source.args else None


class _Best(NamedTuple):
    mean: float
    snapshot: Snapshot


@dataclass
class _Run:
    agent: Agent
    out: PathLike | Callable[[], PathLike] | None
    progress: Callable[[Progress], bool | None] | None
    best: _Best | None = None

    def __post_init__(self) -> None:
        self.first_step = self.agent.steps
        self._slice = 1
        self._saved_at = monotonic()

    @property
    def steps(self) -> int:
        return self.agent.steps - self.first_step

    def for_budget(self, steps: int | None, episodes: int | None) -> Ending:
        returns = self.agent.history.returns
        first_episode = len(returns)
        step_budget = inf if steps is None else whole_number("steps", steps)
        episode_budget = inf if episodes is None else whole_number("episodes", episodes)
        while self.steps < step_budget and (played := len(returns) - first_episode) < episode_budget:
            fraction = max(self.steps / step_budget, played / episode_budget)
            if not self._advance(step_budget - self.steps, episodes and episodes - played, fraction):
                return "stopped"
        return "budget spent"

    def until_done(self) -> Ending:
        agent, goal = self.agent, threshold(self.agent)
        worst, to_beat, gained_at = inf, -inf, 0
        due = 0 if agent.steps else FIRST_CHECK  # an agent that is resumed must not come out worse than it went in
        while True:
            going = True
            while going and self.steps < due:
                going = self._advance(due - self.steps)
            episode = len(agent.history.returns)
            while going and due and len(agent.history.returns) == episode and self.steps < due + STEP_CAP:
                going = self._advance(inf, episodes=1)
            interval = max(FIRST_CHECK, int(CHECK_GROWTH * self.steps))
            # Every check starts from the same seed, so that two of them differ by the agent more than by luck.
            check = score(agent, agent.seed + 1, (10, 2000), max(4000, interval // 2))
            if self.best is None or check.mean >= self.best.mean:
                self.best = _Best(check.mean, agent.snapshot())
            if not going:
                return "stopped"
            if goal is not None and check.mean >= goal:
                again = score(agent, agent.seed + 2 + agent.steps, (100, 1000), 20_000)
                if again.mean - again.standard_error >= goal:
                    self.best = _Best(again.mean, agent.snapshot())
                    return "solved"
            worst = min(worst, check.mean)
            if check.mean > to_beat:
                to_beat, gained_at = check.mean + max(check.standard_error, 0.002 * (check.mean - worst)), self.steps
            patience = PATIENCE_WHILE_FLAT if worst == self.best.mean else PATIENCE
            if self.steps - gained_at >= max(patience, gained_at):
                return "levelled off"
            due = self.steps + interval

    def _advance(self, steps: float, episodes: int | None = None, fraction: float | None = None) -> bool:
        """Learn for a slice of time. How a run is sliced changes nothing in what is learnt."""
        started, before = monotonic(), self.steps
        self.agent.learn(int(min(self._slice, steps)), episodes=episodes)
        now = monotonic()
        self._slice = 1 + int(min(4 * self._slice, (self.steps - before) * SLICE_SECONDS / max(now - started, 1e-6)))
        if now - self._saved_at >= CHECKPOINT_SECONDS:
            self.checkpoint()
        report = Progress(self.steps, fraction, self.best.mean if self.best else None)
        return self.progress is None or self.progress(report) is not False

    def checkpoint(self) -> None:
        if self.out is not None:
            self.save(self.best.snapshot if self.best else self.agent.snapshot())

    def save(self, snapshot: Snapshot) -> None:
        if self.out is not None:
            write_model(self.out() if callable(self.out) else self.out, snapshot)
        self._saved_at = monotonic()
