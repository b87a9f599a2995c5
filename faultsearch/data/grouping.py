"""Which rows belong together, and in what order they come: as stated, or as the data shows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from faultsearch.data import names, series
from faultsearch.data.catalog import ORDERS
from faultsearch.data.dataset import KEPT, Dataset
from faultsearch.data.dealing import Ints
from faultsearch.data.labels import healthy_class
from faultsearch.data.units import UnitTest, codes_of, groups_by_class, joined

MOST_STREAM_COLUMNS, FEWEST_ROWS_OF_A_STREAM, LARGEST_STREAM = 10, 20, 0.6


@dataclass
class Grouping:
    """`index` is the dataset's, with the unit, recording, position and episode that the split uses.

    An episode is a stretch of one class in a series. It is named by its first row's position.
    """

    index: pd.DataFrame
    # Columns that could name units, with each row's value as a number; and those that are used.
    candidates: dict[str, Ints] = field(default_factory=dict)
    chosen: list[str] = field(default_factory=list)
    fixing_the_label: list[str] = field(default_factory=list)
    recordings: list[str] = field(default_factory=list)
    clock: str | None = None
    takes: int = 0
    is_series: bool = False
    not_features: list[str] = field(default_factory=list)


def find_grouping(dataset: Dataset, twins: Ints) -> Grouping:
    """`twins` is equal for rows with equal features. A user's own test set has no say."""
    finder = _Finder(dataset, twins)
    if "table" in dataset.manifest.recipe:
        finder.find_units()
        finder.find_clock()
        finder.find_series_of_rows()
    elif "recordings" in dataset.manifest.recipe:
        finder.find_units()
        finder.find_series_of_recordings()
    return finder.found


class _Finder:
    def __init__(self, dataset: Dataset, twins: Ints) -> None:
        facts, index = dataset.manifest, dataset.index()
        self.found = Grouping(index, clock=facts.order)
        self.index, self.y, self.is_table = index, dataset.labels(), not facts.windows
        self.spec = facts.recipe.get("table") or facts.recipe.get("recordings") or {}
        self.features = dataset.features()
        self.kept = _kept_columns(index, facts.set_aside, self.is_table)
        self.table = self.kept
        if self.is_table:
            self.table = self.kept.drop(columns=self.features.columns, errors="ignore")
            self.table = self.table.join(self.features)
        settled = self.spec.get("features" if self.is_table else "ignore", [])
        settled = [*settled, facts.reading.label]
        self.open = [
            name
            for name in self.table.columns
            if not any(names.is_same(name, each) for each in settled)
        ]
        # Copies would look like repeated values, and like neighbours that are alike.
        items = twins if self.is_table else pd.factorize(index["recording"])[0]
        own = np.flatnonzero(~index["is_test"])
        self.rows = own[~pd.Series(items[own]).duplicated()]
        sensors = self.features.select_dtypes("number")
        if not self.is_table:
            sensors = sensors.groupby(items).transform("median")
        self.sensors = sensors
        healthy = healthy_class(facts)
        self.test = UnitTest(
            sensors.iloc[self.rows],
            self.y[self.rows],
            self.is_table,
            None if healthy is None else facts.classes.index(healthy),
        )

    def find_units(self) -> None:
        found, columns = self.found, self.table
        fixing = [n for n in self.open if self.test.names_units(n, columns[n].iloc[self.rows])]
        named = [n for n in self.open if n not in fixing and self._is_named_as_a_group(n)]
        found.fixing_the_label = fixing
        found.not_features += [n for n in fixing if n in self.features and self._is_an_id(n)]
        found.candidates = {name: codes_of(columns[name]) for name in (*fixing, *named)}
        found.recordings = [
            n for n in found.candidates if self.is_table and self._is_a_recording(n)
        ]
        if self.spec.get("unit") or not found.candidates:
            return
        ranked = [
            name
            for group in (fixing, named)
            for name in self.test.strictest_first(
                {name: found.candidates[name][self.rows] for name in group}
            )
        ]
        ranked.sort(key=lambda n: (n not in fixing, n in found.recordings))
        groups = found.candidates[ranked[0]]
        found.chosen = ranked[:1]
        for name in ranked[1:]:
            together = joined(groups, found.candidates[name])
            before, after = (
                groups_by_class(g[self.rows], self.y[self.rows]) for g in (groups, together)
            )
            if (after >= np.minimum(before, 2)).all():
                groups = together
                found.chosen.append(name)
        if not self.is_table and "unit" in self.kept:
            self.index[KEPT + "unit"] = self.kept["unit"].astype("str")  # to hold out by
        if set(found.chosen) - set(found.recordings):
            self.index["unit"] = self._named(groups, found.chosen[0])
        elif not self.spec.get("recording"):
            self.index["recording"] = self._named(groups, found.chosen[0])
        if self.is_table and self.index["recording"].isna().all():
            finest = max(found.chosen, key=lambda name: found.candidates[name].max())
            if len(np.unique(found.candidates[finest])) > len(np.unique(groups)):
                self.index["recording"] = self._named(found.candidates[finest], finest)

    def _is_a_recording(self, name: str) -> bool:
        stated = self.spec.get("recording")
        return bool(
            names.RECORDING.fullmatch(names.words_of(name))
            or (stated and names.is_same(name, stated))
        )

    def _is_named_as_a_group(self, name: str) -> bool:
        if name not in self.kept or self.kept[name].iloc[self.rows].nunique() < 2:
            return False
        if names.are_measures(self.kept[name]):
            return False
        if not self.is_table:
            return names.names_a_whole(name)
        repeats = 2 * self.kept[name].iloc[self.rows].nunique() <= len(self.rows)
        return repeats and bool(names.UNIT.fullmatch(names.words_of(name)))

    def _is_an_id(self, name: str) -> bool:
        """A machine's rating or its speed is worth learning from, once the machine is held out."""
        column = self.features[name]
        if not pd.api.types.is_numeric_dtype(column):
            return True
        is_whole = (column.dropna() % 1 == 0).all()
        return bool(is_whole) and not names.SETTING.search(names.words_of(name))

    def _named(self, groups: Ints, name: str) -> "pd.Series[str]":
        """Each group by its first value in this column."""
        known = np.flatnonzero(groups >= 0)
        firsts = known[np.unique(groups[known], return_index=True)[1]]
        texts = self.table[name].iloc[firsts].astype(str).str.removesuffix(".0")
        return pd.Series(groups).map(dict(zip(groups[firsts], texts, strict=True))).astype("str")

    def find_clock(self) -> None:
        """Gives the rows positions by a column that turns out to count time."""
        own = np.flatnonzero(~self.index["is_test"])
        free = [n for n in self.open if n not in self.found.candidates]
        numbers = self.table[free].select_dtypes("number")
        numbers = numbers.loc[:, numbers.iloc[self.rows].nunique() > series.FEW_SETTINGS]
        numbers = numbers[
            [n for n in numbers.columns if not names.SETTING.search(names.words_of(n))]
        ]
        rows, y = numbers.iloc[self.rows], self.y[self.rows]
        clocks = [n for n in numbers.columns if series.orders_the_label(rows[n], y)]
        for name in series.sort_keys(rows, np.zeros_like(y)):
            is_steady = series.is_regular(rows[name]) and series.persists(y)
            if name in self.features and (is_steady or self._serial_test(self.rows).in_order()):
                clocks.append(name)
        self.found.not_features += [n for n in dict.fromkeys(clocks) if n in self.features]
        counters = [name for name in numbers.columns if name not in self.features]
        if self.index["position"].isna().all():
            for name in (*clocks, *counters):
                order = self.rows[np.argsort(rows[name].to_numpy(), kind="stable")]
                restarts = series.takes_of(numbers[name].iloc[own]) is not None
                if name in clocks or self._serial_test(self.rows if restarts else order).in_order():
                    self.found.clock = name
                    places = numbers[name].rank(method="dense") - 1
                    self.index["position"] = places.fillna(places[own].ffill().bfill())
                    break
        takes = series.takes_of(self.index["position"][own]) if self.found.clock else None
        if takes is not None and groups_by_class(takes, self.y[own]).max() > 1:
            self._part_into_takes(own, takes)

    def _part_into_takes(self, own: Ints, takes: Ints) -> None:
        known = self.index.iloc[own].groupby(["unit", "recording"], dropna=False).ngroup()
        if known.nunique() > takes[-1]:
            return  # each machine or recording has its own clock
        self.found.takes = int(takes[-1]) + 1
        if not self.spec.get("order") and self.index["recording"].isna().all():
            self.index["recording"] = pd.Series(takes + 1, own).astype("str")
            self.index["position"] = pd.Series(own, own)

    def find_series_of_rows(self) -> None:
        own = np.flatnonzero(~self.index["is_test"])
        is_timed = self.index["position"].notna().any()
        places = self.index["position"].to_numpy(float) if is_timed else np.arange(len(self.y))
        own = own[np.argsort(places[own], kind="stable")]
        distinct = own[np.isin(own, self.rows)]
        groups = self._groups()
        if groups is not None and self._are_consecutive(groups[own]):
            lasts = np.flatnonzero(np.diff(groups[distinct]))[: series.MOST_ROWS // 2]
            test = self._serial_test(distinct, also=np.r_[lasts, lasts + 1])
            self.found.is_series = test.across(groups[distinct])
            if self.found.is_series or (is_timed and self.index["unit"].isna().all()):
                episodes = series.episodes_of(self.y[own], np.zeros_like(own), groups[own])
                self._set_episodes(own, places, episodes)
                return
        test = self._serial_test(distinct)
        if groups is None:
            is_series = self._find_streams(distinct, test) or test.in_order()
            groups = self._groups()
        else:
            is_series = test.within(groups[distinct])
        if not is_series:
            return
        self.found.is_series = True
        streams = np.zeros_like(self.y) if groups is None else groups
        own = own[np.argsort(streams[own], kind="stable")]
        episodes = series.episodes_of(self.y[own], streams[own])
        # Whole groups are held out where a class has several.
        episodes[(groups_by_class(streams[own], self.y[own]) > 1)[self.y[own]]] = -1
        self._set_episodes(own, places, episodes)

    def _find_streams(self, rows: Ints, test: series.SerialTest) -> bool:
        """Whether a column parts the rows into series. If each has its own, they are machines."""
        counts = self.table[self.open].iloc[rows[: series.MOST_ROWS]].nunique()
        most = min(len(rows), series.MOST_ROWS) / FEWEST_ROWS_OF_A_STREAM
        found = False
        for name in counts.index[(counts > 1) & (counts <= most)][:MOST_STREAM_COLUMNS]:
            streams = codes_of(self.table[name])
            largest = np.bincount(streams[rows] + 1).max() / len(rows)
            if largest > LARGEST_STREAM or series.persists(streams[rows]):
                continue
            is_series, are_machines = test.takes_turns(streams[rows])
            found |= is_series
            if are_machines:
                self.found.candidates[name], self.found.chosen = streams, [name]
                self.found.not_features += [name] * (name in self.features and self._is_an_id(name))
                self.index["unit"] = self._named(streams, name)
                break
        return found

    def find_series_of_recordings(self) -> None:
        """Recordings that follow each other, as those of one bearing's life do."""
        if self.index["unit"].nunique() > 1:
            return
        rows = self.table.add_suffix(" as stated").join(self.sensors).iloc[self.rows]
        if series.SerialTest(rows, list(self.sensors.columns), self.y[self.rows]).in_order():
            self.found.is_series = True
            own = np.flatnonzero(~self.index["is_test"])
            recordings = pd.factorize(self.index["recording"])[0][own]
            episodes = series.episodes_of(self.y[own], np.zeros_like(own), recordings)
            self.index["episode"] = pd.Series(own, own).groupby(episodes).transform("min")

    def _groups(self) -> Ints | None:
        for role in ("unit", "recording"):
            if self.index[role].iloc[self.rows].nunique() > 1:
                return pd.factorize(self.index[role])[0]
        return None

    @staticmethod
    def _are_consecutive(groups: Ints) -> bool:
        return bool(series.stretches_of(groups)[-1] + 1 == len(np.unique(groups)))

    def _serial_test(self, rows: Ints, also: Ints | None = None) -> series.SerialTest:
        apart = [*self.found.not_features, *self.found.candidates]
        used = self.features.drop(columns=apart, errors="ignore").iloc[rows]
        sensors = list(used.select_dtypes("number").columns)
        return series.SerialTest(used, sensors, self.y[rows], also)

    def _set_episodes(self, rows: Ints, places: Any, episodes: Ints) -> None:
        if self.index["position"].isna().all():
            self.index["position"] = pd.Series(places[rows], rows)
        starts = pd.Series(places[rows], rows).groupby(episodes).transform("min")
        self.index["episode"] = starts[episodes >= 0]


def _kept_columns(index: pd.DataFrame, spellings: list[str], is_table: bool) -> pd.DataFrame:
    """The columns that are stored and not trained on, as numbers where they are."""
    spelled = {name.casefold(): name for name in spellings}
    columns: dict[str, pd.Series[Any]] = {}
    for stored in index.columns[index.columns.str.startswith(KEPT)]:
        name = stored.removeprefix(KEPT)
        if is_table or name not in ("rate", *ORDERS):
            codes, values = pd.factorize(index[stored].replace("", None))
            numbers = pd.to_numeric(pd.Series(values), errors="coerce")
            is_numeric = len(values) and numbers.notna().all() and numbers.is_unique
            column = numbers.reindex(codes).set_axis(index.index) if is_numeric else index[stored]
            columns[spelled.get(name, name)] = column
    is_its_own = not any(index["unit"].equals(index[c]) for c in index.filter(like=KEPT))
    if not is_table and is_its_own and index["unit"].notna().any():
        columns["unit"] = index["unit"]
    return pd.DataFrame(columns, index.index)
