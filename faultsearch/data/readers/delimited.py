"""CSV and its relatives, with any usual separator, with or without a header and a title."""

import csv
import logging
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import multimode
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.csv
from charset_normalizer import from_bytes

from faultsearch.data.readers.contents import Contents
from faultsearch.data.readers.header import ROWS_SEARCHED, Header, find_header
from faultsearch.data.readers.sheet import CELLS_AT_ONCE, Sheet, as_cells
from faultsearch.errors import InputError

log = logging.getLogger(__name__)
# In the order in which one that occurs in every line is the separator and not part of a cell.
SEPARATORS = "\t;|, "
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
BYTES_EXAMINED = 1 << 16
Rows = Iterator[tuple[int, list[str]]]


class _Layout(NamedTuple):
    encoding: str
    separator: str
    header: Header


def read_cells(path: Path, known: Collection[str], at_once: int) -> Iterator[pd.DataFrame]:
    encoding, separator, header = _layout(path, known)
    with path.open(encoding=encoding, newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
        numbered = ((reader.line_num, row) for row in islice(reader, header.first_row, None))
        filled = _without_blank_lines(numbered, len(header.names))
        count = max(1, at_once // max(1, len(header.names)))
        try:
            yield _whole(path, dict(islice(filled, count)), header.names)  # even if it has no rows
            while rows := dict(islice(filled, count)):
                yield _whole(path, rows, header.names)
        except csv.Error as error:
            raise InputError(f"{path} is not a table: {error}. Is a quote left open?") from None


def _without_blank_lines(rows: Rows, width: int) -> Rows:
    """Drops blank lines, and keeps rows of empty cells unless all of them are at the end.

    A line of separators alone is a row of empty cells, and with one column so is a blank one. Those
    at the end are a spreadsheet's padding.
    """
    empty: list[int] = []
    has_inner_ones = False
    for line, row in rows:
        if any(map(str.strip, row)):
            has_inner_ones |= bool(empty)
            yield from ((each, [""] * width) for each in empty)
            empty.clear()
            yield line, row
        elif len(row) >= width > 1 or width == 1:
            empty.append(line)
    if has_inner_ones:
        yield from ((each, [""] * width) for each in empty)
    elif empty and width > 1:
        log.info("The empty rows at the file's end, from line %d on, are left out.", empty[0])


def _whole(path: Path, rows: dict[int, list[str]], names: list[str]) -> pd.DataFrame:
    """The rows as cells. Raises for a short row, since which cell it lacks cannot be known."""
    named = max((column for column, name in enumerate(names, 1) if name), default=0)
    usual = min(named, max(multimode(map(len, rows.values())), default=0))
    for line, row in rows.items():
        if len(row) < usual:
            raise InputError(
                f"{path}, line {line}: the row is short, with {len(row)} of {usual} cells. "
                "Mend or delete it. Was the file cut off?"
            )
    return as_cells(rows, names)


def read_contents(path: Path, channels: Sequence[str]) -> Contents:
    encoding, separator, header = _layout(path, ())
    # Arrow reads plain numbers far faster. Anything else is read cell by cell.
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(
                skip_rows=header.first_row,
                column_names=header.names,
                encoding=encoding.removesuffix("_sig"),
            ),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(header.names, pa.float64())),
        )
        is_plain = len(set(header.names)) == len(header.names) and all(header.names)
        if is_plain and not any(column.null_count for column in table.columns):
            return Contents.of_variables({n: table[n].to_numpy() for n in header.names})
    return Sheet(path, pd.concat(read_cells(path, (), CELLS_AT_ONCE))).contents()


def _layout(path: Path, known: Collection[str]) -> _Layout:
    encoding = _encoding(path)
    with path.open(encoding=encoding, newline="") as file:
        lines = list(islice(file, ROWS_SEARCHED))
    if not (filled := [line.strip("\r\n") for line in lines if line.strip()]):
        raise InputError(f"{path} is empty.")
    body = filled[len(filled) // 2 :]
    readings = []
    for separator in SEPARATORS:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        header = find_header(rows, known)
        splits = sum(separator in line.strip(" ") for line in body) > len(body) / 2
        if separator == "," and _has_one_column_with_decimal_commas(filled, body):
            splits = False
        rank = (header.known and splits, header.known, splits, header.words)
        readings.append((rank, _Layout(encoding, separator, header)))
    return max(readings, key=lambda reading: reading[0])[1]


def _has_one_column_with_decimal_commas(lines: Sequence[str], body: Sequence[str]) -> bool:
    """Whether lines such as `1,25` are one column of decimals rather than two of whole numbers.

    Two columns would have two names, no `-0`, and no zeros after the comma.
    """
    if not all(re.fullmatch(r"\s*-?\d+(,\d+([eE][+-]?\d+)?)?\s*", line) for line in body):
        return False
    names = [line for line in lines if re.match(r"\W*[^\W\d]", line)]
    return (
        "," not in names[-1] if names else any(re.search(r"^\s*-0,|,0\d", line) for line in lines)
    )


def _encoding(path: Path) -> str:
    """A text file's encoding, detected from the first block that is not plain ASCII."""
    with path.open("rb") as file:
        while sample := file.read(BYTES_EXAMINED):
            if b"\0" in sample or not (sample := sample + file.readline()).isascii():
                match = from_bytes(sample, cp_isolation=ENCODINGS, threshold=1.0).best()
                if match is None or (b"\0" in sample and match.encoding != "utf_16"):
                    raise InputError(f"{path} is not text.")
                return "utf_8_sig" if match.encoding == "utf_8" else match.encoding
    return "utf_8"
