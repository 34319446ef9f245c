"""How the actor strays from its laws while it trains."""

from math import sqrt

import numpy as np

from resonant.agents.soft_falcon.actor_critic import outputs
from resonant.agents.soft_falcon.actor_critic.actor import Actor
from resonant.compiled import Pinned, uniform
from resonant.experience.replay_buffer import ReplayBuffer
from resonant.experience.transitions import OWN, Transition
from resonant.rules.limits import Limits
from resonant.spaces.task import Task
from resonant.storage.arrays import Saved, columns

SPELL = 100  # steps, on average, for which the noise keeps one size
BOLDNESS = 3.0  # the ratio of the noisiest spell to the calmest
SIGNALS, PATIENCE = 10, 20_000  # signs that states differ, or steps, after which random actions are no longer held
HOLDS = 5, 60  # steps: from a twitch to half a swing of a slow pendulum
FADING, LEAST_CHANCE = 5000, 0.1  # steps in which the chance of a random category halves, and its floor

STATE = np.dtype([("steps", np.int64), ("signals", np.int64), ("hold", np.int64), ("boldness", float)])

_wish = Pinned(outputs.wish)


def generator(stream: np.ndarray) -> np.random.Generator:
    return np.random.default_rng(int(uniform(stream) * 2**53))


class Exploration:
    def __init__(self, task: Task, actor: Actor, table: np.ndarray, stream: np.ndarray) -> None:
        self._actions, self._actor, self._table, self._stream = task.actions, actor, table, stream
        self._categories = len(set(table["part"][table["size"] > 0]))
        self._state = np.array([(0, 0, 0, 1)], STATE)
        self._now, self._held = self._state[0], np.zeros(len(task.actions.parts))

    @property
    def chance(self) -> float:
        """Of a random value for each category among the action's parts."""
        if not self._categories:
            return 0.0
        return max(LEAST_CHANCE, 1 / (1 + self._now["steps"] / FADING)) / sqrt(self._categories)

    def choose(self, state: np.ndarray, allowed: Limits) -> np.ndarray:
        now, actor, stream = self._now, self._actor, self._stream
        now["steps"] += 1
        if now["signals"] < SIGNALS and now["steps"] < PATIENCE:
            return self._hold()
        if uniform(stream) < 1 / SPELL:
            now["boldness"] = BOLDNESS ** (uniform(stream) - 0.5)
        tables = actor.network.weights.online, actor.inputs.table, self._table
        return _wish.call(*tables, state, *allowed, now["boldness"], self.chance, stream)

    def _hold(self) -> np.ndarray:
        """Nothing has told one state from another yet. Held actions carry farther than fresh ones, which cancel out."""
        if self._now["hold"] == 0:
            rng, actions = generator(self._stream), self._actions
            self._now["hold"] = HOLDS[0] * (HOLDS[1] / HOLDS[0]) ** rng.random()
            margin = (actions.high - actions.low) / 4  # so that a third of the draws are at a bound
            self._held[:] = Limits(actions.low - margin, actions.high + margin, actions.everything).sample(actions, rng)
        self._now["hold"] -= 1
        return self._held.copy()

    def note(self, transition: Transition, buffer: ReplayBuffer) -> None:
        """A signal is an ending, someone else's action, or another reward for the same action as at the last step."""
        if self._now["signals"] < SIGNALS:
            before = (buffer.last - 1) % buffer.capacity
            is_repeated = buffer.last > 0 and np.array_equal(buffer.rows.actions[before], transition.action)
            is_telling = is_repeated and buffer.rows.rewards[before] != transition.reward
            self._now["signals"] += is_telling or transition.terminated or transition.origin != OWN
            self._now["hold"] *= not transition.terminated

    def saved(self) -> dict[str, Saved]:
        return {
            **columns("exploration", self._state, steps=(0, 2**53), hold=(0, HOLDS[1]), boldness=(0, BOLDNESS)),
            "exploration.held": Saved(self._held),
        }
