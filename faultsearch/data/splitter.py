"""Splits a dataset at the strictest level that each of its classes allows."""

from collections import defaultdict
from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faultsearch.data.cleaning import cleaned
from faultsearch.data.dataset import KEPT, Dataset
from faultsearch.data.duplicates import twins_of, with_copies_joined
from faultsearch.data.group_split import Ints, stratified_group_split
from faultsearch.data.grouping import AuditedRows, Grouping
from faultsearch.data.ordering import order_recordings, order_rows
from faultsearch.data.splits import Fold, Split, groups_in
from faultsearch.data.unit_choice import choose_units
from faultsearch.errors import InputError, listing, suggest
from faultsearch.specs.split import SplitSpec

FEW_GROUPS, FEW_ROWS = 10, 10_000
FOLDS_FOR_FEW_GROUPS = 3
LEAST_PART_OF_A_SHARE = 0.1


class Level(StrEnum):
    """What held-out rows do not share with training rows, from the strictest down."""

    UNIT = "unit"
    RECORDING = "recording"
    BLOCK = "block"
    EPISODE = "episode"
    ROW = "row"


# Where there are episodes, they hold whole units and recordings.
COARSEST_FIRST = (Level.EPISODE, Level.UNIT, Level.RECORDING, Level.BLOCK, Level.ROW)
IN_ORDER = (Level.EPISODE, Level.BLOCK)


class Splitter:
    """Splits the rows of `index`, which has the columns label, unit, recording and position.

    It may have `episode` too. Episodes are held out whole, and the latest first.

    `twins` is equal for rows with equal features. `window` is how many samples a row spans.
    """

    def __init__(
        self,
        index: pd.DataFrame,
        twins: Ints,
        window: int = 1,
        features: pd.DataFrame | None = None,
        grouping: Grouping | None = None,
    ) -> None:
        self.index, self.features = index, features
        self.grouping = grouping or Grouping(index)
        self.window = window
        self.labels, self.classes = pd.factorize(index["label"], sort=True)
        self.positions = index["position"].fillna(-1).to_numpy(np.int64)
        # For each level, every row's group. It is -1 where the data does not say.
        groups = groups_in(index)
        self.groups = {
            Level.UNIT: pd.factorize(groups["unit"].str.casefold())[0],
            Level.RECORDING: pd.factorize(index["recording"])[0],
            Level.BLOCK: self.positions,
            Level.EPISODE: groups["episode"].fillna(-1).to_numpy(np.int64),
            Level.ROW: twins,
        }

    @classmethod
    def of(cls, dataset: Dataset) -> "Splitter":
        features = dataset.features()
        twins = twins_of(features)
        grouping = Grouping(dataset.index())
        # The simulated rig and tables by class state their groups and their order.
        if dataset.manifest.recipe.keys() & {"table", "recordings"}:
            data = AuditedRows(dataset, grouping.index, features, twins)
            choose_units(data, grouping)
            (order_rows if data.is_table else order_recordings)(data, grouping)
        if windows := dataset.manifest.windows:
            index = with_copies_joined(grouping.index, twins)
            return cls(index, twins, windows.samples, features, grouping)
        if grouping.not_features:
            features = features.drop(columns=grouping.not_features)
            twins = twins_of(features) if len(features.columns) else twins
        return cls(grouping.index, twins, 1, features, grouping)

    def split(self, spec: SplitSpec, at_random: bool = False, thorough: bool = False) -> Split:
        """Splits the rows into a test set and validation folds.

        `at_random` ignores groups and cleans test rows too, as papers do. `thorough` validates on
        every row of a small dataset, however many groups it has.
        """
        rng = np.random.default_rng(spec.seed)
        everything = np.arange(len(self.labels))
        if at_random:
            everything = self._cleaned(everything, spec)

        def cut(rows: Ints, shares: list[float]) -> list[Ints]:
            parts = self._assign_parts(rows, np.array(shares), at_random, rng)
            return [rows[parts == part] for part in range(len(shares))]

        def apart(rows: Ints, held_out: Ints) -> Ints:
            rows = np.setdiff1d(rows, held_out)
            if at_random:
                return rows
            return self._without_twins(rows[~self._overlap(rows, held_out)], held_out)

        def trained(rows: Ints) -> Ints:
            return rows if at_random else self._cleaned(rows, spec)

        if len(test := np.flatnonzero(self.index.get("is_test", []))):
            if spec.hold_out:
                raise InputError("The data comes with a test set, so there is none to hold out.")
        elif spec.hold_out:
            test = self._matching(spec.hold_out)
        else:
            # Overlap is for training. Split at random, test windows would overlap each other.
            end_to_end = at_random & (self.window > 1)
            offered = everything[self._are_end_to_end()[everything]] if end_to_end else everything
            test = cut(offered, [1 - spec.test, spec.test])[1]
        rest = apart(everything, test)
        self._require_every_class(rest)
        if thorough and len(rest) <= FEW_ROWS:
            count = spec.folds or FOLDS_FOR_FEW_GROUPS
        else:
            count = spec.folds or (1 if at_random else self._usual_folds(rest))
        if count == 1:
            held = cut(rest, [1 - spec.validation, spec.validation])[1:]
        else:
            held = cut(rest, [1 / count] * count)
        folds = [Fold(trained(apart(rest, rows)), rows) for rows in held if len(rows)]
        whole = [f for f in folds if len(np.unique(self.labels[f.train])) == len(self.classes)]
        if folds and not whole:
            self._require_every_class(folds[0].train)
        folds = whole
        if not len(test) or not folds:
            raise InputError("There are too few rows to set any aside for validation and testing.")
        return Split(len(self.labels), test, folds, groups_in(self.index))

    def test_levels(self, split: Split) -> dict[str, Level]:
        """For each tested class, the strictest level that the split has in fact achieved."""
        seen = split.seen

        def holds(level: Level, label: int, tested: Ints) -> bool:
            groups, own = self.groups[level], seen[self.labels[seen] == label]
            # A row whose group is not known may be of any.
            if min(groups[tested].min(), groups[own if level in IN_ORDER else seen].min()) < 0:
                return False
            if level == Level.BLOCK:
                # A clock that starts again says nothing of which rows are the later ones.
                return not self.grouping.takes and bool(groups[tested].min() > groups[own].max())
            return level == Level.ROW or not np.isin(groups[tested], groups[seen]).any()

        levels = {}
        for label in np.unique(self.labels[split.test]):
            tested = split.test[self.labels[split.test] == label]
            levels[self.classes[label]] = next(each for each in Level if holds(each, label, tested))
        return levels

    def describe(self, levels: dict[str, Level], unit_name: str) -> str:
        """Says what a score was measured on, as in "on unseen bearings"."""
        stated = self.groups[Level.UNIT] >= 0
        known = f" of known {unit_name}s" if stated.all() else ""
        in_recordings = (self.groups[Level.RECORDING] >= 0).all()
        phrases = {
            Level.UNIT: f"on unseen {unit_name}s",
            Level.RECORDING: f"on unseen recordings{known}",
            Level.BLOCK: "on later "
            + ("parts of known recordings" if in_recordings else f"rows{known}"),
            Level.EPISODE: f"on unseen stretches of rows{known}",
            Level.ROW: f"on unseen rows{known}",
        }
        classes = defaultdict(list)
        for name, level in levels.items():
            classes[level].append(name)
        usual, *others = sorted(classes, key=lambda level: -len(classes[level]))
        exceptions = "; ".join(
            f"{listing(classes[level], 5)}: {phrases[level]}" for level in others
        )
        said = phrases[usual] + (f" ({exceptions})" if others else "")
        if stated.any() and not stated.all():
            return f"{said}, at an unknown level, since not every row states its {unit_name}"
        return said

    def _cleaned(self, rows: Ints, spec: SplitSpec) -> Ints:
        if not spec.leave_out:
            return rows
        assert self.features is not None
        return cleaned(self.features, self.index, rows, spec.leave_out)

    def _are_end_to_end(self) -> NDArray[np.bool_]:
        """The windows that cover each recording without overlap."""
        hop = int(np.gcd.reduce(self.positions)) or self.window
        return self.positions % (hop * -(-self.window // hop)) == 0

    def _levels(self, rows: Ints) -> dict[int, tuple[Level, int]]:
        """For each class, the strictest level at which these rows form groups, and how many."""
        found = {}
        for label in np.unique(self.labels[rows]):
            own = rows[self.labels[rows] == label]
            for level in COARSEST_FIRST:
                count = len(np.unique(self.groups[level][own]))
                if count >= 2:
                    break
            found[int(label)] = (level, count)
        return found

    def _usual_folds(self, rows: Ints) -> int:
        levels = self._levels(rows).values()
        few = any(level not in (Level.BLOCK, Level.ROW) and n < FEW_GROUPS for level, n in levels)
        return FOLDS_FOR_FEW_GROUPS if few else 1

    def _assign_parts(
        self, rows: Ints, shares: NDArray[np.float64], at_random: bool, rng: np.random.Generator
    ) -> Ints:
        labels = self.labels[rows]
        if at_random:
            return stratified_group_split(labels, rows, shares, (), rng)
        levels = {label: level for label, (level, _) in self._levels(rows).items()}
        in_order = {label for label, level in levels.items() if level in IN_ORDER}
        groups, times = np.empty(len(rows), np.intp), self.positions[rows]
        for label, level in levels.items():
            # Classes share units, recordings and twins. Each is cut into its own blocks.
            family = len(Level) + label if level == Level.BLOCK else list(Level).index(level)
            own = labels == label
            groups[own] = (family << 40) + self.groups[level][rows[own]]
            if level == Level.EPISODE:
                times[own] = self.groups[level][rows[own]]
        parts = stratified_group_split(labels, groups, shares, in_order, rng)
        if self.window == 1 and in_order:
            timed = np.isin(labels, list(in_order))
            parts[timed] = _cut_at_one_time(labels[timed], times[timed], parts[timed], shares, rng)
        return parts

    def _without_twins(self, rows: Ints, held_out: Ints) -> Ints:
        """Drops duplicates of held-out rows, unless that would cost a table over half of a class.

        Duplicates are the rule in a table of a few discrete values.
        """
        twins = self.groups[Level.ROW]
        kept = rows[~np.isin(twins[rows], twins[held_out])]
        before, after = (
            np.bincount(self.labels[r], minlength=len(self.classes)) for r in (rows, kept)
        )
        return kept if self.window > 1 or (2 * after >= before).all() else rows

    def copies_in_training(self, split: Split) -> int:
        """How many test rows have an exact copy among those that were learned from."""
        twins = self.groups[Level.ROW]
        return int(np.isin(twins[split.test], twins[split.seen]).sum())

    def _overlap(self, rows: Ints, held_out: Ints) -> NDArray[np.bool_]:
        """Which of the rows share a sample with a held-out one."""
        if self.window == 1:
            return np.zeros(len(rows), bool)
        starts = (self.groups[Level.RECORDING] << 40) + self.positions
        held = np.sort(starts[held_out])
        before = np.searchsorted(held, starts[rows] - self.window, side="right")
        return np.searchsorted(held, starts[rows] + self.window) > before

    def _matching(self, wanted: dict[str, str]) -> Ints:
        filled = self.index.dropna(axis=1, how="all").columns
        offered = {
            c.removeprefix(KEPT): c
            for c in filled
            if c in ("unit", "recording") or c.startswith(KEPT)
        }
        matches = np.ones(len(self.index), bool)
        for name, value in wanted.items():
            if name.casefold() not in offered:
                raise InputError(f"Cannot hold out by '{name}'. {suggest(name, offered)}")
            column = self.index[offered[name.casefold()]]
            same_number = pd.to_numeric(column, errors="coerce") == pd.to_numeric(
                value, errors="coerce"
            )
            matches &= (column.str.casefold() == value.casefold()) | same_number
            if not matches.any():
                values = listing(column.dropna().unique())
                raise InputError(f"No row to hold out has {name} = {value}. It takes: {values}.")
        return np.flatnonzero(matches)

    def _require_every_class(self, rows: Ints) -> None:
        if len(absent := np.setdiff1d(range(len(self.classes)), self.labels[rows])):
            raise InputError(
                f"The split leaves nothing to train on for {listing(self.classes[absent])}. "
                "Each class needs rows outside the test set: give more, or hold out less."
            )


def _cut_at_one_time(
    labels: Ints, times: Ints, by_class: Ints, shares: NDArray[np.float64], rng: np.random.Generator
) -> Ints:
    """Cuts at the same times all classes that span the period. Others keep their own cuts."""
    together = stratified_group_split(np.zeros_like(labels), times, shares, {0}, rng)
    counts = pd.crosstab(labels, together, normalize="index").reindex(columns=range(len(shares)))
    spanning = counts.index[(counts >= LEAST_PART_OF_A_SHARE * shares).all(axis=1)]
    if len(spanning) < 2:
        return by_class
    return np.where(np.isin(labels, spanning), together, by_class)
