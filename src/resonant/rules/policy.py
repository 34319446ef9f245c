"""What agents and rule lists have in common: they turn states into actions, within masks and NEVER lines."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

from resonant.compiled import pick
from resonant.rules.explanation import Explanation
from resonant.rules.rule import Veto
from resonant.rules.table import Vetoes
from resonant.spaces.layout import Group
from resonant.spaces.task import Task

GREEDY = -1.0  # in place of a random draw: take the best action
ROWS_PER_THREAD = 2048  # fewer are done sooner than a thread starts


class Policy(ABC):
    def __init__(self, task: Task, vetoes: Sequence[Veto] = (), seed: int | None = None) -> None:
        self.task = task
        self.vetoes = Vetoes(vetoes, len(task.actions))
        self._sampler = np.random.default_rng(seed)  # for `predict` alone, so that predicting never shifts training

    @abstractmethod
    def _decide(self, state: np.ndarray, allowed: np.ndarray, draw: float) -> int:
        """The best allowed action if the draw is negative, else the one that a draw in [0, 1) samples; -1 for none.

        It changes nothing, and may be called from several threads at once.
        """

    @abstractmethod
    def _decide_many(self, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """`_decide` for each row, in a kernel that releases the GIL."""

    @abstractmethod
    def _explain(self, state: np.ndarray, allowed: np.ndarray) -> Explanation:
        """The computation behind the greedy `_decide`."""

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        """``(action, None)`` for one observation or a batch, as in Stable-Baselines3. Nothing is learnt."""
        features, actions = self.task.features, self.task.actions
        if not features.is_batch(observation):
            draw = GREEDY if deterministic else self._sampler.random()
            return actions.decode(self.decide(features.encode(observation), action_masks, draw)), None
        states = features.encode_batch(observation)
        draws = None if deterministic else self._sampler.random(len(states))
        return actions.decode_batch(self.decide_many(states, action_masks, draws)), None

    def explain(self, observation: Any, action_masks: Any = None) -> Explanation:
        """What fires, how strongly, and each action's value, for an observation or for features given by name."""
        features = self.task.features
        keys = {key for key, _ in features.layout.members} if isinstance(features.layout, Group) else None
        by_name = isinstance(observation, Mapping) and set(observation) != keys
        return self.explain_state(
            features.parse(observation) if by_name else features.encode(observation), action_masks
        )

    def explain_state(self, state: np.ndarray, mask: Any = None) -> Explanation:
        self.decide(state, mask)  # raises where nothing decides
        return self._explain(state, self.allowed(state, mask))

    def action_values(self, states: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """The values that an explanation adds up to, one row for each encoded state and its allowed actions."""
        return np.array([self._values(state, flags) for state, flags in zip(states, allowed, strict=True)], float)

    def _values(self, state: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """Worth overriding where the values come much quicker without their explanation."""
        return self._explain(state, allowed).values

    def decide(self, state: np.ndarray, mask: Any = None, draw: float = GREEDY) -> int:
        """The index of the action to take in an encoded state."""
        action = self._decide(state, self.allowed(state, mask), draw)
        if action < 0:
            raise self._undecided(state)
        return action

    def actor(self, draw: Callable[[], float] | None = None) -> Callable[[np.ndarray, Any], Any]:
        """From a state and its mask to an action, for one episode: the best, or else sampled with these draws."""
        return self.decide if draw is None else lambda state, mask: self.decide(state, mask, draw())

    def random_actor(self, rng: np.random.Generator) -> Callable[[np.ndarray, Any], Any]:
        """Like `actor`, but any action that the mask and the NEVER lines allow is as likely as another."""
        return lambda state, mask: int(pick(self.allowed(state, mask), rng.random()))

    def decide_many(self, states: np.ndarray, masks: Any = None, draws: np.ndarray | None = None) -> np.ndarray:
        """`decide` for each row, on all the cores that Numba may use."""
        count, actions = len(states), self.task.actions
        flags = np.ones((count, len(actions)), bool) if masks is None else actions.mask(masks, (count,))
        allowed = self.vetoes.restrict(states, flags)
        if (masks is not None or self.vetoes.lines) and not (possible := allowed.any(axis=1)).all():
            raise self._cornered(states[possible.argmin()])
        draws = np.full(count, GREEDY) if draws is None else draws
        if count < 2 * ROWS_PER_THREAD or (threads := min(numba.get_num_threads(), count // ROWS_PER_THREAD)) == 1:
            chosen = self._decide_many(states, allowed, draws)
        else:
            with ThreadPoolExecutor(threads) as pool:
                shares = (np.array_split(rows, threads) for rows in (states, allowed, draws))
                chosen = np.concatenate(list(pool.map(self._decide_many, *shares)))
        if chosen.min(initial=0) < 0:
            raise self._undecided(states[chosen.argmin()])
        return chosen

    def allowed(self, state: np.ndarray, mask: Any, required: bool = True) -> np.ndarray:
        """The actions that the mask and the NEVER lines leave: at least one, or else an error.

        Where no action will be taken, and so none is `required`, all are allowed rather than none.
        """
        actions = self.task.actions
        if self.vetoes.lines:
            flags = actions.everything if mask is None else actions.mask(mask)
            flags = self.vetoes.restrict(state[None], flags[None])[0]
        elif mask is None:
            return actions.everything
        else:
            flags = actions.mask(mask)
        if 1 in flags.tobytes():  # ten times as quick as flags.any()
            return flags
        if required:
            raise self._cornered(state)
        return actions.everything

    def _cornered(self, state: np.ndarray) -> ValueError:
        cause = "the NEVER lines and the action mask leave" if self.vetoes.lines else "the action mask leaves"
        return ValueError(f"{cause} no action where {self.task.features.format(state)}; allow at least one there")

    def _undecided(self, state: np.ndarray) -> ValueError:
        return ValueError(f"no rule decides where {self.task.features.format(state)}; end the list with an ELSE line")
