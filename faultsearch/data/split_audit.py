"""The audit's account of the columns that decided the split, checked against the split itself."""

import numpy as np

from faultsearch.data.dataset import NOT_TRAINED_ON, DatasetManifest, Finding, source_of
from faultsearch.data.group_split import Ints
from faultsearch.data.names import is_same
from faultsearch.data.splits import Split
from faultsearch.data.splitter import Level, Splitter
from faultsearch.errors import listing

FEW_STRETCHES, LARGE_TEST_SHARE = 5, 1 / 3


def split_findings(
    facts: DatasetManifest, splitter: Splitter, split: Split, trained: list[str]
) -> list[Finding]:
    """The dataset's own findings, with what the split has since made of each column."""
    grouping = splitter.grouping
    own = _unit_findings(facts, splitter, split, trained) + _order_findings(facts, splitter, split)
    named = [
        *grouping.candidates,
        *grouping.not_features,
        *filter(None, [facts.order and grouping.clock]),
    ]
    replaced = tuple(f"'{name}' ".casefold() for name in named)
    return [
        finding
        for finding in facts.findings
        if finding.action != NOT_TRAINED_ON or not finding.found.casefold().startswith(replaced)
    ] + own


def _unit_findings(
    facts: DatasetManifest, splitter: Splitter, split: Split, trained: list[str]
) -> list[Finding]:
    grouping, findings = splitter.grouping, []
    stated = source_of(facts.recipe).get("unit")
    for name, codes in grouping.candidates.items():
        if is_same(name, stated or "") or (facts.windows and list(grouping.candidates) == ["unit"]):
            continue  # the user has said so
        count = len(np.unique(codes[codes >= 0]))
        found = (
            f"'{name}' names {count} {'recordings' if name in grouping.recordings else 'units'}."
        )
        if name in grouping.fixing_the_label:
            found += " Its values repeat, and each nearly fixes the label."
        elif name not in grouping.chosen:
            found = f"'{name}' is named like a unit, and has {count} values."
        action = "Trained on." if name in trained and not facts.windows else NOT_TRAINED_ON
        action += f" {_how_parted(codes, splitter, split)}"
        if name not in grouping.chosen and (deciding := grouping.chosen or [stated or ""])[0]:
            action += f" The split goes by {listing(map(repr, deciding))}, unless --unit names it."
        elif name in grouping.fixing_the_label and name not in grouping.recordings:
            action += " If it names no machine, give it as --feature."
        findings.append(Finding(check="id column", found=found, action=action))
    return findings


def _how_parted(codes: Ints, splitter: Splitter, split: Split) -> str:
    tested, seen = codes[split.test], codes[split.seen]
    if min(tested.min(), seen.min()) < 0:
        return "Not every row states it, so its values may be on both sides of the split."
    if not (shared := np.isin(tested, seen)).any():
        return "The rows of each stay on one side of the split."
    classes = splitter.classes[np.unique(splitter.labels[split.test[shared]])]
    return f"Test rows of {listing(classes, 5)} share its values with training rows."


def _order_findings(facts: DatasetManifest, splitter: Splitter, split: Split) -> list[Finding]:
    grouping, findings = splitter.grouping, []
    clocks = [name for name in grouping.not_features if name not in grouping.candidates]
    for name in dict.fromkeys(filter(None, [grouping.clock, *clocks])):
        found, action = f"'{name}' counts time.", NOT_TRAINED_ON
        if name != facts.order and name not in clocks:
            found = f"In the order of '{name}', the rows are a series."
        if name == grouping.clock:
            if grouping.takes:
                found += f" It starts again, and so marks {grouping.takes} recordings."
            action += f" {_what_is_held_out(facts, splitter, split)}"
        findings.append(Finding(check="order column", found=found, action=action))
    if grouping.is_series and not grouping.clock:
        found = (
            f"{'Recordings' if facts.windows else 'Rows'} resemble their neighbours far more than "
            "chance would have it, so they are a series."
        )
        action = _what_is_held_out(facts, splitter, split)
        findings.append(Finding(check="series", found=found, action=action))
    if grouping.is_series and not facts.windows:
        index = splitter.index.query("not is_test")
        several = index.reindex(columns=["unit", "recording", "episode"]).groupby(index["label"])
        if alone := [name for name, most in several.nunique().max(axis=1).items() if most < 2]:
            found = f"The rows of {listing(alone, 10)} are mostly one stretch of the series."
            action = "Their score cannot tell the class from whatever else changed at that time."
            findings.append(Finding(check="one stretch", found=found, action=action))
    tested = splitter.groups[Level.EPISODE][split.test]
    if tested.min() >= 0 and (count := len(np.unique(tested))) < FEW_STRETCHES:
        found = (
            f"The test rows are only {count} unbroken {'stretches' if count > 1 else 'stretch'}."
        )
        action = "The score may be far off, either way. It takes more changes of class."
        findings.append(Finding(check="few stretches", found=found, action=action))
    return findings


def _what_is_held_out(facts: DatasetManifest, splitter: Splitter, split: Split) -> str:
    if splitter.index["is_test"].any():
        return "The test set is your own."
    levels = set(splitter.test_levels(split).values())
    times = np.arange(split.rows) if facts.windows else splitter.positions
    labels, seen = splitter.labels, split.seen
    is_latest = all(
        times[split.test[labels[split.test] == label]].min()
        > times[seen[labels[seen] == label]].max()
        for label in np.unique(labels[split.test])
    )
    whole = {Level.UNIT: f"{facts.unit_name}s", Level.RECORDING: "recordings"}
    groups = whole.get(next(iter(levels))) if len(levels) == 1 else None
    if is_latest:
        within = "" if times[split.test].min() > times[seen].max() else " of each class"
        said = f"The last {groups or 'rows'}{within} are held out."
        if (share := len(split.test) / split.rows) > LARGE_TEST_SHARE:
            said += f" They are {share:.0%} of all rows."
        return said
    if groups:
        return f"Whole {groups} are held out, and not the last rows."
    if Level.ROW in levels:
        return "The split does not keep to that order, so neighbours are on both sides."
    return "Whole stretches or groups of rows are held out, and not just the last."
