"""Excel and OpenDocument workbooks."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from python_calamine import CalamineWorkbook

from faultsearch.data.readers.contents import Contents
from faultsearch.data.readers.header import ROWS_SEARCHED, find_header
from faultsearch.data.readers.sheet import Sheet, as_cells
from faultsearch.errors import InputError, listing

# `fit` looks at the header of the data and of the test set before it reads either.
CACHED_WORKBOOKS = 2


class _Page(NamedTuple):
    """A parsed worksheet: the rows that may hold its header, and all of its cells as text."""

    top: list[list[str]]
    cells: pd.DataFrame


def read_cells(path: Path, known: Collection[str], at_once: int) -> Iterator[pd.DataFrame]:
    """Yields the cells of the sheet that has a known column, in one part."""
    with path.open("rb") as file:
        pages = _parse(path, hashlib.file_digest(file, "sha256").digest())
    headers = {name: find_header(page.top, known) for name, page in pages.items()}
    fitting = [name for name, header in headers.items() if header.known] or list(pages)
    if not fitting:
        raise InputError(f"{path} is empty.")
    if len(fitting) > 1:
        raise InputError(
            f"{path} has the sheets {listing(fitting)}. Save the one to use as a file of its own."
        )
    header, cells = headers[fitting[0]], pages[fitting[0]].cells
    unnamed = [""] * (len(cells.columns) - len(header.names))
    yield cells.iloc[header.first_row :].set_axis([*header.names, *unnamed], axis=1)


def read_contents(path: Path, channels: Sequence[str]) -> Contents:
    return Sheet(path, next(read_cells(path, (), 0))).contents()


@lru_cache(CACHED_WORKBOOKS)
def _parse(path: Path, digest: bytes) -> dict[str, _Page]:
    """The sheets that are not empty. Cached, since even a header takes a parse of the whole file.

    `digest` is in the cache's key, so that a file that has changed is parsed again.
    """
    pages = {}
    with CalamineWorkbook.from_path(path) as book:
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if rows := [[*map(_text, row)] for row in sheet.to_python(skip_empty_area=False)]:
                pages[name] = _Page(rows[:ROWS_SEARCHED], as_cells(dict(enumerate(rows, 1)), []))
    return pages


def _text(value: object) -> str:
    """A cell as text. A workbook stores 7 as 7.0, which becomes "7"."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
