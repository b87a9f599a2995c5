"""What the trials say about a search: how spread out it stayed, and which parameters mattered."""

from typing import Any

import numpy as np
import pandas as pd

from faultsearch.arrays import Array
from faultsearch.results.snapshot import SEARCH, Snapshot

LOG_SCALE_FROM = 100
MOST_BINS, TRIALS_PER_BIN, FEWEST_TRIALS = 8, 5, 20


def diversity(snapshot: Snapshot) -> pd.DataFrame:
    """The mean distance between two candidates of a generation: about 1/3 if drawn at random."""
    keys, parts = [*SEARCH, "generation"], []
    for _, trials in snapshot.trials.groupby("model", sort=False):
        generation = trials.groupby(keys, sort=False).ngroup()
        distances = [_distances(values, generation) for values in _searched(trials).values()]
        if distances:
            each = pd.concat(distances, axis=1).groupby(generation).mean().mean(axis=1)
            parts.append(trials[keys].drop_duplicates().assign(diversity=each.to_numpy()))
    empty = pd.DataFrame(columns=[*keys, "diversity"])
    return pd.concat(parts or [empty]).dropna().reset_index(drop=True)


def _distances(values: "pd.Series[Any]", generation: "pd.Series[int]") -> "pd.Series[float]":
    """Numbers whose mean over a generation is its mean distance, on a scale of 0 to 1."""
    values = values.dropna()
    generation = generation[values.index]
    count = generation.groupby(generation).transform("size").where(lambda size: size > 1)
    if not _is_number(values):
        return (count - values.groupby([generation, values]).transform("size")) / (count - 1)
    x = values.astype(float)
    if 0 < LOG_SCALE_FROM * x.min() <= x.max():
        x = x.transform(np.log)
    x = (x - x.min()) / (x.max() - x.min() or 1)
    # Gini's mean difference, by ranks rather than by all pairs.
    return 2 * x * (2 * x.groupby(generation).rank() - count - 1) / (count - 1)


def parameter_importance(snapshot: Snapshot) -> pd.DataFrame:
    """The share of the variance of the losses' ranks that only this parameter explains.

    It is omega squared in an additive model, so a parameter gets no credit for having converged
    beside one that matters.
    """
    rows = []
    # The table's own `loss` may be one of the user's numbers, and not what was searched for.
    losses = np.array([trial.outcome.loss for trial in snapshot.every_trial], float)
    ranked = snapshot.trials.assign(loss=losses)
    for model, trials in ranked.dropna(subset="loss").groupby("model", sort=False):
        searched, y = _searched(trials), trials["loss"].rank().to_numpy()
        if len(y) < FEWEST_TRIALS or not searched or not np.ptp(y):
            continue
        count = min(MOST_BINS, max(2, len(y) // (TRIALS_PER_BIN * len(searched))))
        bins = {name: _bins(values, count) for name, values in searched.items()}
        left, used = _unexplained(y, list(bins.values()))
        found = []
        for name in bins if len(y) - used >= FEWEST_TRIALS / 2 else ():
            without, fewer = _unexplained(y, [each for n, each in bins.items() if n != name])
            by_chance = (used - fewer) * (noise := left / (len(y) - used))
            share = max(0, without - left - by_chance) / (len(y) * y.var() + noise)
            found.append((model, name, share, len(y)))
        rows += sorted(found, key=lambda row: -row[2])
    return pd.DataFrame(rows, columns=["model", "parameter", "importance", "trials"])


def _bins(values: "pd.Series[Any]", count: int) -> Array:
    """A column for each choice, or for each of `count` quantiles.

    Each is centred where the parameter exists, so whether it does is left to the one that decides.
    """
    if _is_number(values) and values.nunique() > count:
        values = (values.astype(float).rank() - 1) * count // values.count()
    codes = pd.factorize(values)[0]
    flags, exists = np.eye(codes.max() + 1)[codes], codes >= 0
    return (flags - flags[exists].mean(axis=0)) * exists[:, None]


def _unexplained(y: Array, columns: list[Array]) -> tuple[float, int]:
    """The residual sum of squares of a linear fit, and the fit's degrees of freedom."""
    x = np.column_stack([np.ones(len(y)), *columns])
    weights, _, rank, _ = np.linalg.lstsq(x.T @ x, x.T @ y, rcond=1e-10)
    return float(np.square(y - x @ weights).sum()), int(rank)


def _searched(trials: pd.DataFrame) -> dict[str, "pd.Series[Any]"]:
    columns = trials.filter(regex="^param_").items()
    return {str(n).removeprefix("param_"): c for n, c in columns if c.nunique() > 1}


def _is_number(values: "pd.Series[Any]") -> bool:
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
