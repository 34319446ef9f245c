"""The ways in which a learner is fed: by its own environment, by the caller's loop, or with given steps."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from math import inf
from time import monotonic
from typing import Any, Self

from resonant.agents.learner import Learner, S
from resonant.experience.collector import Collector
from resonant.experience.history import History
from resonant.experience.runner import TimeStep, checked_reward
from resonant.experience.transitions import Transition, new_tuple
from resonant.messages import positive_number, whole_number


class OnlineLearner(Learner[S]):
    """The part of an `Agent` that acts and learns."""

    history: History
    _collector: Collector

    @property
    def steps(self) -> int:
        return self._collector.steps

    def act(self, observation: Any, action_masks: Any = None) -> Any:
        """The action to take now, exploring where little is known. Report what came of it with `observe`."""
        collector, state = self._collector, self.task.features.encode(observation)
        collector.check_whole()
        if collector.course.runner is not None:  # the episode that `learn` left unfinished is not the caller's
            collector.abandon(self, collector.course)
        collector.arrive(self, collector.course, state, self.flags(action_masks))
        return self.task.actions.decode(collector.select(self, collector.course))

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
        collector = self._collector
        collector.check_whole()
        if collector.course.action is None:
            raise ValueError("there is no step to learn from; call act(observation) before each observe")
        done = None if action is None else self.task.actions.encode(action)
        state, flags = self.task.features.encode(next_observation), self.flags(action_masks)
        result: tuple = state, flags, checked_reward(reward), bool(terminated), bool(truncated), {}, False
        with collector.guard:
            collector.record(self, collector.course, new_tuple(TimeStep, result), done)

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
        collector, returns = self._collector, self.history.returns
        last_step = inf if steps is None else self.steps + whole_number("steps", steps)
        last_episode = inf if episodes is None else len(returns) + whole_number("episodes", episodes)
        deadline = seconds is not None and monotonic() + positive_number("seconds", seconds)
        collector.check_whole()
        if collector.steps < last_step and len(returns) < last_episode:
            with collector.guard, closing(collector.run(self)) as stepping:
                for ended in stepping:
                    yield ended
                    if collector.steps >= last_step or (ended and len(returns) >= last_episode):
                        break
                    if deadline and monotonic() >= deadline:
                        break

    def update(self, transitions: Iterable[Transition]) -> None:
        """Learn from checked steps that follow on from each other, within each episode, whoever took them."""
        self._collector.update(self, transitions)

    @property
    def is_training(self) -> bool:
        """Whether it holds an open environment."""
        return self._collector.env.is_open

    @property
    def is_whole(self) -> bool:
        """False once an exception, such as running out of memory, has stopped a change half way."""
        return not self._collector.guard.is_held

    def pause(self) -> Any:
        """Give up the episode under way, and lend the environment until `learn` is next called."""
        self._collector.abandon(self, self._collector.course)
        return self._collector.env.lend(self.task)
