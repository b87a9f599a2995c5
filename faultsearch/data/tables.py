"""Turns a table with a row per sample into a dataset's rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from faultsearch.data.dataset import FEATURE, KEPT
from faultsearch.data.readers import read_table
from faultsearch.data.readers.sheet import Sheet
from faultsearch.errors import InputError
from faultsearch.specs.recipe import Table

NOT_A_FEATURE = "If the column is no feature, list it under the recipe's 'drop' or 'keep'."


def table_rows(path: Path, spec: Table) -> pa.Table:
    sheet = read_table(path, spec.label, spec.decimal)
    roles = {"label": spec.label, "unit": spec.unit, "recording": spec.recording}
    named = [*roles.values(), spec.order, *spec.keep, *spec.drop]
    set_aside = {sheet.find(name) for name in named if name}
    features = [column for column in sheet.columns if column not in set_aside]
    if not features:
        raise InputError(f"{path} has no column left to learn from.")

    def text(values: "pd.Series[str] | None") -> pa.Array:
        return (
            pa.nulls(len(sheet), pa.string()) if values is None else pa.array(values, pa.string())
        )

    return pa.table(
        {role: text(sheet.names(name) if name else None) for role, name in roles.items()}
        | {
            KEPT + name.casefold(): text(sheet.text(name))
            for name in [*spec.keep, spec.unit, spec.recording]
            if name
        }
        | {"position": pa.array(_positions(sheet, spec), pa.int64())}
        | {FEATURE + name: sheet.numbers(name, NOT_A_FEATURE) for name in features}
    )


def _positions(sheet: Sheet, spec: Table) -> NDArray[np.intp] | list[None]:
    """Each row's rank in time, where that is known."""
    if spec.order is None:
        return np.arange(len(sheet)) if spec.in_time_order else [None] * len(sheet)
    text = sheet.text(spec.order)
    times = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    if times.isna().any():
        advice = "The order must be given in numbers, or in dates such as 2024-03-31 14:05."
        numbers = sheet.numbers(spec.order, advice)
        sheet.refuse(np.isnan(numbers), spec.order, advice)
        return np.unique(numbers, return_inverse=True)[1]
    return pd.factorize(times, sort=True)[0]
