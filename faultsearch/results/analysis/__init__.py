"""Tables that are worked out when asked for, and the one lookup of any table by its name."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from faultsearch.errors import InputError, listing, suggest
from faultsearch.results.analysis.classes import class_summary, classes
from faultsearch.results.analysis.contest import Contest
from faultsearch.results.analysis.intervals import intervals
from faultsearch.results.analysis.searching import diversity, parameter_importance
from faultsearch.results.analysis.snapshot import Snapshot
from faultsearch.results.tables import TABLES

ANALYSES: dict[str, Callable[[Snapshot], pd.DataFrame]] = {
    table.__name__: table
    for table in (classes, class_summary, intervals, diversity, parameter_importance)
}
COMPARISONS: dict[str, Callable[[Contest], pd.DataFrame]] = {
    table.__name__: table for table in (Contest.scores, Contest.ranks, Contest.pairs)
}
OPTIONS = ("metric", "by", "test", "pool")


def table_of(snapshots: Sequence[Snapshot], name: str, **options: Any) -> pd.DataFrame:
    """A comparison takes the runs together. Any other table is stacked, with a `run` column."""
    if name not in (known := [*TABLES, *ANALYSES, *COMPARISONS]):
        raise InputError(f"There is no table '{name}'. {suggest(name, known)}")
    for option in options.keys() - OPTIONS:
        raise InputError(f"A table has no option '{option}'. {suggest(option, OPTIONS)}")
    given = {option: value for option, value in options.items() if value}
    if name in COMPARISONS:
        return COMPARISONS[name](Contest(snapshots, **given))
    if given:
        raise InputError(f"'{next(iter(given))}' is only for the tables {listing(COMPARISONS)}.")
    parts = {
        snapshot.name: TABLES[name](snapshot.tables) if name in TABLES else ANALYSES[name](snapshot)
        for snapshot in snapshots
    }
    return pd.concat(parts, names=["run"]).reset_index("run").reset_index(drop=True)
