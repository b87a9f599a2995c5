"""Test scores class by class."""

import numpy as np
import pandas as pd

from faultsearch.results.snapshot import SEARCH
from faultsearch.results.statistics import mean_and_spread
from faultsearch.tasks.classify.snapshot import ClassifySnapshot

SCORES = ["precision", "recall", "f1"]


def classes(snapshot: ClassifySnapshot) -> pd.DataFrame:
    """A row per winner and class that has test rows."""
    names = np.array(snapshot.manifest.dataset.classes, object)
    parts = [
        pd.DataFrame(
            {**search._asdict(), "label": names, **counts.by_class(), "support": counts.support}
        )[counts.support > 0]
        for search, counts in snapshot.counts.items()
    ]
    empty = pd.DataFrame(columns=[*SEARCH, "label", *SCORES, "support"])
    return snapshot.with_level(pd.concat(parts or [empty], ignore_index=True))


def class_summary(snapshot: ClassifySnapshot) -> pd.DataFrame:
    """`classes` over the seeds."""
    by = ["model", "optimizer", "label", "support"]
    return snapshot.with_level(mean_and_spread(classes(snapshot), by, SCORES))
