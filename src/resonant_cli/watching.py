"""Showing episodes as they are played: as text where the task can, and otherwise in its own window."""

import sys
from collections.abc import Iterator
from time import sleep
from typing import TextIO

import gymnasium

from resonant.evaluation import Moment, play
from resonant.rules.policy import Policy
from resonant.spaces.source import missing_extra

SECONDS_PER_FRAME = 0.15


def render_mode(policy: Policy) -> str:
    with policy.task.make_env() as env:
        offered = env.metadata.get("render_modes", ())
    for mode in ("ansi", "human"):
        if mode in offered:
            return mode
    raise ValueError("this task renders neither as text nor in a window; drop --render, or try `resonant report`")


def watch(
    policy: Policy, episodes: int, seed: int, deterministic: bool = True, screen: TextIO | None = None
) -> Iterator[Moment]:
    mode, screen, drawn = render_mode(policy), screen or sys.stdout, 0
    try:
        with policy.task.make_env(render_mode=mode) as env:
            for moment in play(policy, env, episodes, seed, deterministic):
                if mode == "ansi":
                    caption = "the end" if moment.action is None else policy.task.actions.names[moment.action]
                    drawn = _draw(f"{str(env.render()).rstrip()}\n{caption}\n", screen, drawn)
                yield moment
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
