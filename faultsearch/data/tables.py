"""Turns a table with a row per sample into a dataset's rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from faultsearch.data.dataset import FEATURE, KEPT, Finding, LabelType
from faultsearch.data.labels import require_classes
from faultsearch.data.readers import TABLE_READERS, read_table
from faultsearch.data.readers.sheet import Sheet
from faultsearch.data.roles import NOT_A_FEATURE, Roles, assign_roles
from faultsearch.data.times import moments
from faultsearch.specs.recipe import Reading, Table

FEWEST_OF_A_WHOLE_LABEL = 5
NO_FLAG = "none"
SUMMARY_ROW = r"(?i)(grand |sub)?(total|sum|summe|gesamt|average|mean)s?:?"


class TableFacts(NamedTuple):
    """What the dataset's manifest says of a table."""

    reading: Reading
    findings: list[Finding]
    set_aside: list[str]
    order: str | None
    label_type: LabelType | None


def table_rows(paths: Sequence[Path], spec: Table) -> tuple[pa.Table, TableFacts]:
    """Reads a table into a dataset's rows, and the facts for its manifest.

    A second path is the test set. The columns' roles are inferred from the first file alone.
    """
    sheets = [read_table(path, spec.flags or [spec.label], spec.decimal) for path in paths]
    if spec.flags:
        for sheet in sheets:
            sheet.replace(spec.flags, spec.label, _first_set(sheet, spec.flags))
    roles = assign_roles(sheets[0], spec)
    parts = [_rows(sheet, roles, is_test=bool(place)) for place, sheet in enumerate(sheets)]
    rows = pa.concat_tables(parts, promote_options="default")
    positions = pd.Series(
        np.arange(len(rows)) if spec.in_time_order else np.full(len(rows), np.nan)
    )
    if order := roles.given.get("order"):
        # A test set needs no order, since it is not split.
        times = [moments(s, order) if order in s else np.full(len(s), np.nan) for s in sheets]
        positions = pd.Series(np.concatenate(times)).rank(method="dense") - 1
    facts = TableFacts(
        Reading(label=spec.label, decimal="," if sheets[0].has_decimal_commas else None),
        roles.findings,
        _kept(roles),
        order,
        "text" if spec.flags else _stated_type(paths[0], roles.label),
    )
    return rows.append_column("position", pa.array(positions.astype("Int64"))), facts


def _stated_type(table: Path, label: str) -> LabelType | None:
    """The label column's type, if the file states it. Only Parquet, and so a DataFrame, does."""
    if TABLE_READERS[table.suffix.lower()] != "parquet":
        return None
    kind = next(field.type for field in pq.read_schema(table) if field.name.strip() == label)
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_boolean(kind):
        return "bool"
    return "int" if pa.types.is_integer(kind) else "float" if pa.types.is_floating(kind) else "text"


def _kept(roles: Roles) -> list[str]:
    groups = (roles.given.get("unit"), roles.given.get("recording"))
    return list(dict.fromkeys(filter(None, [*roles.kept, *groups])))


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
    if not is_test:
        require_classes(sheet.text(roles.label), sheet.path, roles.label, of_rows=True)
    # What a test set lacks is null. The audit refuses it if the model turns out to need it.
    numbers, texts, kept = (
        [name for name in each if name in sheet]
        for each in (roles.numbers, roles.texts, _kept(roles))
    )
    stated = {role: name for role, name in named.items() if name and name in sheet}
    stated["label"] = roles.label
    return pa.table(
        {role: text(sheet.names(stated[role]) if role in stated else None) for role in named}
        | {KEPT + name.casefold(): text(sheet.text(name)) for name in kept}
        | {"is_test": np.full(len(sheet), is_test)}
        | {FEATURE + name: sheet.numbers(name, NOT_A_FEATURE) for name in numbers}
        | {FEATURE + name: text(sheet.text(name)) for name in texts}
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
