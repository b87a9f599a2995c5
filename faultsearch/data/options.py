"""From the options of `fit`, `inspect`, `predict` and `evaluate` to a recipe."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BeforeValidator, Field

from faultsearch.data.catalog import is_catalog
from faultsearch.data.readers import RECORDING_READERS, TABLE_READERS
from faultsearch.errors import InputError, listing
from faultsearch.specs.files import YAML_SUFFIXES, Spec
from faultsearch.specs.recipe import (
    Bearing,
    Hertz,
    Reading,
    Recipe,
    Recordings,
    Rpm,
    Table,
    WindowSeconds,
)
from faultsearch.storage import Location
from faultsearch.validation import validate

Data = Location | pd.DataFrame


def as_list(given: Any) -> list[Any]:
    return [given] if np.isscalar(given) else list(() if given is None else given)


def _as_pairs(given: Any) -> Any:
    if isinstance(given, dict):
        return given
    if not all("=" in str(each) for each in as_list(given)):
        raise ValueError("Write it as COL=VALUE, such as load=3")
    pairs = [[part.strip() for part in each.split("=", 1)] for each in as_list(given)]
    if len(dict(pairs)) < len(pairs):
        raise ValueError("Give one value for a column")
    return dict(pairs)


def _as_orders(given: Any) -> Any:
    orders = given.split(",") if isinstance(given, str) else given
    if len(orders) != 4:
        raise ValueError("Give BPFI,BPFO,BSF,FTF, such as 5.415,3.585,2.357,0.398")
    return orders


Names = Annotated[list[str], BeforeValidator(as_list)]


class DataOptions(Spec):
    label: str | None = None
    unit: str | None = None
    order: str | None = None
    drop: Names = Field([])
    feature: Names = Field([])
    decimal: Literal[".", ","] | None = None
    rate: Hertz | None = None
    rpm: Rpm | None = None
    bearing: Annotated[Bearing, BeforeValidator(_as_orders)] | None = None
    channel: Names = Field([])
    window: WindowSeconds | None = None
    hold_out: Annotated[dict[str, str], BeforeValidator(_as_pairs)] = Field({})

    @classmethod
    def of(cls, **given: Any) -> "DataOptions":
        return validate(cls, {k: v for k, v in given.items() if v is not None}, "The options")

    def reading(self) -> Reading:
        return Reading(
            label=self.label or "label",
            channels=self.channel,
            source_rate=self.rate,
            rpm=self.rpm,
            bearing=self.bearing,
        )

    def refuse_those_for_recordings(self, since: str) -> None:
        self._refuse(since, "rate", "rpm", "bearing", "channel", "window")

    def refuse_those_for_training(self) -> None:
        self._refuse("The model is trained", "unit", "order", "drop", "feature", "hold_out")

    def _refuse(self, since: str, *names: str) -> None:
        if given := [f"--{name}" for name in names if getattr(self, name)]:
            raise InputError(f"{since}, so leave out {listing(given)}.")

    def recipe(self, data: Path, test: Path | None) -> Recipe:
        if test and self.hold_out:
            raise InputError("Give --test or --hold-out, not both.")
        name = re.sub(r"[^\w .+()-]+|^\W+", "_", data.resolve().stem)[:100] or "data"
        if self._is_table(data):
            self.refuse_those_for_recordings(f"{data} is a table with a row per sample")
            if test and not self._is_table(test):
                raise InputError(f"{data} is a table, so {test} must be one too.")
            table = Table(
                file=str(data),
                test=test and str(test),
                label=self.label or "label",
                keep=list(self.hold_out),
                features=self.feature,
                **self.model_dump(include={"unit", "order", "drop", "decimal"}),
            )
            return Recipe(name=name, table=table)
        self._refuse(f"{data} lists recordings", "order", "decimal")
        if data.is_dir():
            self._refuse(f"The subfolders of {data} are its classes and units", "label", "unit")
            self._refuse(f"{data} has no columns", "feature")
        recordings = Recordings(
            **self.reading().model_dump(),
            catalog=None if data.is_dir() else data,
            test=test,
            unit=self.unit,
            ignore=[] if data.is_dir() else [*self.drop, *self.feature],
            seconds=self.window,
        )
        if data.is_dir():
            return Recipe(name=name, folder=data, unit_name="subfolder", recordings=recordings)
        return Recipe(name=name, folder=data.parent, recordings=recordings)

    def _is_table(self, path: Path) -> bool:
        if path.is_dir():
            return False
        if path.suffix.lower() in RECORDING_READERS.keys() - TABLE_READERS.keys():
            raise InputError(
                f"{path} is one recording. Give a folder with a subfolder for each class, or a "
                "catalog: a table with the columns 'file' and 'label'."
            )
        if path.suffix.lower() in YAML_SUFFIXES:
            raise InputError(f"{path} is no data. A job goes to 'faultsearch run'.")
        has_a_role = "file" in map(str.casefold, [*self.drop, self.unit or ""])
        return has_a_role or not is_catalog(path, self.label or "label")


@contextmanager
def as_file(data: Data) -> Iterator[Path]:
    """Yields the data's path. A DataFrame is first written to a temporary Parquet file."""
    if isinstance(data, pd.DataFrame):
        with tempfile.TemporaryDirectory() as scratch:
            if isinstance(data.index, pd.DatetimeIndex) or any(data.index.names):
                data = data.reset_index(drop=bool(set(data.index.names) & set(data.columns)))
            data = data.infer_objects()
            mixed = dict.fromkeys(data.columns[data.dtypes == np.dtype(object)], "str")
            try:
                table = data.astype(mixed).rename(columns=str)
                table.to_parquet(path := Path(scratch, "DataFrame.parquet"), index=False)
            except (ValueError, pa.ArrowException) as error:
                raise InputError(f"The DataFrame cannot be read as a table: {error}") from None
            try:
                yield path
            except InputError as error:
                raise InputError(str(error).replace(str(path), "The DataFrame")) from None
    elif not isinstance(data, str | os.PathLike):
        raise InputError(f"Give a path or a DataFrame, not a {type(data).__name__}.")
    elif "://" in str(data):
        raise InputError("Data is read from this machine's files. Copy it here first.")
    elif not (path := Path(data).expanduser()).exists():
        raise InputError(f"There is no file or folder {path}.")
    else:
        yield path
