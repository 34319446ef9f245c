"""Pictures of an episode, where the environment can give any."""

from __future__ import annotations

import base64
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import gymnasium
import numpy as np
from PIL import Image, ImageOps

from resonant.experience.environments import frozen, opened
from resonant.experience.runner import Episode
from resonant.reports.play import Play, RecordingRunner
from resonant.rules.policy import Policy
from resonant.spaces.source import Env, missing_extra

MODES = ("rgb_array", "ansi")  # best first
PICTURES = 100  # drawing and encoding one takes about 10 ms
LARGEST = (560, 420)  # pixels
BYTES = 1_800_000  # for all pictures
LONGEST_TEXT = 2500  # so that all fit into those bytes, however they are escaped
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;]*m")


class Film(NamedTuple):
    episode: Episode
    pictures: list[dict[str, object]]  # each has its step's `number`, and a `url` or a `text`
    problem: str = ""  # why there are none


def film(policy: Policy, env: Env | None, instance: gymnasium.Env, play: Play, seed: int) -> Film:
    """The episode to show, played again where it can be drawn. `instance` has played it, and may be closed by now."""
    episode, offered = play.episodes[play.shown], instance.metadata.get("render_modes", ())
    mode = instance.render_mode if instance.render_mode in MODES else next((m for m in MODES if m in offered), None)
    if mode is None:  # the curves are then the picture, and nothing is amiss
        return Film(episode, [])
    is_users = instance is env or instance is policy.task.env
    is_twin = is_users and mode != instance.render_mode
    fix = f'; make the environment with render_mode="{mode}"' * is_twin
    try:
        with _twin(instance, mode) if is_twin else opened(policy, env, render_mode=mode) as drawing, frozen(drawing):
            again = _filmed(policy, drawing, play, seed)
    except Exception as error:  # drawing is the task's own code, and the rest of the page does without it
        return Film(episode, [], f"drawing it raised {type(error).__name__}: {missing_extra(error)}{fix}")
    if is_twin and not np.array_equal(again.episode.states, episode.states):
        return Film(episode, [], f"a new copy of the environment does not repeat the episode{fix}")
    return again


@contextmanager
def _twin(instance: gymnasium.Env, mode: str) -> Iterator[gymnasium.Env]:
    """A user's environment is never changed, so another is made in its image."""
    if instance.spec is None:
        raise ValueError("it is not registered, so no copy can be made")
    with gymnasium.make(instance.spec, render_mode=mode) as twin:
        yield twin


def _filmed(policy: Policy, env: gymnasium.Env, play: Play, seed: int) -> Film:
    runner, length = RecordingRunner(policy.task, env), len(play.episodes[play.shown].actions)
    due = set(np.linspace(0, length, PICTURES).round().tolist())
    size, pictures = BYTES // (len(due) + 1), list[dict[str, object]]()

    def watch(is_last: bool) -> None:
        if is_last or runner.length in due:
            pictures.append({"number": runner.length, **_picture(env, size)})

    for _ in runner.episodes(policy.actor, play.shown, seed):
        pass
    try:
        runner.record(policy.actor(), None if play.shown else seed, watch)
    except ValueError:
        if play.score is not None or not pictures:  # otherwise this is the failure that the page already names
            raise
    return Film(runner.recorded[-1], pictures)


def _picture(env: gymnasium.Env, size: int) -> dict[str, str]:
    with warnings.catch_warnings(action="ignore"):  # pygame's, about its own imports
        frame = env.render()
    if isinstance(frame, str):
        return {"text": _plain(frame)}
    image = Image.fromarray(np.asarray(frame, np.uint8))
    image.thumbnail(LARGEST, Image.Resampling.BILINEAR)
    return {"url": webp(image, size, quality=60)}


def webp(image: Image.Image, size: int, quality: int) -> str:
    """The image as a URL of at most `size` bytes, scaled down if need be."""
    with io.BytesIO() as buffer:
        image.convert("RGB").save(buffer, "webp", quality=quality, method=0)
        url = f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return url if len(url) <= size else webp(ImageOps.scale(image, 0.7), size, quality)


def _plain(text: str) -> str:
    """Terminal text with highlighted cells underlined instead: Gymnasium shows the player by colour alone."""
    marked = re.sub(r"\x1b\[4[0-7][0-9;]*m(?:\x1b\[[0-9;]*m)*(.)", "\\1\u0332", text[:LONGEST_TEXT])
    return _TERMINAL_CODE.sub("", marked)
