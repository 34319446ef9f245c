"""Between a learner and its episodes: every step is checked, decided by advice or the learner, and learnt from."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from resonant.experience.history import History, SeenStates
from resonant.experience.runner import Runner, TimeStep
from resonant.experience.training_env import TrainingEnv
from resonant.experience.transitions import ADVISED, OWN, WATCHED, Action, Transition, new_tuple
from resonant.experience.vector import VectorRunner
from resonant.interrupts import Guard
from resonant.rules.policy import GREEDY
from resonant.spaces.source import is_vector

ROLLOUT = 128  # steps of one environment among several that are learnt from in a row: enough for any trace to fade

Learner = Any  # as agents/learner.py defines it, above this layer


@dataclass(slots=True)
class Course:
    """An episode under way in one environment."""

    is_first: bool = True  # among several environments
    runner: Runner | None = None
    state: Any = None  # None between episodes
    allowed: Any = None
    frame: Any = None  # the rules' memory of the episode, and their values in this state
    mask: Any = None  # the task's own
    last: Action | None = None  # what was done at the step before
    action: Action | None = None  # between choosing it and hearing what came of it
    origin: int = OWN
    total: float = 0.0
    length: int = 0
    rollout: list[Transition] | None = None  # where there are several, steps wait here to be learnt from in a row

    def next_frame(self, learner: Learner, done: Action | None) -> Any:
        if self.frame.program is not learner._advice.program:
            self.catch_up(learner, required=False)
        return self.frame.after(done)

    def catch_up(self, learner: Learner, required: bool) -> None:
        """Lines were inserted or withdrawn within the episode, and bind from the very next action."""
        features = self.state[: len(learner.task.features)]
        frame = learner.frame().continued(self.frame, features, self.last)
        state, allowed = frame.sense(features, self.mask, required)
        if self.rollout and self.frame.program.task.lets != learner.task.lets:
            self.rollout.clear()  # its states lack the new values
        self.frame, self.state, self.allowed = frame, state, allowed if required else self.allowed


class Collector:
    """Whatever changes the learner does so with the guard held, so that no signal finds it half done."""

    def __init__(self, env: TrainingEnv, seen: SeenStates, first_seed: int) -> None:
        self.env, self.seen, self.history, self.steps = env, seen, History(), 0
        self.course, self.guard = Course(), Guard()
        self._first_seed, self.episode_seed = first_seed, 0

    def run(self, learner: Learner) -> Generator[bool, None, None]:
        """Train for as long as this is asked, saying after each step whether an episode ended."""
        course = self.course
        # An episode goes on from an earlier run only in an environment that nobody else can have touched.
        if learner.task.env is not None or course.runner is None or course.action is not None:
            self.abandon(learner, course)
        select, record = self.select, self.record
        try:
            while True:
                if course.state is None or course.runner is None:
                    while learner.task.env is not None and is_vector(learner.task.env):
                        yield from self._run_vector(learner, VectorRunner(learner.task, learner.task.env))
                    runner, start = self.env.start(learner.task, *self._seed(learner))
                    self.arrive(learner, course, start.state, start.mask)
                    course.runner = runner
                yield record(learner, course, course.runner.step(select(learner, course)))
        except (Exception, KeyboardInterrupt, SystemExit):
            self.abandon(learner, course)
            raise

    def _run_vector(self, learner: Learner, runner: VectorRunner) -> Iterator[bool]:
        """Until the caller, on hearing that an episode ended, has used these environments or put in others."""
        courses = [Course(is_first=not k, rollout=[]) for k in range(runner.count)]
        results: list[Any] = [(None, start) for start in runner.reset(self._seed(learner)[0])]
        actions: list[Action] = [None] * runner.count
        try:
            while True:
                for course, (result, _) in zip(courses, results, strict=True):
                    if result:
                        yield self.record(learner, course, result)
                        if result.is_last and not (runner.is_current and learner.task.env is runner.env):
                            return
                for k, (course, (_, start)) in enumerate(zip(courses, results, strict=True)):
                    if start:
                        self.arrive(learner, course, start.state, start.mask)
                    if course.state is not None:
                        actions[k] = self.select(learner, course)
                results = runner.step(actions)
        finally:
            for course in courses:
                self.abandon(learner, course)

    def _seed(self, learner: Learner) -> tuple[int, bool]:
        """A seed for the next episode, and whether it is needed, because two episodes are to share it."""
        advice, is_paired = learner._advice, learner._pairs_episodes
        if not ((is_control := advice.is_control) or (is_paired and len(self.history.returns) % 2)):
            self.episode_seed = (self._first_seed + self.steps) % 2**31  # some tasks take no larger seed
        return self.episode_seed, is_paired or is_control or advice.is_trial

    def arrive(self, learner: Learner, course: Course, state: np.ndarray, mask: Any) -> None:
        goes_on = course.state is not None
        frame = course.next_frame(learner, course.action) if goes_on else learner.frame()
        state, allowed = frame.sense(state, mask)
        if goes_on and (course.action is not None or state.tobytes() != course.state.tobytes()):
            with self.changing():
                learner._cut()
        course.last = None if not goes_on else course.last if course.action is None else course.action
        course.frame, course.state, course.mask, course.allowed = frame, state, mask, allowed
        course.action = course.runner = None

    def select(self, learner: Learner, course: Course) -> Action:
        advice = learner._advice
        if course.frame.program is not advice.program:
            course.catch_up(learner, required=True)
        frame = course.frame
        rule = advice.match(frame) if advice.in_force else -1
        if rule >= 0 and advice.binds(rule, course.is_first):
            action, course.origin = frame.action(), ADVISED
        elif rule >= 0 and advice.trials.is_exam:
            advised = frame.action()
            action, course.origin = frame.nearest(learner._greedy(course.state, course.allowed, GREEDY)), OWN
            advice.note_choice(rule, learner.task.actions.distance(action, advised))
        else:
            action, course.origin = frame.nearest(learner._choose(course.state, course.allowed)), OWN
        course.action = action
        return action

    def record(self, learner: Learner, course: Course, result: TimeStep, done: Action | None = None) -> bool:
        """Whether the episode ended. Everything is checked before anything changes. `done` is someone else's action."""
        state, mask, reward, terminated, truncated, _, _ = result
        ended, advice, guard = terminated or truncated, learner._advice, self.guard
        action, origin = (course.action, course.origin) if done is None else (done, WATCHED)
        frame, success = course.next_frame(learner, action), ended and result.success
        state, allowed = frame.sense(state, mask, not ended)
        step = (course.state, course.allowed, action, reward, state, allowed, terminated, truncated, origin)
        guard.is_held = True
        if course.rollout is None:
            learner._update(new_tuple(Transition, step))
        else:
            course.rollout.append(Transition(*step))
        if advice.in_force and course.is_first:
            advice.note_reward(reward, ended)
        if self.steps >= self.seen.due:
            self.seen.add(course.state, course.allowed)
        self.steps += 1
        course.total += reward
        course.length += 1
        course.frame, course.state, course.mask = frame, state, mask
        course.allowed, course.last, course.action = allowed, action, None
        if ended:
            self.history.add(course.total, course.length, success)
            course.state, course.total, course.length = None, 0.0, 0
        guard.release()
        if course.rollout and (ended or len(course.rollout) == ROLLOUT):
            self._flush(learner, course)
        return ended

    def update(self, learner: Learner, transitions: Iterable[Transition]) -> None:
        with self.changing():
            learner._cut()
            for transition in transitions:
                learner._update(transition)
            learner._cut()

    def _flush(self, learner: Learner, course: Course) -> None:
        if rollout := course.rollout:
            course.rollout = []
            self.update(learner, rollout)

    def abandon(self, learner: Learner, course: Course) -> None:
        """Give up the episode under way."""
        if self.guard.is_held:  # a step failed half way, so nothing more can be learnt
            return
        if course.rollout and course.frame.program is not learner._advice.program:
            course.catch_up(learner, required=False)
        self._flush(learner, course)
        if course.state is not None:
            with self.changing():
                learner._cut()
                learner._advice.refresh()
                course.state, course.action, course.total, course.length = None, None, 0.0, 0

    @contextmanager
    def changing(self) -> Iterator[None]:
        """No signal is handled within, and a change that fails leaves the guard held for good."""
        self.check_whole()
        with self.guard as guard:
            guard.is_held = True
            yield
            guard.release()

    def check_whole(self) -> None:
        if self.guard.is_held:
            raise ValueError("this agent was stopped in the middle of a change; go back to its last saved model")
