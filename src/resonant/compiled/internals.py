"""Numba's disk cache, made safe across upgrades and quick to open.

This is the only code that reaches into Numba's internals, and the reason for the upper bound on its version.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (resonant[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba watches only a kernel's own file, and would keep callees and constants from an older release.
        self._cache_file._source_stamp = fingerprint(Path(function.__code__.co_filename))

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load its whole compiler and SciPy: half a second that compiled code has no use for.
        rtsys.initialize(context)
        try:
            loaded = self._load_overload(signature, context)
        except Exception:  # a damaged file can fail to unpickle in any way, and costs only a compilation
            with suppress(OSError):
                self.flush()
            return None
        # Two processes that compile different signatures at once can each take the other's file name.
        fits = loaded is not None and loaded.signature.args == tuple(getattr(signature, "args", signature))
        return loaded if fits else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next start its speed
            super().save_overload(signature, compiled)


def cache_on_disk(compiled: Any) -> None:
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled._cache = KernelCache(compiled.py_func)


@cache
def fingerprint(path: Path) -> str:
    """A digest of a module, and of all modules of this package that it imports, directly or not."""
    digest, modules = hashlib.sha256(), [path]
    for module in modules:
        source, imported = _read(module)
        digest.update(source)
        modules += [each for each in imported if each not in modules]
    return digest.hexdigest()


@cache
def _read(module: Path) -> tuple[bytes, list[Path]]:
    source, imported = module.read_bytes(), []
    for origin, names in _IMPORT.findall(source.decode()):
        place = _ROOT.joinpath(*origin.split("."))
        imported += [place / name for name in ("__init__", *re.findall(r"\w+", names))] if place.is_dir() else [place]
    return source, [file for place in imported if (file := place.with_suffix(".py")).is_file()]
