"""Which rows belong together and in what order, and the columns that this is told from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from faultsearch.data import names
from faultsearch.data.catalog import ORDERS
from faultsearch.data.dataset import KEPT, Dataset, source_of
from faultsearch.data.group_split import Ints


@dataclass
class Grouping:
    """The groups and the order that the split uses, and the columns that they came from.

    `index` is the dataset's, with each row's unit, recording, position and episode. An episode is a
    stretch of one class in a series. It is named by its first row's position.
    """

    index: pd.DataFrame
    # Columns that could name units, with each row's value as a number.
    candidates: dict[str, Ints] = field(default_factory=dict)
    # Of those: the ones that are used, that nearly fix the label, and that name only recordings.
    chosen: list[str] = field(default_factory=list)
    fixing_the_label: list[str] = field(default_factory=list)
    recordings: list[str] = field(default_factory=list)
    clock: str | None = None
    # How many recordings the clock marks by starting again.
    takes: int = 0
    is_series: bool = False
    not_features: list[str] = field(default_factory=list)


class AuditedRows:
    """A dataset's columns as the audit sees them. A user's own test set has no say in it.

    `index` and `features` are the dataset's. `twins` is equal for rows with equal features.
    """

    def __init__(
        self, dataset: Dataset, index: pd.DataFrame, features: pd.DataFrame, twins: Ints
    ) -> None:
        self.facts = facts = dataset.manifest
        self.features, self.y = features, dataset.labels()
        self.is_table, self.stated = not facts.windows, source_of(facts.recipe)
        self.kept = _kept_columns(index, facts.set_aside, self.is_table)
        # The columns of the user's table or catalog, and those whose role is still open.
        self.table = self.kept
        if self.is_table:
            others = self.kept.drop(columns=self.features.columns, errors="ignore")
            self.table = others.join(self.features)
        settled = self.stated.get("features" if self.is_table else "ignore", [])
        settled = [*settled, facts.reading.label, *filter(None, [facts.order])]
        self.open = [n for n in self.table.columns if not any(names.is_same(n, s) for s in settled)]
        # One row stands for each recording. Copies would look like repeats, and like neighbours.
        items = twins if self.is_table else pd.factorize(index["recording"])[0]
        self.own = np.flatnonzero(~index["is_test"])
        self.distinct = self.own[~pd.Series(items[self.own]).duplicated()]
        self.sensors = self.features.select_dtypes("number")
        if not self.is_table:
            self.sensors = self.sensors.groupby(items).transform("median")

    def is_an_id(self, name: str) -> bool:
        """Whether a feature that names units is a mere id. A rating or a speed is worth keeping."""
        if not self.is_table or name not in self.features:
            return False
        if name not in self.sensors:
            return True
        return not (self.sensors[name].dropna() % 1).any() and not names.names_a_setting(name)

    def named(self, groups: Ints, name: str) -> "pd.Series[str]":
        """A name for each row's group: the group's first value in the column `name`."""
        known = np.flatnonzero(groups >= 0)
        firsts = known[np.unique(groups[known], return_index=True)[1]]
        texts = self.table[name].iloc[firsts].astype(str).str.removesuffix(".0")
        return pd.Series(groups).map(dict(zip(groups[firsts], texts, strict=True))).astype("str")


def _kept_columns(index: pd.DataFrame, spellings: list[str], is_table: bool) -> pd.DataFrame:
    """The columns that are stored and not trained on, as numbers where they are."""
    spelled = {name.casefold(): name for name in spellings}
    columns: dict[str, pd.Series[Any]] = {}
    for stored in index.columns[index.columns.str.startswith(KEPT)]:
        name = stored.removeprefix(KEPT)
        if is_table or name not in ("rate", *ORDERS):
            codes, values = pd.factorize(index[stored].replace("", None))
            numbers = pd.to_numeric(pd.Series(values), errors="coerce")
            is_numeric = len(values) and numbers.notna().all() and numbers.is_unique
            column = numbers.reindex(codes).set_axis(index.index) if is_numeric else index[stored]
            columns[spelled.get(name, name)] = column
    is_its_own = not any(index["unit"].equals(index[c]) for c in index.filter(like=KEPT))
    if not is_table and is_its_own and index["unit"].notna().any():
        columns["unit"] = index["unit"]
    return pd.DataFrame(columns, index.index)
