"""What every agent does around its learner: taking up a task, taking and giving rules, and saving."""

from __future__ import annotations

import os
import secrets
from dataclasses import asdict, replace
from typing import Any, Self

import gymnasium
import numpy as np

from resonant.agents.advice import Advice, Insertion, Standing, key_of
from resonant.agents.learner import S
from resonant.agents.online import OnlineLearner
from resonant.compiled import random_stream
from resonant.experience.collector import Collector
from resonant.experience.history import SeenStates
from resonant.experience.training_env import TrainingEnv
from resonant.messages import whole_number
from resonant.rules import records
from resonant.rules.redefinition import changed_name
from resonant.rules.rule import MAX_RULES, Rule
from resonant.rules.rule_list import RuleList
from resonant.rules.vetoes import Vetoes
from resonant.spaces.features import Names
from resonant.spaces.levels import Levels
from resonant.spaces.source import Env, check_fixed_units, drifting_wrapper, make
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays
from resonant.storage.files import PathLike
from resonant.storage.model_file import Snapshot, write_model


class Agent(OnlineLearner[S]):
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
        past: bool = False,
        **settings: Any,
    ) -> None:
        self.settings = self.settings_type.build(**settings)
        self.seed = secrets.randbits(32) if seed is None else whole_number("seed", seed)
        if isinstance(env, Task):
            instance, task = env.env, env
            training_env = TrainingEnv(instance, env.source)
        else:
            instance, source = make(env)
            training_env = TrainingEnv(instance, source)
            naming = {"feature_names": feature_names, "action_names": action_names, "action_levels": action_levels}
            task = Task.from_env(instance, source, continuous=self.continuous, **naming)
        if max_episode_steps is not None:
            task = replace(task, max_episode_steps=whole_number("max_episode_steps", max_episode_steps, least=1))
        if not isinstance(past, bool):
            raise ValueError(f"past must be True or False, not {past!r}")
        task = task.with_past() if past else task
        task.actions.check_bounded()
        if not self.continuous:
            task.actions.check_enumerated()
        super().__init__(task, seed=self.seed)
        self._stream = random_stream(self.seed)
        self._collector = Collector(training_env, SeenStates(task), first_seed=int(self._stream[0]))
        self.history, self.seen = self._collector.history, self._collector.seen
        self._advice = Advice(task, [], self._stream)
        self._drift = drifting_wrapper(instance)  # saved, as a model may be opened without its environment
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
        naming = feature_names, action_names, action_levels
        task = Task.from_spaces(observation_space, action_space, *naming, continuous=cls.continuous)
        return cls(task, **settings)

    @property
    def env(self) -> gymnasium.Env:
        """The environment that `learn` uses. Assign an id or an environment to go on learning somewhere else."""
        if self.task.env is None:
            self.pause()
            self.task = self._collector.env.hand_out(self.task)
        return self.task.env

    @env.setter
    def env(self, env: Env) -> None:
        (instance, source), collector = make(env), self._collector
        training_env = TrainingEnv(instance, source, collector.env.stream)
        task = self.task.bind(instance).at(instance, source)
        if self._advice.insertions:
            check_fixed_units(instance)
        collector.abandon(self, collector.course)
        if task.actions.parts != self.task.actions.parts:  # the limits are compiled for the actions' precision
            self._take(self._advice.insertions, task)
        self.task, collector.env, self._drift = task, training_env, drifting_wrapper(instance)

    def practise(self, simulator: gymnasium.Env, steps: int) -> None:
        """Learn in a stand-in for the task. The agent does not keep it, and counts none of its steps or episodes."""
        task, collector = self.task, self._collector
        env, count, episodes = collector.env, collector.steps, len(self.history.returns)
        self.env = simulator
        try:
            self.learn(steps)
        finally:
            collector.abandon(self, collector.course)
            self.task, collector.env, collector.steps = task, env, count
            for column in vars(self.history).values():
                del column[episodes:]

    def _usual_states(self) -> np.ndarray:
        return self.seen.states

    # Rules in and out

    @property
    def advice(self) -> list[Rule]:
        """The inserted rules, in the order in which they decide."""
        return [standing.rule for standing in self.standings()]

    def insert_rules(self, rules: str | RuleList | os.PathLike[str], replace: bool = False) -> Self:
        """Take advice as rule text, a `RuleList` or the `Path` of a rule file. A bad rule inserts nothing.

        LET names become features for good, though their formulas may change, and what was learnt is kept.
        A file takes the place of what it held when it was last inserted; with `replace`, of all earlier lines.
        """
        check_fixed_units(self.task.env, self._drift)
        listed, key = RuleList.adopt(rules, self.task, may_redefine=True), key_of(rules)
        kept = [] if replace else [each for each in self._advice.insertions if each.key != key]
        in_force = [line for each in kept for line in (*each.rules, *each.vetoes)]
        if name := changed_name(in_force, self.task, listed.task):
            raise ValueError(f"{name} is defined otherwise, and earlier lines use it; withdraw them, or rename it")
        return self._take([*kept, Insertion(key, listed.rules, listed.vetoes.lines)], listed.task)

    def withdraw_rules(self, rules: str | RuleList | os.PathLike[str] | None = None) -> Self:
        """Take back what one call inserted, or by default every inserted line, NEVER lines too. Learning stays."""
        kept = [] if rules is None else [each for each in self._advice.insertions if each.key != key_of(rules)]
        if rules is not None and len(kept) == len(self._advice.insertions):
            raise ValueError("these rules were not inserted; give the same text or Path as to insert_rules")
        return self._take(kept, self.task)

    def _take(self, insertions: list[Insertion], task: Task) -> Self:
        if sum(len(each.rules) + len(each.vetoes) for each in insertions) > MAX_RULES:
            raise ValueError(f"an agent takes at most {MAX_RULES:,} rules in all")
        advice, course = Advice(task, insertions, self._stream, self._advice), self._collector.course
        self._check_rules(task, advice.rules)
        added, has_new_lets = len(task.lets) - len(self.task.lets), task.lets != self.task.lets
        with self._collector.changing():
            if has_new_lets:
                self._cut()
            self.task, self._advice, self.vetoes = task, advice, Vetoes(task, advice.vetoes)
            if has_new_lets:
                self.seen.widen(task)
                self._add_features(added)
            self._rules_changed()
        if course.state is not None and course.action is None:
            try:
                course.catch_up(self, required=True)
            except ValueError:  # the new lines leave no action here
                self._collector.abandon(self, course)
        return self

    def standings(self) -> list[Standing]:
        """How each inserted rule has fared: how often it was used, and whether experience has overruled it."""
        return self._advice.standings()

    def rules(self) -> RuleList:
        """What the agent knows: inserted rules as they decide, then learnt ones. It describes; `compact` runs."""
        check_fixed_units(self.task.env, self._drift)
        inserted = [
            replace(rule, note=f"advice, {'overruled' if overruled else 'kept'} after {uses:,} uses")
            for rule, uses, overruled in self.standings()
        ]
        learnt, how = self._learnt_rules()
        note = f"{how}\nSo this list describes the agent; compact() or --max-rules makes one that is fit to run."
        return RuleList(self.task, [*inserted, *learnt][:MAX_RULES], self.vetoes.lines, note, is_description=True)

    def compact(self, max_rules: int = 8, env: Env | None = None, **options: Any) -> RuleList:
        """A short list of rules that runs alone, refined on the real return where there is an environment to try."""
        from resonant.synthesis.compact import compact  # SciPy's optimisers are slow to import

        check_fixed_units(self.task.env, self._drift)
        return compact(self, self.seen, max_rules, env, **options)

    # Saving and copying

    def save(self, path: PathLike) -> None:
        """Write everything needed to go on learning to one file, whole or not at all."""
        write_model(path, self.snapshot())

    def snapshot(self) -> Snapshot:
        collector = self._collector
        collector.check_whole()
        header = {
            "agent": self.name,
            "settings": asdict(self.settings),
            "seed": self.seed,
            "steps": self.steps,
            "episode_seed": collector.episode_seed,
            "environment_stream": collector.env.stream,
            "drift": self._drift,
            "within_episode": collector.course.state is not None,
            "task": records.task_record(replace(self.task, source=collector.env.source)),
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
        collector = agent._collector
        collector.env = TrainingEnv(None, task.source, header["environment_stream"])
        collector.steps, collector.episode_seed = (whole_number(key, header[key]) for key in ("steps", "episode_seed"))
        agent._advice = Advice.restored(header, arrays, task, agent._stream)
        agent.vetoes = Vetoes(task, agent._advice.vetoes)
        agent._stream[:] = arrays.take("stream", np.uint64, (1,))
        agent._drift = str(header.get("drift", ""))
        agent.history.restore(arrays)
        agent.seen.restore(arrays)
        agent._restore(arrays)
        if header["within_episode"]:  # an environment cannot be put back into the middle of an episode
            agent._cut()
        return agent

    def rewound(self, snapshot: Snapshot) -> Self:
        """An agent as in the snapshot, which takes over this one's environment."""
        agent, env = self.from_snapshot(snapshot), self._collector.env
        self.pause()
        agent.task = replace(self.task, lets=agent.task.lets)
        agent._collector.env, self._collector.env = env, env.twin(self.task)
        return agent

    # Copies go through a snapshot, as copying arrays one by one would part each view from its array.

    def __copy__(self) -> Self:
        agent = self.from_snapshot(self.snapshot())
        agent.task, agent._collector.env = self.task, self._collector.env.twin(self.task)
        return agent

    def _copy_for(self, task: Task) -> Self:
        agent = self.__copy__()
        return agent._take(agent._advice.insertions, task)

    def __deepcopy__(self, _: Any) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_snapshot, (self.snapshot(),)
