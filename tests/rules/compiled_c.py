"""Building exported C, and running episodes through it."""

import ctypes
import os
import shutil
import subprocess

import numpy as np
import pytest

needs_compiler = pytest.mark.skipif(not shutil.which("cc") and "CI" not in os.environ, reason="no C compiler")
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow", "-Wconversion", "-Wmissing-prototypes"]


def build(source, folder, *options):
    """Each library has a name of its own, as a process never loads one name twice."""
    path = folder / f"policy{len(list(folder.iterdir()))}.c"
    path.write_text(source, encoding="utf-8")
    command = [
        "cc",
        *STRICT,
        *(options or ("-std=c99", "-O1")),
        "-shared",
        "-fPIC",
        path,
        "-o",
        path.with_suffix(".so"),
    ]
    subprocess.run([*command, "-lm"], check=True)
    return ctypes.CDLL(str(path.with_suffix(".so")))


def play(library, name, states, parts):
    """One episode's actions, with NaN where there is none."""
    memory, actions = np.full(1000, np.nan), np.full((len(states), parts), np.nan)
    getattr(library, f"{name}_reset")(memory.ctypes)
    for state, action in zip(states, actions, strict=True):
        status = getattr(library, f"{name}_step")(memory.ctypes, state.ctypes, action.ctypes)
        assert status == (-1 if np.isnan(action[0]) else 0)
    return actions
