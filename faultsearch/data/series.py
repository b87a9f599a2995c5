"""Tells from the values whether rows are a series in time, and which column is its clock."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faultsearch.data.group_split import Ints

# A serial correlation with the z-score that it needs: of the sensors' mean, and of any one sensor.
OF_ALL, OF_ONE = [(0.2, 3.5), (0.1, 5)], [(0.5, 4.5), (0.2, 7)]
STRONG_OF_ALL, STRONG_OF_ONE, OWN_DRIFT = [(0.3, 6)], [(0.8, 10)], 0.5
# A setting has few values, and a test plan has few settings.
FEW_VALUES, MOST_SETTINGS = 12, 3
FEWEST_ROWS_OF_A_CELL, BACKFITTING_ROUNDS = 5, 3
MOST_SENSORS, MOST_ROWS, ROWS_IN_A_PIECE = 64, 20_000, 500
LONG_STRETCH = 8
# The gaps between sorted measurements vary as much as their mean, or more. A clock's vary less.
REGULAR = 0.7
LARGEST_SHARE_OF_AN_EPISODE = 2 / 3


def stretches_of(*columns: Any) -> Ints:
    """Numbers the runs of consecutive rows that are equal in all of the columns."""
    changes = np.any([np.diff(column) != 0 for column in columns], axis=0)
    return np.r_[0, np.cumsum(changes)]


def persists(codes: Ints) -> bool:
    """Whether a code changes from row to row less than half as often as it would if shuffled."""
    shares = np.bincount(codes - codes.min()) / len(codes)
    return bool(np.mean(np.diff(codes) != 0) < (1 - shares @ shares) / 2)


class SerialTest:
    """Tests for serial correlation beyond what the class, the settings and any sorting explain.

    Of a long table it takes pieces, and the rows `also`.
    """

    def __init__(
        self, rows: pd.DataFrame, sensors: list[str], y: Ints, also: Ints | None = None
    ) -> None:
        kept = np.arange(len(y))
        kept = kept[kept // ROWS_IN_A_PIECE % -(-len(y) // MOST_ROWS) == 0]
        self._kept = kept = kept if also is None else np.union1d(kept, also)
        self._pieces, self._y = stretches_of(kept - np.arange(len(kept))), y[kept]
        rows, y = rows.iloc[kept].reset_index(drop=True), y[kept]
        sensors = sensors[:: -(-len(sensors) // MOST_SENSORS) or 1]
        numbers = list(rows.select_dtypes("number").columns)
        texts = list(rows.columns.drop(numbers))
        numbers = list(dict.fromkeys([*sensors, *numbers[:MOST_SENSORS], *numbers[-MOST_SENSORS:]]))
        settings = dict(_settings(rows[texts + numbers], y))
        if _change_apart(list(settings.values())):  # they are slow signals, and no test plan
            rows, sensors = rows.assign(**settings), list(dict.fromkeys([*sensors, *settings]))
            settings = {}
        cells = rows.groupby([y, *settings.values()]).ngroup().to_numpy().astype(np.intp)
        # Where those would be too small, the settings' effects are taken to add up.
        self._cells = y if len(y) < FEWEST_ROWS_OF_A_CELL * cells.max() else cells
        self._factors = list(settings.values()) if self._cells is y else []
        keys = sort_keys(rows[[name for name in numbers if name not in settings]], self._cells)
        self.sorted_by = keys
        sensors = [name for name in sensors if name not in (*settings, *keys)]
        self._ranks = rows[sensors].rank(pct=True)

    def in_order(self) -> bool:
        return _are_alike(_correlations(self._residuals(), np.diff(self._pieces) == 0))

    def across(self, groups: Ints) -> bool:
        """Whether neighbouring rows are correlated where the group changes between them."""
        return _are_alike(self._at_changes(self._residuals(), groups[self._kept]))

    def within(self, streams: Ints) -> bool:
        """Whether each row is correlated with the previous one of its own stream."""
        own = streams[self._kept]
        return _are_alike(self._in_streams(self._residuals(own), own))

    def takes_turns(self, streams: Ints) -> tuple[bool, bool]:
        """Whether streams that alternate are each a series, and whether each has its own."""
        residuals = self._residuals(own := streams[self._kept])
        within, across = self._in_streams(residuals, own), self._at_changes(residuals, own)
        is_series = _are_alike(within, strongly=True)
        return is_series, is_series and bool((within["r"] - across["r"] >= OWN_DRIFT).any())

    def _at_changes(self, residuals: pd.DataFrame, groups: Ints) -> pd.DataFrame:
        return _correlations(residuals, (np.diff(groups) != 0) & (np.diff(self._pieces) == 0))

    def _in_streams(self, residuals: pd.DataFrame, streams: Ints) -> pd.DataFrame:
        order = np.argsort(streams, kind="stable")
        pairs = np.diff(stretches_of(streams[order], self._pieces[order])) == 0
        return _correlations(residuals.iloc[order], pairs)

    def _residuals(self, streams: Ints | None = None) -> pd.DataFrame:
        """The ranks less each factor's means, and less a trend if the rows are sorted."""
        ranks, factors = self._ranks, self._factors
        if streams is not None:
            ranks = ranks.loc[:, ranks.groupby(streams).std().max() > 0]
            factors = [*factors, (streams + 1) * (self._y.max() + 1) + self._y]
        for _ in range(BACKFITTING_ROUNDS if factors else 1):
            for groups in (*factors, self._cells):
                ranks = ranks - ranks.groupby(groups).transform("mean")
            ranks = _without_trends(ranks, self._cells) if self.sorted_by else ranks
        return ranks


def _without_trends(ranks: pd.DataFrame, cells: Ints) -> pd.DataFrame:
    values = ranks.to_numpy(float, copy=True)
    for own in ranks.groupby(cells).indices.values():
        basis = np.vander(np.linspace(-1, 1, len(own)), min(4, 1 + len(own) // 5))
        values[own] -= basis @ np.linalg.lstsq(basis, np.nan_to_num(values[own]))[0]
    return pd.DataFrame(values)


def _settings(rows: pd.DataFrame, y: Ints) -> Iterator[tuple[str, Ints]]:
    """The columns that are held at one value for a while, as a load is in a test plan."""
    for name in rows.columns:
        codes, values = pd.factorize(rows[name], use_na_sentinel=False)
        if len(values) * FEWEST_ROWS_OF_A_CELL <= len(y) and persists(codes):
            is_swept = stretches_of(codes)[-1] < len(values) * (y.max() + 1)
            if is_swept or len(values) <= FEW_VALUES:
                yield name, codes


def _change_apart(columns: list[Ints]) -> bool:
    """Whether the columns change independently, as slow signals do and a test plan's do not.

    In a test plan, the innermost setting changes about as often as any of them does.
    """
    if len(columns) <= MOST_SETTINGS:
        return False
    return bool(stretches_of(*columns)[-1] > 2 * max(stretches_of(each)[-1] for each in columns))


def sort_keys(numbers: pd.DataFrame, cells: Ints) -> list[str]:
    """The columns that only rise, or only fall, within each cell."""
    steps = numbers.groupby(cells).diff()
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    is_sorted = (np.minimum(rises, falls) <= 0.01 * (rises + falls)) & (rises + falls >= 10)
    return list(numbers.columns[is_sorted])


def _correlations(residuals: pd.DataFrame, has_next: NDArray[np.bool_]) -> pd.DataFrame:
    """Each sensor's `r` between the marked rows and the next, by von Neumann's ratio, and `z`."""
    residuals = residuals.loc[:, residuals.var() > 1e-12]
    steps, squares = residuals.diff().iloc[1:][has_next], residuals**2
    r = 1 - (steps**2).mean() / (2 * residuals.var())
    # A few rows may carry all of a column's variance. This is Kish's effective sample size.
    pairs = np.minimum(steps.count(), 2 * squares.sum() ** 2 / (squares**2).sum())
    return pd.DataFrame({"r": r, "z": r * np.sqrt(pairs)}, dtype=float).dropna()


def _are_alike(found: pd.DataFrame, strongly: bool = False) -> bool:
    of_all, of_one = (STRONG_OF_ALL, STRONG_OF_ONE) if strongly else (OF_ALL, OF_ONE)
    together = (found["r"].mean() >= r and found["z"].mean() >= z for r, z in of_all)
    alone = (((found["r"] >= r) & (found["z"] >= z)).any() for r, z in of_one)
    return any(together) or any(alone)


def is_regular(column: "pd.Series[float]") -> bool:
    """Whether a column moves in steps of much the same size, a few pauses aside."""
    steps = np.abs(np.diff(column.dropna()))
    steps = steps[steps <= np.quantile(steps, 0.99)]
    return bool(steps.mean() > 0 and steps.std() < REGULAR * steps.mean())


def orders_the_label(column: "pd.Series[float]", y: Ints) -> bool:
    """Whether sorting by a column gives long runs of each class, more than thresholds would."""
    step = -(-len(y) // MOST_ROWS)
    values, y = column.to_numpy()[::step], y[::step]
    if len(y) < 7 * LONG_STRETCH or np.isnan(values).mean() > 0.1:
        return False
    if 2 * len(pd.unique(values)) < len(y):
        return False
    y = y[np.argsort(values)]
    stretches = stretches_of(y)
    is_long = np.bincount(stretches)[stretches] >= LONG_STRETCH
    sizes = np.bincount(y)
    if np.mean(np.bincount(y, is_long)[sizes > 0] / sizes[sizes > 0]) < 0.8:
        return False
    return bool(stretches_of(y[is_long])[-1] + 1 >= 2 * len(sizes) + 3)


def takes_of(clock: Any) -> Ints | None:
    """Numbers the recordings that a clock marks by starting again. None if it never does."""
    times = pd.Series(clock, dtype=float).ffill().bfill().to_numpy()
    steps = np.diff(times)
    if (steps < 0).sum() > (steps > 0).sum():
        times, steps = -times, -steps
    if not 0 < 4 * (steps < 0).sum() <= (steps > 0).sum():
        return None
    # A row that is logged a little late is no new start.
    starts, begun, usual = np.zeros(len(times), np.intp), times[0], np.median(steps[steps > 0])
    for last in np.flatnonzero(steps < 0):
        if -steps[last] >= max(3 * usual, (times[last] - begun) / 2):
            starts[last + 1], begun = 1, times[last + 1]
    # Files that were joined in the wrong order go back in time too, but cover no time twice.
    takes = np.cumsum(starts)
    turns = stretches_of(takes[np.argsort(times, kind="stable")])[-1]
    return takes if turns > max(3 * takes[-1], len(takes) / 20) else None


def episodes_of(y: Ints, streams: Ints, groups: Ints | None = None) -> Ints:
    """Numbers the stretches of one class, which never part a group. Each stream is together.

    Holding out a stretch that is most of its class would leave too little. Such a class gets its
    groups, or else -1.
    """
    breaks = np.diff(stretches_of(y, streams)) > 0
    if groups is not None:
        breaks &= np.diff(groups) != 0
    episodes = np.r_[0, np.cumsum(breaks)]
    largest = pd.Series(y).groupby([y, episodes]).size().groupby(level=0).max()
    too_long = largest.index[largest > LARGEST_SHARE_OF_AN_EPISODE * np.bincount(y)[largest.index]]
    if groups is None:
        return np.where(np.isin(y, too_long), -1, episodes)
    is_parted = np.isin(episodes, episodes[np.isin(y, too_long)])
    return stretches_of(episodes, np.where(is_parted, groups, -1))
