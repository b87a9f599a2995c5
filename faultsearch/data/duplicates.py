"""Rows and recordings that are copies of each other."""

import pandas as pd

from faultsearch.data.group_split import Ints


def twins_of(features: pd.DataFrame) -> Ints:
    """An id for each row, which duplicate rows share."""
    numbers = features.select_dtypes("number") + 0.0  # -0.0 and 0.0 are twins
    alike = numbers.join(features.drop(columns=numbers.columns))
    return pd.factorize(pd.util.hash_pandas_object(alike, index=False))[0]


def with_copies_joined(index: pd.DataFrame, twins: Ints) -> pd.DataFrame:
    """The index with duplicate recordings merged into one recording, and their units into one."""
    content = pd.Series(twins).groupby(index["recording"]).transform(lambda rows: hash(tuple(rows)))
    own = index.groupby([content, "is_test"])
    recording = own["recording"].transform("first")
    if recording.equals(index["recording"]):
        return index
    unit, joined = index["unit"], own["unit"].transform("min")
    while not joined.equals(unit):
        unit = joined.groupby(unit).transform("min") if unit.notna().any() else joined
        joined = unit.groupby([content, index["is_test"]]).transform("min")
    return index.assign(recording=recording, unit=unit)
