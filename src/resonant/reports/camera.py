"""An environment for a report to play in, and pictures of it where it can give any."""

from __future__ import annotations

import base64
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import gymnasium
import numpy as np
from PIL import Image, ImageOps

from resonant.evaluation import borrowed
from resonant.rules.policy import Policy
from resonant.spaces.source import Env, Source, missing_extra

MODES = ("rgb_array", "ansi")  # best first
LARGEST = (640, 512)  # pixels
PICTURE_BYTES = 80_000
LONGEST_TEXT = 6000
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;]*m")


class Camera:
    """Takes pictures, or else text. A task's drawing code may fail in any way without costing the report."""

    def __init__(self, env: gymnasium.Env) -> None:
        self.env = env
        self._modes = [mode for mode in MODES if mode in env.metadata.get("render_modes", ())]
        self.problem = "" if self._modes else "the task has no rgb_array render mode"

    def take(self) -> dict[str, str]:
        while self._modes:
            self.env.unwrapped.render_mode = self._modes[0]
            try:
                with warnings.catch_warnings(action="ignore"):
                    frame = self.env.render()
                if self._modes[0] == "ansi":
                    return {"text": _plain(frame)}  # type: ignore[arg-type]
                image = Image.fromarray(np.asarray(frame, np.uint8))
                image.thumbnail(LARGEST, Image.Resampling.BILINEAR)
                return {"picture": webp(image, PICTURE_BYTES, quality=60)}
            except Exception as error:
                self.problem = self.problem or missing_extra(error) or type(error).__name__
                del self._modes[0]
        return {}


@contextmanager
def filming(policy: Policy, env: Env | None) -> Iterator[Camera]:
    """A camera on the given environment or the policy's own, which is left as it was found."""
    with ExitStack() as stack:
        instance = stack.enter_context(borrowed(policy, env))
        policy.task.bind(instance)  # raises if it does not fit
        if not isinstance(env, gymnasium.Env) and "rgb_array" in instance.metadata.get("render_modes", ()):
            make = policy.task.make_env if env is None else (Source(env) if isinstance(env, str) else env).make
            with suppress(Exception):  # some tasks prepare to draw as they are made; if that fails, so will the camera
                instance = stack.enter_context(make(render_mode="rgb_array"))
        stack.callback(setattr, instance.unwrapped, "render_mode", instance.unwrapped.render_mode)
        if instance is not env or instance.render_mode == "human":
            instance.unwrapped.render_mode = None  # until the first picture: some tasks step far slower with one
        yield Camera(instance)


def webp(image: Image.Image, size: int, quality: int) -> str:
    """The image as a URL of at most `size` bytes, scaled down if need be."""
    with io.BytesIO() as buffer:
        image.convert("RGB").save(buffer, "webp", quality=quality, method=0)
        url = data_url("image/webp", buffer.getvalue())
    return url if len(url) <= size else webp(ImageOps.scale(image, 0.7), size, quality)


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _plain(text: str) -> str:
    """Terminal text with highlighted cells underlined instead: Gymnasium shows the player by colour alone."""
    marked = re.sub(r"\x1b\[4[0-7][0-9;]*m(?:\x1b\[[0-9;]*m)*(.)", "\\1\u0332", text[:LONGEST_TEXT])
    return _TERMINAL_CODE.sub("", marked)
