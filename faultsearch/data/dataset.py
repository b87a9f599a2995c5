"""A prepared dataset as it is stored: Parquet shards, and a manifest that is written last."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from filelock import FileLock
from numpy.typing import NDArray
from pydantic import BaseModel, Field, model_validator

from faultsearch.data.checks import window_checks
from faultsearch.data.columns import Columns
from faultsearch.errors import InputError
from faultsearch.manifests import MANIFEST, Manifest, read_manifest
from faultsearch.models.model import Input
from faultsearch.specs.recipe import Reading
from faultsearch.storage import Folder, cache_folder, parquet_bytes, parquet_table

# Prefixes keep a user's column names apart from `label`, `unit`, `recording` and `position`.
FEATURE, KEPT, CHECK = "x_", "kept_", "check_"
Part = Literal["rows", "signals"]
LabelType = Literal["text", "int", "float", "bool"]
NOT_TRAINED_ON = "Not trained on."
# Vibration hardly compresses, and trying takes longer than all the rest of writing it.
SIGNAL_OPTIONS = {"compression": "none", "use_dictionary": False, "write_statistics": False}


class Shard(BaseModel):
    file: str
    rows: int
    sha256: str = Field(pattern="^[0-9a-f]{64}$")


class Windowing(BaseModel):
    rate: float
    samples: int
    hop: int
    channels: int
    features: list[str] = ["general"]
    features_version: int = 1


class Finding(BaseModel):
    """One line of the leakage audit."""

    check: str
    found: str
    action: str


class DatasetManifest(Manifest):
    kind: Literal["dataset"] = "dataset"
    name: str
    fingerprint: str
    credit: str
    licence: str
    simulated: bool
    unit_name: str
    classes: list[str]
    features: list[str]
    text_features: list[str]
    windows: Windowing | None
    missing_files: list[str]
    recipe: dict[str, Any]
    reading: Reading
    findings: list[Finding]
    shards: dict[Part, list[Shard]]
    # Of a table: the kept columns as it spells them, the one that orders it, and its labels' type.
    set_aside: list[str] = Field([])
    order: str | None = None
    label_type: LabelType | None = None

    @model_validator(mode="after")
    def _from_version_1(self) -> Self:
        """Version 1 named the column of times in a finding, and promised a split there."""
        for finding in self.findings if self.format_version == 1 else ():
            if "It orders the rows" in finding.action:
                self.order = finding.found[1:].rpartition("' ")[0]
            if finding.check in ("id column", "order column"):
                finding.action = NOT_TRAINED_ON
        return self

    @property
    def rows(self) -> int:
        return sum(shard.rows for shard in self.shards["rows"])


def source_of(recipe: dict[str, Any]) -> dict[str, Any]:
    """What a stored recipe says of its table or its recordings."""
    return dict(recipe.get("table") or recipe.get("recordings") or {})


def place_in(store: Folder, name: str, fingerprint: str) -> Folder:
    return store / f"datasets/{name}/{fingerprint}"


def write_shard(folder: Folder, part: Part, name: str, table: pa.Table) -> Shard:
    content = parquet_bytes(table, **(SIGNAL_OPTIONS if part == "signals" else {}))
    file = f"{part}/part-{name}.parquet"
    folder.write(file, content)
    return Shard(file=file, rows=len(table), sha256=hashlib.sha256(content).hexdigest())


class Dataset:
    """Reads a prepared dataset, checking each shard against the manifest."""

    def __init__(self, folder: Folder) -> None:
        manifest = read_manifest(folder, DatasetManifest)
        if manifest is None:
            raise InputError(f"{folder} is not a prepared dataset. Give data to 'faultsearch fit'.")
        self.folder = folder
        self.manifest = manifest

    def index(self) -> pd.DataFrame:
        """What is known of each row besides its features: label, unit, recording and so on."""
        names = [name for name in self._rows.column_names if not name.startswith((FEATURE, CHECK))]
        return self._rows.select(names).to_pandas()

    def labels(self) -> NDArray[np.int64]:
        """Each row's class, as an index into the manifest's classes."""
        labels = self._rows["label"].to_pandas()
        return pd.Categorical(labels, self.manifest.classes).codes.astype(np.int64)

    def absent_from_test(self) -> list[str]:
        """The features for which the user's own test set has no column."""
        return [name for name in self.manifest.features if self._rows[FEATURE + name].null_count]

    def features(self) -> pd.DataFrame:
        names = self.manifest.features
        return self._rows.select([FEATURE + n for n in names]).rename_columns(names).to_pandas()

    @cached_property
    def checks(self) -> pd.DataFrame:
        """Each window's level, kurtosis and so on. Format version 1 did not store them."""
        if names := [name for name in self._rows.column_names if name.startswith(CHECK)]:
            return self._rows.select(names).to_pandas().rename(columns=lambda n: n[len(CHECK) :])
        parts = (windows for _, windows in self.windows(np.arange(self.manifest.rows)))
        return pd.concat((pd.DataFrame(window_checks(each)) for each in parts), ignore_index=True)

    def inputs(self, kind: Input, columns: Columns | None = None) -> NDArray[Any]:
        """Features as (rows, numbers), or signals as (rows, channels, samples)."""
        if kind == "features":
            return (columns or Columns(numbers=self.manifest.features)).encode(self.features())
        return np.concatenate(
            [windows for _, windows in self.windows(np.arange(self.manifest.rows))]
        )

    def windows(self, rows: NDArray[np.intp]) -> Iterator[tuple[NDArray[np.intp], NDArray[Any]]]:
        """Yields, shard by shard, the numbers of the requested rows and their signals."""
        spec, first = self.manifest.windows, 0
        assert spec
        for shard in self.manifest.shards["signals"]:
            if len(own := rows[(rows >= first) & (rows < first + shard.rows)]):
                flat = self._read(shard)["signal"].combine_chunks().flatten().to_numpy()
                yield own, flat.reshape(-1, spec.channels, spec.samples)[own - first]
            first += shard.rows

    def copy_to(self, store: Folder) -> "Dataset":
        target = place_in(store, self.manifest.name, self.manifest.fingerprint)
        if target.read(MANIFEST) is None:
            for shard in chain(*self.manifest.shards.values()):
                target.write(shard.file, self._fetch(shard))
            target.write(MANIFEST, self.manifest.to_bytes())
        return Dataset(target)

    @cached_property
    def _rows(self) -> pa.Table:
        parts = [self._read(shard) for shard in self.manifest.shards["rows"]]
        return pa.concat_tables(parts, promote_options="default")

    def _read(self, shard: Shard) -> pa.Table:
        fetch = self._fetch_once_per_machine if self.folder.is_remote else self._fetch
        return parquet_table(fetch(shard))

    def _fetch(self, shard: Shard) -> bytes:
        content = self.folder.read(shard.file)
        if content is None or not _is_intact(content, shard):
            raise InputError(
                f"The shard {self.folder}/{shard.file} is {'corrupt' if content else 'missing'}. "
                "Run 'faultsearch prepare RECIPE --rebuild' with the same --source and --store."
            )
        return content

    def _fetch_once_per_machine(self, shard: Shard) -> bytes:
        cache = cache_folder()
        name = f"shards/{shard.sha256}.parquet"
        with FileLock(cache.path / f"{name}.lock"):
            content = cache.read(name)
            if content is None or not _is_intact(content, shard):
                content = self._fetch(shard)
                cache.write(name, content)
        return content


def _is_intact(content: bytes, shard: Shard) -> bool:
    return hashlib.sha256(content).hexdigest() == shard.sha256
