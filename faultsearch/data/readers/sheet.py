"""A table's cells, read as text or as numbers the way their author meant them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from faultsearch.data.names import column_key
from faultsearch.data.readers.contents import Contents
from faultsearch.data.readers.header import LIKE_A_NUMBER, SPACES
from faultsearch.errors import InputError, listing, suggest

CELLS_AT_ONCE = 500_000
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "<na>"]
NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?"
SPREADSHEET_ERROR = r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)"
OTHER_MARK = {".": ",", ",": "."}


def as_cells(rows: Mapping[int, Sequence[str]], names: Sequence[str]) -> pd.DataFrame:
    """A frame of text from rows keyed by line number. Short rows and names are padded."""
    columns = [
        pa.array(column, pa.string()) for column in zip_longest(*rows.values(), fillvalue="")
    ]
    columns += [pa.array([""] * len(rows), pa.string())] * (len(names) - len(columns))
    cells = pd.DataFrame(
        {n: pd.array(column, "str") for n, column in enumerate(columns)}, list(rows)
    )
    return cells.set_axis([*names, *[""] * (len(columns) - len(names))], axis=1)


def _grouped(mark: str) -> str:
    """A pattern for whole numbers with `mark` as their thousands separator."""
    return rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+"


def _plain(values: "pd.Series[str]") -> "pd.Series[str]":
    """Normalizes numbers: an ordinary minus, and no spaces or apostrophes between thousands."""
    values = values.str.lower().str.replace("\N{MINUS SIGN}", "-")
    if (spaced := values.str.fullmatch(rf"{_grouped(SPACES)}([.,]\d*)?")).any():
        return values.mask(spaced, values.str.replace(f"[{SPACES}]", "", regex=True))
    return values


def _gist(name: str) -> str:
    """A label or a unit, normalized so that variant spellings of it compare equal."""
    plain = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", name))).casefold()
    return re.sub(r"^(-?[0-9]+)[.,]0+$", r"\1", plain).rstrip(".")


class Sheet:
    """A table of text cells, whose columns are found whatever their case or spacing.

    Empty rows and columns are left out. `predict` keeps empty rows, since each needs an answer.
    The decimal mark is `decimal`, or else the one that the cells show, or else `usual_decimal`.
    """

    def __init__(
        self,
        path: Path,
        cells: pd.DataFrame,
        decimal: str | None = None,
        keeps_empty_rows: bool = False,
        usual_decimal: str | None = None,
    ) -> None:
        self.path = path
        self._stated_decimal, self._usual_decimal = decimal, usual_decimal
        cells = cells.apply(lambda column: column.str.strip()) if len(cells) else cells
        filled = cells != ""
        has_cells = filled.any(axis=1)
        cells = cells.loc[
            has_cells | keeps_empty_rows,
            filled.any(axis=0).to_numpy() | (cells.columns != ""),
        ]
        if cells.empty:
            raise InputError(f"{path} has a header and no rows.")
        if cells.columns[0] == "" and cells.iloc[:, 0][has_cells].str.fullmatch("[0-9]+").all():
            cells = cells.iloc[:, 1:]  # row numbers, as pandas and R write them
        self.columns: list[str] = list(cells.columns)
        self._cells = cells
        self._numbers: dict[str, NDArray[np.float64]] = {}
        self._check_header()

    def __len__(self) -> int:
        return len(self._cells)

    def __contains__(self, name: str) -> bool:
        return name in self._cells or column_key(name) in map(column_key, self.columns)

    def find(self, name: str) -> str:
        """A column's name as the file spells it."""
        if name in self.columns:
            return name
        alike = [column for column in self.columns if column_key(column) == column_key(name)]
        if len(alike) > 1:
            raise InputError(f"{self.path}: '{name}' could be any of {listing(alike)}.")
        if alike:
            return alike[0]
        raise InputError(f"{self.path} has no column '{name}'. {suggest(name, self.columns)}")

    def replace(self, old: Sequence[str], name: str, text: ArrayLike) -> None:
        """Puts one column in the place of several."""
        cells = self._cells.drop(columns=[self.find(each) for each in old])
        self._cells = cells.assign(**{name: pd.Series(np.asarray(text), cells.index, "str")})
        self.columns = list(self._cells.columns)
        self._numbers.clear()

    def text(self, name: str) -> "pd.Series[str]":
        return self._cells[self.find(name)]

    def names(self, name: str) -> "pd.Series[str]":
        """A column that says what each row belongs to, such as its label or its unit."""
        values = self.text(name)
        self.refuse(values == "", name, "Fill it in, or delete the row.")
        self.refuse(values.str.fullmatch(SPREADSHEET_ERROR), name, "That is a spreadsheet's error.")
        spellings = values.drop_duplicates()
        again = spellings.map(_gist).duplicated().reindex(values.index, fill_value=False)
        self.refuse(
            again, name, "Earlier rows spell it otherwise, as in letter case. Spell them alike."
        )
        return values

    def number_share(self, name: str) -> float:
        """The share of a column's filled cells that are numbers. It is 1 for an empty column."""
        values = self.text(name)
        is_number = values.str.fullmatch(LIKE_A_NUMBER)
        others = values[~is_number]
        words = int((~others.str.lower().isin(MISSING)).sum())
        return 1 - words / (words + int(is_number.sum())) if words else 1.0

    def contents(self) -> Contents:
        """The table as a recording, with a signal in each column of numbers."""
        numeric = [name for name in self.columns if self.number_share(name) > 0.5]
        return Contents.of_variables({name: self.numbers(name) for name in numeric})

    def numbers(self, name: str, advice: str = "") -> NDArray[np.float64]:
        """A column of numbers, with NaN where one is missing. It is cached, and so read-only."""
        if (name := self.find(name)) not in self._numbers:
            self._numbers[name] = self._parse_numbers(name, advice)
            self._numbers[name].flags.writeable = False
        return self._numbers[name]

    def _parse_numbers(self, name: str, advice: str) -> NDArray[np.float64]:
        expects_commas = "," in (self._stated_decimal, self._usual_decimal)
        if not self._has_commas and not (expects_commas and self._decimal == ","):
            with suppress(pa.ArrowInvalid):  # most columns need none of the work below
                numbers = pa.array(self.text(name).replace("", None)).cast(pa.float64())
                if not np.isinf(plain := numbers.to_numpy(zero_copy_only=False)).any():
                    return np.asarray(plain, np.float64)
        values = _plain(self.text(name))
        missing = values.isin(MISSING)
        if values.str.contains("[.,]").any():
            decimal, thousands = self._decimal, OTHER_MARK[self._decimal]
            grouped = values.str.fullmatch(rf"{_grouped(thousands)}([{decimal}]\d*)?")
            stray = values.str.contains(thousands, regex=False) & ~grouped
            self.refuse(
                stray, name, f"Other numbers have '{decimal}' as their decimal mark. {advice}"
            )
            values = values.str.replace(thousands, "").str.replace(decimal, ".")
        self.refuse(
            ~(missing | values.str.fullmatch(NUMBER)), name, f"It is not a number. {advice}"
        )
        numbers = values.mask(missing).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
        self.refuse(np.isinf(numbers), name, "It is too large.")
        return np.asarray(numbers, np.float64)

    def refuse(self, wrong: ArrayLike, name: str, advice: str) -> None:
        """Raises for the first of the column's cells that is marked wrong, if any is."""
        if len(rows := np.flatnonzero(wrong)):
            line, value = self._cells.index[rows[0]], self.text(name).iloc[rows[0]]
            state = f"is {value[:60]!r}" if value else "is empty"
            raise InputError(
                f"{self.path}, line {line}: '{self.find(name)}' {state}. {advice}".strip()
            )

    def _check_header(self) -> None:
        if "" in self.columns:
            index = self.columns.index("")
            line = (self._cells.iloc[:, index] != "").idxmax()
            raise InputError(
                f"{self.path}, line {line}: column {index + 1} has a value and no name. Name or "
                "delete that column. If numbers have decimal commas, separate cells with ';'."
            )
        if twice := next((name for name in self.columns if self.columns.count(name) > 1), None):
            raise InputError(f"{self.path} has two columns named '{twice}'. Rename one.")

    @property
    def has_decimal_commas(self) -> bool:
        return bool(self._has_commas or self._stated_decimal) and self.evident_decimal == ","

    @cached_property
    def _has_commas(self) -> bool:
        return any(values.str.contains(",", regex=False).any() for _, values in self._cells.items())

    @cached_property
    def evident_decimal(self) -> str | None:
        """The stated decimal mark, or else the one that most unambiguous numbers use, if any."""
        if self._stated_decimal:
            return self._stated_decimal
        votes = dict.fromkeys(OTHER_MARK, 0)
        for values in (_plain(column) for _, column in self._cells.items()):
            for mark, other in OTHER_MARK.items():
                fraction = rf"([+-]?\d*|{_grouped(other)})[{mark}]\d+([eE][+-]?\d+)?"
                marked = values[values.str.fullmatch(fraction)]
                votes[mark] += int((~marked.str.fullmatch(_grouped(mark))).sum())
        return max(votes, key=votes.__getitem__) if any(votes.values()) else None

    @cached_property
    def _decimal(self) -> str:
        if mark := self.evident_decimal or self._usual_decimal:
            return mark
        advice = "Its comma may mark decimals or thousands. Drop it, or give --decimal."
        for name in self.columns:
            self.refuse(self.text(name).str.fullmatch(_grouped(",")), name, advice)
        return "."
