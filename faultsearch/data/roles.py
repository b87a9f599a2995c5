"""What each column of a table is for: as the user says, or else as the column itself shows."""

import re
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from faultsearch.data.dataset import Finding
from faultsearch.data.readers.sheet import Sheet
from faultsearch.data.times import CLOCK, DATE, mostly
from faultsearch.errors import InputError
from faultsearch.specs.recipe import Table

NOT_A_FEATURE = "If the column is no feature, leave it out with --drop."
_NUMBERED = r"( ?(id|no|nr|num|number|name|code|tag|serial|index|idx))?"
UNIT_NAME = re.compile(
    r"(unit|machine|bearing|asset|device|equipment|pump|motor|engine|turbine|gearbox|serial)"
    + _NUMBERED
)
RECORDING_NAME = re.compile(r"(recording|(source )?file|run|experiment)" + _NUMBERED)
TIME_NAME = re.compile(r"(date|time|date ?time|time ?stamp|ts|epoch)( (s|ms|utc))?")
ID_NAME = re.compile(
    r"(.* )?(id|uid|udi|uuid|guid)|(id|unnamed) .*|index|idx|no|nr|"
    r"(row|sample|record|observation|window|serial)" + _NUMBERED
)
WITH_A_UNIT = r"[+-]?\d[\d.,]* ?[a-z%°µ/²]+$"
MOST_VALUES_WITH_A_UNIT = 20


@dataclass
class Roles:
    label: str
    unit: str | None
    recording: str | None
    order: str | None
    kept: list[str]
    numbers: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def note(self, check: str, name: str, found: str, action: str) -> None:
        self.findings.append(Finding(check=check, found=f"'{name}' {found}.", action=action))


def assign_roles(sheet: Sheet, spec: Table) -> Roles:
    if spec.label not in sheet:
        try:
            sheet.find(spec.label)
        except InputError as error:
            raise InputError(f"{error} Name the column of labels with --label.") from None
    label = sheet.find(spec.label)
    unit, recording, order = (n and sheet.find(n) for n in (spec.unit, spec.recording, spec.order))
    kept, dropped, insisted = (
        [sheet.find(name) for name in names] for names in (spec.keep, spec.drop, spec.features)
    )
    if label in [*dropped, *insisted]:
        raise InputError(f"'{label}' is the label, and cannot be dropped or trained on.")
    roles = Roles(label, unit, recording, order, kept)
    spoken_for = {label, unit, recording, order, *dropped}
    # A column that names the time is the likeliest to give the order.
    free = [name for name in sheet.columns if name not in spoken_for]
    for name in sorted(free, key=lambda name: not TIME_NAME.fullmatch(_words(name))):
        is_numeric = not mostly(sheet, name, DATE) and sheet.number_share(name) >= 0.5
        if name in insisted or not (
            _is_set_aside(sheet, name, is_numeric, roles, spec) or name in kept
        ):
            (roles.numbers if is_numeric else roles.texts).append(name)
    for names in (roles.numbers, roles.texts):
        names.sort(key=sheet.columns.index)
    if not roles.numbers + roles.texts:
        reasons = " ".join(finding.found for finding in roles.findings)
        raise InputError(f"{sheet.path} has no column left to learn from. {reasons}".strip())
    return roles


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _is_set_aside(sheet: Sheet, name: str, is_numeric: bool, roles: Roles, spec: Table) -> bool:
    """Gives the column its other role, if it has one, and notes that."""
    words, text = _words(name), sheet.text(name)
    distinct = text.nunique()
    if not text.any():
        return True
    is_date = not is_numeric and mostly(sheet, name, DATE)
    if is_date or (is_numeric and TIME_NAME.fullmatch(words)) or mostly(sheet, name, CLOCK):
        action = "Not trained on."
        if (is_date or is_numeric) and distinct > 1 and not (roles.order or spec.in_time_order):
            roles.order, action = name, f"{action} It orders the rows, and the last are held out."
        roles.note("order column", name, "holds times", action)
        return True

    numbers = sheet.numbers(name, NOT_A_FEATURE) if is_numeric else np.empty(0)
    # A measurement may be called `Id` or `motor` too, and then has fractions or is a flag.
    names_things = not is_numeric or np.mean(numbers % 1 == 0) > 0.7
    if names_things and 1 + is_numeric * ("id" not in words) < distinct <= len(sheet) / 2:
        for role, pattern in (("unit", UNIT_NAME), ("recording", RECORDING_NAME)):
            if pattern.fullmatch(words):
                action = "Not trained on."
                if not getattr(roles, role) and text.all():
                    setattr(roles, role, name)
                    action += f" The rows of each {role} stay on one side of the split."
                roles.note("id column", name, f"names {distinct} {role}s", action)
                return True

    if not is_numeric and distinct > MOST_VALUES_WITH_A_UNIT and mostly(sheet, name, WITH_A_UNIT):
        sheet.refuse(text != "", name, f"Write the unit in the header only. {NOT_A_FEATURE}")
    if names_things and ID_NAME.fullmatch(words):
        found = "is named like an id"
    elif not is_numeric and distinct > max(10, len(sheet) / 2):
        found = "has other text in most rows"
    elif _counts_rows(numbers):
        found = "counts the rows"
    else:
        return False
    repeats = distinct <= len(sheet) / 2 and not roles.unit
    hint = " If it names the machine or bearing, give it as --unit." if repeats else ""
    roles.note("id column", name, found, f"Not trained on.{hint}")
    roles.kept += [name] * repeats
    return True


def _counts_rows(numbers: NDArray[np.float64]) -> bool:
    """In even steps down the file, or as whole numbers in any order with hardly a gap."""
    if len(numbers) < 10:
        return False
    steps = np.diff(numbers)
    step = np.median(steps)
    evenly = step != 0 and np.mean(np.abs(steps - step) <= 1e-3 * abs(step)) > 0.9
    rising = (numbers % 1 == 0).all() and len(numbers) >= 30 and (steps > 0).all()
    return bool(evenly or rising or np.mean(np.diff(np.sort(numbers)) == 1) > 0.7)
