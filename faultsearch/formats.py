"""Writes a table for a terminal or for another program. Users' text stays text in each."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pandas as pd

from faultsearch.errors import InputError, suggest

SHARES = re.compile(r"p_.*|.*(accuracy|f1|auroc|precision|missed_faults|false_alarms).*")
FORMULA = re.compile(r"^(?=[=+@\t\r-])(?![+-]?[0-9]*\.?[0-9]*$)")
Parts = Iterable[pd.DataFrame]


def as_text(parts: Parts) -> Iterator[str]:
    """A column widens when a later part needs it."""
    widths: dict[Any, int] = {}
    for part in parts:
        if part.empty:
            yield "No rows yet.\n"
            continue
        table, caption = _captioned(part)
        columns, is_first = [], not widths
        for name, values in table.items():
            style = ".4f" if SHARES.fullmatch(str(name)) else ".5g"
            cells = [_cell(name, "")] * is_first + [
                _cell(value, style) for value in values.tolist()
            ]
            pad = str.rjust if pd.api.types.is_numeric_dtype(values) else str.ljust
            width = widths[name] = max(widths.get(name, 0), *map(len, cells))
            columns.append([pad(cell, width) for cell in cells])
        yield (
            "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True)) + caption
        )


def _captioned(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    caption = ""
    if "level" in table and len(table[["level", "simulated"]].drop_duplicates()) == 1:
        simulated = " The data is simulated." if table["simulated"].iloc[0] else ""
        caption = f"\nTest scores {_cell(table['level'].iloc[0], '')}.{simulated}\n"
        table = table.drop(columns=["level", "simulated"])
    if "test_units" in table and "run" not in table:
        caption += "The first row is the model that validation chose.\n"
    return table, caption


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _cell(value: Any, style: str) -> str:
    if value is None or value is pd.NA or value != value:
        return "-"
    if isinstance(value, float):
        return format(value, style if abs(value) < 1e5 else ".0f")
    return printable(str(value))


def as_csv(parts: Parts) -> Iterator[str]:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    for place, part in enumerate(parts):
        texts = part.select_dtypes(["str", "object"])
        names = {n: FORMULA.sub("'", n) for _, c in texts.items() for n in c.dropna().unique()}
        risky = {name: safe for name, safe in names.items() if name != safe}
        safe = part.replace(risky) if risky else part
        yield safe.to_csv(index=False, header=not place, lineterminator="\n")


def as_json(parts: Parts) -> Iterator[str]:
    before = "["
    for part in parts:
        if records := part.astype(object).where(part.notna(), None).to_dict("records"):
            lines = (json.dumps(record, ensure_ascii=False) for record in records)
            yield f"{before}\n" + ",\n".join(lines)
            before = ","
    yield "[]\n" if before == "[" else "\n]\n"


FORMATS: dict[str, Callable[[Parts], Iterator[str]]] = {
    "text": as_text,
    "csv": as_csv,
    "json": as_json,
}


def render_parts(parts: Parts, format_name: str) -> Iterator[str]:
    """One table that comes in parts, and need not fit in memory."""
    if format_name not in FORMATS:
        raise InputError(f"There is no format '{format_name}'. {suggest(format_name, FORMATS)}")
    return FORMATS[format_name](parts)


def render(table: pd.DataFrame, format_name: str = "text") -> str:
    return "".join(render_parts([table], format_name))
