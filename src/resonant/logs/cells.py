"""What the cells of a column mean: numbers, names, flags or times, however they were typed."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable
from math import nan

import numpy as np
import pandas as pd

# What historians and spreadsheets write where there is no reading.
MISSING = (
    *("", "-", "--", "---", "?", "NaN", "nan", "NULL", "null", "N/A", "n/a", "#N/A", "#VALUE!", "#DIV/0!", "#NUM!"),
    *("Bad", "Bad Input", "No Data", "I/O Timeout", "Comm Fail", "Scan Off", "Calc Failed"),
)
MOST_LABELS = 1000
FLAGS = {"true": 1, "yes": 1, "y": 1, "on": 1, "false": 0, "no": 0, "n": 0, "off": 0}

_MISSING = {word.casefold() for word in MISSING}
_NO_NUMBER = {"na", "none", "inf", "-inf"}  # missing too, but only among numbers
_LOOKALIKES = str.maketrans("\N{MINUS SIGN}\0", "- ")
_QUANTITY = re.compile(
    r"([-+(]?)[$€£]? ?(-?)([.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)([-)]?) ?([^\d:-]\D{0,9}\d?)?"
)
_DIGITS = {
    ".": re.compile(r"([1-9]\d{0,2}([,' ]\d{3})+|\d*)(\.\d*)?([eE].*)?"),
    ",": re.compile(r"([1-9]\d{0,2}([.' ]\d{3})+|\d*)(,\d*)?([eE].*)?"),
}
_DATE = re.compile(r"\d{1,4}[-/. ](\d{1,2}|[^\W\d]{3,9})[-/. ]\d{2,4}\b|\d{4}-\d\d-\d\dT|\d{1,2}:\d\d")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of most of the numbers that can be read in only one way, if there are any."""
    votes: Counter[str] = Counter()
    for cell in cells:
        if parts := _QUANTITY.fullmatch(_clean(cell)):
            marks = [mark for mark, digits in _DIGITS.items() if digits.fullmatch(parts[3])]
            votes.update(marks if len(marks) == 1 else ())
    return max(votes, key=votes.__getitem__, default=None)


def read_values(cells: pd.Series, decimal: str | None) -> tuple[np.ndarray, tuple[str, ...]]:
    """Numbers, with NaN for a missing one. For a column of text they index its labels, which are returned too."""
    if pd.api.types.is_bool_dtype(cells):
        return cells.to_numpy(float, na_value=nan), ("false", "true")
    if pd.api.types.is_numeric_dtype(cells):
        values = cells.to_numpy(float, na_value=nan)
        return np.where(np.isfinite(values), values, nan), ()
    codes, distinct = pd.factorize(cells)
    texts = [_clean(cell) for cell in distinct]
    is_given = np.array([text.casefold() not in _MISSING for text in texts], bool)
    is_number = np.array([bool(_QUANTITY.fullmatch(text)) for text in texts], bool)
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    if 2 * counts[is_number].sum() < counts[is_given].sum():
        meanings, labels = _labels(cells, texts, counts)
    else:
        meanings, labels = _numbers(cells, list(distinct), decimal), ()
    return np.array([*meanings, nan])[codes], labels


def read_flags(cells: pd.Series, decimal: str | None) -> np.ndarray:
    """A column of yes and no, in which an empty cell is no."""
    values, labels = read_values(cells, decimal)
    if labels:
        values = np.array([*(FLAGS.get(label.casefold(), -1) for label in labels), 0])[
            np.nan_to_num(values, nan=-1).astype(int)
        ]
    if (wrong := ~np.isin(np.nan_to_num(values), (0, 1))).any():
        raise bad_cell(cells, cells.iloc[wrong.argmax()], "is neither 0 nor 1, nor true or false")
    return values == 1


def holds_dates(cells: pd.Series) -> bool:
    first = cells.loc[cells.first_valid_index()] if cells.notna().any() else ""
    return not isinstance(first, float | np.floating) and bool(_DATE.search(_clean(first)))


def read_times(cells: pd.Series, decimal: str | None) -> np.ndarray:
    """Times in any one unit. Where day and month could be swapped, the reading in which time runs more evenly wins."""
    if pd.api.types.is_timedelta64_dtype(cells):
        return cells.dt.total_seconds().to_numpy(float)
    if not holds_dates(cells):
        values, labels = read_values(cells, decimal)
        if labels:
            raise bad_cell(cells, cells.dropna().iloc[0], "is not a time; write it as 2024-01-31 08:00:00")
        return values
    readings = [_seconds(cells, format="ISO8601")]
    for options in ({"dayfirst": False}, {"dayfirst": True}, {"format": "mixed"}):
        if len(readings) == 2 or not any(np.array_equal(np.isnan(each), cells.isna()) for each in readings):
            readings.append(_seconds(cells, **options))
    times = min(readings, key=lambda each: (np.isnan(each).sum(), np.nansum(np.abs(np.diff(each)))))
    if (wrong := np.isnan(times) & cells.notna().to_numpy()).any():
        raise bad_cell(cells, cells.iloc[wrong.argmax()], "is not a time like the others in its column")
    return times


def bad_cell(cells: pd.Series, cell: object, problem: str) -> ValueError:
    return ValueError(f"column {cells.name}, row {(cells == cell).idxmax()}: {str(cell)!r:.60} {problem}")


def _seconds(cells: pd.Series, **options: object) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about the order of day and month, both of which are tried
        times = pd.to_datetime(cells, errors="coerce", utc=True, **options)
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)


def _labels(cells: pd.Series, texts: list[str], counts: np.ndarray) -> tuple[list[float], tuple[str, ...]]:
    """Spellings that differ only in letter case or a full stop are one label, which is spelt in the commonest way."""
    keys = [text.casefold().rstrip(".") for text in texts]
    spellings = {
        keys[index]: texts[index] for index in np.argsort(counts, kind="stable") if keys[index] not in _MISSING
    }
    if len(spellings) > MOST_LABELS:
        raise ValueError(
            f"column {cells.name} has {len(spellings):,} different texts, and the limit for a category is "
            f"{MOST_LABELS:,}; leave it out, by naming the features"
        )
    codes = {key: code for code, key in enumerate(sorted(spellings))}
    return [codes.get(key, nan) for key in keys], tuple(spellings[key] for key in codes)


def _numbers(cells: pd.Series, distinct: list[object], decimal: str | None) -> list[float]:
    decimal = decimal_mark(cell for cell in distinct if isinstance(cell, str)) or decimal
    numbers, units, with_unit = [], set(), []
    for cell in distinct:
        text = _clean(cell)
        if isinstance(cell, int | float):
            numbers.append(float(cell) if np.isfinite(cell) else nan)
        elif text.casefold() in _MISSING or text.casefold() in _NO_NUMBER:
            numbers.append(nan)
        elif not (parts := _QUANTITY.fullmatch(text)) or not _DIGITS[decimal or "."].fullmatch(parts[3]):
            raise bad_cell(cells, cell, "is not a number like the others in its column; correct it or empty the cell")
        elif decimal is None and "," in parts[3]:
            raise bad_cell(cells, cell, "may have a decimal comma or a thousands comma; give decimal=',' or '.'")
        else:
            if parts[5]:
                units.add(parts[5])
                with_unit.append(cell)
            if len(units) > 1:
                raise bad_cell(cells, cell, "is in another unit than the cells above it")
            digits = re.sub("[.' ]" if decimal == "," else "[,' ]", "", parts[3]).replace(",", ".")
            numbers.append(-float(digits) if {"-", "("} & {parts[1], parts[2], parts[4]} else float(digits))
    if 0 < 2 * len(with_unit) < np.isfinite(numbers).sum():  # a slip such as 4O, or a multiple such as 1.5k
        raise bad_cell(cells, with_unit[0], "has a unit or a letter that most cells in its column lack; correct it")
    return numbers


def _clean(cell: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(cell)).translate(_LOOKALIKES).split())
