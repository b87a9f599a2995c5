"""Looks up any table of one run or of several by its name."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from faultsearch.errors import InputError, listing, suggest
from faultsearch.results.paired_comparison import PairedComparison
from faultsearch.results.snapshot import Snapshot

COMPARISONS: dict[str, Callable[[PairedComparison], pd.DataFrame]] = {
    table.__name__: table
    for table in (PairedComparison.scores, PairedComparison.ranks, PairedComparison.pairs)
}
OPTIONS = ("metric", "by", "test", "pool")


def table_of(snapshots: Sequence[Snapshot], name: str, **options: Any) -> pd.DataFrame:
    """A comparison takes the runs together. Any other table is stacked, with a `run` column."""
    names = {each: [*each.contents.tables, *each.contents.analyses] for each in snapshots}
    if name not in (known := [*(n for own in names.values() for n in own), *COMPARISONS]):
        raise InputError(f"There is no table '{name}'. {suggest(name, known)}")
    for option in options.keys() - OPTIONS:
        raise InputError(f"A table has no option '{option}'. {suggest(option, OPTIONS)}")
    given = {option: value for option, value in options.items() if value}
    if name in COMPARISONS:
        return COMPARISONS[name](PairedComparison(snapshots, **given))
    if given:
        raise InputError(f"'{next(iter(given))}' is only for the tables {listing(COMPARISONS)}.")
    parts = {each.name: each.table(name) for each in snapshots if name in names[each]}
    return pd.concat(parts, names=["run"]).reset_index("run").reset_index(drop=True)
