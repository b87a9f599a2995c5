"""Which rows a run trains, validates and tests on, and how that is stored."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from faultsearch.data.dealing import Ints
from faultsearch.storage import parquet_bytes, parquet_table

SPLIT = "split.parquet"


@dataclass(frozen=True)
class Fold:
    train: Ints
    validation: Ints


@dataclass(frozen=True)
class Split:
    """Row numbers. A row in no part overlaps or repeats a held-out one."""

    rows: int
    test: Ints
    folds: list[Fold]

    @property
    def seen(self) -> Ints:
        """The rows that any fold trains or validates on."""
        return np.unique(np.concatenate([np.r_[f.train, f.validation] for f in self.folds]))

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
