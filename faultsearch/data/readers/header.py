"""Finds a table's header, under any title, in its first rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from faultsearch.data.names import column_key

ROWS_SEARCHED = 200
SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
LIKE_A_NUMBER = (
    "[+\N{MINUS SIGN}-]?"
    rf"(([0-9]{{1,3}}([{SPACES}][0-9]{{3}})+[.,]?[0-9]*|[0-9]+[.,]?[0-9]*|[0-9.,]*[.,][0-9]+)"
    "([eE][+-]?[0-9]+)?|[iI]nf)"
)
_NUMBER = re.compile(LIKE_A_NUMBER)
_UNIT = re.compile(r"|[\[(].*[\])]|[mµuk]?([gVAsNm]|Pa|Hz|m/s.*)|sec|min|rpm|°C|K|Nm|bar|%|-")


class Header(NamedTuple):
    """A table's column names and first row of data. Without a header they are 1, 2 and so on."""

    first_row: int
    names: list[str]
    # How surely this is the header, as against that of another separator or sheet.
    known: bool = False
    words: int = 0


def find_header(given: Sequence[Sequence[str]], known: Collection[str]) -> Header:
    rows = [[cell.strip() for cell in row] for row in given[:ROWS_SEARCHED]]
    wanted = {column_key(name) for name in known if not name.isdigit()}
    naming = [
        Header(number + 1, row, True, _words(row))
        for number, row in enumerate(rows)
        if wanted.intersection(map(column_key, filter(_is_word, row)))
    ]
    if naming:
        # A title may name a column too, and so may a cell of the body.
        header = max(naming, key=lambda header: header.words)
        has_units = _has_units_over_numbers(*(rows[header.first_row :] + [[], []])[:2])
        return header._replace(first_row=header.first_row + has_units)
    filled = [(number, row) for number, row in enumerate(rows) if any(row)]
    if not filled:
        return Header(0, [])

    shapes = Counter(_shape(row) for _, row in filled[len(filled) // 2 :])
    body = shapes.most_common(1)[0][0]
    numeric = [column for column, is_number in enumerate(body) if is_number]

    def has_numbers(row: list[str]) -> bool:
        shape = _shape(row)
        return 2 * sum(shape[c] for c in numeric if c < len(shape)) > len(numeric)

    if not numeric:
        number, row = max(filled, key=lambda each: _words(each[1]))
        return Header(number + 1, row)
    start = next(number for number, row in filled if len(row) >= len(body) and has_numbers(row))
    as_pandas_numbers_them = rows[start] == [str(column) for column in range(len(body))]
    numerals = {name for name in known if name.isdigit()}
    if len(body) > 1 and (
        as_pandas_numbers_them or (len(numerals) > 1 and numerals <= {*rows[start]})
    ):
        return Header(start + 1, rows[start])
    above = [row for row in rows[:start] if 2 * _words(row[: len(body)]) > len(numeric)]
    if not above:
        return Header(start, [str(column + 1) for column in range(len(body))])
    names = ([row for row in above if not _are_units(row)] or above)[-1]
    if _are_units(units := above[-1]) and units is not names:
        # A time axis gives the rate only with its unit.
        times = {n: unit for n, unit in enumerate(units) if re.fullmatch(r"\W?[mµu]?s\W?", unit)}
        names = [
            f"{name} {times[n]}" if n in times and name.isalpha() else name
            for n, name in enumerate(names)
        ]
    return Header(start, names)


def _are_units(row: Sequence[str]) -> bool:
    return any(row) and all(_UNIT.fullmatch(cell) for cell in row)


def _has_units_over_numbers(row: Sequence[str], below: Sequence[str]) -> bool:
    over = [cell for cell, is_number in zip(row, _shape(below), strict=False) if is_number]
    return _are_units(row) and any(cell not in ("", "-") for cell in over)


def _is_word(cell: str) -> bool:
    return bool(cell) and not _NUMBER.fullmatch(cell)


def _words(row: Sequence[str]) -> int:
    return sum(map(_is_word, row))


def _shape(row: Sequence[str]) -> tuple[bool, ...]:
    """Which cells are numbers, up to the last that is filled."""
    width = max((column + 1 for column, cell in enumerate(row) if cell), default=0)
    return tuple(bool(_NUMBER.fullmatch(cell)) for cell in row[:width])
