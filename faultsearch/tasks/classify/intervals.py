"""How far a test score could move with other test data.

Windows of one bearing succeed and fail together, so it is bearings that are resampled.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from faultsearch.arrays import Array
from faultsearch.errors import FaultsearchError
from faultsearch.results.snapshot import SEARCH
from faultsearch.results.statistics import percentile_interval
from faultsearch.serving.metrics import Counts
from faultsearch.tasks.classify.snapshot import ClassifySnapshot, Trained

RESAMPLES = 2000
FEWEST_GROUPS, MOST_GROUPS = 5, 500
METRICS = ("accuracy", "macro_f1")
NUMBERS = ["value", "low", "high", "gain", "gain_low", "gain_high"]


class Groups(NamedTuple):
    """What is resampled, in the plural, and the group of each test row."""

    name: str
    codes: Array

    @property
    def size(self) -> int:
        return int(self.codes.max()) + 1


def intervals(snapshot: ClassifySnapshot, winners: Sequence[Trained] | None = None) -> pd.DataFrame:
    """95% intervals of each winner's scores, and of its gain over the baseline on the same rows."""
    rows: list[dict[str, Any]] = []
    if winners := snapshot.winners if winners is None else winners:
        resampler = _Resampler(snapshot)
        rows = [row for winner in winners for row in resampler.rows(winner)]
    table = pd.DataFrame(rows, columns=[*SEARCH, "metric", *NUMBERS, "resampled", "groups", "note"])
    return snapshot.with_level(table.astype(dict.fromkeys(NUMBERS, float) | {"note": "str"}))


def groups_of(about: pd.DataFrame, level: str, unit_name: str) -> Groups:
    """What the split holds apart, or something larger if the test set has enough of that."""
    groups = _groups_or_blocks(about, level, unit_name)
    if "episode" not in about or (episodes := pd.factorize(about["episode"])[0]).max() < 0:
        return groups
    codes = np.where(episodes < 0, len(about) + groups.codes, episodes)
    return Groups("stretches of the series", pd.factorize(codes)[0])


def _groups_or_blocks(about: pd.DataFrame, level: str, unit_name: str) -> Groups:
    for column, name in (("unit", unit_name), ("recording", "recording")):
        if column in about and about[column].notna().all():
            groups = Groups(f"{name}s", pd.factorize(about[column])[0])
            # With one for each class, resampling them would resample the classes.
            enough = groups.size >= FEWEST_GROUPS and groups.size > about["label"].nunique()
            if enough or level in (column, "unit"):
                return groups
    if level == "row" or about["position"].isna().any():
        return Groups("rows", np.arange(len(about)))
    recording = pd.factorize(about["recording"], use_na_sentinel=False)[0]
    place = about["position"].groupby(recording).rank(method="first").to_numpy(int) - 1
    length = np.bincount(recording)[recording]
    block = place * np.maximum(1, np.rint(length / np.sqrt(len(about)))) // length
    return Groups("blocks of rows", pd.factorize(recording * len(about) + block)[0])


class _Resampler:
    """Every winner meets the same resamples, so differences between them are paired."""

    def __init__(self, snapshot: ClassifySnapshot) -> None:
        self._snapshot, facts = snapshot, snapshot.manifest
        about = _test_rows(snapshot)
        level = Counter(facts.split.levels.values()).most_common(1)[0][0]
        self._groups = groups_of(about, level, facts.dataset.recipe.get("unit_name", "unit"))
        self._classes = pd.Index(facts.dataset.classes)
        self._labels = self._numbers(about["label"])
        # Many groups are joined at random into fewer, which leaves the variance as it is.
        rng, self._count = np.random.default_rng(0), min(self._groups.size, MOST_GROUPS)
        self._codes = (rng.permutation(self._groups.size) % self._count)[self._groups.codes]
        draws = rng.integers(self._count, size=(RESAMPLES, self._count))
        self._weights = _crossed(np.arange(RESAMPLES)[:, None], draws, RESAMPLES, self._count)
        self._support = self._resampled(self._labels, slice(None))
        self._baseline = snapshot.baseline and self._scores(snapshot.baseline)

    def rows(self, winner: Trained) -> list[dict[str, Any]]:
        (name, _), size, baseline = self._groups, self._groups.size, self._snapshot.baseline
        values, resampled = self._snapshot.counts[winner.search].averages(), self._scores(winner)
        rows = []
        for metric in METRICS:
            row = {"metric": metric, "value": values[metric], "resampled": name, "groups": size}
            if size < FEWEST_GROUPS:
                row["note"] = (
                    f"Too few test {name} for an interval: {size}. It takes {FEWEST_GROUPS}."
                )
            elif values["accuracy"] == 1:
                share = 1 - 0.05 ** (1 / size)  # the exact one-sided bound for no failure
                row["note"] = (
                    f"No test row was wrong, so resampling gives no interval. With {size} {name}, "
                    f"up to {100 * share:.2g}% of new ones could still have errors."
                )
            elif np.ptp(resampled[metric]) < 1e-9:
                row["note"] = f"All test {name} score alike, so resampling gives no interval."
            else:
                row["low"], row["high"] = percentile_interval(resampled[metric], size)
            if baseline and self._baseline and winner is not baseline:
                row["gain"] = (
                    values[metric] - self._snapshot.counts[baseline.search].averages()[metric]
                )
                gains = resampled[metric] - self._baseline[metric]
                if size >= FEWEST_GROUPS and np.ptp(gains) > 1e-9:
                    row["gain_low"], row["gain_high"] = percentile_interval(gains, size)
            rows.append(winner.search._asdict() | row)
        return rows

    def _scores(self, winner: Trained) -> dict[str, Array]:
        found = self._numbers(
            self._snapshot.read(winner.scored.predictions, ["predicted"]).iloc[:, 0]
        )
        hits = self._resampled(found, found == self._labels)
        return Counts(hits, self._support, self._resampled(found, slice(None))).averages()

    def _numbers(self, names: "pd.Series[str]") -> Array:
        codes, distinct = pd.factorize(names)
        return self._classes.get_indexer(distinct)[codes]

    def _resampled(self, classes: Array, rows: Array | slice) -> Array:
        """For each resample, how many of these rows it has of each class."""
        counts = _crossed(self._codes[rows], classes[rows], self._count, len(self._classes))
        return self._weights @ counts


def _crossed(rows: Array, columns: Array, height: int, width: int) -> Array:
    cells = np.bincount((rows * width + columns).ravel(), minlength=height * width)
    return cells.reshape(height, width).astype(float)


def _test_rows(snapshot: ClassifySnapshot) -> pd.DataFrame:
    columns = ["row", "unit", "recording", "position", "episode", "label"]
    about = snapshot.read(snapshot.winners[0].scored.predictions, columns)
    if "unit" not in about and snapshot.manifest.split.test_units:
        with suppress(FaultsearchError):  # earlier runs have their units only in the dataset
            index = snapshot.manifest.open_dataset(snapshot.folder).index()
            about["unit"] = index["unit"].to_numpy()[about["row"]]
    return about
