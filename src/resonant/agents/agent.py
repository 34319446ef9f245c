"""What every agent does around its learner: checking each step, following advice, and saving."""

from __future__ import annotations

import hashlib
import os
import secrets
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any, Self

import gymnasium
import numpy as np

from resonant.agents.advice import Advice, Insertion, Standing
from resonant.agents.learner import Learner, S
from resonant.compiled import random_stream
from resonant.experience.collector import Collector, Course
from resonant.experience.history import History, SeenStates
from resonant.experience.runner import TimeStep, checked_reward
from resonant.experience.transitions import ADVISED, OWN, WATCHED, Action, Transition
from resonant.interrupts import Guard
from resonant.messages import positive_number, whole_number
from resonant.rules import records
from resonant.rules.frame import Frame
from resonant.rules.policy import GREEDY
from resonant.rules.rule import MAX_RULES, Rule
from resonant.rules.rule_list import RuleList
from resonant.rules.vetoes import Vetoes
from resonant.spaces.features import Names
from resonant.spaces.levels import Levels
from resonant.spaces.source import Env, check_fixed_units, make
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays
from resonant.storage.files import PathLike
from resonant.storage.model_file import Snapshot, write_model

ROLLOUT = 128  # steps of one environment among several that are learnt from in a row: enough for any trace to fade


class Agent(Learner[S]):
    """Learns a task online. `env` is an id or an environment; further keywords are the agent's settings."""

    def __init__(
        self,
        env: Env | Task,
        *,
        seed: int | None = None,
        feature_names: Names | None = None,
        action_names: Names | None = None,
        action_levels: Levels | None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        self.settings = self.settings_type.build(**settings)
        self.seed = secrets.randbits(32) if seed is None else whole_number("seed", seed)
        if isinstance(env, Task):
            instance, task = env.env, env
            self._collector = Collector(instance, env.source)
        else:
            instance, source = make(env)
            self._collector = Collector(instance, source)
            naming = {"feature_names": feature_names, "action_names": action_names, "action_levels": action_levels}
            task = Task.from_env(instance, source, **naming)
        if max_episode_steps is not None:
            task = replace(task, max_episode_steps=whole_number("max_episode_steps", max_episode_steps, least=1))
        super().__init__(task, seed=self.seed)
        self.steps = 0
        self.history = History()
        self.seen = SeenStates(task)
        self._stream = random_stream(self.seed)
        self._first_seed, self._episode_seed = int(self._stream[0]), 0
        self._advice = Advice(task, [], self._stream)
        self._course, self._guard = Course(), Guard()
        self._build()

    @classmethod
    def from_spaces(
        cls,
        observation_space: gymnasium.Space,
        action_space: gymnasium.Space,
        *,
        feature_names: Names | None = None,
        action_names: Names | None = None,
        action_levels: Levels | None = None,
        **settings: Any,
    ) -> Self:
        """An agent with no environment, for a simulator or a robot that calls `act` and `observe` itself."""
        task = Task.from_spaces(observation_space, action_space, feature_names, action_names, action_levels)
        return cls(task, **settings)

    # Acting and learning

    def act(self, observation: Any, action_masks: Any = None) -> Any:
        """The action to take now, exploring where little is known. Report what came of it with `observe`."""
        course, state = self._course, self.task.features.encode(observation)
        self._check_whole()
        with self._guard:
            self._arrive(course, state, self.flags(action_masks))
            return self.task.actions.decode(self._select(course))

    def observe(
        self,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
        action_masks: Any = None,
        action: Any = None,
    ) -> None:
        """Learn from the last `act`. The mask is the next state's; `action` is what was really done."""
        if self._course.action is None:
            raise ValueError("there is no step to learn from; call act(observation) before each observe")
        done = None if action is None else self.task.actions.encode(action)
        state = self.task.features.encode(next_observation)
        result = TimeStep(
            state, self.flags(action_masks), checked_reward(reward), bool(terminated), bool(truncated), {}
        )
        with self._guard:
            self._record(self._course, result, done)

    def learn(
        self,
        steps: int | None = None,
        *,
        episodes: int | None = None,
        seconds: float | None = None,
        callback: Callable[[Self], Any] | None = None,
    ) -> Self:
        """Train for that many further steps, episodes or seconds, whichever ends first.

        ``callback(agent)`` is called after each episode, and stops the training by returning False.
        """
        if steps is None and episodes is None and seconds is None:
            raise ValueError("say how long to learn: learn(50_000) for steps, or learn(episodes=100)")
        with closing(self.learning(steps, episodes, seconds)) as learning:
            for ended in learning:
                if ended and callback and (verdict := callback(self)) is not None and not verdict:
                    break
        return self

    def learning(self, steps: int | None, episodes: int | None, seconds: float | None) -> Generator[bool, None, None]:
        """`learn` as a generator, which says after each step whether an episode ended."""
        returns = self.history.returns
        last_step = inf if steps is None else self.steps + whole_number("steps", steps)
        last_episode = inf if episodes is None else len(returns) + whole_number("episodes", episodes)
        deadline = inf if seconds is None else monotonic() + positive_number("seconds", seconds)
        self._check_whole()
        # An episode goes on from an earlier call only in an environment that nobody else can have touched.
        if self.task.env is not None or self._course.action is not None:
            self._abandon(self._course)
        with self._guard, closing(self._collector.steps(self, self._course)) as stepping:
            try:
                while self.steps < last_step and len(returns) < last_episode and monotonic() < deadline:
                    yield next(stepping)
            except GeneratorExit:
                raise
            except BaseException:
                self._abandon(self._course)
                raise

    def update(self, transitions: Iterable[Transition]) -> None:
        """Learn from checked steps that follow on from each other, within each episode, whoever took them."""
        with self._changing():
            self._cut()
            for transition in transitions:
                self._update(transition)
            self._cut()

    @property
    def env(self) -> gymnasium.Env:
        """The environment that `learn` uses. Assign an id or an environment to go on learning somewhere else."""
        if self.task.env is None:
            self.task = self._collector.hand_out(self.task)
        return self.task.env

    @env.setter
    def env(self, env: Env) -> None:
        instance, source = make(env)
        collector, task = Collector(instance, source), self.task.bind(instance).at(instance, source)
        self._abandon(self._course)
        with self._changing():
            self._collector, self.task = collector, task

    @property
    def is_training(self) -> bool:
        """Whether it holds an open environment."""
        return self._collector.is_open

    def pause(self) -> Any:
        """Give up the episode under way, and lend the environment until `learn` is next called."""
        self._abandon(self._course)
        return self._collector.env(self.task)

    def _next_seed(self) -> int:
        if not (self._advice.repeats_episode or (self._pairs_episodes and len(self.history.returns) % 2)):
            self._episode_seed = (self._first_seed + self.steps) % 2**31  # some tasks take no larger seed
        return self._episode_seed

    def _arrive(self, course: Course, state: np.ndarray, mask: Any) -> None:
        goes_on = course.state is not None
        frame = self._next_frame(course, course.action) if goes_on else self.frame()
        state, allowed = frame.sense(state, mask)
        if goes_on and (course.action is not None or state.tobytes() != course.state.tobytes()):
            with self._changing():
                self._cut()
        course.arrive(frame, state, mask, allowed, course.action)

    def _next_frame(self, course: Course, done: Action | None) -> Frame:
        """A frame for the course's next state. Its own is kept, in case that state is refused."""
        if course.frame.program is not self._advice.program:
            self._catch_up(course, required=False)
        frame = course.frame.copy()
        if done is not None:
            frame.remember(done)
        return frame

    def _catch_up(self, course: Course, required: bool) -> None:
        """Lines were inserted or withdrawn within the episode, and bind from the very next action."""
        features = course.state[: len(self.task.features)]
        frame = self.frame().continued(course.frame, features, course.last)
        state, allowed = frame.sense(features, course.mask, required)
        if course.rollout and len(state) != len(course.state):
            course.rollout.clear()
        course.frame, course.state, course.allowed = frame, state, allowed if required else course.allowed

    def _select(self, course: Course) -> Action:
        advice, guard = self._advice, self._guard
        if course.frame.program is not advice.program:
            self._catch_up(course, required=True)
        frame, state, allowed = course.frame, course.state, course.allowed
        rule = advice.match(frame) if advice.in_force else -1
        advised = frame.action() if rule >= 0 else None
        guard.is_held = True
        if rule >= 0 and advice.binds(rule, course.is_first):
            course.action, course.origin = advised, ADVISED
        elif rule >= 0 and advice.trials.is_exam:
            course.action, course.origin = frame.nearest(self._greedy(state, allowed, GREEDY)), OWN
            advice.note_choice(rule, self.task.actions.distance(course.action, advised))
        else:
            course.action, course.origin = frame.nearest(self._choose(state, allowed)), OWN
        guard.release()
        return course.action

    def _record(self, course: Course, result: TimeStep, done: Action | None = None) -> None:
        """Everything is checked before anything changes. `done` is the action that someone else took instead."""
        state, mask, reward, terminated, truncated, _, _ = result
        ended = terminated or truncated
        action, origin = (course.action, course.origin) if done is None else (done, WATCHED)
        frame = self._next_frame(course, action)
        state, allowed = frame.sense(state, mask, not ended)
        transition = Transition(
            course.state, course.allowed, action, reward, state, allowed, terminated, truncated, origin
        )
        if course.rollout is not None:
            course.rollout.append(transition)
            if ended or len(course.rollout) == ROLLOUT:
                self._flush(course)
        success = result.success if ended else 0.0
        self._guard.is_held = True
        if course.rollout is None:
            self._update(transition)
        if self._advice.in_force and course.is_first:
            self._advice.note_reward(reward, ended)
        if self.steps >= self.seen.due:
            self.seen.add(course.state, course.allowed)
        self.steps += 1
        course.total += reward
        course.length += 1
        course.arrive(frame, state, mask, allowed, action)
        if ended:
            self.history.add(course.total, course.length, success)
            course.state, course.total, course.length = None, 0.0, 0
        self._guard.release()

    def _flush(self, course: Course) -> None:
        if course.rollout:
            rollout, course.rollout = course.rollout, []
            self.update(rollout)

    def _abandon(self, course: Course) -> None:
        """Give up the episode under way."""
        if self._guard.is_held:  # a step failed half way, so nothing more can be learnt
            return
        self._flush(course)
        with self._changing():
            if course.state is not None:
                self._cut()
                self._advice.refresh()
            course.state, course.action, course.total, course.length = None, None, 0.0, 0

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """No signal is handled within, and an agent whose change fails stays marked as not whole."""
        self._check_whole()
        with self._guard as guard:
            guard.is_held = True
            yield
            guard.release()

    @property
    def is_whole(self) -> bool:
        """False once an exception, such as running out of memory, has stopped a change half way."""
        return not self._guard.is_held

    def _check_whole(self) -> None:
        if self._guard.is_held:
            raise ValueError("this agent was stopped in the middle of a change; go back to its last saved model")

    # Rules in and out

    @property
    def advice(self) -> list[Rule]:
        """The inserted rules, in the order in which they decide."""
        return [standing.rule for standing in self.standings()]

    def insert_rules(self, rules: str | RuleList | os.PathLike[str], replace: bool = False) -> Self:
        """Take advice as rule text, a `RuleList` or the `Path` of a rule file. A bad rule inserts nothing.

        A file takes the place of what it held when it was last inserted; with `replace`, of all earlier lines.
        """
        check_fixed_units(self.task.env)
        listed, key = RuleList.adopt(rules, self.task), _key(rules)
        kept = [] if replace else [each for each in self._advice.insertions if each.key != key]
        return self._take([*kept, Insertion(key, listed.rules, listed.vetoes.lines)], listed.task)

    def withdraw_rules(self, rules: str | RuleList | os.PathLike[str] | None = None) -> Self:
        """Take back what one call inserted, or by default every inserted line, NEVER lines too. Learning stays."""
        kept = [] if rules is None else [each for each in self._advice.insertions if each.key != _key(rules)]
        if rules is not None and len(kept) == len(self._advice.insertions):
            raise ValueError("these rules were not inserted; give the same text or Path as to insert_rules")
        return self._take(kept, self.task)

    def _take(self, insertions: list[Insertion], task: Task) -> Self:
        if sum(len(each.rules) + len(each.vetoes) for each in insertions) > MAX_RULES:
            raise ValueError(f"an agent takes at most {MAX_RULES:,} rules in all")
        if task.lets:
            raise ValueError("an agent cannot take LET lines")
        advice, course = Advice(task, insertions, self._stream, self._advice), self._course
        with self._changing():
            self._advice, self.vetoes = advice, Vetoes(task, advice.vetoes)
            self._rules_changed()
        if course.state is not None and course.action is None:
            try:
                self._catch_up(course, required=True)
            except ValueError:  # the new lines leave no action here
                self._abandon(course)
        return self

    def standings(self) -> list[Standing]:
        """How each inserted rule has fared: how often it was used, and whether experience has overruled it."""
        return self._advice.standings()

    def rules(self) -> RuleList:
        """What the agent knows: inserted rules as they decide, then learnt ones. It describes; `compact` runs."""
        check_fixed_units(self.task.env)
        inserted = [
            replace(rule, note=f"advice, {'overruled' if overruled else 'kept'} after {uses:,} uses")
            for rule, uses, overruled in self.standings()
        ]
        learnt, how = self._learnt_rules()
        note = f"{how}\nSo this list describes the agent; compact() or --max-rules makes one that is fit to run."
        return RuleList(self.task, [*inserted, *learnt][:MAX_RULES], self.vetoes.lines, note, is_description=True)

    def compact(self, max_rules: int = 8, env: Env | None = None, **options: Any) -> RuleList:
        """A short list of rules that runs alone, refined on the real return where there is an environment to try."""
        from resonant.compaction import compact

        return compact(self, self.seen, max_rules, env, **options)

    # Saving and copying

    def save(self, path: PathLike) -> None:
        """Write everything needed to go on learning to one file, whole or not at all."""
        write_model(path, self.snapshot())

    def snapshot(self) -> Snapshot:
        self._check_whole()
        header = {
            "agent": self.name,
            "settings": asdict(self.settings),
            "seed": self.seed,
            "steps": self.steps,
            "episode_seed": self._episode_seed,
            "within_episode": self._course.state is not None,
            "task": records.task_record(replace(self.task, source=self._collector.source)),
            **self._advice.header(),
        }
        declared = {**self._saved(), **self._advice.saved(), **self.seen.saved()}
        arrays = {name: saved.array for name, saved in declared.items()}
        arrays |= {**self.history.arrays(), "stream": self._stream}
        return Snapshot(header, {name: np.array(array, order="C") for name, array in arrays.items()})

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        header, arrays, task = snapshot.header, Arrays(snapshot.arrays), records.read_task(snapshot.header["task"])
        agent = cls(task, seed=header["seed"], **header["settings"])
        agent.steps, agent._episode_seed = (whole_number(key, header[key]) for key in ("steps", "episode_seed"))
        agent._advice = Advice.restored(header, arrays, task, agent._stream)
        agent.vetoes = Vetoes(task, agent._advice.vetoes)
        agent._stream[:] = arrays.take("stream", np.uint64, (1,))
        agent.history.restore(arrays)
        agent.seen.restore(arrays)
        agent._restore(arrays)
        if header["within_episode"]:  # an environment cannot be put back into the middle of an episode
            agent._cut()
        return agent

    def rewound(self, snapshot: Snapshot) -> Self:
        """An agent as in the snapshot, which takes over this one's environment."""
        agent = self.from_snapshot(snapshot)
        self._abandon(self._course)
        agent.task, agent._collector, self._collector = self.task, self._collector, self._collector.twin(self.task)
        return agent

    # Copies go through a snapshot, as copying arrays one by one would part each view from its array.

    def __copy__(self) -> Self:
        agent = self.from_snapshot(self.snapshot())
        agent.task, agent._collector = self.task, self._collector.twin(self.task)
        return agent

    def __deepcopy__(self, _: Any) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_snapshot, (self.snapshot(),)


def _key(rules: str | RuleList | os.PathLike[str]) -> str:
    """A digest, so that a model gives away no path."""
    name = f"file {Path(rules).resolve()}" if isinstance(rules, os.PathLike) else f"text {rules}"
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()
