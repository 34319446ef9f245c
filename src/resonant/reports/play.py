"""The episodes that a report plays. Counts bound them rather than time, so that a seed fixes the whole page."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import gymnasium

from resonant.evaluation import Evaluation, random_play, score
from resonant.experience.runner import RAISED_BY_ENVIRONMENT, Actor, Episode, Runner, TimeStep
from resonant.rules.policy import Policy
from resonant.spaces.actions import Action
from resonant.spaces.task import Task

EPISODES = 3, 100  # the fewest that give a standard error worth the name, and as many as `evaluate` plays
STEPS, RANDOM_STEPS = 5000, 2000  # after which no further episode begins: seven seconds of a 1 ms simulator
LONGEST = 20_000  # steps in one episode, beyond which it counts as cut short
WORTH_WATCHING = 20  # steps


class Play(NamedTuple):
    episodes: list[Episode]
    score: Evaluation | None
    random: Evaluation | None
    notes: list[str]

    @property
    def shown(self) -> int:
        """The episode that failed; or else the first, unless it is over at once and one of the next few is longer."""
        if self.score is None:
            return len(self.episodes) - 1
        lengths = [min(len(each.actions), WORTH_WATCHING) for each in self.episodes[:10]]
        return lengths.index(max(lengths))


class RecordingRunner(Runner):
    """Keeps its episodes, with one that an error stopped: its `last` is then the state in which that happened."""

    def __init__(self, task: Task, env: gymnasium.Env) -> None:
        super().__init__(task, env)
        self.recorded: list[Episode] = []
        self._arrivals: list[TimeStep] = []  # what each step of this episode led to

    def episodes(self, new_actor: Callable[[], Actor], count: int, seed: int | None) -> Iterator[Episode]:
        return (self.record(new_actor(), None if number else seed) for number in range(count))

    def record(self, actor: Actor, seed: int | None, watch: Callable[[bool], object] = lambda _: None) -> Episode:
        """`watch` is called in each state, and told whether that is the last."""
        episode, self._arrivals = Episode(seed, [], [], [], [], None), []  # type: ignore[arg-type]
        try:
            for now, action in self.moments(actor, seed, LONGEST):
                watch(action is None)
                if action is None:
                    self._arrivals[-1:] = [now]  # which may now be marked as cut short
                else:
                    episode.record(now, action)
        finally:
            if self._arrivals:
                rewards = [each.reward for each in self._arrivals]
                self.recorded.append(episode._replace(rewards=rewards, last=self._arrivals[-1]))
        return self.recorded[-1]

    def step(self, action: Action) -> TimeStep:
        self._arrivals.append(super().step(action))
        return self._arrivals[-1]


def play(policy: Policy, env: gymnasium.Env, seed: int) -> Play:
    """A policy that fails, as when no rule decides, still gets a page that shows how it got there."""
    runner, ours, random, notes = RecordingRunner(policy.task, env), None, None, []
    try:
        ours = score(runner, policy.actor, seed, EPISODES, STEPS)
    except ValueError as error:
        if RAISED_BY_ENVIRONMENT in getattr(error, "__notes__", ()):
            raise
        notes.append(f"Play stopped, so there is no score: {error}.")
    try:
        random = random_play(policy, Runner(policy.task, env), seed, EPISODES, RANDOM_STEPS) if ours else None
    except ValueError as error:
        notes.append(f"Random play could not be scored: {error}.")
    return Play(runner.recorded, ours, random, notes)
