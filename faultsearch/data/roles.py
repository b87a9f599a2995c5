"""Assigns each column of a table a role: as the user says, or else from its name and values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faultsearch.data import names
from faultsearch.data.columns import TRUTHS
from faultsearch.data.dataset import NOT_TRAINED_ON, Finding
from faultsearch.data.readers import RECORDING_READERS
from faultsearch.data.readers.sheet import Sheet
from faultsearch.data.times import CLOCK, DATE, mostly
from faultsearch.data.units import UnitEvidence
from faultsearch.errors import InputError
from faultsearch.specs.recipe import Table

NOT_A_FEATURE = "Leave the column out with --drop, or give it as --feature if it holds categories."
WITH_A_UNIT = r"[+-]?\d[\d.,]* ?[a-z%°µ/²]+(\^?\d)?$"
A_FILE = rf".*({'|'.join(map(re.escape, RECORDING_READERS))})$"
FEW_VALUES, FEW_COLUMNS = 20, 4
Role = Literal["unit", "recording", "order"]


@dataclass
class Roles:
    label: str
    given: dict[Role, str]
    kept: list[str]
    numbers: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


class _Aside(NamedTuple):
    """Why a column is no feature, and the role that it could have."""

    check: str
    found: str
    role: Role | None = None


def assign_roles(sheet: Sheet, spec: Table) -> Roles:
    try:
        label = sheet.find(spec.label)
    except InputError as error:
        raise InputError(f"{error} Name the column of labels with --label.") from None
    stated: dict[Role, str | None] = {
        "unit": spec.unit,
        "recording": spec.recording,
        "order": spec.order,
    }
    kept, dropped, insisted = (
        [sheet.find(name) for name in each] for each in (spec.keep, spec.drop, spec.features)
    )
    if label in [*dropped, *insisted]:
        raise InputError(f"'{label}' is the label, and cannot be dropped or trained on.")
    roles = Roles(label, {role: sheet.find(name) for role, name in stated.items() if name}, kept)
    asides: dict[str, _Aside] = {}
    for name in sheet.columns:
        if name in (label, *roles.given.values(), *dropped) or not any(sheet.text(name)):
            continue
        is_numeric = _is_numeric(sheet, name, name in insisted)
        if name not in insisted and (aside := _set_aside(sheet, name, is_numeric)):
            asides[name] = aside
        elif name in insisted or name not in kept:
            (roles.numbers if is_numeric else roles.texts).append(name)

    for role in stated:
        rivals = [name for name, aside in asides.items() if aside.role == role]
        if rivals and role not in roles.given and not (role == "order" and spec.in_time_order):
            roles.given[role] = _likeliest(sheet, rivals, role)
    for name, (check, found, _) in asides.items():
        roles.findings.append(
            Finding(check=check, found=f"'{name}' {found}.", action=NOT_TRAINED_ON)
        )
        # The split may turn out to need one whose values repeat, or one that counts.
        if sheet.text(name).duplicated(keep=False).mean() >= 0.5 or sheet.number_share(name) == 1:
            roles.kept.append(name)
    if "unit" not in roles.given:
        roles.findings += _dropped_units(sheet, dropped, label)
    _refuse_too_little(sheet, roles, list(asides))
    return roles


def _dropped_units(sheet: Sheet, dropped: list[str], label: str) -> Iterator[Finding]:
    """Reports dropped columns that seem to name units. The split cannot go by a dropped column."""
    y = pd.factorize(sheet.text(label))[0]
    test = UnitEvidence(pd.DataFrame(index=range(len(y))), y, is_table=True)
    for name in dropped:
        column: pd.Series[Any] = sheet.text(name)
        if column.str.fullmatch(r"\d*").all():
            column = pd.to_numeric(column, errors="coerce")
        elif sheet.number_share(name) == 1:
            continue
        if test.names_units(name, column):
            yield Finding(
                check="dropped unit",
                found=f"'{name}' is dropped, but its values repeat and nearly fix the label.",
                action="The split ignores it. If it names machines, the score is too high: "
                "give it as --unit instead, which also keeps it out of training.",
            )


def _refuse_too_little(sheet: Sheet, roles: Roles, asides: list[str]) -> None:
    count = len(roles.numbers + roles.texts)
    for name in asides if count < FEW_COLUMNS else ():
        if mostly(sheet, name, A_FILE) and sheet.text(name).is_unique:
            raise InputError(
                f"{sheet.path}: '{name}' lists recordings. If this is a catalog, name that column "
                "'file'. If not, leave it out with --drop."
            )
    if not count:
        reasons = " ".join(finding.found for finding in roles.findings)
        raise InputError(f"{sheet.path} has no column left to learn from. {reasons}".strip())


def _is_numeric(sheet: Sheet, name: str, is_insisted: bool) -> bool:
    """Whether a column holds numbers rather than categories.

    A few words among numbers are mistakes. Many make them all names, as 6205 and NU210.
    """
    share = 0.0 if mostly(sheet, name, rf"{DATE}|\d+\.\d{{1,2}}\.\d") else sheet.number_share(name)
    if share in (0, 1) or is_insisted:
        return share == 1
    has_few_values = sheet.text(name).nunique() <= min(FEW_VALUES, len(sheet) / 5)
    return share >= (0.9 if has_few_values else 0.5)


def _likeliest(sheet: Sheet, rivals: list[str], role: Role) -> str:
    """Chooses among several columns for one role: the one with the most distinct values.

    For units and recordings, a coarser column is preferred if it keeps those groups whole, as a
    machine does its bearings.
    """
    finest = max(rivals, key=lambda name: sheet.text(name).nunique())
    if role == "order":
        return finest
    whole = [n for n in rivals if (sheet.text(n).groupby(sheet.text(finest)).nunique() == 1).all()]
    return min(whole, key=lambda name: sheet.text(name).nunique())


def _set_aside(sheet: Sheet, name: str, is_numeric: bool) -> _Aside | None:
    words, text = names.words_of(name), sheet.text(name)
    distinct = text.nunique()
    numbers = sheet.numbers(name, NOT_A_FEATURE) if is_numeric else np.empty(0)
    is_time = is_numeric and (
        names.TIME.fullmatch(words)
        or (names.MAYBE_TIME.fullmatch(words) and distinct > 2 and _keeps_rising(numbers))
    )
    if is_time or mostly(sheet, name, DATE):
        return _Aside("order column", "holds times", "order" if distinct > 1 else None)
    if mostly(sheet, name, CLOCK):
        in_order = distinct > 1 and text.is_monotonic_increasing
        return _Aside("order column", "holds times of day", "order" if in_order else None)

    # A measurement may be called `Id` or `motor` too. It then has fractions, or keeps changing.
    names_things = not is_numeric or np.mean(numbers % 1 == 0) > 0.7
    if is_numeric and re.fullmatch(names.PARTS, words):
        names_things = names_things and distinct > 2 and np.mean(np.diff(numbers) != 0) < 0.25
    if names_things and 1 < distinct <= len(sheet) / 2 and not _is_a_switch(text):
        if names.UNIT.fullmatch(words) and not names.are_measures(text):
            return _Aside("id column", f"names {distinct} units", "unit")
        if names.RECORDING.fullmatch(words):
            return _Aside("id column", f"names {distinct} recordings", "recording")
    if not is_numeric and distinct > FEW_VALUES and mostly(sheet, name, WITH_A_UNIT):
        sheet.refuse(text != "", name, f"Write the unit in the header only. {NOT_A_FEATURE}")
    if names_things and names.ID.fullmatch(words):
        return _Aside("id column", "is named like an id")
    if not is_numeric and distinct > max(10, len(sheet) / 2):
        return _Aside("id column", "has other text in most rows")
    counts = _counts_rows(numbers) and not names.names_a_setting(name)
    return _Aside("id column", "counts the rows") if counts else None


def _is_a_switch(text: "pd.Series[str]") -> bool:
    """Whether a column is an on/off state, such as `fan`, rather than the name of a unit.

    Two runs or machines may be called 0 and 1 too, so those values must also change often.
    """
    values = {each.lower() for each in text.unique()[:4]} - {""}
    return values <= TRUTHS.keys() or (
        values == {"0", "1"} and (text != text.shift()).mean() > 0.25
    )


def _keeps_rising(numbers: NDArray[np.float64]) -> bool:
    """Whether the numbers rise down the file, apart from an occasional restart."""
    steps = np.diff(numbers)
    return bool((steps > 0).sum() > 10 * (steps < 0).sum())


def _counts_rows(numbers: NDArray[np.float64]) -> bool:
    """Whether a column is a row counter: even steps, or whole numbers with hardly a gap."""
    if len(numbers) < 10:
        return False
    steps = np.diff(numbers)
    step = np.median(steps)
    evenly = step != 0 and np.mean(np.abs(steps - step) <= 1e-3 * abs(step)) > 0.9
    rising = (numbers % 1 == 0).all() and len(numbers) >= 30 and (steps > 0).all()
    return bool(evenly or rising or np.mean(np.diff(np.sort(numbers)) == 1) > 0.7)
