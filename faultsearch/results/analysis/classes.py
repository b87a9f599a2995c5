"""Test scores class by class."""

import numpy as np
import pandas as pd

from faultsearch.results.analysis.snapshot import SEARCH, Snapshot
from faultsearch.results.analysis.statistics import mean_and_spread

SCORES = ["precision", "recall", "f1"]


def classes(snapshot: Snapshot) -> pd.DataFrame:
    """A row per winner and class that has test rows."""
    names = np.array(snapshot.manifest.dataset.classes, object)
    parts = [
        pd.DataFrame(
            {**search._asdict(), "label": names, **counts.by_class(), "support": counts.support}
        )[counts.support > 0]
        for search, counts in snapshot.counts.items()
    ]
    empty = pd.DataFrame(columns=[*SEARCH, "label", *SCORES, "support"])
    return snapshot.tables.with_level(pd.concat(parts or [empty], ignore_index=True))


def class_summary(snapshot: Snapshot) -> pd.DataFrame:
    """`classes` over the seeds."""
    by = ["model", "optimizer", "label", "support"]
    return snapshot.tables.with_level(mean_and_spread(classes(snapshot), by, SCORES))
