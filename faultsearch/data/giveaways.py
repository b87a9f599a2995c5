"""Finds the columns of a table that say the label outright. It sees training rows only."""

from typing import Any

import numpy as np
import pandas as pd

from faultsearch.data.dataset import Finding
from faultsearch.data.dealing import Ints
from faultsearch.errors import listing

# A column gives the label away if it removes this share of the errors of guessing blindly.
NEARLY_ALL = 0.95
MOST_VALUES, FEWEST_ROWS_OF_A_VALUE, FEWEST_ERRORS = 100, 5, 10
SPARE_CODES, RARE = 6, 0.1


def find_giveaways(
    rows: pd.DataFrame, y: Ints, insisted: list[str]
) -> tuple[list[str], list[Finding]]:
    """The columns to leave out, and what was found. A measurement is only reported."""
    codes = {name: _codes(rows[name], y.max() + 1) for name in rows.columns}
    alone = [name for name, values in codes.items() if _explained(values, y) >= NEARLY_ALL]
    flags = _flags({name: values for name, values in codes.items() if name not in alone}, y)
    groups = [([name], "gives") for name in alone] + [(flags, "together give")] * bool(flags)

    left_out: list[str] = []
    findings = []
    for names, verb in groups:
        wanted = {name.casefold() for name in insisted}
        leaving = [name for name in names if name.casefold() not in wanted]
        action = "Not trained on. Give it as --feature if it is known before the fault is."
        if not leaving or len(left_out + leaving) == len(codes):
            action = "Trained on, since " + ("nothing else is left." if leaving else "asked for.")
        else:
            left_out += leaving
        found = f"{listing(map(repr, names))} {verb} the label away."
        findings.append(Finding(check="give-away column", found=found, action=action))

    measured = rows.drop(columns=alone + flags).select_dtypes("number")
    parting = [name for name in measured.columns if len(classes_apart(measured[name], y)) > y.max()]
    if parting and len(y) >= 2 * FEWEST_ERRORS:
        found = f"{listing(map(repr, parting), 5)} alone tells every class from every other."
        action = "Trained on. If it was worked out from the label, leave it out with --drop."
        findings.append(Finding(check="give-away column", found=found, action=action))
    return left_out, findings


def _codes(column: "pd.Series[float] | pd.Series[str]", classes: int) -> Ints:
    """A number for each of a few values. Of many values, only whether there is one counts.

    Numbers are a code only if they are about as few as the classes. More are a coarse sensor.
    """
    codes, values = pd.factorize(column, use_na_sentinel=False)
    most = classes + SPARE_CODES if pd.api.types.is_numeric_dtype(column) else MOST_VALUES
    if len(values) <= min(most, len(column) / FEWEST_ROWS_OF_A_VALUE):
        return codes
    return (column.isna() | column.eq("")).to_numpy().astype(np.intp)


def _explained(codes: Ints, y: Ints) -> float:
    """The largest share of errors that the codes remove in telling one class from the rest."""
    own = np.zeros((codes.max() + 1, y.max() + 1), int)
    np.add.at(own, (codes, y), 1)
    rest = own.sum(axis=1, keepdims=True) - own
    errors, blind_errors = np.minimum(own, rest).sum(0), np.minimum(own.sum(0), rest.sum(0))
    counted = blind_errors >= FEWEST_ERRORS
    return float(np.max(1 - errors[counted] / blind_errors[counted], initial=0))


def _flags(codes: dict[str, Ints], y: Ints) -> list[str]:
    """Yes-or-no columns each of which marks some faults, and which between them mark nearly all."""
    commonest = np.bincount(y).argmax()
    raised = {n: c == np.bincount(c).argmin() for n, c in codes.items() if c.max() == 1}
    marking = [name for name, up in raised.items() if np.mean(y[up] != commonest) >= NEARLY_ALL]
    if not marking:
        return []
    any_raised = np.any([raised[name] for name in marking], axis=0).astype(np.intp)
    if _explained(any_raised, (y != commonest).astype(np.intp)) < NEARLY_ALL:
        return []
    # A rare flag that stands beside them is of their kind, even if it marks few faults.
    names = list(codes)
    places = [names.index(name) for name in marking]
    block = names[max(min(places) - 1, 0) : max(places) + 2]
    return [n for n in block if n in marking or (n in raised and raised[n].mean() < RARE)]


def classes_apart(values: "pd.Series[float]", labels: Any, gap: float = 0) -> list[Any]:
    """The classes in whose range of values no other class has any."""
    spans = values.groupby(labels).agg(["min", "max"]).dropna()
    low, high = spans["min"].to_numpy() * (1 - gap), spans["max"].to_numpy()
    meeting = (low[:, None] <= high) & (high[:, None] >= low)
    return spans.index[meeting.sum(axis=1) == 1].tolist() if len(spans) > 1 else []
