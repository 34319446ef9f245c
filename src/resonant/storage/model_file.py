"""The model file: plain arrays and one JSON header in a safetensors container, under a version and a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from resonant.storage.files import PathLike, write_atomically
from resonant.storage.migrations import from_format_1

FORMAT_VERSION = 2
MAX_BYTES = 2**32
_KEY = "resonant"  # of the version and the checksum among the metadata, and of the header among the arrays


class Snapshot(NamedTuple):
    """Everything about an agent at one moment."""

    header: dict[str, Any]
    arrays: dict[str, np.ndarray]


def write_model(path: PathLike, snapshot: Snapshot) -> None:
    # The header travels as an array, because the container's own metadata is too small for many rules.
    header = json.dumps(snapshot.header).encode()
    envelope = {"format": FORMAT_VERSION, "checksum": _checksum(header, snapshot.arrays)}
    arrays = snapshot.arrays | {_KEY: np.frombuffer(header, np.uint8)}
    content = safetensors.numpy.save(arrays, {_KEY: json.dumps(envelope)})
    if len(content) > MAX_BYTES:
        raise ValueError(f"the model is larger than the limit of {MAX_BYTES:,} bytes, so {path} was left as it is")
    write_atomically(path, content)


def read_model(path: PathLike) -> Snapshot:
    """The file's content, in today's format."""
    if Path(path).stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes for a model")
    if not is_model(path):
        raise ValueError(f"{path} is not a Resonant model; `resonant train` and `save` make those")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            envelope = json.loads(file.metadata()[_KEY])
            if (version := envelope["format"]) <= FORMAT_VERSION:
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
                header = json.dumps(envelope["header"]).encode() if version == 1 else arrays.pop(_KEY).tobytes()
                if _checksum(header, arrays) != envelope["checksum"]:
                    raise ValueError("its checksum does not match")
                snapshot = Snapshot(json.loads(header), arrays)
                if version == 1:
                    from_format_1(*snapshot)
                return snapshot
    except (safetensors.SafetensorError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} is cut short, damaged or not a Resonant model ({error}); use another copy") from None
    raise ValueError(
        f"{path} has format version {version}, newer than this release's {FORMAT_VERSION}; upgrade Resonant"
    )


def is_model(path: PathLike) -> bool:
    """Whether the file starts as a safetensors container does (a length, then a brace), which no text file can."""
    with Path(path).open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


def _checksum(header: bytes, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(header)
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
