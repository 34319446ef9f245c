"""Writing a file whole or not at all, and reading text as people save it."""

import io
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: bytes | str) -> None:
    """Whatever goes wrong, and whenever, the path holds either its old content or all of the new."""
    with _draft_of(path) as (draft, target):
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def check_writable(path: PathLike) -> None:
    """Raise now what `write_atomically` would raise after a long job."""
    with _draft_of(path) as (draft, _):
        draft.touch(exist_ok=False)


def read_text(path: PathLike, max_bytes: int, newline: str | None = None) -> str:
    """The text of a UTF-8 or UTF-16 file, without its byte-order mark. `newline` is as for `open`."""
    with Path(path).open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise ValueError(f"{path} is larger than the limit of {max_bytes:,} bytes")
    return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), "replace", newline).read()


@contextmanager
def _draft_of(path: PathLike) -> Iterator[tuple[Path, Path]]:
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is a folder or a device; give the name of a file")
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        yield draft, target
    except OSError as error:
        raise type(error)(error.errno, f"cannot write {path}: {error.strerror}") from None
    finally:
        if draft.exists():
            draft.unlink()
