"""A run at one moment. It keeps what several tables and figures need, so that it is made once."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from faultsearch.data.splits import SPLIT, Split
from faultsearch.errors import InputError, suggest
from faultsearch.formats import scope_of
from faultsearch.models import BASELINE
from faultsearch.results.manifest import RunManifest
from faultsearch.results.tables import Tables
from faultsearch.search.records import UNTUNED, Scored, SearchId, Trial
from faultsearch.serving.metrics import Counts

SEARCH = list(SearchId._fields)
MOST_LEADERS = 16
# Probabilities, over all the leaders: a few hundred megabytes to read.
MOST_CELLS = 30_000_000


def name_of(model: str, optimizer: str) -> str:
    return f"{model} ({optimizer})"


class Trained(NamedTuple):
    """A search's winner, or a baseline, after its final fit."""

    fit: Trial
    scored: Scored

    @property
    def search(self) -> SearchId:
        return self.fit.search

    @property
    def name(self) -> str:
        return name_of(self.search.model, self.search.optimizer)

    @property
    def members(self) -> list[tuple[float, dict[str, Any]]]:
        """The share and the parameters of each candidate in it, from the largest share down."""
        blend = [(each.share, each.params) for each in self.scored.finalists[1:] if each.share]
        return sorted(blend, key=lambda member: -member[0]) or [(1.0, self.fit.params)]


@dataclass(frozen=True, eq=False)
class Snapshot:
    name: str
    tables: Tables
    model: str | None = None
    optimizer: str | None = None

    @property
    def manifest(self) -> RunManifest:
        return self.tables.manifest

    @property
    def scope(self) -> str:
        return scope_of(self.manifest.split.level, self.manifest.dataset.simulated)

    def only(self, model: str | None, optimizer: str | None) -> "Snapshot":
        for field, wanted in (("model", model), ("optimizer", optimizer)):
            known = [getattr(search, field) for search in self.tables.history.planned]
            if wanted and wanted not in known:
                raise InputError(f"{self.name} has no {field} '{wanted}'. {suggest(wanted, known)}")
        return replace(self, model=model, optimizer=optimizer)

    @cached_property
    def searches(self) -> list[SearchId]:
        return [
            search
            for search in self.tables.history.planned
            if self.model in (None, search.model) and self.optimizer in (None, search.optimizer)
        ]

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self.own(self.tables.trials())

    def own(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of the searches that `only` has left."""
        if not (self.model or self.optimizer):
            return table
        return table[pd.MultiIndex.from_frame(table[SEARCH]).isin(self.searches)]

    @cached_property
    def winners(self) -> list[Trained]:
        """In the comparison's order, so the first is the chosen model."""
        searches = set(self.searches)
        return [Trained(*each) for each in self.tables.finals() if each[0].search in searches]

    @cached_property
    def best_seeds(self) -> list[Trained]:
        """For each model and optimizer, the seed that validation prefers."""
        firsts: dict[str, Trained] = {}
        for winner in self.winners:
            firsts.setdefault(winner.name, winner)
        return list(firsts.values())

    @property
    def leaders(self) -> list[Trained]:
        """As many of the best seeds as can be shown one by one, in good time."""
        cells = self.manifest.split.test_rows * len(self.manifest.dataset.classes)
        return self.best_seeds[: min(MOST_LEADERS, max(1, MOST_CELLS // cells))]

    @property
    def baseline(self) -> Trained | None:
        return next((w for w in self.winners if w.search[:2] == (BASELINE, UNTUNED)), None)

    @cached_property
    def counts(self) -> dict[SearchId, Counts]:
        return {w.search: Counts.of(np.array(w.scored.confusion)) for w in self.winners}

    @cached_property
    def split_name(self) -> str:
        """The same for two runs only if their data and their split are."""
        digest = hashlib.sha256(self.manifest.dataset.fingerprint.encode())
        if stored := self.tables.folder.read(SPLIT):
            split = Split.from_parquet(stored)
            for rows in (split.test, *(r for f in split.folds for r in (f.train, f.validation))):
                digest.update(np.r_[len(rows), rows].astype("<i8").tobytes())
        return f"{self.manifest.dataset.name}/{digest.hexdigest()[:8]}"

    def read(self, file: str, columns: Sequence[str]) -> pd.DataFrame:
        """Those of the columns that one of the run's Parquet files has."""
        if (content := self.tables.folder.read(file)) is None:
            raise InputError(f"{self.tables.folder}/{file} is missing.")
        stored = pq.ParquetFile(pa.BufferReader(content))
        present = [name for name in columns if name in stored.schema_arrow.names]
        return stored.read(present).to_pandas()
