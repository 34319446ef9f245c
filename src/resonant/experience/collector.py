"""Where an agent trains: its environment, the seed of each episode, and the loop between the two."""

import weakref
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from resonant.experience.environments import SamplingRunner, remade
from resonant.experience.runner import Runner, TimeStep
from resonant.experience.transitions import Action, Transition
from resonant.experience.vector import VectorRunner
from resonant.spaces.source import Source, is_vector
from resonant.spaces.task import Task


@dataclass(slots=True)
class Course:
    """An episode under way in one environment."""

    is_first: bool = True  # among several environments
    state: Any = None  # None between episodes
    allowed: Any = None
    frame: Any = None  # the rules' memory of the episode, and their values in this state
    mask: Any = None  # the task's own
    last: Action | None = None  # what was done at the step before
    action: Action | None = None  # between choosing it and hearing what came of it
    origin: int = 0
    total: float = 0.0
    length: int = 0
    rollout: list[Transition] | None = None  # where there are several, steps wait here to be learnt from in a row

    def arrive(self, frame: Any, state: np.ndarray, mask: Any, allowed: Any, done: Action | None) -> None:
        self.last = None if self.state is None else self.last if done is None else done
        self.frame, self.state, self.mask, self.allowed, self.action = frame, state, mask, allowed, None


class Player(Protocol):
    """What a collector asks of an agent."""

    task: Task

    def _next_seed(self) -> int: ...
    def _arrive(self, course: Course, state: np.ndarray, mask: Any) -> None: ...
    def _select(self, course: Course) -> Action: ...
    def _record(self, course: Course, result: TimeStep) -> None: ...
    def _abandon(self, course: Course) -> None: ...


class Collector:
    """Holds an environment, which is `task.env` too if anyone else has had it in hand, and otherwise ours alone."""

    def __init__(self, env: Any, source: Source | None) -> None:
        """`source` says how the environment was made from an id; with neither, there is none."""
        self.source = source  # what a saved model records
        self._env = env
        self._runner: tuple[Task, Runner] | None = None
        self._closer = weakref.finalize(self, env.close) if env is not None and source else None

    @property
    def is_open(self) -> bool:
        return self._env is not None

    def twin(self, task: Task) -> "Collector":
        """One for a copy of the agent. It shares a user's environment, as a copy of that could lose their changes."""
        twin = Collector(task.env, None)
        twin.source = self.source
        return twin

    def env(self, task: Task) -> Any:
        if self._env is None:
            self._env = remade(task)
            self._closer = weakref.finalize(self, self._env.close)
        return self._env

    def hand_out(self, task: Task) -> Task:
        """The task, once its environment is in other hands too."""
        env = self.env(task)
        if self._closer:
            self._closer.detach()
        self._runner = None
        return replace(task, source=None, env=env)

    def steps(self, player: Player, course: Course) -> Generator[bool, None, None]:
        """Train for as long as this is asked, saying after each step whether an episode ended."""
        env = self.env(player.task)
        return self._together(player, VectorRunner(player.task, env)) if is_vector(env) else self._alone(player, course)

    def _alone(self, player: Player, course: Course) -> Generator[bool, None, None]:
        runner, select, record = self._runner_for(player.task), player._select, player._record
        is_sampled = isinstance(runner, SamplingRunner)
        while True:
            if course.state is None:
                start = runner.reset(player._next_seed())
                player._arrive(course, start.state, start.mask)
            record(course, runner.step(select(course)))
            if is_sampled:
                self.source = runner.source
            yield course.state is None

    def _runner_for(self, task: Task) -> Any:
        if self._runner is None or self._runner[0] is not task:
            length = self._runner[1].length if self._runner else 0
            if task.env is not None:
                self.source = Source.of(task.env)
            source = None if task.env is None else self.source
            runner = SamplingRunner(task, self._env, source) if source else Runner(task, self._env)
            self._runner, runner.length = (task, runner), length
        return self._runner[1]

    def _together(self, player: Player, runner: VectorRunner) -> Generator[bool, None, None]:
        courses = [Course(is_first=not k, rollout=[]) for k in range(runner.count)]
        results: list[Any] = [(None, start) for start in runner.reset(player._next_seed())]
        actions: list[Action] = [None] * runner.count
        try:
            while True:
                for k, (course, (result, start)) in enumerate(zip(courses, results, strict=True)):
                    if result:
                        player._record(course, result)
                        yield course.state is None
                    if start:
                        player._arrive(course, start.state, start.mask)
                    if course.state is not None:
                        actions[k] = player._select(course)
                results = runner.step(actions)
        finally:
            for course in courses:
                player._abandon(course)
