"""What a model's training data was like, kept with the model to tell input that it cannot know."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from faultsearch.data.columns import Columns, category_of
from faultsearch.data.dataset import KEPT, Dataset
from faultsearch.data.group_split import Ints

Range = tuple[float, float]
# A new category is a surprise only if under this share of the training rows had one of their own.
RARELY_NEW = 0.01
# In a continuous column no one value, nor repeats of the row before, make this share of a class.
RARELY_REPEATED, FEWEST_ROWS = 0.05, 20


class TrainingRanges(BaseModel):
    """The lowest and highest of a table's numbers, or of the checks of recordings' windows."""

    overall: dict[str, Range] = {}
    healthy_class: str | None = None
    healthy: dict[str, Range] = {}
    slowest_rpm: float | None = None
    # A table's columns that had no gap, no rare category, and hardly any value twice.
    complete: list[str] = []
    closed: list[str] = []
    continuous: list[str] = []

    @classmethod
    def of(
        cls, dataset: Dataset, columns: Columns, rows: Ints, healthy: str | None
    ) -> "TrainingRanges":
        """Of the rows that the model has learned from."""
        index = dataset.index().iloc[rows]
        is_table = not dataset.manifest.windows
        table = (dataset.features()[columns.names] if is_table else dataset.checks).iloc[rows]
        numbers = table.select_dtypes("number")
        found = cls(
            overall=_ranges(numbers),
            healthy_class=healthy,
            healthy=_ranges(numbers[index["label"] == healthy]),
        )
        if not is_table:
            speeds = index.get(KEPT + "rpm", pd.Series()).dropna().astype(float)
            found.slowest_rpm = speeds.min() if len(speeds) else None
            return found
        found.complete = list(numbers.columns[numbers.notna().all()])
        found.continuous = _continuous(numbers[list(found.overall)], index["label"])
        for name, known in columns.categories.items():
            counts = category_of(table[name]).value_counts()
            if "" not in counts:
                found.complete.append(name)
            if len(counts) == len(known) and np.sum(counts == 1) < RARELY_NEW * len(rows):
                found.closed.append(name)
        return found


def _ranges(numbers: pd.DataFrame) -> dict[str, Range]:
    lows, highs = numbers.min().dropna(), numbers.max().dropna()
    return dict(zip(lows.index, zip(lows.tolist(), highs.tolist(), strict=True), strict=True))


def _continuous(numbers: pd.DataFrame, labels: "pd.Series[str]") -> list[str]:
    """Within each class, since a fault may well drive a valve to its stop."""
    values = numbers.to_numpy()
    is_continuous = np.full(values.shape[1], len(values) >= FEWEST_ROWS)
    for rows in labels.groupby(labels).indices.values():
        own, most = values[rows], max(2, int(RARELY_REPEATED * len(rows)))
        ordered = np.sort(own, axis=0)
        is_continuous &= ~(ordered[most:] == ordered[:-most]).any(axis=0)
        is_continuous &= (own[1:] == own[:-1]).sum(axis=0) < most
    return list(numbers.columns[is_continuous])
