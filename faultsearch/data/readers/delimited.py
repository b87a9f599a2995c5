"""CSV and its relatives, with any usual separator and anything above the header."""

import csv
import io
from itertools import islice
from pathlib import Path

import pandas as pd
from charset_normalizer import from_path

from faultsearch.errors import InputError, suggest

SEPARATORS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
LINES_SEARCHED = 100


def read_table(path: Path, known_column: str) -> pd.DataFrame:
    """The cells as typed, under the header's names, indexed by their line in the file."""
    text = str(from_path(path, cp_isolation=ENCODINGS, threshold=1.0).best() or "")
    if not text.strip():
        raise InputError(f"{path} is empty, or is not text.")
    try:
        separator, above, header = _find_header(path, text, known_column)
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
        )
        numbered = ((reader.line_num, row) for row in reader)
        rows = dict(islice(numbered, above + 1, None))
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}. Is a quote left open?") from None
    filled = [line for line, row in rows.items() if any(row)]
    if filled and len(rows[filled[-1]]) < min(len(rows[line]) for line in filled[:-1] or filled):
        raise InputError(f"{path}, line {filled[-1]}: the last row is short. Was the file cut off?")
    width = max(map(len, [header, *rows.values()]))
    header, *body = (row + [""] * (width - len(row)) for row in [header, *rows.values()])
    return pd.DataFrame(body, index=list(rows), columns=header, dtype="str")


def _find_header(path: Path, text: str, known_column: str) -> tuple[str, int, list[str]]:
    """The separator, the number of rows above the header, and the header's names."""
    lines = list(islice(io.StringIO(text, newline=""), LINES_SEARCHED))
    readings = [
        (separator, above, [cell.strip() for cell in row])
        for separator in SEPARATORS
        for above, row in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    ]

    def names_in(reading: tuple[str, int, list[str]]) -> int:
        return sum(bool(cell) and not cell.lstrip("+-.")[:1].isdigit() for cell in reading[2])

    wanted = known_column.casefold()
    headers = [each for each in readings if wanted in map(str.casefold, each[2])]
    if not headers:
        likeliest = max(readings, key=names_in)[2]
        raise InputError(
            f"{path} has no column '{known_column}'. {suggest(known_column, likeliest)}"
        )
    return max(headers, key=names_in)
