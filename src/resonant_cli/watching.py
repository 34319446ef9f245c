"""Showing episodes as they are played: as text where the task can, and otherwise in a window."""

import sys
from collections.abc import Iterator
from random import Random
from time import sleep
from typing import Any, TextIO

import gymnasium

from resonant.experience.environments import opened
from resonant.experience.runner import Episode, Runner
from resonant.rules.policy import Policy
from resonant.spaces.source import missing_extra

SECONDS_PER_FRAME = 0.15


def render_mode(policy: Policy) -> str:
    with opened(policy) as env:
        offered = env.metadata.get("render_modes", ())
    for mode in ("ansi", "human", "rgb_array"):
        if mode in offered:
            return mode
    raise ValueError("this task renders neither text nor pictures; drop --render, or try `resonant report`")


def watch(
    policy: Policy, episodes: int, seed: int, deterministic: bool = True, screen: TextIO | None = None
) -> Iterator[Episode]:
    mode, screen, drawn = render_mode(policy), screen or sys.stdout, 0
    draw = None if deterministic else Random(seed).random

    def show(caption: str) -> None:
        nonlocal drawn
        if mode == "ansi":
            drawn = _draw(f"{str(env.render()).rstrip()}\n{caption}\n", screen, drawn)

    def showing(state: Any, mask: Any) -> Any:
        action = actor(state, mask)
        show(policy.task.actions.format(action))
        return action

    try:
        # Gymnasium itself puts the pictures in a window, for a task that has none of its own.
        with opened(policy, render_mode="ansi" if mode == "ansi" else "human") as env:
            runner = Runner(policy.task, env)
            for number in range(episodes):
                actor = policy.actor(draw)
                episode = runner.play(showing, None if number else seed)
                show("the end")
                yield episode
    except gymnasium.error.DependencyNotInstalled as error:
        raise ValueError(f"--render needs more packages: {missing_extra(error)}") from None


def _draw(frame: str, screen: TextIO, lines_drawn: int) -> int:
    """On a terminal, each frame replaces the last and stays long enough to be seen."""
    if screen.isatty() and lines_drawn:
        screen.write(f"\x1b[{lines_drawn}F\x1b[J")
    print(frame, file=screen, flush=True)
    if screen.isatty():
        sleep(SECONDS_PER_FRAME)
    return frame.count("\n") + 1
