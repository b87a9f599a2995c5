"""Which rows a run trains, validates and tests on, and how that is stored."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from faultsearch.data.dataset import Dataset
from faultsearch.data.group_split import Ints
from faultsearch.storage import Folder, parquet_bytes, parquet_table

SPLIT, GROUPS = "split.parquet", "groups.parquet"
GROUP_COLUMNS = {"unit": "str", "recording": "str", "position": "Int64", "episode": "Int64"}


@dataclass(frozen=True)
class Fold:
    train: Ints
    validation: Ints


@dataclass(frozen=True)
class Split:
    """The row numbers of the test set and of each fold.

    A row in no part overlaps or repeats a held-out one. `groups` has what the split took each row's
    unit, recording, position and episode to be.
    """

    rows: int
    test: Ints
    folds: list[Fold]
    groups: pd.DataFrame | None = None

    @property
    def seen(self) -> Ints:
        """The rows that any fold trains or validates on."""
        return np.unique(np.concatenate([np.r_[f.train, f.validation] for f in self.folds]))

    def index(self, dataset: Dataset) -> pd.DataFrame:
        """The dataset's, with these groups. A run of format version 1 took the dataset's own."""
        index = dataset.index()
        groups = groups_in(index) if self.groups is None else self.groups
        return index.drop(columns=list(groups), errors="ignore").join(groups)

    def write(self, run: Folder) -> None:
        if self.groups is not None:
            run.write(GROUPS, parquet_bytes(pa.Table.from_pandas(self.groups)))
        run.write(SPLIT, self.to_parquet())

    @classmethod
    def read(cls, run: Folder) -> "Split | None":
        if (content := run.read(SPLIT)) is None:
            return None
        groups = run.read(GROUPS)
        stored = groups_in(parquet_table(groups).to_pandas()) if groups else None
        return replace(cls.from_parquet(content), groups=stored)

    def to_parquet(self) -> bytes:
        columns: dict[str, NDArray[np.generic]] = {"row": np.arange(self.rows)}
        for number, fold in enumerate(self.folds):
            roles = np.full(self.rows, "unused", dtype=object)
            roles[fold.train] = "train"
            roles[fold.validation] = "validation"
            roles[self.test] = "test"
            columns[f"fold_{number}"] = roles
        return parquet_bytes(pa.table(columns))

    @classmethod
    def from_parquet(cls, content: bytes) -> "Split":
        table = parquet_table(content).drop_columns("row")
        roles = [column.to_numpy() for column in table.columns]
        folds = [
            Fold(np.flatnonzero(r == "train"), np.flatnonzero(r == "validation")) for r in roles
        ]
        return cls(len(table), np.flatnonzero(roles[0] == "test"), folds)


def groups_in(index: pd.DataFrame) -> pd.DataFrame:
    return index.reindex(columns=list(GROUP_COLUMNS)).astype(GROUP_COLUMNS)


def independent_groups(index: pd.DataFrame, among: Ints) -> Ints:
    """Each row's independent group: its episode, unit or recording, or else the row itself.

    It takes the coarsest level at which at least half of the classes have several groups.
    """
    several = index.iloc[among].groupby("label")[["episode", "unit", "recording"]].nunique() > 1
    for name in several.columns[several.mean() >= 0.5]:
        codes = pd.factorize(index[name])[0]
        return np.where(codes < 0, codes.max() + 1 + pd.factorize(index["label"])[0], codes)
    return np.arange(len(index))
