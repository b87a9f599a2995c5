"""Columns of dates and times."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faultsearch.data.readers.sheet import MISSING, Sheet

MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DAY_AND_MONTH = r"(\d{1,2})([./-])(\d{1,2})[./-]\d{2}(?:\d{2})?(?:\D|$)"
# 1.2.10 is likelier a version.
NUMBERED_MONTH = r"\d\d\.\d\d\.\d\d(\D|$)|\d\d?[./-]\d\d?[./-]\d{4}|\d\d?[/-]\d\d?[/-]\d\d(\D|$)"
NAMED_MONTH = rf"(\d{{1,2}}[ -]{MONTH}|{MONTH} \d{{1,2}},?)[ -]\d\d"
DATE = rf"\d{{4}}[./-]\d{{1,2}}[./-]\d|{NUMBERED_MONTH}|{NAMED_MONTH}"
CLOCK = r"\d{1,2}:\d\d"
CELLS_EXAMINED = 1000


def mostly(sheet: Sheet, name: str, pattern: str) -> bool:
    """Whether most of a column's filled cells start with the pattern."""
    values = sheet.text(name)
    values = values[values != ""].head(CELLS_EXAMINED).str.lower()
    values = values[~values.isin(MISSING)]
    return bool(2 * values.str.match(f"(?:{pattern})").sum() > len(values))


def moments(sheet: Sheet, name: str) -> NDArray[np.float64]:
    """A column of dates or times as sortable numbers. An empty cell takes the value above it."""
    advice = "Write times as numbers or as 2024-03-31 14:05, or leave the column out with --drop."
    if mostly(sheet, name, DATE):
        found = _dates(sheet, name, advice)
    elif mostly(sheet, name, CLOCK):
        found = _seconds(sheet, name, advice, "1970-01-01 ", "mixed")
    else:
        found = pd.Series(sheet.numbers(name, advice))
    sheet.refuse(np.full(len(sheet), found.isna().all()), name, advice)
    return np.asarray(found.ffill().bfill(), np.float64)


def _dates(sheet: Sheet, name: str, advice: str) -> "pd.Series[float]":
    text = sheet.text(name)
    if not mostly(sheet, name, DAY_AND_MONTH):
        form = "ISO8601" if mostly(sheet, name, r"\d{4}-\d\d-\d\d([t ][\d:.,+z-]*)?$") else "mixed"
        return _seconds(sheet, name, advice, "", form)
    parts = text.str.extract(f"^{DAY_AND_MONTH}").dropna()
    first, second = (parts[column].astype(int).max() for column in (0, 2))
    if first > 12 or second > 12 or (parts[1] == ".").all():
        return _seconds(sheet, name, advice, "", "mixed", day_first=second <= 12)
    readings = [_seconds(sheet, name, advice, "", "mixed", each) for each in (True, False)]
    in_order = [each for each in readings if each.dropna().is_monotonic_increasing]
    if not in_order:
        unsure = readings[0].rank().fillna(0) != readings[1].rank().fillna(0)
        sheet.refuse(unsure, name, "Is the day first, or the month? Write dates as 2024-03-31.")
    return (in_order or readings)[0]


def _seconds(
    sheet: Sheet, name: str, advice: str, prefix: str, form: str, day_first: bool = False
) -> "pd.Series[float]":
    text = sheet.text(name)
    missing = text.str.lower().isin([*MISSING, "nat"])
    times = pd.to_datetime(
        (prefix + text).mask(missing), format=form, dayfirst=day_first, utc=True, errors="coerce"
    )
    sheet.refuse(times.isna() & ~missing, name, advice)
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
