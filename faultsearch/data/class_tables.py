"""Turns a table for each class, whose rows follow each other in time, into a dataset's rows."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from faultsearch.data.dataset import FEATURE, Finding
from faultsearch.data.readers import read_table
from faultsearch.errors import InputError
from faultsearch.specs.recipe import ClassTables

NUMBERS_ONLY = "Each column of a class's table has to hold numbers."
SELF_CONVOLVED = Finding(
    check="label in the features",
    found="Each class's table was convolved with itself, so a row's values depend on its label.",
    action="Nothing. No score on this data says how well a fault can be told.",
)


def class_rows(paths: Mapping[str, Path], spec: ClassTables) -> Iterator[pa.Table]:
    sheets = {label: read_table(path, []) for label, path in paths.items()}
    columns = next(iter(sheets.values())).columns
    for label, sheet in sheets.items():
        values = np.column_stack([sheet.numbers(name, NUMBERS_ONLY) for name in columns])
        names, recordings = columns, np.zeros(len(values), int)
        if spec.recording_rows:
            if len(values) % spec.recording_rows:
                raise InputError(
                    f"{sheet.path} has {len(values)} rows, which are no whole number of "
                    f"recordings of {spec.recording_rows}."
                )
            recordings = np.arange(len(values)) // spec.recording_rows
        if spec.self_convolved:
            from scipy.signal import fftconvolve  # slow to import

            values = fftconvolve(values, values)
            names = [f"convolved_{number}" for number in range(2 * len(columns) - 1)]
            recordings = np.zeros(len(values), int)  # each row now draws on many
        yield pa.table(
            {
                "label": [label] * len(values),
                "unit": pa.nulls(len(values), pa.string()),
                "recording": [f"{label}/{number}" for number in recordings],
                "position": np.arange(len(values)),
                "is_test": np.zeros(len(values), bool),
            }
            | {FEATURE + name: column for name, column in zip(names, values.T, strict=True)}
        )
