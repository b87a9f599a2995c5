"""A table's cells, read as text or as numbers the way their author meant them."""

import re
import unicodedata
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from faultsearch.errors import InputError, suggest

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"]
NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?"
SPREADSHEET_ERROR = r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)"
OTHER_MARK = {".": ",", ",": "."}


def _grouped(mark: str) -> str:
    """Whole numbers whose thousands are set apart by `mark`."""
    return rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+"


def _gist(name: str) -> str:
    """What is left of a name without what typing and exporting vary."""
    plain = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", name))).casefold()
    return re.sub(r"^(-?[0-9]+)[.,]0+$", r"\1", plain).rstrip(".")


class Sheet:
    """Columns are found whatever their letter case. Empty rows and columns are left out."""

    def __init__(self, path: Path, cells: pd.DataFrame, decimal: str | None) -> None:
        self.path = path
        self._stated_decimal = decimal
        cells = cells.apply(lambda column: column.str.strip()) if len(cells) else cells
        filled = cells != ""
        cells = cells.loc[filled.any(axis=1), filled.any(axis=0).to_numpy() | (cells.columns != "")]
        if cells.empty:
            raise InputError(f"{path} has a header and no rows.")
        if cells.columns[0] == "" and cells.iloc[:, 0].str.fullmatch("[0-9]+").all():
            cells = cells.iloc[:, 1:]  # row numbers, as pandas and R write them
        self.columns: list[str] = list(cells.columns)
        self._cells = cells
        self._check_header()

    def __len__(self) -> int:
        return len(self._cells)

    def __contains__(self, name: str) -> bool:
        return name.casefold() in map(str.casefold, self.columns)

    def find(self, name: str) -> str:
        """A column's name as the file spells it."""
        if name in self.columns:
            return name
        for column in self.columns:
            if column.casefold() == name.casefold():
                return column
        raise InputError(f"{self.path} has no column '{name}'. {suggest(name, self.columns)}")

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

    def numbers(self, name: str, advice: str = "") -> NDArray[np.float64]:
        """A column of numbers, with NaN where one is missing."""
        values = self.text(name).str.lower().str.replace("\N{MINUS SIGN}", "-")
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

    @cached_property
    def _decimal(self) -> str:
        """The mark that most numbers use in a way that cannot be a grouping of thousands."""
        if self._stated_decimal:
            return self._stated_decimal
        votes = dict.fromkeys(OTHER_MARK, 0)
        for _, values in self._cells.items():
            for mark, other in OTHER_MARK.items():
                fraction = rf"([+-]?\d*|{_grouped(other)})[{mark}]\d+([eE][+-]?\d+)?"
                marked = values[values.str.fullmatch(fraction)]
                votes[mark] += int((~marked.str.fullmatch(_grouped(mark))).sum())
        if not any(votes.values()):
            advice = (
                "Its comma may mark decimals or thousands. Drop it, or set a table's 'decimal'."
            )
            for name in self.columns:
                self.refuse(self.text(name).str.fullmatch(_grouped(",")), name, advice)
        return max(votes, key=votes.__getitem__)
