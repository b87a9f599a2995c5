"""Excel and OpenDocument workbooks."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import pandas as pd
from python_calamine import CalamineWorkbook

from faultsearch.data.readers.contents import Contents
from faultsearch.data.readers.header import find_header
from faultsearch.data.readers.sheet import Sheet, as_cells
from faultsearch.errors import InputError, listing


def read_cells(path: Path, known: Collection[str], at_once: int) -> Iterator[pd.DataFrame]:
    """In one part. Of several sheets, the one that has a known column."""
    with CalamineWorkbook.from_path(path) as book:
        pages = {n: book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names}
        values = {name: page.to_python(skip_empty_area=False) for name, page in pages.items()}
    sheets = {name: [[*map(_text, row)] for row in rows] for name, rows in values.items() if rows}
    headers = {name: find_header(rows, known) for name, rows in sheets.items()}
    fitting = [name for name, header in headers.items() if header.known] or list(sheets)
    if not fitting:
        raise InputError(f"{path} is empty.")
    if len(fitting) > 1:
        raise InputError(
            f"{path} has the sheets {listing(fitting)}. Save the one to use as a file of its own."
        )
    header, rows = headers[fitting[0]], sheets[fitting[0]]
    yield as_cells(dict(enumerate(rows[header.first_row :], header.first_row + 1)), header.names)


def read_contents(path: Path, channels: Sequence[str]) -> Contents:
    return Sheet(path, next(read_cells(path, (), 0))).contents()


def _text(value: object) -> str:
    """A workbook keeps 7 as 7.0."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
