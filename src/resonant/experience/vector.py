"""Several environments stepped together, as Gymnasium's vector environments or Stable-Baselines3's are."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, utils

from resonant.experience.runner import Actor, Episode, Reader, TimeStep, noting_origin, step_cap
from resonant.experience.transitions import Action
from resonant.spaces.source import call_each, spaces_of
from resonant.spaces.task import Task

Result = tuple[TimeStep | None, TimeStep | None]  # what the action led to, and the start of a new episode

_resets: WeakKeyDictionary[Any, int] = WeakKeyDictionary()  # how often any runner has reset each vector


class VectorRunner:
    """Hides how each kind resets. One environment cannot be reset at will, so past our cap it simply runs on."""

    def __init__(self, task: Task | None, env: Any, max_episode_steps: int | None = None) -> None:
        if max_episode_steps or (task and task.max_episode_steps):
            raise ValueError("max_episode_steps cannot reach into a vector environment; give each one a TimeLimit")
        self.env, self.task, self.count, self.steps = env, task and task.bind(env), env.num_envs, 0
        observations, self._action_space = spaces_of(env)
        self._observations = utils.batch_space(observations, self.count)
        self._read = Reader(self.task, observations, step_cap(task, None, has_limit=False)).read
        self._is_gymnasium = isinstance(env, VectorEnv)
        mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(mode if self._is_gymnasium else AutoresetMode.SAME_STEP)
        self._has_masks = all(call_each(env, "has_wrapper_attr", "action_masks") or [False])

    @property
    def is_current(self) -> bool:
        """False once another runner has reset these environments, as for a score in the middle of training."""
        return _resets[self.env.unwrapped] == self._reset_number

    def reset(self, seed: int | None = None) -> list[TimeStep]:
        self._reset_number = _resets[self.env.unwrapped] = _resets.get(self.env.unwrapped, 0) + 1
        with noting_origin():
            if self._is_gymnasium:
                observations, infos = self.env.reset(seed=seed)
            else:
                self.env.seed(seed)
                observations, infos = self.env.reset(), self.env.unwrapped.reset_infos
        self._lengths, self._is_over = [0] * self.count, np.zeros(self.count, bool)
        return [self._start(*each) for each in self._split(observations, infos)]

    def step(self, actions: Sequence[Action]) -> list[Result]:
        """An environment that spends this step on its reset ignores its action, and has no result."""
        space = self._action_space
        decoded = [self.task.actions.decode(action) for action in actions] if self.task else actions
        batch: Any = decoded  # Stable-Baselines3 takes nested actions one by one
        if self._is_gymnasium or not isinstance(space, spaces.Dict | spaces.Tuple):
            batch = utils.concatenate(space, decoded, utils.create_empty_array(space, self.count))  # type: ignore[arg-type]
        with noting_origin():
            result = self.env.step(batch)
        observations, rewards, *endings, infos = result
        results: list[Result] = []
        for k, (observation, info, mask) in enumerate(self._split(observations, infos)):
            if self._is_over[k]:
                self._is_over[k] = False
                results.append((None, self._start(observation, info, mask)))
            else:
                results.append(self._result(k, observation, rewards[k], [each[k] for each in endings], info, mask))
        if self._mode == AutoresetMode.DISABLED and self._is_over.any():
            with noting_origin():
                starts = self._split(*self.env.reset(options={"reset_mask": self._is_over.copy()}))
            for k in np.flatnonzero(self._is_over).tolist():
                results[k], self._is_over[k] = (results[k][0], self._start(*starts[k])), False
        return results

    def episodes(self, new_actor: Callable[[], Actor], count: int, seed: int | None) -> Iterator[Episode]:
        """The environments take turns to give one, as taking the first to finish would favour short episodes."""
        now: list[TimeStep | None] = list(self.reset(seed))
        actors, actions = [new_actor() for _ in now], [None] * self.count
        played = [[Episode(seed, [], [], [], [], first)] for first in now if first]  # the last of each is unfinished
        for turn in range(count):
            while len(played[turn % self.count]) == 1:
                actions = [actors[k](each.state, each.mask) if each else actions[k] for k, each in enumerate(now)]
                for k, (result, start) in enumerate(self.step(actions)):
                    if result:
                        episode = played[k].pop()
                        episode.record(episode.last, actions[k])
                        episode.rewards.append(result.reward)
                        played[k].append(episode._replace(last=result))
                    if result and result.is_last:
                        played[k].append(Episode(seed, [], [], [], [], result))
                    if start:
                        actors[k], played[k][-1] = new_actor(), played[k][-1]._replace(last=start)
                    now[k] = start or (None if result is None or result.is_last else result)
            yield played[turn % self.count].pop(0)

    def _result(self, k: int, observation: Any, reward: Any, endings: list[bool], info: Any, mask: Any) -> Result:
        is_over, start = any(endings), None
        truncated = endings[1] if self._is_gymnasium else is_over and info.get("TimeLimit.truncated", False)
        terminated = endings[0] if self._is_gymnasium else is_over and not truncated
        if is_over and self._mode == AutoresetMode.SAME_STEP:  # this observation is the next episode's first
            start = self._start(observation, info if self._is_gymnasium else self.env.unwrapped.reset_infos[k], mask)
            observation, mask = info["final_obs" if self._is_gymnasium else "terminal_observation"], None
            info = info.get("final_info", {}) if self._is_gymnasium else info
        self._is_over[k] = is_over and start is None
        self.steps += 1
        result = self._read(observation, reward, terminated, truncated, info, mask, self._lengths[k] + 1)
        self._lengths[k] = 0 if result.is_last else self._lengths[k] + 1
        return result, self._start(observation, info, mask) if result.capped else start

    def _start(self, observation: Any, info: Any, mask: Any) -> TimeStep:
        return self._read(observation, 0.0, False, False, info, mask, 0)

    def _split(self, observations: Any, infos: Any) -> list[tuple[Any, Any, Any]]:
        """Each environment's observation, info and mask."""
        if self._is_gymnasium:
            infos = [_info_of(k, infos) for k in range(self.count)]
        masks = call_each(self.env, "action_masks") if self._has_masks else [None] * self.count
        return list(zip(utils.iterate(self._observations, observations), infos, masks, strict=True))


def _info_of(k: int, infos: dict[str, Any]) -> dict[str, Any]:
    """Gymnasium stacks each key's values, and flags under ``_key`` the environments that gave one."""
    return {
        key: _info_of(k, values) if isinstance(values, dict) else values[k]
        for key, values in infos.items()
        if key in _READ and (f"_{key}" not in infos or infos[f"_{key}"][k])
    }


_READ = {"action_mask", "action_masks", "is_success", "final_obs", "final_info"}
