"""Means, paired tests and intervals of plain numbers.

These rest on `scipy.special`, since `scipy.stats` takes longer to import than a report to write.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from faultsearch.arrays import Array

TAIL = 0.025


def mean_and_spread(table: pd.DataFrame, by: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
    """A row per group: its number of `seeds`, and each column's `_mean` and sample `_std`."""
    groups = table.groupby(list(by), sort=False)
    means, spreads = groups[list(columns)].mean(), groups[list(columns)].std()
    both = (("mean", means), ("std", spreads))
    found = {f"{name}_{kind}": each[name] for name in columns for kind, each in both}
    return pd.DataFrame({"seeds": groups.size(), **found}).reset_index()


def paired_t(differences: Array) -> tuple[float, float]:
    """The two-sided p, and half the width of the mean's 95% interval."""
    from scipy import special

    if (count := len(differences)) < 2:
        return np.nan, np.nan
    if np.ptp(differences) < 1e-12:
        # Seeds that change nothing are one observation, not proof.
        return np.nan if differences.any() else 1.0, np.nan
    error = differences.std(ddof=1) / np.sqrt(count)
    p = 2 * special.stdtr(count - 1, -abs(differences.mean()) / error)
    return float(p), float(error * special.stdtrit(count - 1, 1 - TAIL))


def wilcoxon(differences: Array) -> float:
    from scipy import stats

    if len(differences) < 2:
        return np.nan
    return float(stats.wilcoxon(differences).pvalue) if differences.any() else 1.0


def holm(p: Array) -> Array:
    """Holm's step-down correction. A missing p is no test."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def percentile_interval(resampled: Array, groups: int) -> Array:
    """A 95% bootstrap interval, widened for few groups to what Student's t would give."""
    from scipy import special

    tail = special.ndtr(np.sqrt(groups / (groups - 1)) * special.stdtrit(groups - 1, TAIL))
    return np.quantile(resampled, [tail, 1 - tail])
