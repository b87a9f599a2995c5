"""Puts rows or recordings in their order of time, and parts a series into episodes."""

from typing import Any

import numpy as np
import pandas as pd

from faultsearch.data import names, series
from faultsearch.data.group_split import Ints
from faultsearch.data.grouping import AuditedRows, Grouping
from faultsearch.data.series import SerialTest
from faultsearch.data.units import codes_of, groups_by_class, is_measured

MOST_STREAM_COLUMNS, FEWEST_ROWS_OF_A_STREAM, LARGEST_STREAM = 10, 20, 0.6


def order_recordings(data: AuditedRows, found: Grouping) -> None:
    """Finds episodes in recordings that form a series, as those of one bearing's life do."""
    index, rows, own = found.index, data.distinct, data.own
    if index["unit"].nunique() > 1:
        return
    described = data.table.add_suffix(" as stated").join(data.sensors).iloc[rows]
    test = SerialTest(described, list(data.sensors.columns), data.y[rows])
    # Listed by their speed, neighbours are alike in ways that no smooth trend takes out.
    is_a_sweep = any(names.names_a_setting(n) for n in test.sorted_by if n not in data.sensors)
    if not is_a_sweep and test.in_order():
        found.is_series = True
        recordings = pd.factorize(index["recording"])[0][own]
        episodes = series.episodes_of(data.y[own], np.zeros_like(own), recordings)
        index["episode"] = pd.Series(own, own).groupby(episodes).transform("min")


def order_rows(data: AuditedRows, found: Grouping) -> None:
    found.clock = data.facts.order
    _find_clock(data, found)
    if found.clock:
        _part_into_takes(data, found)
    positions, in_file = found.index["position"], np.arange(len(data.y))
    is_timed = positions.nunique() > 1
    tries_the_file = not is_timed or _is_likelier_in_file_order(data, found)
    if tries_the_file and _find_series(data, found, in_file, is_timed=False):
        found.clock = None
    elif is_timed:
        _find_series(data, found, positions.to_numpy(float), is_timed=True)


def _is_likelier_in_file_order(data: AuditedRows, found: Grouping) -> bool:
    """Whether the file's order is likelier that of time than the date column's is.

    A date need not be that of the measurement. The class then changes less down the file.
    """
    y, positions = data.y[data.own], found.index["position"].to_numpy(float)[data.own]
    in_file, by_clock = (series.stretches_of(e)[-1] for e in (y, y[np.argsort(positions)]))
    is_sorted_by_class = in_file < 2 * len(data.facts.classes)
    return not (data.stated.get("order") or is_sorted_by_class) and bool(2 * in_file < by_clock)


def _find_clock(data: AuditedRows, found: Grouping) -> None:
    """Gives the rows positions by a column of numbers that turns out to count time."""
    free = [n for n in data.open if n not in found.candidates and not names.names_a_setting(n)]
    numbers = data.table[free].select_dtypes("number")
    numbers = numbers.loc[:, numbers.iloc[data.distinct].nunique() > series.FEW_VALUES]
    rows, y = numbers.iloc[data.distinct], data.y[data.distinct]
    keys = series.sort_keys(rows, np.zeros_like(y))

    def orders_a_series(name: str) -> bool:
        restarts = series.takes_of(numbers[name].iloc[data.own]) is not None
        order = np.arange(len(y)) if restarts else np.argsort(rows[name].to_numpy(), kind="stable")
        return _serial_test(data, found, data.distinct[order]).in_order()

    def is_a_clock(name: str) -> bool:
        if series.orders_the_label(rows[name], y):
            is_even = series.is_regular(rows[name].sort_values())
            return name in keys or is_even or orders_a_series(name)
        if name not in keys or name not in data.features:
            return False
        return (series.is_regular(rows[name]) and series.persists(y)) or orders_a_series(name)

    clocks = list(filter(is_a_clock, numbers.columns))
    found.not_features += [name for name in clocks if name in data.features]
    if found.index["position"].isna().all():
        counters = (n for n in numbers.columns if n not in data.features and orders_a_series(n))
        if clock := next(iter(clocks), None) or next(counters, None):
            found.clock, places = clock, numbers[clock].rank(method="dense") - 1
            found.index["position"] = places.fillna(places[data.own].ffill().bfill())


def _part_into_takes(data: AuditedRows, found: Grouping) -> None:
    index, own = found.index, data.own
    takes = series.takes_of(index["position"][own])
    if takes is None or groups_by_class(takes, data.y[own]).max() < 2:
        return
    if index.iloc[own].groupby(["unit", "recording"], dropna=False).ngroups > takes[-1]:
        return  # each machine or recording has its own clock
    found.takes = int(takes[-1]) + 1
    if not data.stated.get("order") and index["recording"].isna().all():
        index["recording"] = pd.Series(takes + 1, own).astype("str")
        index["position"] = pd.Series(own, own)


def _find_series(data: AuditedRows, found: Grouping, places: Any, is_timed: bool) -> bool:
    """Finds episodes if the rows are a series in the order of `places`. Returns whether it did."""
    index, y = found.index, data.y
    own = data.own[np.argsort(places[data.own], kind="stable")]
    distinct, groups = own[np.isin(own, data.distinct)], _groups(index, own)

    def set_episodes(rows: Ints, episodes: Ints) -> None:
        if not is_timed:
            index["position"] = pd.Series(places[rows], rows)
        starts = pd.Series(places[rows], rows).groupby(episodes).transform("min")
        index["episode"] = starts[episodes >= 0]

    if groups is not None and series.stretches_of(groups[own])[-1] < len(np.unique(groups[own])):
        lasts = np.flatnonzero(np.diff(groups[distinct]))[: series.MOST_ROWS // 2]
        test = _serial_test(data, found, distinct, also=np.r_[lasts, lasts + 1])
        found.is_series = test.across(groups[distinct])
        if found.is_series or (is_timed and index["unit"].isna().all()):
            set_episodes(own, series.episodes_of(y[own], np.zeros_like(own), groups[own]))
            return True
    test = _serial_test(data, found, distinct)
    if groups is None:
        found.is_series = _find_streams(data, found, distinct, test) or test.in_order()
        groups = _groups(index, own)
    else:
        found.is_series = test.within(groups[distinct])
    if found.is_series:
        streams = np.zeros_like(y) if groups is None else groups
        own = own[np.argsort(streams[own], kind="stable")]
        episodes = series.episodes_of(y[own], streams[own])
        # Whole groups are held out where a class has several.
        episodes[(groups_by_class(streams[own], y[own]) > 1)[y[own]]] = -1
        set_episodes(own, episodes)
    return found.is_series


def _find_streams(data: AuditedRows, found: Grouping, rows: Ints, test: SerialTest) -> bool:
    """Whether a column parts the rows into series. If each has its own, they are machines."""
    counts = data.table[data.open].iloc[rows[: series.MOST_ROWS]].nunique()
    most = min(len(rows), series.MOST_ROWS) / FEWEST_ROWS_OF_A_STREAM
    has_series = False
    for name in counts.index[(counts > 1) & (counts <= most)][:MOST_STREAM_COLUMNS]:
        streams = codes_of(column := data.table[name])
        largest = np.bincount(streams[rows] + 1).max() / len(rows)
        if largest > LARGEST_STREAM or series.persists(streams[rows]):
            continue
        is_series, has_own = test.takes_turns(streams[rows])
        has_series |= is_series
        is_a_name = name not in data.features or data.is_an_id(name)
        if name in data.sensors:
            is_a_name = is_a_name and not is_measured(column.iloc[rows], streams[rows])
        if has_own and is_a_name:
            found.candidates[name], found.chosen = streams, [name]
            found.not_features += [name] if name in data.features else []
            found.index["unit"] = data.named(streams, name)
            break
    return has_series


def _groups(index: pd.DataFrame, rows: Ints) -> Ints | None:
    for role in ("unit", "recording"):
        if index[role].iloc[rows].nunique() > 1:
            return pd.factorize(index[role])[0]
    return None


def _serial_test(
    data: AuditedRows, found: Grouping, rows: Ints, also: Ints | None = None
) -> SerialTest:
    apart = [*found.not_features, *found.candidates]
    used = data.features.drop(columns=apart, errors="ignore").iloc[rows]
    return SerialTest(used, list(used.select_dtypes("number").columns), data.y[rows], also)
