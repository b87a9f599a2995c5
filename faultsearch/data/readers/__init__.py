"""A reader per file format, found by the file's extension."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pandas as pd

from faultsearch.data.names import column_key
from faultsearch.data.readers.contents import Contents
from faultsearch.data.readers.sheet import CELLS_AT_ONCE, Sheet
from faultsearch.errors import InputError, listing

# Each module's `read_cells` takes a path, names of which the header probably holds one, and a
# number of cells. It yields parts of about so many, as text, indexed by their lines in the file.
TABLE_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], "delimited"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
}
# Each module's `read_contents` takes a path and the channels that are wanted, as a hint.
RECORDING_READERS = TABLE_READERS | {
    ".mat": "mat",
    **dict.fromkeys([".npy", ".npz"], "npy"),
    **dict.fromkeys([".wav", ".flac"], "wav"),
    ".tdms": "tdms",
    **dict.fromkeys([".uff", ".unv", ".uff58"], "uff"),
}


def read_table(path: Path, known: Collection[str], decimal: str | None = None) -> Sheet:
    return Sheet(path, pd.concat(_cells(path, known, CELLS_AT_ONCE)), decimal)


def read_table_in_parts(
    path: Path,
    known: Collection[str],
    decimal: str | None,
    usual_decimal: str | None,
    keeps_empty_rows: bool,
) -> Iterator[Sheet]:
    """Reads a table that need not fit in memory, a part at a time.

    The first part that shows a decimal mark settles it for the rest. Until then, a text file's is
    `usual_decimal`.
    """
    usual = usual_decimal if TABLE_READERS.get(path.suffix.lower()) == "delimited" else None
    sheet = None
    for cells in _cells(path, known, CELLS_AT_ONCE):
        if sheet is not None:
            decimal = sheet.evident_decimal
        sheet = Sheet(path, cells, decimal, keeps_empty_rows, usual)
        yield sheet


def read_start(path: Path, known: Collection[str]) -> pd.DataFrame:
    """The first cells, unchecked, by which to tell what kind of table this is."""
    return next(_cells(path, known, CELLS_AT_ONCE // 50)).rename(columns=column_key)


def read_contents(path: Path, channels: Sequence[str] = ()) -> Contents:
    with _reading(path, RECORDING_READERS, "recording") as reader:
        return reader.read_contents(path, channels)


def _cells(path: Path, known: Collection[str], at_once: int) -> Iterator[pd.DataFrame]:
    with _reading(path, TABLE_READERS, "table") as reader:
        yield from reader.read_cells(path, known, at_once)


@contextmanager
def _reading(path: Path, readers: Mapping[str, str], kind: str) -> Iterator[Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if (suffix := path.suffix.lower()) not in readers:
        raise InputError(f"{path}: a {kind} must be a file of one of the types {listing(readers)}.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    reader = resolve_name(f"{__name__}.{readers[suffix]}")
    try:
        yield reader
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # the formats' libraries raise every kind on a damaged file
        cause = str(error).strip().partition("\n")[0].rstrip(".")[:200] or type(error).__name__
        raise InputError(f"{path} is not a whole {suffix[1:].upper()} file: {cause}.") from None
