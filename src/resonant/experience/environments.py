"""Getting hold of the very environment that a policy belongs to.

An environment that a user has had in hand may have been changed in ways that its id and keywords do not show. So it is
itself used for scores and, once a saved model has only its id, a new one must first repeat a recorded episode.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from numbers import Real
from typing import Any

import gymnasium
import numpy as np

from resonant.experience.runner import Runner, TimeStep
from resonant.experience.transitions import Action
from resonant.spaces.source import PASS_IT, Env, Source, layers, make
from resonant.spaces.task import Task

SAMPLE_STEPS = 500  # the most that are recorded: enough for a change in the dynamics to show, and quick to repeat


@contextmanager
def opened(policy: Any, env: Env | None = None, **keywords: Any) -> Iterator[Any]:
    """The given environment, or else the policy's own. One that is made here takes the keywords, and is closed."""
    with ExitStack() as stack:
        if (given := policy.task.env if env is None else env) is not None:
            instance, source = make(given, **keywords)
            yield stack.enter_context(instance) if source else instance
            return
        try:
            instance = stack.enter_context(remade(policy.task, **keywords))
        except Exception:
            if keywords or not getattr(policy, "is_training", False):
                raise
            instance = policy.pause()  # a device or a licensed simulator may open only once
        yield instance


@contextmanager
def frozen(env: Any) -> Iterator[None]:
    """For a score, running normalisation stands still, and VecNormalize gives true rewards, as its manual advises."""
    with ExitStack() as stack:
        for layer in layers(env):
            switches = ("training", "norm_reward") if "ret_rms" in vars(layer) else ("_update_running_mean",)
            for name in vars(layer).keys() & switches:
                stack.callback(setattr, layer, name, getattr(layer, name))
                setattr(layer, name, False)
        yield


def steps_to_open(policy: Any, env: Env | None = None) -> int:
    """The most steps that `opened` takes to recognise the environment, which count against a budget."""
    sample = policy.task.source.sample if env is None and policy.task.env is None and policy.task.source else None
    return len(sample["actions"]) if sample else 0


def remade(task: Task, **keywords: Any) -> gymnasium.Env:
    """A new environment from what the task records."""
    if task.source is None:
        raise ValueError(f"no environment is recorded here; {PASS_IT}")
    with ExitStack() as on_failure:
        env = on_failure.enter_context(task.source.remake(**keywords))
        if task.source.sample is not None and not _repeats(Runner(task, env), task.source.sample):
            raise ValueError(f"a new {task.source.id} may differ from the one that this was trained on; {PASS_IT}")
        on_failure.pop_all()
    return env


class SamplingRunner(Runner):
    """A runner that keeps its `source` up to date with a sample of the latest episode."""

    def __init__(self, task: Task, env: gymnasium.Env, source: Source) -> None:
        super().__init__(task, env)
        self.source = source
        self._due = 1  # the length at which the next sample is taken; it doubles, so that sampling costs little

    def reset(self, seed: int | None = None) -> TimeStep:
        self._seed, self._total = seed, 0.0
        self._actions: list[Action] = []
        return super().reset(seed)

    def step(self, action: Action) -> TimeStep:
        now = super().step(action)
        if self.length <= SAMPLE_STEPS:
            self._actions.append(action)
            self._total += now.reward
            if self.length == self._due or now.terminated or now.truncated:
                self._due = min(max(self._due, 2 * self.length), SAMPLE_STEPS)
                sample = {"seed": self._seed, "actions": np.array(self._actions).tolist()}
                self.source = replace(self.source, sample=sample | {"outcome": _outcome(self.env, now, self._total)})
        return now


def _outcome(env: gymnasium.Env, now: TimeStep, total: float) -> dict[str, Any]:
    """Where an episode has got to. The task's plain numbers show changes that this episode did not touch."""
    numbers = {name: float(value) for name, value in vars(env.unwrapped).items() if isinstance(value, Real)}
    return numbers | {"(state)": now.state.tolist(), "(return)": total, "(terminated)": now.terminated}


def _repeats(runner: Runner, sample: dict[str, Any]) -> bool:
    if not sample:
        return False
    script = iter(np.array(sample["actions"]))
    episode = runner.play(lambda *_: next(script), sample["seed"], len(sample["actions"]))
    then, now = sample["outcome"], _outcome(runner.env, episode.last, episode.total)
    # The tolerance allows for another processor's rounding.
    return all(np.allclose(then[name], now[name], 1e-4, 1e-7, equal_nan=True) for name in then.keys() & now.keys())
