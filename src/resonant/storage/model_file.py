"""The model file: plain arrays and one JSON header in a safetensors container, under a version and a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import DTypeLike

from resonant.storage.files import PathLike, write_atomically

FORMAT_VERSION = 1
MAX_BYTES = 2**32
_KEY = "resonant"


class Snapshot(NamedTuple):
    """Everything about an agent at one moment."""

    header: dict[str, Any]
    arrays: dict[str, np.ndarray]


class Arrays:
    """Arrays from a file. Each is checked as it is taken, because kernels trust what they are given."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = arrays

    def take(
        self,
        name: str,
        dtype: DTypeLike,
        shape: tuple[int | None, ...],
        low: float | None = None,
        high: float | None = None,
    ) -> np.ndarray:
        """A copy of the array. None in the shape is any length; numbers must be finite unless a bound is infinite."""
        if name not in self._arrays:
            raise ValueError(f"the array {name} is missing")
        array = self._arrays[name]
        fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
        if array.dtype != dtype or not fits:
            raise ValueError(f"{name} is {array.dtype} of shape {array.shape}, not {np.dtype(dtype)} of shape {shape}")
        largest = float(np.finfo(float).max)
        low, high = -largest if low is None else low, largest if high is None else high
        if array.size and not low <= array.min().item() <= array.max().item() <= high:
            raise ValueError(f"{name} holds numbers that are out of range")
        return array.copy()


def write_model(path: PathLike, snapshot: Snapshot) -> None:
    envelope = {"format": FORMAT_VERSION, "checksum": _checksum(snapshot), "header": snapshot.header}
    write_atomically(path, safetensors.numpy.save(snapshot.arrays, {_KEY: json.dumps(envelope)}))


def read_model(path: PathLike) -> Snapshot:
    if Path(path).stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes for a model")
    if not is_model(path):
        raise ValueError(f"{path} is not a Resonant model; `resonant train` and `save` make those")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            envelope = json.loads(file.metadata()[_KEY])
            newer = envelope["format"] > FORMAT_VERSION
            if not newer:
                snapshot = Snapshot(envelope["header"], {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
                if envelope["format"] != FORMAT_VERSION or _checksum(snapshot) != envelope["checksum"]:
                    raise ValueError("its checksum does not match")
                return snapshot
    except (safetensors.SafetensorError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} is cut short, damaged or not a Resonant model ({error}); use another copy") from None
    raise ValueError(
        f"{path} has format version {envelope['format']}, newer than this release's {FORMAT_VERSION}; upgrade Resonant"
    )


def is_model(path: PathLike) -> bool:
    """Whether the file starts as a safetensors container does (a length, then a brace), which no text file can."""
    with Path(path).open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


def _checksum(snapshot: Snapshot) -> str:
    digest = hashlib.sha256(json.dumps(snapshot.header).encode())
    for name, array in sorted(snapshot.arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
