"""Writes a table for a terminal or for another program. Users' text stays text in each."""

import json
from collections.abc import Callable
from typing import Any

import pandas as pd

from faultsearch.errors import InputError, suggest
from faultsearch.results.tables import HEADLINE_METRICS


def as_text(table: pd.DataFrame) -> str:
    if table.empty:
        return "No rows yet.\n"
    caption = ""
    if "level" in table and len(table[["level", "simulated"]].drop_duplicates()) == 1:
        simulated = " The data is simulated." if table["simulated"].iloc[0] else ""
        caption = f"\nTest scores {_cell(table['level'].iloc[0], '')}.{simulated}\n"
        table = table.drop(columns=["level", "simulated"])
    if "macro_f1" in table and "run" not in table:
        caption += "The first row has the lowest validation loss, and is the chosen model.\n"
    columns = []
    for name, values in table.items():
        style = ".4f" if name in HEADLINE_METRICS else ".5g"
        cells = [_cell(name, ""), *(_cell(value, style) for value in values)]
        pad = str.rjust if pd.api.types.is_numeric_dtype(values) else str.ljust
        width = max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True)) + caption


def _cell(value: Any, style: str) -> str:
    if pd.isna(value):
        return "-"
    if isinstance(value, float):
        return format(value, style if abs(value) < 1e5 else ".0f")
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def as_csv(table: pd.DataFrame) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return table.replace(r"^(?=[=+@\t\r-])", "'", regex=True).to_csv(
        index=False, lineterminator="\n"
    )


def as_json(table: pd.DataFrame) -> str:
    records = table.astype(object).where(table.notna(), None).to_dict("records")
    return json.dumps(records, indent=1, ensure_ascii=False) + "\n"


FORMATS: dict[str, Callable[[pd.DataFrame], str]] = {
    "text": as_text,
    "csv": as_csv,
    "json": as_json,
}


def render(table: pd.DataFrame, format_name: str = "text") -> str:
    if format_name not in FORMATS:
        raise InputError(f"There is no format '{format_name}'. {suggest(format_name, FORMATS)}")
    return FORMATS[format_name](table)
