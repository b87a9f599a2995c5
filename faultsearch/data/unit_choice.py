"""Chooses the columns whose values the split keeps apart."""

import numpy as np

from faultsearch.data import names
from faultsearch.data.dataset import KEPT
from faultsearch.data.group_split import Ints
from faultsearch.data.grouping import AuditedRows, Grouping
from faultsearch.data.labels import healthy_class
from faultsearch.data.units import UnitEvidence, codes_of, groups_by_class, joined


def choose_units(data: AuditedRows, found: Grouping) -> None:
    """Finds the columns that could name units, and assigns units unless the user named them."""
    rows, classes = data.distinct, data.facts.classes
    healthy = healthy_class(classes, data.facts.recipe)
    place = None if healthy is None else classes.index(healthy)
    evidence = UnitEvidence(data.sensors.iloc[rows], data.y[rows], data.is_table, place)
    fixing = [name for name in data.open if evidence.names_units(name, data.table[name].iloc[rows])]
    named = [name for name in data.open if name not in fixing and _is_named_so(data, name)]
    found.fixing_the_label = fixing
    found.not_features += filter(data.is_an_id, fixing)
    found.candidates = {name: codes_of(data.table[name]) for name in (*fixing, *named)}
    found.recordings = [name for name in found.candidates if _names_recordings(data, name)]
    if data.stated.get("unit") or not found.candidates:
        return
    ranked = [
        name
        for group in (fixing, named)
        for name in evidence.strictest_first({n: found.candidates[n][rows] for n in group})
    ]
    first, *others = sorted(ranked, key=lambda n: (n not in fixing, n in found.recordings))
    groups, found.chosen = found.candidates[first], [first]
    for name in others:
        together = joined(groups, found.candidates[name])
        before, after = (groups_by_class(each[rows], data.y[rows]) for each in (groups, together))
        if (after >= np.minimum(before, 2)).all():
            groups = together
            found.chosen.append(name)
    _assign(data, found, groups)


def _assign(data: AuditedRows, found: Grouping, groups: Ints) -> None:
    index = found.index
    if not data.is_table and "unit" in data.kept:
        index[KEPT + "unit"] = data.kept["unit"].astype("str")  # to hold out by
    if set(found.chosen) - set(found.recordings):
        index["unit"] = data.named(groups, found.chosen[0])
    elif not data.stated.get("recording"):
        index["recording"] = data.named(groups, found.chosen[0])
    # A class that is left with one unit can still be split by the finest of the columns.
    finest = max(found.chosen, key=lambda name: found.candidates[name].max())
    is_finer = len(np.unique(found.candidates[finest])) > len(np.unique(groups))
    if is_finer and index["recording"].isna().all():
        index["recording"] = data.named(found.candidates[finest], finest)


def _is_named_so(data: AuditedRows, name: str) -> bool:
    if name not in data.kept or names.are_measures(data.kept[name]):
        return False
    count = data.kept[name].iloc[data.distinct].nunique()
    if not data.is_table:
        return count > 1 and names.names_a_whole(name)
    return 1 < count <= len(data.own) / 2 and bool(names.UNIT.fullmatch(names.words_of(name)))


def _names_recordings(data: AuditedRows, name: str) -> bool:
    is_stated = names.is_same(name, data.stated.get("recording", ""))
    return data.is_table and (is_stated or bool(names.RECORDING.fullmatch(names.words_of(name))))
