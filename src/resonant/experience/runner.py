"""The one place that resets, steps, caps and checks an environment."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from math import inf, nan
from typing import Any, Literal, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from resonant.experience.transitions import Action, new_tuple
from resonant.messages import whole_number
from resonant.spaces.features import MAX_MAGNITUDE
from resonant.spaces.source import is_vector, time_limit
from resonant.spaces.task import Task

STEP_CAP = 10_000  # for an episode of a task that states no limit of its own
RAISED_BY_ENVIRONMENT = "This was raised by the environment."  # a note on such an exception
_PAIR, _INFO = (tuple, list), (dict, type(None), Mapping)  # what a reset may return, the quickest to test first

Actor = Callable[[np.ndarray, Any], Action]  # from a state and its mask to an action, for one episode
Ending = Literal["terminated", "truncated", "capped"]  # the last is by our cap, which the task knows nothing of


class TimeStep(NamedTuple):
    """What a reset or a step led to."""

    state: np.ndarray
    mask: Any  # the actions' flags, or None
    reward: float
    terminated: bool
    truncated: bool  # by the task or by our cap
    info: Mapping[str, Any]
    capped: bool = False

    @property
    def is_last(self) -> bool:
        return self.terminated or self.truncated

    @property
    def ending(self) -> Ending:
        return "terminated" if self.terminated else "capped" if self.capped else "truncated"

    @property
    def success(self) -> float:
        """NaN where the task does not report ``is_success``."""
        success = self.info.get("is_success")
        return nan if success is None else float(bool(success))


Moment = tuple[TimeStep, Action | None]  # where the environment is, and the action about to be taken; None at the end


class Episode(NamedTuple):
    """The lists have an entry for each action taken."""

    seed: int | None
    states: list[np.ndarray]
    masks: list[Any]
    actions: list[Action]
    rewards: list[float]
    last: TimeStep

    @property
    def total(self) -> float:
        return sum(self.rewards)

    def record(self, now: TimeStep, action: Action) -> None:
        self.states.append(now.state)
        self.masks.append(now.mask)
        self.actions.append(action)


class Reader:
    """Turns what an environment returns into checked time steps. It takes whatever Stable-Baselines3 does."""

    def __init__(self, task: Task | None, observation_space: spaces.Space, cap: float) -> None:
        self.cap, self._space = cap, observation_space
        self._encode = task.features.encode if task else _unchanged
        self._flags = task.actions.masks.read if task else _unchanged
        self._observes_mask = isinstance(observation_space, spaces.Dict) and "action_mask" in observation_space.spaces

    def read(
        self, observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any, mask: Any, length: int
    ) -> TimeStep:
        """`mask` is what an ``action_masks`` method gave, and `length` counts the episode's steps so far."""
        try:
            state = self._encode(observation)
        except ValueError:
            state = self._encode(_reshaped(observation, self._space))
        if type(info) is not dict or self._observes_mask or mask is not None or "action_masks" in info:
            mask = self._mask(observation, info or {}, mask)
        elif (mask := info.get("action_mask")) is not None:
            mask = self._flags(mask)
        capped = length >= self.cap and not (terminated or truncated)
        if type(reward) is not float or not -MAX_MAGNITUDE <= reward <= MAX_MAGNITUDE:
            reward = checked_reward(reward)
        terminated, truncated = True if terminated else False, True if truncated else capped  # noqa: SIM210, for speed
        return new_tuple(TimeStep, (state, mask, reward, terminated, truncated, info or {}, capped))

    def _mask(self, observation: Any, info: Any, mask: Any) -> Any:
        """Every mask that the task gives is obeyed."""
        if not isinstance(info, dict | Mapping):
            raise ValueError(f"the environment's info must be a dict, not {type(info).__name__}")
        observed = observation["action_mask"] if self._observes_mask else None
        flags = None
        for each in (mask, observed, info.get("action_mask"), info.get("action_masks")):
            if each is not None:
                each = self._flags(each)
                flags = each if flags is None else flags & each
        return flags


class Runner:
    """One environment, in the task's states and actions. `steps` counts all that it has taken.

    With no task, for a policy from elsewhere, observations and actions pass through as they are.
    """

    def __init__(self, task: Task | None, env: gymnasium.Env, max_episode_steps: int | None = None) -> None:
        if is_vector(env):
            raise ValueError("this needs a single environment rather than a vector of them; pass one as env=")
        self.env, self.task = env, task and task.bind(env)
        self.steps = self.length = 0  # in all, and in this episode
        limit = time_limit(env)
        reader = Reader(self.task, env.observation_space, step_cap(task, max_episode_steps, limit is not None))
        self._read, self.cap = reader.read, min(reader.cap, limit or inf)  # the most steps that an episode can take
        self.is_open_ended = not (limit or max_episode_steps or (task and task.max_episode_steps))
        self._decode: Callable[[Any], Any] = self.task.actions.decode if self.task else _unchanged
        if task and isinstance(env.action_space, spaces.Discrete):  # a task may count on its space's own type
            self._decode = [np.int64(self._decode(index)) for index in range(len(task.actions))].__getitem__
        masks = env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None
        self._masks = masks if callable(masks) else None

    def reset(self, seed: int | None = None) -> TimeStep:
        try:
            result = self.env.reset(seed=seed)
            mask = self._masks() if self._masks else None
        except Exception as error:
            raise _from_environment(error)  # noqa: B904
        if not (isinstance(result, _PAIR) and len(result) == 2 and isinstance(result[1], _INFO)):
            raise _old_interface("reset must return (observation, info)")
        self.length = 0
        return self._read(result[0], 0.0, False, False, result[1], mask, 0)

    def step(self, action: Action) -> TimeStep:
        action = self._decode(action)
        try:
            result = self.env.step(action)
            mask = self._masks() if self._masks and not result[2] else None
        except Exception as error:
            raise _from_environment(error)  # noqa: B904
        try:
            observation, reward, terminated, truncated, info = result
        except (TypeError, ValueError):
            raise _old_interface(_FIVE_VALUES) from None
        self.steps += 1
        self.length += 1
        return self._read(observation, reward, terminated, truncated, info, mask, self.length)

    def moments(self, actor: Actor, seed: int | None = None, limit: float = inf) -> Iterator[Moment]:
        """One episode, as it happens. It counts as capped if `limit` steps do not finish it."""
        now = self.reset(seed)
        while not (now.terminated or now.truncated):
            if self.length >= limit:
                now = now._replace(truncated=True, capped=True)
                break
            action = actor(now.state, now.mask)
            yield now, action
            now = self.step(action)
        yield now, None

    def play(self, actor: Actor, seed: int | None = None, limit: float = inf) -> Episode:
        """One episode, recorded."""
        episode = Episode(seed, [], [], [], [], None)  # type: ignore[arg-type]
        for now, action in self.moments(actor, seed, limit):
            episode.rewards.append(now.reward)
            if action is not None:
                episode.record(now, action)
        return episode._replace(rewards=episode.rewards[1:], last=now)

    def episodes(self, new_actor: Callable[[], Actor], count: int, seed: int | None) -> Iterator[Episode]:
        """Only the first is seeded, as is usual in Gymnasium."""
        return (self.play(new_actor(), None if number else seed) for number in range(count))


@contextmanager
def noting_origin() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _from_environment(error)  # noqa: B904, as it is mostly the same exception


def _from_environment(error: Exception) -> Exception:
    """The exception, marked as the environment's; or what to do, where it shows an environment of the old kind."""
    if isinstance(error, TypeError) and "reset() got an unexpected keyword argument" in str(error):
        return _old_interface("reset must take the keywords seed and options")
    if "values to unpack (expected 5, got 4)" in str(error):  # from within one of Gymnasium's wrappers
        return _old_interface(_FIVE_VALUES)
    error.add_note(RAISED_BY_ENVIRONMENT)
    return error


def step_cap(task: Task | None, max_episode_steps: int | None, has_limit: bool) -> float:
    if max_episode_steps is not None:
        return whole_number("max_episode_steps", max_episode_steps, least=1)
    return (task and task.max_episode_steps) or (inf if has_limit else STEP_CAP)


def checked_reward(reward: Any) -> float:
    try:
        value = float(reward if isinstance(reward, (float, int)) else np.asarray(reward, float).item())
    except (TypeError, ValueError, OverflowError):
        value = nan
    if not abs(value) <= MAX_MAGNITUDE:
        raise ValueError(f"the reward is {reward!r:.60}, but must be one finite number within ±{MAX_MAGNITUDE:g}")
    return value


def _unchanged(value: Any) -> Any:
    return value


def _reshaped(observation: Any, space: Any) -> Any:
    """The right numbers in the wrong shape, such as a column or a bare number, in the space's own shape."""
    try:
        if isinstance(space, spaces.Dict):
            return {key: _reshaped(observation[key], member) for key, member in space.items()}
        if isinstance(space, spaces.Tuple):
            return tuple(_reshaped(*pair) for pair in zip(observation, space, strict=True))
        # Only axes of length 1 may differ, as a transposed matrix would be misread.
        fits = np.squeeze(observation).shape == np.empty(space.shape).squeeze().shape
        return np.reshape(observation, space.shape) if fits else observation
    except (ValueError, TypeError, LookupError):
        return observation


_FIVE_VALUES = "step must return (observation, reward, terminated, truncated, info)"


def _old_interface(need: str) -> ValueError:
    return ValueError(f"the environment's {need}, as Gymnasium asks; update it, or wrap an old Gym task with Shimmy")
