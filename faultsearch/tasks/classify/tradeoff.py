"""Accuracy against size and latency, for each winner and each finalist of an ensemble."""

import json
from collections.abc import Sequence

import pandas as pd

from faultsearch.tasks.classify.snapshot import Trained

COLUMNS = {
    **{"model": "str", "optimizer": "str", "seed": "int64", "trial": "Int64", "family": "str"},
    **dict.fromkeys(["share", "validation_loss", "validation_accuracy"], "float64"),
    **dict.fromkeys(["validation_macro_f1", "test_accuracy", "size_kb", "latency_ms"], "float64"),
    "params": "str",
}


def tradeoff_table(finals: Sequence[Trained]) -> pd.DataFrame:
    """A row is `efficient` unless another is at least as good in loss, size and latency."""
    rows = [
        (*final.search, each.number, each.family or "winner", each.share)
        + (
            each.loss,
            each.accuracy,
            each.macro_f1,
            None if place else final.scored.metrics["accuracy"],
        )
        + (each.size_bytes and each.size_bytes / 1000, each.latency_ms, json.dumps(each.params))
        for final in finals
        for place, each in enumerate(final.scored.finalists)
    ]
    table = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
    costs = table[["validation_loss", "size_kb", "latency_ms"]].to_numpy()
    beaten = [((costs <= own).all(axis=1) & (costs < own).any(axis=1)).any() for own in costs]
    table.insert(len(COLUMNS) - 1, "efficient", ~pd.Series(beaten, dtype=bool))
    return table
