"""The leakage audit: what in the data could flatter a score, and what is done about it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from faultsearch.data.columns import Columns
from faultsearch.data.dataset import KEPT, Dataset, DatasetManifest, Finding
from faultsearch.data.group_split import Ints
from faultsearch.data.machines import FEWEST_USABLE_TURNS, too_few_turns
from faultsearch.data.split_audit import split_findings
from faultsearch.data.splits import Split
from faultsearch.data.splitter import Level, Splitter
from faultsearch.data.target_leakage import classes_apart, find_target_leakage
from faultsearch.errors import InputError, listing
from faultsearch.features import needs_of

FEW_ROWS, STRONG_IMBALANCE = 10, 5
SAME_SPEED = 0.02
USUAL_LEVELS = [0.025, 0.975]


def audit(
    dataset: Dataset, splitter: Splitter, split: Split, at_random: bool = False
) -> tuple[Columns, list[Finding]]:
    """Audits a split for leakage. Returns the columns to train on, and the findings.

    The columns are chosen from training rows only.
    """
    facts, seen = dataset.manifest, split.seen
    rows = dataset.features().drop(columns=splitter.grouping.not_features).iloc[seen]
    leakage: list[Finding] = []
    if rows.columns.empty:
        reasons = " ".join(f.found for f in split_findings(facts, splitter, split, []))
        raise InputError(f"{facts.name} has no column left to learn from. {reasons}")
    if "table" in facts.recipe:
        insisted = facts.recipe["table"].get("features", [])
        left_out, leakage = find_target_leakage(rows, splitter.labels[seen], insisted)
        rows = rows.drop(columns=left_out)
    findings = split_findings(facts, splitter, split, list(rows.columns)) + leakage
    if absent := [repr(name) for name in dataset.absent_from_test() if name in rows]:
        raise InputError(f"The test set has no column {listing(absent)}, which the model needs.")
    index = splitter.index
    apart = "Nothing, under the paper's protocol." if at_random else None
    for check, found, action in (
        *_duplicates(splitter, split, apart),
        *_overlap(facts, apart),
        *_groups(splitter, split, facts.unit_name, apart),
        *_rates(index, facts),
        *_speeds(index, rows, seen),
        *_turns(index, facts),
        *_level(rows, index["label"].iloc[seen], facts),
        *_balance(index["label"]),
        *_removed(split, apart),
    ):
        findings.append(Finding(check=check, found=found, action=action))
    return Columns.of(rows, facts.text_features), findings


Notes = Iterator[tuple[str, str, str]]


def _duplicates(splitter: Splitter, split: Split, apart: str | None) -> Notes:
    twins = pd.Series(splitter.groups[Level.ROW])
    if copies := int(twins.duplicated().sum()):
        found = f"{copies} rows are duplicates of earlier ones."
        labels = pd.Series(splitter.labels).groupby(twins).transform("first")
        if disputed := int((labels != splitter.labels).sum()):
            found += f" {disputed} of them have another label."
        action = "No copy of a held-out row is trained on."
        if left := splitter.copies_in_training(split):
            action = (
                f"Copies are the rule here, so they stay: {left} test rows have one in training."
            )
        yield "duplicate rows", found, apart or action


def _overlap(facts: DatasetManifest, apart: str | None) -> Notes:
    if (windows := facts.windows) and windows.hop < windows.samples:
        found = f"Windows overlap by {1 - windows.hop / windows.samples:.0%}."
        action = "No window that shares a sample with a held-out one is trained on."
        yield "overlapping windows", found, apart or action


def _groups(splitter: Splitter, split: Split, unit_name: str, apart: str | None) -> Notes:
    index = splitter.index
    counts = index.groupby("label")[["unit", "recording"]].nunique()
    for column, name in (("unit", unit_name), ("recording", "recording")):
        if single := counts.index[counts[column] == 1].tolist():
            found = f"There is only one {name} of {listing(single, 10)}."
            action = f"Its score cannot tell the class from that {name}, and is marked so."
            yield f"one {column}", found, action
    if not counts["unit"].any():
        found = "Nothing says which machine or bearing each row is from."
        action = "The score need not hold on another machine. Give --unit if you know."
        yield "no units", found, action
        return
    tested, trained = (set(index["unit"].iloc[rows].dropna()) for rows in (split.test, split.seen))
    several = set(index["unit"][index["label"].map(counts["unit"]) > 1])
    if shared := sorted(tested & trained & several):
        found = f"Both training and testing have the {unit_name}s {listing(shared, 10)}."
        yield "unit on both sides", found, apart or f"The score is marked as on known {unit_name}s."


def _rates(index: pd.DataFrame, facts: DatasetManifest) -> Notes:
    if not facts.windows or (rates := index[KEPT + "rate"].astype(float)).nunique() == 1:
        return
    found = f"The sampling rates are {listing((f'{each:g}' for each in np.unique(rates)), 6)} Hz."
    if apart := classes_apart(rates, index["label"], 0.001):
        found += f" The rate follows the class: {listing(apart, 10)}."
    action = f"All are resampled to {facts.windows.rate:g} Hz."
    if facts.windows.rate > 0.9 * rates.min() and rates.max() > 1.001 * rates.min():
        action += " A rate under the lowest would hide which were; a recipe's default is one."
    yield "sampling rate", found, action


def _speeds(index: pd.DataFrame, rows: pd.DataFrame, seen: Ints) -> Notes:
    columns = pd.concat([index.iloc[seen].filter(regex=f"^{KEPT}"), rows], axis=1)
    for name, values in columns.filter(regex="(?i)rpm|speed").items():
        speeds = pd.to_numeric(values, errors="coerce")
        if apart := classes_apart(speeds, index["label"].iloc[seen], SAME_SPEED):
            column = str(name).removeprefix(KEPT)
            found = f"The speed, '{column}', follows the class: {listing(apart, 10)}."
            action = "A model may learn the speed instead. Only data at shared speeds mends that."
            yield "speed", found, action


def _turns(index: pd.DataFrame, facts: DatasetManifest) -> Notes:
    is_measured = "recordings" in facts.recipe
    if is_measured and facts.windows and "rpm" in needs_of(facts.windows.features):
        slowest = index[KEPT + "rpm"].astype(float).min()
        if found := too_few_turns(slowest, facts.windows):
            action = (
                f"Under {FEWEST_USABLE_TURNS} turns, features from the physics say little. "
                "Mend --rpm, or give a longer --window or longer recordings."
            )
            yield "few turns", found, action


def _level(rows: pd.DataFrame, labels: "pd.Series[str]", facts: DatasetManifest) -> Notes:
    levels = rows.filter(regex=r"^(plain_)?rms(_\d+)?$")
    for name, values in levels.items() if facts.windows else ():
        usual = values.groupby(labels).transform(lambda own: own.clip(*own.quantile(USUAL_LEVELS)))
        if 2 * len(apart := classes_apart(usual, labels)) >= labels.nunique():
            told = "each class" if len(apart) == labels.nunique() else listing(apart, 10)
            found = f"The level alone, '{name}', tells {told} from the others."
            action = (
                "Trained on. If the gain, the sensor or its mounting differed between the classes, "
                "the score shows that and not the fault. Test on recordings from another set-up."
            )
            yield "level", found, action
            return


def _removed(split: Split, apart: str | None) -> Notes:
    if apart and (count := split.rows - len(split.seen) - len(split.test)):
        yield "removed rows", f"{count} rows were removed before the split, hard ones too.", apart


def _balance(labels: "pd.Series[str]") -> Notes:
    counts = labels.value_counts()
    if rare := counts.index[counts < FEW_ROWS].tolist():
        found = f"There are fewer than {FEW_ROWS} rows of {listing(rare, 10)}."
        yield "rare class", found, "Trained on, but too few to score well, or at all."
    if counts.max() >= STRONG_IMBALANCE * counts.min():
        found = f"'{counts.idxmax()}' has {counts.max()} rows, '{counts.idxmin()}' {counts.min()}."
        yield "imbalance", found, "Classes are weighted evenly. Read macro F1, not accuracy."
