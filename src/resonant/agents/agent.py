"""What every agent shares: the loop of acting and observing, advice, and saving."""

from __future__ import annotations

import os
import secrets
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import asdict, replace
from math import inf, nan
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import gymnasium
import numpy as np

from resonant.agents.experience import History, SeenStates
from resonant.agents.settings import Settings
from resonant.agents.world import World, generator_at
from resonant.compiled import random_stream
from resonant.evaluation import checked_reward, step_cap
from resonant.messages import whole_number
from resonant.rules.policy import Policy
from resonant.rules.rule import MAX_RULES, Rule
from resonant.rules.table import Vetoes
from resonant.spaces.features import Names
from resonant.spaces.source import Env, make
from resonant.spaces.task import Task
from resonant.storage import records
from resonant.storage.files import PathLike
from resonant.storage.model_file import Arrays, Snapshot, write_model

if TYPE_CHECKING:
    from resonant.rules.rule_list import RuleList

S = TypeVar("S", bound=Settings)


class Standing(NamedTuple):
    """How an inserted rule has fared."""

    rule: Rule
    uses: int  # training steps in which the agent acted on it
    overruled: bool  # experience has shown other actions to be better


class Agent(Policy, Generic[S]):
    """Learns a task online. `env` is an id or a `gymnasium.Env`; further keywords are the agent's settings."""

    name: ClassVar[str]  # on the command line and in saved files
    settings_type: type[S]

    def __init__(
        self,
        env: Env | Task,
        *,
        seed: int | None = None,
        feature_names: Names | None = None,
        action_names: Names | None = None,
        action_levels: int | None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        self.settings = self.settings_type.build(**settings)
        self.seed = secrets.randbits(32) if seed is None else whole_number("seed", seed)
        self.max_episode_steps = max_episode_steps and whole_number("max_episode_steps", max_episode_steps, least=1)
        if isinstance(env, Task):
            instance, task = None, env
        else:
            instance, source = make(env)
            naming = {"feature_names": feature_names, "action_names": action_names, "action_levels": action_levels}
            task = Task.from_env(instance, source, **naming)
        super().__init__(task, seed=self.seed)
        self.steps = 0
        self.history = History()
        self.seen = SeenStates(task)
        self.advice: list[Rule] = []  # inserted rules, oldest first
        self._stream = random_stream(self.seed)  # for the kernels' `uniform`
        self._world = World(instance, self.seed)
        self._next_to_see = 0
        self._episode_return, self._episode_length = 0.0, 0
        self._here: tuple[np.ndarray, np.ndarray] | None = None  # the state and its allowed actions, within an episode
        self._chosen: int | None = None  # between `act` and `observe`
        self._build()

    @classmethod
    def from_spaces(
        cls,
        observation_space: gymnasium.Space,
        action_space: gymnasium.Space,
        *,
        feature_names: Names | None = None,
        action_names: Names | None = None,
        action_levels: int | None = None,
        **settings: Any,
    ) -> Self:
        """An agent with no environment, for a simulator or a robot that calls `act` and `observe` itself."""
        task = Task.from_spaces(observation_space, action_space, feature_names, action_names, action_levels)
        return cls(task, **settings)

    # What each kind of agent supplies, besides the three methods that `Policy` asks for.
    # States and masks are handed over for keeps: nobody writes to them afterwards, the agent included.

    @abstractmethod
    def _build(self) -> None:
        """Set up an agent that knows nothing, from `self.task` and `self.settings`."""

    @abstractmethod
    def _choose(self, state: np.ndarray, allowed: np.ndarray) -> int:
        """The action to take while training. Unless an episode ended or was cut, the state is the last `next_state`."""

    @abstractmethod
    def _update(
        self,
        state: np.ndarray,
        action: int,
        reward: float,
        next_state: np.ndarray,
        next_allowed: np.ndarray,
        terminated: bool,
        truncated: bool,
    ) -> None:
        """Learn from the step just chosen. The action is what was really done, which may be any at all."""

    @abstractmethod
    def _cut(self) -> None:
        """The next `_choose` does not follow on from the last `_update`: drop traces and any choice in hand."""

    @abstractmethod
    def _advise(self, rules: list[Rule]) -> None:
        """Take in rules, which already end `self.advice`; `self.vetoes` may have grown too.

        The first of them that matches counts most, and all of them count more than earlier advice.
        """

    @abstractmethod
    def _standings(self) -> list[tuple[int, bool]]:
        """For each rule of `self.advice`, its uses and whether it has been overruled."""

    @abstractmethod
    def _learnt_rules(self) -> tuple[list[Rule], str]:
        """The learnt categories as rules, weightiest first, and a sentence on how the agent really uses them."""

    @abstractmethod
    def _arrays(self) -> dict[str, np.ndarray]:
        """All else that is needed to go on learning, as arrays of plain numbers."""

    @abstractmethod
    def _restore(self, arrays: Arrays) -> None:
        """Undo `_arrays` on a newly built agent whose `advice` and `vetoes` are in place; ValueError if they clash."""

    # Acting and learning

    def act(self, observation: Any, action_masks: Any = None) -> Any:
        """The action to take now, exploring where little is known. Report what came of it with `observe`."""
        state = self.task.features.encode(observation)
        allowed = self.allowed(state, action_masks)
        if self._here is not None and (self._chosen is not None or state.tobytes() != self._here[0].tobytes()):
            self._cut()
        self._here = state, allowed
        self._chosen = self._choose(state, allowed)
        return self.task.actions.decode(self._chosen)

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
        if self._chosen is None or self._here is None:
            raise ValueError("there is no step to learn from; call act(observation) before each observe")
        done = self._chosen if action is None else self.task.actions.encode(action)
        self._step(*self._here, done, reward, next_observation, terminated, truncated, action_masks)
        self._chosen = None

    def learn(
        self, steps: int | None = None, *, episodes: int | None = None, callback: Callable[[Self], Any] | None = None
    ) -> Self:
        """Train for that many further steps or episodes, whichever ends first.

        ``callback(agent)`` is called after each episode, and stops the training by returning False.
        """
        if steps is None and episodes is None:
            raise ValueError("say how long to learn: learn(50_000) for steps, or learn(episodes=100)")
        returns, env = self.history.returns, self.env
        last_step = inf if steps is None else self.steps + whole_number("steps", steps)
        last_episode = inf if episodes is None else len(returns) + whole_number("episodes", episodes)
        cap, decode = step_cap(env, self.max_episode_steps), self.task.actions.decode
        if self._chosen is not None or self._world.was_disturbed(env):
            self._abandon_episode()
        try:
            while self.steps < last_step and len(returns) < last_episode:
                state, allowed = self._here or self._begin_episode(env)
                action = self._choose(state, allowed)
                observation, reward, terminated, truncated, info = env.step(decode(action))
                truncated = truncated or self._episode_length + 1 >= cap
                self._step(state, allowed, action, reward, observation, terminated, truncated, info.get("action_mask"))
                if self._here is None:
                    self.history.successes[-1] = float(info.get("is_success", nan))
                    if callback and (verdict := callback(self)) is not None and not verdict:
                        break
        except BaseException:
            self._abandon_episode()
            raise
        finally:
            self._world.leave()
        return self

    @property
    def env(self) -> gymnasium.Env:
        """The environment that `learn` uses. Assign an id or an environment to go on learning somewhere else."""
        if self._world.env is None:
            self._world.env = self.task.make_env()
        return self._world.env

    @env.setter
    def env(self, env: Env) -> None:
        instance, source = make(env)
        self.task = replace(self.task.bind(instance), source=source)
        self._abandon_episode()
        self._world = World(instance, self.seed, self._world.stream)

    def _begin_episode(self, env: gymnasium.Env) -> tuple[np.ndarray, np.ndarray]:
        observation, info = self._world.reset(env, len(self.history.returns))
        state = self.task.features.encode(observation)
        self._here = state, self.allowed(state, info.get("action_mask"))
        return self._here

    def _step(
        self,
        state: np.ndarray,
        allowed: np.ndarray,
        action: int,
        reward: Any,
        observation: Any,
        terminated: Any,
        truncated: Any,
        mask: Any,
    ) -> None:
        # Everything is checked before anything changes.
        reward, terminated, truncated = checked_reward(reward), bool(terminated), bool(truncated)
        next_state = self.task.features.encode(observation)
        next_allowed = self.allowed(next_state, mask, not (terminated or truncated))
        self._update(state, action, reward, next_state, next_allowed, terminated, truncated)
        if self.steps >= self._next_to_see:
            self._next_to_see += self.seen.add(state, allowed)
        self.steps += 1
        self._episode_return += reward
        self._episode_length += 1
        if terminated or truncated:
            self.history.returns.append(self._episode_return)
            self.history.lengths.append(self._episode_length)
            self.history.successes.append(nan)
            self._episode_return, self._episode_length, self._here = 0.0, 0, None
        else:
            self._here = next_state, next_allowed

    def _abandon_episode(self) -> None:
        if self._here is not None:
            self._cut()
        self._episode_return, self._episode_length, self._here, self._chosen = 0.0, 0, None, None

    # Rules in and out

    def insert_rules(self, rules: str | RuleList | os.PathLike[str]) -> Self:
        """Take advice as rule text, a `RuleList` or the `Path` of a rule file. A bad rule inserts nothing."""
        from resonant.rules.rule_list import RuleList

        advice = RuleList.adopt(rules, self.task)
        if len(self.advice) + len(advice.rules) > MAX_RULES:
            raise ValueError(f"an agent takes at most {MAX_RULES:,} rules in all")
        vetoes = Vetoes([*self.vetoes.lines, *advice.vetoes.lines], len(self.task.actions))
        if self._here is not None and self._chosen is None:  # a new NEVER line binds from the very next step
            state, allowed = self._here
            if not (allowed := vetoes.restrict(state[None], allowed[None])[0]).any():
                self._abandon_episode()
            else:
                self._here = state, allowed
        self.vetoes = vetoes
        self.advice += advice.rules
        self._advise(list(advice.rules))
        return self

    def standings(self) -> list[Standing]:
        """How each inserted rule has fared: how often it was used, and whether experience has overruled it."""
        return [Standing(rule, *fared) for rule, fared in zip(self.advice, self._standings(), strict=True)]

    def rules(self) -> RuleList:
        """What the agent knows: inserted rules in their order, then learnt ones. It describes; `compact` runs."""
        from resonant.rules.rule_list import RuleList

        inserted = [
            replace(rule, note=f"advice, {'overruled' if overruled else 'kept'} after {uses:,} uses")
            for rule, uses, overruled in self.standings()
        ]
        learnt, how = self._learnt_rules()
        note = f"{how}\nSo this list describes the agent; compact() or --max-rules makes one that is fit to run."
        return RuleList(self.task, [*inserted, *learnt], self.vetoes.lines, note)

    def compact(self, max_rules: int = 8, env: Env | None = None, **options: Any) -> RuleList:
        """A short list of rules that runs alone, refined on the real return where there is an environment to try."""
        from resonant.compaction import compact

        return compact(self, max_rules, env, **options)

    # Saving

    def save(self, path: PathLike) -> None:
        """Write everything needed to go on learning to one file, whole or not at all."""
        write_model(path, self.snapshot())

    def snapshot(self) -> Snapshot:
        header = {
            "agent": self.name,
            "settings": asdict(self.settings),
            "seed": self.seed,
            "max_episode_steps": self.max_episode_steps,
            "steps": self.steps,
            "next_to_see": self._next_to_see,
            "within_episode": self._here is not None,
            "environment_stream": self._world.stream,
            "task": records.task_record(self.task),
            "advice": [records.rule_record(rule) for rule in self.advice],
            "vetoes": [records.rule_record(veto) for veto in self.vetoes.lines],
        }
        arrays = {**self._arrays(), **self.history.arrays(), **self.seen.arrays(), "stream": self._stream}
        return Snapshot(header, {name: np.array(array, order="C") for name, array in arrays.items()})

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        header, arrays, task = snapshot.header, Arrays(snapshot.arrays), records.read_task(snapshot.header["task"])
        agent = cls(task, seed=header["seed"], max_episode_steps=header["max_episode_steps"], **header["settings"])
        agent.steps, agent._next_to_see = (whole_number(key, header[key]) for key in ("steps", "next_to_see"))
        agent.advice = [records.read_rule(record, task) for record in header["advice"]]
        agent.vetoes = Vetoes([records.read_veto(record, task) for record in header["vetoes"]], len(task.actions))
        if stream := header["environment_stream"]:
            agent._world = World(None, agent.seed, dict(generator_at(stream).bit_generator.state))
        agent._stream[:] = arrays.take("stream", np.uint64, (1,))
        agent.history.restore(arrays)
        agent.seen.restore(arrays)
        agent._restore(arrays)
        if header["within_episode"]:  # an environment cannot be put back into the middle of an episode
            agent._cut()
        return agent
