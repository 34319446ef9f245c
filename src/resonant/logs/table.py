"""From a file or a data frame to named columns, wherever in the file the header is."""

import csv
import io
import json
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from resonant.logs.cells import MISSING, decimal_mark
from resonant.messages import suggestion
from resonant.storage.files import PathLike

MAX_BYTES, MAX_CELLS = 2**30, 10**8  # reading takes about 25 bytes of memory for each cell
HEAD = 200  # lines that are searched for the header, and for the way in which decimals are written
SEPARATORS = "\t;|,"  # the comma is last, as it also stands within numbers and names
_UNIT = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\])$")
_FOOTER = re.compile(r"```|(grand )?totals?:?|sum|average|mean", re.IGNORECASE)


class Table:
    """A data frame whose columns are found by name, and whose index is the row number that a message gives."""

    def __init__(self, frame: pd.DataFrame, origin: str, decimal: str | None) -> None:
        _check_size(origin, *frame.shape)
        headings = [_tidy(name) for name in frame.columns]
        self.frame, self.origin, self.decimal = frame, origin, decimal
        self._headings = [heading.casefold() for heading in headings]
        # A unit is no part of a name, unless it is all that tells two columns apart.
        uses = Counter(_bare(heading).casefold() for heading in headings)
        self.names = [_bare(heading) if uses[_bare(heading).casefold()] == 1 else heading for heading in headings]

    def find(self, name: str) -> list[int]:
        """The columns of that name, with or without its unit, in any letter case."""
        wanted = _tidy(name).casefold()
        exact = [index for index, heading in enumerate(self._headings) if heading == wanted]
        return exact or [index for index, heading in enumerate(self._headings) if _bare(heading) == wanted]

    def index(self, name: str) -> int:
        if not (found := self.find(name)):
            raise ValueError(f"{self.origin} has no column {name}; {suggestion(str(name), filter(None, self.names))}")
        if len(found) > 1:
            places = " and ".join(str(index + 1) for index in found)
            raise ValueError(f"{self.origin}: columns {places} are all called {name}; add its unit, or rename one")
        return found[0]

    def column(self, index: int) -> pd.Series:
        return self.frame.iloc[:, index].rename(self.names[index])


def read_table(source: PathLike | pd.DataFrame, known: Sequence[str], decimal: str | None) -> Table:
    """The header of a text file is the first row that has one of the known names."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    if isinstance(source, pd.DataFrame):
        return Table(_with_time_as_column(source), "the data frame", decimal)
    path = Path(source)
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes; read a part of it")
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PAR1":
        return Table(_read_parquet(path), str(path), decimal)
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{path} is a workbook or an archive; save it as CSV, or pass pandas.read_excel's result")
    with path.open(encoding=json.detect_encoding(start), errors="replace") as text:
        try:
            return _read_text(text, str(path), known, decimal)
        except (csv.Error, pd.errors.ParserError, pd.errors.ParserWarning) as error:
            raise ValueError(f"{path} is not a table: {str(error).rpartition('error: ')[2].strip()}") from None


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    shape = parquet.read_metadata(path)
    _check_size(str(path), shape.num_rows, shape.num_columns)
    frame = _with_time_as_column(pd.read_parquet(path))
    return frame.set_axis(frame.index + 1)


def _read_text(text: io.TextIOWrapper, origin: str, known: Sequence[str], decimal: str | None) -> Table:
    lines = list(islice(text, HEAD))
    separator, header = _find_header(lines, origin, known)
    names, *rows = csv.reader(lines[header:], delimiter=separator, skipinitialspace=True)
    decimal = decimal or decimal_mark(cell for row in rows for cell in row)
    text.seek(0)
    for _ in range(header + 1):
        text.readline()
    frame = _read_csv(
        text,
        sep=separator,
        header=None,
        names=range(len(names) + 1),  # one spare, for a separator at the end of each row
        index_col=False,
        decimal=decimal or ".",
        na_values=MISSING,
        keep_default_na=False,  # "None" and "NA" may well be the names of modes
        skipinitialspace=True,
        skip_blank_lines=False,
        nrows=MAX_CELLS // len(names) + 1,
    )
    frame.index += header + 2
    if (spare := frame.pop(len(names)).dropna()).size:
        raise ValueError(
            f"{origin}, row {spare.index[0]}: it has more cells than the header's {len(names)}; "
            f"put quotes around any value that holds {separator!r}"
        )
    return Table(_without_trimmings(frame).set_axis(names, axis=1), origin, decimal)


def _read_csv(text: io.TextIOWrapper, **options: Any) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # a column of mixed cells is read cell by cell later
        warnings.simplefilter("error", pd.errors.ParserWarning)  # it would drop the cells of a row that is too long
        return pd.read_csv(text, **options)


def _find_header(lines: list[str], origin: str, known: Sequence[str]) -> tuple[str, int]:
    wanted = {_bare(_tidy(name)).casefold() for name in known}
    best, width, names = None, (0, 1), list[str]()
    for separator in SEPARATORS:
        for number, line in enumerate(lines):
            row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            cells = [_bare(_tidy(cell)) for cell in row]
            words = [cell for cell in cells if re.match(r"[^\W\d]", cell)]
            names = max(names, words, key=len)
            # A line of metadata may mention a column too, but it has fewer names than the header.
            rank = len(wanted & {cell.casefold() for cell in cells}), len(words)
            if rank[0] and rank > width:
                best, width = (separator, number), rank
    if best is None:
        if not names:
            raise ValueError(f"{origin} has no header row; its first row must name the columns")
        if len(names) == 1:
            raise ValueError(f"{origin} has only one column, {names[0]:.60}; part its cells with , ; | or tabs")
        raise ValueError(f"{origin} has no column {known[0]}; {suggestion(known[0], names)}")
    return best


def _without_trimmings(frame: pd.DataFrame) -> pd.DataFrame:
    """Without blank rows, a row of units below the header, and a row of totals at the end."""
    frame = frame.dropna(how="all")
    if len(frame) > 1:
        first, second = ([bool(re.match(r"\W*\d", str(cell))) for cell in frame.iloc[row]] for row in (0, 1))
        frame = frame.iloc[int(any(second) and not any(first)) :]
    if len(frame) > 1:
        label = frame.iloc[-1].dropna().iloc[:1]
        is_unique = (frame[label.index[0]] == label.iloc[0]).sum() == 1
        frame = frame.iloc[: len(frame) - bool(is_unique and _FOOTER.fullmatch(str(label.iloc[0]).strip()))]
    return frame


def _with_time_as_column(frame: pd.DataFrame) -> pd.DataFrame:
    """An index of times, or one with a name, is data like any column."""
    if isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex) and frame.index.name is None:
        frame = frame.rename_axis("time")
    is_data = any(name is not None and name not in frame.columns for name in frame.index.names)
    return frame.reset_index(drop=not is_data)


def _check_size(origin: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise ValueError(f"{origin} has more than the limit of {MAX_CELLS:,} cells; read a part of it")


def _tidy(name: object) -> str:
    name = " ".join(unicodedata.normalize("NFKC", str(name)).replace("\ufeff", "").split()).removeprefix("# ")
    return "" if name.startswith("Unnamed: ") else name  # pandas' word for the row numbers that it once wrote


def _bare(name: str) -> str:
    return _UNIT.sub("", name) or name
