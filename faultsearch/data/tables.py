"""Turns a table with a row per sample into a dataset's rows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from faultsearch.data.dataset import FEATURE, KEPT, Finding
from faultsearch.data.readers import read_table
from faultsearch.data.readers.sheet import Sheet
from faultsearch.data.roles import NOT_A_FEATURE, Roles, assign_roles
from faultsearch.data.times import moments
from faultsearch.errors import InputError
from faultsearch.specs.recipe import Reading, Table

MOST_CLASSES, FEWEST_OF_A_WHOLE_LABEL = 1000, 5
NO_FLAG = "none"
SUMMARY_ROW = r"(?i)(grand |sub)?(total|sum|summe|gesamt|average|mean)s?:?"


def table_rows(paths: Sequence[Path], spec: Table) -> tuple[pa.Table, Reading, list[Finding]]:
    """A second file is the test set. It has no say in what the columns are."""
    sheets = [read_table(path, spec.flags or [spec.label], spec.decimal) for path in paths]
    if spec.flags:
        for sheet in sheets:
            sheet.replace(spec.flags, spec.label, _first_set(sheet, spec.flags))
    roles = assign_roles(sheets[0], spec)
    parts = [_rows(sheet, roles, is_test=bool(place)) for place, sheet in enumerate(sheets)]
    rows = pa.concat_tables(parts, promote_options="default")
    positions: object = [None] * len(rows)
    if order := roles.given.get("order"):
        # A test set needs no order, since it is not split.
        times = [moments(s, order) if order in s else np.full(len(s), np.inf) for s in sheets]
        positions = np.unique(np.concatenate(times), return_inverse=True)[1]
    elif spec.in_time_order:
        positions = np.arange(len(rows))
    reading = Reading(label=spec.label, decimal="," if sheets[0].has_decimal_commas else None)
    return rows.append_column("position", pa.array(positions, pa.int64())), reading, roles.findings


def _first_set(sheet: Sheet, flags: list[str]) -> NDArray[np.str_]:
    advice = "A flag is 0 or 1."
    values = [sheet.numbers(name, advice) for name in flags]
    for name, each in zip(flags, values, strict=True):
        sheet.refuse(~np.isin(each, (0, 1)), name, advice)
    return np.select([each == 1 for each in values], flags, NO_FLAG)


def _rows(sheet: Sheet, roles: Roles, is_test: bool) -> pa.Table:
    def text(values: "pd.Series[str] | None") -> pa.Array:
        return pa.array([None] * len(sheet) if values is None else values, pa.string())

    _refuse_an_odd_last_row(sheet, roles.label)
    named = {
        "label": roles.label,
        "unit": roles.given.get("unit"),
        "recording": roles.given.get("recording"),
    }
    if (classes := sheet.text(roles.label).nunique()) > min(MOST_CLASSES, max(20, len(sheet) / 2)):
        raise InputError(
            f"{sheet.path}: '{roles.label}' has {classes} values in {len(sheet)} rows, which are "
            f"too many for classes (at most {MOST_CLASSES}). Is it the right --label?"
        )
    kept = [
        name for name in [*roles.kept, named["unit"], named["recording"]] if name and name in sheet
    ]
    return pa.table(
        {role: text(sheet.names(name) if name else None) for role, name in named.items()}
        | {KEPT + name.casefold(): text(sheet.text(name)) for name in kept}
        | {"is_test": np.full(len(sheet), is_test)}
        | {FEATURE + name: sheet.numbers(name, NOT_A_FEATURE) for name in roles.numbers}
        | {FEATURE + name: text(sheet.text(name)) for name in roles.texts}
    )


def _refuse_an_odd_last_row(sheet: Sheet, label: str) -> None:
    for name in (label, sheet.columns[0]):
        cells = sheet.text(name)
        if (summaries := cells.str.fullmatch(SUMMARY_ROW)).iloc[-1]:
            alone = ~cells.duplicated(keep=False)
            sheet.refuse(summaries & alone, name, "Delete the row, if it sums up the others.")
    labels = sheet.text(label)
    last, is_last = labels.iloc[-1], np.arange(len(labels)) == len(labels) - 1
    if (labels == last).sum() == 1 and not last.isdigit():
        begins_others = last and labels.str.startswith(last).sum() > FEWEST_OF_A_WHOLE_LABEL
        sheet.refuse(is_last & bool(begins_others), label, "Was the file cut off?")
