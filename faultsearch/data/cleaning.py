"""The rows that a job's `split.leave_out` removes."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from faultsearch.data.group_split import Ints

NEIGHBOURS, OUTLYING_SHARE, MOST_DEVIATIONS = 20, 0.2, 3


def cleaned(
    features: pd.DataFrame, index: pd.DataFrame, rows: Ints, leave_out: Collection[str]
) -> Ints:
    """The rows that remain after cleaning. Each is compared only within its class and unit."""
    groups = index.groupby(["label", "unit"], dropna=False).ngroup().to_numpy()
    if "incomplete" in leave_out:
        table = features.iloc[rows]
        rows = rows[~(table.isna() | (table == "")).any(axis=1).to_numpy()]
    if "duplicates" in leave_out:
        rows = rows[~features.iloc[rows].set_axis(groups[rows]).reset_index().duplicated()]
    if "outliers" in leave_out:
        numbers = features.select_dtypes("number")
        parts = (rows[groups[rows] == group] for group in np.unique(groups[rows]))
        rows = np.sort(np.concatenate([own[_inliers(numbers.iloc[own])] for own in parts]))
    return rows


def _inliers(table: pd.DataFrame) -> Ints:
    """The rows that pass the local outlier factor, and then a z-score test among those left."""
    from sklearn.neighbors import LocalOutlierFactor  # slow to import

    x = table.fillna(table.median()).fillna(0).to_numpy()
    if len(x) <= NEIGHBOURS or not x.size:
        return np.arange(len(x))
    dense = np.flatnonzero(
        LocalOutlierFactor(NEIGHBOURS, contamination=OUTLYING_SHARE).fit_predict(x) == 1
    )
    distances = np.abs(x[dense] - x[dense].mean(axis=0))
    varying = np.ptp(x[dense], axis=0) > 0
    return dense[(distances <= MOST_DEVIATIONS * x[dense].std(axis=0))[:, varying].all(axis=1)]
