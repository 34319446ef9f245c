"""An environment for a report to play in, and pictures of it where it can give any."""

from __future__ import annotations

import base64
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import gymnasium
import numpy as np
from PIL import Image, ImageOps

from resonant.experience.environments import opened
from resonant.rules.policy import Policy
from resonant.spaces.source import Env, missing_extra

MODES = ("rgb_array", "ansi")  # best first
LARGEST = (640, 512)  # pixels
PICTURE_BYTES = 80_000
LONGEST_TEXT = 6000
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;]*m")


class Camera:
    """Takes pictures, or else text, in the mode that the environment was made with."""

    def __init__(self, env: gymnasium.Env) -> None:
        self.env, self._mode = env, env.render_mode
        is_offered = "rgb_array" in env.metadata.get("render_modes", ())
        fix = 'make the environment with render_mode="rgb_array"' if is_offered else "the task has no rgb_array mode"
        self.problem = "" if self._mode in MODES else fix

    def take(self) -> dict[str, str]:
        if self.problem:
            return {}
        try:
            with warnings.catch_warnings(action="ignore"):
                frame = self.env.render()
        except Exception as error:  # the page says what went wrong, and shows all the rest
            self.problem = f"drawing it raised {type(error).__name__}: {missing_extra(error)}"
            return {}
        if self._mode == "ansi":
            return {"text": _plain(frame)}  # type: ignore[arg-type]
        image = Image.fromarray(np.asarray(frame, np.uint8))
        image.thumbnail(LARGEST, Image.Resampling.BILINEAR)
        return {"picture": webp(image, PICTURE_BYTES, quality=60)}


@contextmanager
def filming(policy: Policy, env: Env | None) -> Iterator[Camera]:
    """A camera on the given environment or the policy's own, which is left as it was found."""
    with ExitStack() as stack:
        instance = stack.enter_context(opened(policy, env))
        policy.task.bind(instance)  # raises if it does not fit
        modes = [mode for mode in MODES if mode in instance.metadata.get("render_modes", ())]
        if modes and instance is not env and instance is not policy.task.env:  # it was made here, so again to draw
            stack.close()
            instance = stack.enter_context(opened(policy, env, render_mode=modes[0]))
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
