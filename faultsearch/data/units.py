"""Tells from a column's values whether it names machines, and joins several such columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faultsearch.data import names
from faultsearch.data.group_split import Ints
from faultsearch.data.labels import HEALTHY
from faultsearch.data.readers.sheet import MISSING

# Of the intraclass correlation of the label. A few values must fix it better than many, and
# a part of it is enough where the sensors differ from value to value too.
ALL_OF_IT, NEARLY_ALL, MUCH, MOST, A_PART = 0.95, 0.85, 0.65, 0.6, 0.25
MANY_VALUES, SPARE_VALUES, LONGEST_HOLD = 8, 4, 8
# Whole numbers that are all multiples of this, or of more, were set by someone.
ROUND = 5
# In standard errors. A table has many columns of numbers, and so many chances.
SURE_OF_NAMES, SURE_OF_NUMBERS = 2, 4
LEAST_VARIANCE_RATIO, LEAST_ROUGHNESS = 3, 0.3
MOST_SENSORS, MOST_ROWS_COMPARED, SAME_SCORE = 64, 2000, 0.05


def codes_of(column: "pd.Series[Any]") -> Ints:
    """A number for each value, in their order, and -1 for an empty cell."""
    if not pd.api.types.is_numeric_dtype(column):
        column = column.str.casefold().replace("", None)
    return pd.factorize(column, sort=True)[0]


def label_correlation(codes: Ints, y: Ints) -> tuple[float, float]:
    """The intraclass correlation of the label within a column's values, and its z-score.

    It is 0 for a column that says nothing, however many values it has, and 1 if it fixes the label.
    """
    repeats = (codes >= 0) & (np.bincount(codes + 1)[codes + 1] > 1)
    if 2 * repeats.sum() < len(y) or len(np.unique(y[repeats])) < 2:
        return 0, 0
    codes, y = codes[repeats], y[repeats]
    cells = pd.factorize(codes * (y.max() + 1) + y)[0]
    agreement = np.mean((np.bincount(cells)[cells] - 1) / (np.bincount(codes)[codes] - 1))
    sizes = np.bincount(y)
    chance = sizes @ (sizes - 1) / len(y) / (len(y) - 1)
    correlation = float((agreement - chance) / (1 - chance))
    freedom = min(len(y) - np.count_nonzero(np.bincount(codes)), len(y) - sizes.max())
    return correlation, correlation * float(np.sqrt(freedom))


@dataclass(frozen=True)
class UnitEvidence:
    """Statistical tests of whether a column names machines.

    `sensors` and `y` have a row for each distinct row of a table, or for each recording.
    """

    sensors: pd.DataFrame
    y: Ints
    is_table: bool
    healthy: int | None = None

    def names_units(self, name: str, column: "pd.Series[Any]") -> bool:
        is_numeric = pd.api.types.is_numeric_dtype(column)
        if is_numeric and column.nunique() > 0.75 * len(column):
            return False
        codes = codes_of(column)
        correlation, z = label_correlation(codes, self.y)
        is_a_reading = is_numeric and self.is_table
        if correlation < A_PART or z < (SURE_OF_NUMBERS if is_a_reading else SURE_OF_NAMES):
            return False
        if is_a_reading and is_measured(column, codes):
            return False
        counts = pd.crosstab(codes, self.y).drop(index=-1, errors="ignore")
        marked = (counts / counts.sum()).idxmax(axis=1).to_numpy().astype(np.intp)
        if self._is_a_code(name, column, codes, marked):
            return False
        is_many = len(counts) >= MANY_VALUES
        needs_offsets = not is_many and correlation < NEARLY_ALL
        if needs_offsets and (correlation < MUCH or not self._has_offsets(name, codes)):
            return False
        if not is_numeric:
            return correlation >= MOST or self._has_offsets(name, codes)
        values = np.unique(column.dropna())
        is_whole = (values % 1 == 0).all()
        if names.names_a_setting(name) or (is_whole and np.gcd.reduce(values.astype(int)) >= ROUND):
            return self._has_rough_offsets(name, codes)
        if correlation >= MOST and not _follows_the_order(counts, marked, correlation):
            return bool(is_whole) or self._has_offsets(name, codes)
        # The label follows the size of a sensor's value or of a load, and of serial numbers too.
        if correlation >= MUCH and is_whole:
            sizes = counts.sum(axis=1)
            is_planned = sizes.var() < sizes.mean() / 10 and np.median(np.diff(values)) == 1
            if is_planned or names.UNIT.fullmatch(names.words_of(name)):
                return True
            if not is_many and correlation >= ALL_OF_IT:
                return self._has_offsets(name, codes)
        return self._has_rough_offsets(name, codes)

    def _is_a_code(self, name: str, column: "pd.Series[Any]", codes: Ints, marked: Ints) -> bool:
        """Whether the values are fault codes and not machines. `marked` has each one's class."""
        sizes = np.bincount(self.y)
        values = np.bincount(marked, minlength=len(sizes))
        if np.mean(values > 1) < 0.5 and len(marked) < len(sizes) + SPARE_VALUES:
            return True
        usual = sizes.argmax() if self.healthy is None else self.healthy
        if not self.is_table or values[usual] > 1:
            return False
        # The healthy rows have one value: that of their one machine, or one that says "none".
        text = str(column[self.y == usual].mode(dropna=False).iloc[0]).casefold()
        is_none = text in (*MISSING, "0", "0.0") or HEALTHY.fullmatch(names.words_of(text))
        return bool(is_none) or not self._has_offsets(name, codes)

    @cached_property
    def _ranks(self) -> pd.DataFrame:
        step = -(-self.sensors.shape[1] // MOST_SENSORS) or 1
        return self.sensors.iloc[:, ::step].rank(pct=True).fillna(0.5)

    def _cells(self, name: str, codes: Ints) -> tuple[pd.DataFrame, Any, Any]:
        """The sensors' means for each class and value, their rows, and the variance within."""
        groups = self._ranks.drop(columns=name, errors="ignore").groupby([self.y, codes])
        sizes = groups.size()
        within = groups.var().mul(sizes - 1, axis=0).sum() / (sizes - 1).sum()
        varying = within.index[within > 1e-12]
        return groups.mean()[varying], sizes, within[varying]

    def _has_offsets(self, name: str, codes: Ints) -> bool:
        """Whether a sensor differs between the values of one class, by an analysis of variance."""
        means, sizes, within = self._cells(name, codes)
        sums = means.mul(sizes, axis=0).groupby(level=0).transform("sum")
        centres = sums.div(sizes.groupby(level=0).transform("sum"), axis=0)
        freedom = len(means) - len(np.unique(self.y))
        between = ((means - centres) ** 2).mul(sizes, axis=0).sum() / max(freedom, 1)
        return bool((between / within > _least_ratio(freedom)).any())

    def _has_rough_offsets(self, name: str, codes: Ints) -> bool:
        """Whether a sensor jumps from each value to the next, and does not follow their size."""
        means, sizes, within = self._cells(name, codes)
        means, sizes = means[sizes >= 3], sizes[sizes >= 3]
        by_class, noise = means.groupby(level=0), (1 / sizes).groupby(level=0)
        bends = (means - (by_class.shift(1) + by_class.shift(-1)) / 2).dropna() ** 2
        expected = (1 / sizes + (noise.shift(1) + noise.shift(-1)) / 4).dropna()
        is_real = bends.div(expected, axis=0).mean() / within > _least_ratio(len(bends) / 2)
        spread = ((means - by_class.transform("mean")) ** 2).mean()
        return len(bends) >= 4 and bool(
            (is_real & (bends.mean() / 1.5 > LEAST_ROUGHNESS * spread)).any()
        )

    def strictest_first(self, groupings: Mapping[str, Ints]) -> list[str]:
        """Sorts groupings by their leave-one-group-out nearest-neighbour score, lowest first.

        Among those with about the lowest score, the finest comes first.
        """
        if len(groupings) < 2:
            return list(groupings)
        rows = np.random.default_rng(0).permutation(len(self.y))[:MOST_ROWS_COMPARED]
        x = self._ranks.drop(columns=list(groupings), errors="ignore").to_numpy()[rows]
        distances = np.vecdot(x, x) - 2 * x @ x.T
        scores = {
            name: _nearest_neighbour_score(distances, codes[rows], self.y[rows])
            for name, codes in groupings.items()
        }
        enough = min(scores.values()) + SAME_SCORE
        return sorted(scores, key=lambda n: (max(scores[n], enough), -groupings[n].max()))


def is_measured(column: "pd.Series[float]", codes: Ints) -> bool:
    """Whether numbers repeat as an instrument's do, and not as the names of things."""
    steps, sizes = np.diff(codes[codes >= 0]), np.bincount(codes[codes >= 0])
    moves = steps[steps != 0]
    # It wanders up and down, by far less than it would between any two rows.
    anywhere = np.abs(np.diff(np.random.default_rng(0).permutation(codes[codes >= 0]))).mean()
    comes_back = len(moves) > 1.5 * len(sizes) and 0.25 < np.mean(moves > 0) < 0.75
    if comes_back and np.abs(steps).mean() < anywhere / 4 and np.abs(moves).mean() < anywhere / 2:
        return True
    if not (column.dropna() % 1).any():
        return False
    # A slow instrument's last value fills the few rows until its next; or the counts are lopsided.
    held = len(steps) - len(moves)
    is_held = 2 * held > len(steps) - len(sizes) and len(steps) < LONGEST_HOLD * len(moves)
    return bool(is_held or np.mean(sizes == 1) > 0.1 or sizes.max() > 20 * np.median(sizes))


def _least_ratio(freedom: float) -> float:
    """A ratio of variances that chance all but never gives, by the Wilson-Hilferty formula."""
    spread = 2 / (9 * max(freedom, 0.5))
    return float(max(LEAST_VARIANCE_RATIO, (1 - spread + 4 * np.sqrt(spread)) ** 3))


def _follows_the_order(counts: pd.DataFrame, marked: Ints, correlation: float) -> bool:
    """Whether the next larger value says about as much of the label as a row's own does."""
    if np.count_nonzero(np.diff(marked)) <= counts.shape[1]:
        return True
    table = counts.to_numpy()
    shares = table / table.sum(axis=1, keepdims=True)
    chance = np.sum((table.sum(axis=0) / table.sum()) ** 2)
    agreement = np.sum(table[:-1] * shares[1:]) / table[:-1].sum()
    return bool((agreement - chance) / (1 - chance) > 0.6 * correlation)


def _nearest_neighbour_score(distances: NDArray[np.float64], codes: Ints, y: Ints) -> float:
    nearest = np.where(codes[:, None] == codes, np.inf, distances).argmin(axis=1)
    return float(pd.Series(y[nearest] == y).groupby(y).mean().mean())


def joined(first: Ints, second: Ints) -> Ints:
    """The finest groups that keep those of both whole. A row that `first` lacks stays unknown."""
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    both, offset = (first >= 0) & (second >= 0), first.max() + 1
    size = offset + second.max() + 1
    links = coo_array((np.ones(both.sum()), (first[both], offset + second[both])), (size, size))
    return np.where(first >= 0, connected_components(links, directed=False)[1][first], -1)


def groups_by_class(codes: Ints, y: Ints) -> Ints:
    known = codes >= 0
    cells = pd.unique(codes[known].astype(np.intp) * (y.max() + 1) + y[known])
    return np.bincount(cells % (y.max() + 1), minlength=y.max() + 1)
