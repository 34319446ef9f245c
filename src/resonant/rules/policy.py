"""What agents and rule lists have in common: they turn states into actions, within masks and NEVER lines."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Self

import gymnasium
import numba
import numpy as np

from resonant.compiled import pick
from resonant.rules.causes import hindrances
from resonant.rules.explanation import Explanation
from resonant.rules.frame import Frame, Frames
from resonant.rules.program import Program
from resonant.rules.rule import Veto
from resonant.rules.vetoes import CHUNK, Vetoes
from resonant.rules.workings import workings
from resonant.spaces.actions import Action, Actions
from resonant.spaces.layout import Group
from resonant.spaces.task import Task

GREEDY = -1.0  # in place of a random draw: take the best action
Flags = np.ndarray | None  # as `Actions.mask` gives them; only public methods take a user's mask


class Actor:
    """From a state and its flags to an action, for one episode."""

    def __init__(self, policy: Policy, draw: Callable[[], float] | None) -> None:
        self._policy, self._draw, self._frame = policy, draw, policy.frame()

    def __call__(self, state: np.ndarray, flags: Flags = None) -> Action:
        return self._policy._step(self._frame, state, flags, self._draw() if self._draw else GREEDY)

    def explain(self, state: np.ndarray, flags: Flags = None) -> Explanation:
        """Why the next call would act as it does, if greedy. The episode does not move on."""
        return self._policy.explain_state(state, flags, self._frame.memory())


class Controller:
    """From an observation to an action, for one episode. It holds whatever the policy remembers."""

    def __init__(self, policy: Policy, actor: Actor) -> None:
        self._policy, self._actor = policy, actor
        self._encode, self._decode = policy.task.features.encode, policy.task.actions.decode

    def __call__(self, observation: Any, action_masks: Any = None) -> Any:
        return self._decode(self._actor(self._encode(observation), self._policy.flags(action_masks)))

    def explain(self, observation: Any, action_masks: Any = None) -> Explanation:
        """As `Policy.explain`, at this point of the episode, which does not move on."""
        features = self._policy.task.features
        keys = {key for key, _ in features.layout.members} if isinstance(features.layout, Group) else None
        by_name = isinstance(observation, Mapping) and set(observation) != keys
        state = features.parse(observation) if by_name else features.encode(observation)
        return self._actor.explain(state, self._policy.flags(action_masks))


class Policy(ABC):
    task: Task
    vetoes: Vetoes

    def __init__(self, task: Task, vetoes: Sequence[Veto] = (), seed: int | None = None) -> None:
        self.task, self.vetoes = task, Vetoes(task, vetoes)
        self._sampler = np.random.default_rng(seed)  # for `predict` alone, so that predicting never shifts training

    @property
    @abstractmethod
    def program(self) -> Program:
        """Its LET lines, NEVER lines and written rules."""

    def frame(self) -> Any:
        """A `Frame` for a new episode."""
        return Frame(self.program)

    @abstractmethod
    def _step(self, frame: Frame, state: np.ndarray, flags: Flags, draw: float) -> Action:
        """The best allowed action if the draw is negative, else the one that a draw in [0, 1) samples.

        It changes only the frame, and may be called from several threads at once.
        """

    def _run_many(self, frames: Frames, draws: np.ndarray) -> None:
        """A whole step in each row."""
        frames.run(self.program.starts.sense, self.program.ends.remember)

    @abstractmethod
    def _explain(self, frame: Frame, state: np.ndarray, allowed: Any) -> Explanation:
        """The computation behind the greedy `_step`, in a frame that has just sensed."""

    @property
    def uses_past(self) -> bool:
        return bool(self.program.recalled)

    def fitted(self, env: gymnasium.Env) -> Self:
        """Itself or, where the environment takes actions in less precision, a copy that keeps its limits in that."""
        ours, parts = self.task.actions, self.task.bind(env).actions.parts
        if parts == ours.parts:
            return self
        return self._copy_for(replace(self.task, actions=Actions(parts, ours.levels, ours.layout)))

    @abstractmethod
    def _copy_for(self, task: Task) -> Self:
        """The task differs from its own only in the precision of actions."""

    # On observations

    def controller(self, deterministic: bool = True) -> Controller:
        """A function from an observation to an action, for one episode."""
        return Controller(self, self.actor(None if deterministic else self._sampler.random))

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """``(action, state)`` for one observation or a batch, as in Stable-Baselines3. Nothing is learnt.

        The state is None unless the policy uses the past; then pass it back, and flag each episode's start.
        """
        features, actions = self.task.features, self.task.actions
        if state is not None and isinstance(state, bool | np.bool_):
            raise ValueError(f"the second argument of predict is the state; write deterministic={state}")
        if (encoded := features.encode_usual(observation)) is None:
            if features.is_batch(observation):
                return self._predict_batch(observation, state, episode_start, deterministic, action_masks)
            encoded = features.encode(observation)
        flags = None if action_masks is None else actions.mask(action_masks)
        draw = GREEDY if deterministic else self._sampler.random()
        if not self.uses_past:
            return actions.decode(self.decide(encoded, flags, draw)), None
        frame = self.frame()
        frame.memory()[:] = self._memories(state, episode_start, 1)[0]
        return actions.decode(self._step(frame, encoded, flags, draw)), (frame.memory()[None].copy(),)

    def explain(self, observation: Any, action_masks: Any = None) -> Explanation:
        """What fires and why, for an observation or for features given by name, as at an episode's first step."""
        return self.controller().explain(observation, action_masks)

    def flags(self, action_masks: Any) -> Flags:
        return None if action_masks is None else self.task.actions.mask(action_masks)

    def _predict_batch(
        self, observations: Any, state: Any, episode_start: Any, deterministic: bool, masks: Any
    ) -> tuple[Any, Any]:
        states, actions = self.task.features.encode_batch(observations), self.task.actions
        flags = None if masks is None else actions.mask(masks, (len(states),))
        draws = None if deterministic else self._sampler.random(len(states))
        memories = self._memories(state, episode_start, len(states)) if self.uses_past else None
        chosen = self.decide_many(states, flags, draws, memories)
        # Stable-Baselines3, whose loops give episode_start, takes nested actions one by one; Gymnasium stacks them.
        if isinstance(actions.layout, Group) and (episode_start is not None or isinstance(observations, list)):
            decoded = [actions.decode(action) for action in chosen]
        else:
            decoded = actions.decode_batch(chosen)
        return decoded, None if memories is None else (memories,)

    def _memories(self, state: Any, episode_start: Any, count: int) -> np.ndarray:
        """A new array, with one row for each observation."""
        shape = count, len(self.program.recalled)
        if state is None:
            if episode_start is None or not np.all(episode_start):
                raise ValueError(
                    "this policy uses the past: pass episode_start=True at an episode's first step and the state "
                    "that predict returned at later ones, or use controller()"
                )
            return np.zeros(shape)
        try:
            memories = np.array(state, float).reshape(shape)
            if episode_start is not None:
                memories[np.broadcast_to(np.asarray(episode_start, bool).ravel(), count)] = 0
        except (TypeError, ValueError):
            memories = np.full(shape, np.nan)
        if not np.isfinite(memories).all():
            raise ValueError(f"state must be what predict last returned, and episode_start have {count} flags")
        return memories

    # On encoded states. Outside an actor, each counts as an episode's first.

    def actor(self, draw: Callable[[], float] | None = None) -> Actor:
        """For one episode: the best actions, or else those that these draws sample."""
        return Actor(self, draw)

    def random_actor(self, rng: np.random.Generator) -> Callable[[np.ndarray, Flags], Action]:
        """Like `actor`, but at random within the mask and the NEVER lines."""
        frame, actions = self.frame(), self.task.actions
        actions.check_bounded()

        def act(state: np.ndarray, flags: Flags) -> Action:
            allowed = frame.sense(state, flags)[1]
            action = int(pick(allowed, rng.random())) if actions.is_enumerated else allowed.sample(actions, rng)
            frame.remember(action := frame.nearest(action))
            return action

        return act

    def decide(self, state: np.ndarray, flags: Flags = None, draw: float = GREEDY) -> Action:
        return self._step(self.frame(), state, flags, draw)

    def decide_many(
        self,
        states: np.ndarray,
        flags: Flags = None,
        draws: np.ndarray | None = None,
        memories: np.ndarray | None = None,
        required: bool = True,
    ) -> np.ndarray:
        """`decide` for each row, on all the cores that Numba may use. `memories` are moved on in place.

        Unless an action is `required`, a row with none gets -1, or NaN where actions are not enumerated.
        """
        given = states, flags, np.full(len(states), GREEDY) if draws is None else draws, memories
        _ = self.program  # compiled before the threads start

        def decide(first: int) -> np.ndarray:
            rows: list[Any] = [None if each is None else each[first : first + CHUNK] for each in given]
            return self._decide_rows(*rows, required=required)

        firsts = range(0, max(len(states), 1), CHUNK)
        if (threads := min(numba.config.NUMBA_NUM_THREADS, len(states) // CHUNK)) < 2:  # type: ignore[attr-defined]
            return np.concatenate(list(map(decide, firsts)))
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(decide, firsts)))

    def _decide_rows(
        self, states: np.ndarray, flags: Flags, draws: np.ndarray, memories: np.ndarray | None, *, required: bool
    ) -> np.ndarray:
        program = self.program
        frames = Frames(program, states, flags)
        if memories is not None:
            frames.values[:, program.cells] = memories
        self._run_many(frames, draws)
        if required and frames.status.any():
            raise frames.failure(int(frames.status.nonzero()[0][0]))
        if memories is not None:
            memories[:] = frames.values[:, program.cells]
        return frames.actions()

    def explain_state(self, state: np.ndarray, flags: Flags = None, memory: np.ndarray | None = None) -> Explanation:
        """With the `memory` of a frame, as at that point of its episode."""
        frame = self.frame()
        memory = frame.memory().copy() if memory is None else memory
        frame.memory()[:] = memory
        state, allowed = frame.sense(state, flags)
        why = self._explain(frame.copy(), state, allowed)
        return replace(why, moves=hindrances(frame, why), workings=workings(frame, memory, why) if why.by_rule else ())

    def action_values(self, states: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """The values that an explanation adds up to, one row for each state and its allowed actions."""
        return np.array([self._values(state, flags) for state, flags in zip(states, allowed, strict=True)], float)

    def _values(self, state: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """Worth overriding where the values come much quicker without their explanation."""
        return self.explain_state(state, allowed).values

    def allowed(self, state: np.ndarray, flags: Flags = None) -> Any:
        """What the mask and the NEVER lines leave, as flags or `Limits`: at least one action, or else an error."""
        return self.frame().sense(state, flags)[1]
