"""Where a training run saves, so that a run that does not finish costs no earlier model."""

from contextlib import suppress
from itertools import count
from pathlib import Path

from resonant.storage.files import PathLike, check_writable
from resonant.storage.model_file import Snapshot, read_model, write_model


class Destination:
    """The given path or, where that is only a `suggestion`, the first free name like it."""

    def __init__(self, path: PathLike, is_suggestion: bool = False) -> None:
        self._path, self._is_suggestion = Path(path), is_suggestion
        check_writable(self._path.with_name(f".{self._path.name}") if is_suggestion else path)
        self._was_taken = self._path.exists()
        self.saved_to: Path | None = None

    def holds(self, agent: str, seed: int, steps: int, returns: list[float]) -> bool:
        """Whether the file there is of this very agent, at this moment. The returns tell one task from another."""
        with suppress(OSError, ValueError, KeyError):
            header, arrays = read_model(self._path)
            saved = header["agent"], header["seed"], header["steps"], arrays["history.returns"].tolist()
            return saved == (agent, seed, steps, returns)
        return False

    def write(self, snapshot: Snapshot, may_replace: bool) -> None:
        """Unless it may replace what was there before the run, the model goes to a new file beside that."""
        if not self._is_suggestion and (may_replace or not self._was_taken):
            write_model(self._path, snapshot)
            if self.saved_to not in (None, self._path):
                self.saved_to.unlink(missing_ok=True)
            self.saved_to = self._path
        elif self.saved_to:
            write_model(self.saved_to, snapshot)
        else:
            path = _claimed(
                self._path if self._is_suggestion else self._path.with_stem(f"{self._path.stem}-unfinished")
            )
            try:
                write_model(path, snapshot)
            except BaseException:
                path.unlink()
                raise
            self.saved_to = path


def _claimed(first: Path) -> Path:
    for number in count(1):
        with suppress(FileExistsError):
            path = first.with_stem(f"{first.stem}-{number}") if number > 1 else first
            path.touch(exist_ok=False)  # atomic, so two runs at once cannot take the same name
            break
    return path
