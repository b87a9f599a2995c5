"""Target leakage: columns of a table that reveal the label. Only training rows are examined."""

from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faultsearch.data.dataset import Finding
from faultsearch.data.group_split import Ints
from faultsearch.errors import listing

# A column leaks the target if it removes this share of the errors of guessing the majority.
NEARLY_ALL = 0.95
MOST_VALUES, FEWEST_ROWS_OF_A_VALUE, FEWEST_ERRORS = 100, 5, 10
SPARE_CODES, RARE, COMMON, MOST_FLAGS_PAIRED = 6, 0.1, 0.25, 20


def find_target_leakage(
    rows: pd.DataFrame, y: Ints, insisted: list[str]
) -> tuple[list[str], list[Finding]]:
    """Finds target leakage. Returns the columns to leave out, and the audit's findings.

    Columns in `insisted` are kept. A measurement that separates all classes is only reported.
    """
    codes = {name: _codes(rows[name], y.max() + 1) for name in rows.columns}
    alone = [name for name, values in codes.items() if _error_reduction(values, y) >= NEARLY_ALL]
    flags = _leaking_together(
        {name: values for name, values in codes.items() if name not in alone}, y
    )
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
    separating = [
        name for name in measured.columns if len(classes_apart(measured[name], y)) > y.max()
    ]
    if separating and len(y) >= 2 * FEWEST_ERRORS:
        found = f"{listing(map(repr, separating), 5)} alone tells every class from every other."
        action = "Trained on. If it was worked out from the label, leave it out with --drop."
        findings.append(Finding(check="give-away column", found=found, action=action))
    return left_out, findings


def _codes(column: "pd.Series[float] | pd.Series[str]", classes: int) -> Ints:
    """Encodes a column as categories or, if it has many values, as whether each cell is empty.

    Numbers count as categories only if they are about as few as the classes. More of them are taken
    for a coarse sensor.
    """
    codes, values = pd.factorize(column, use_na_sentinel=False)
    most = classes + SPARE_CODES if pd.api.types.is_numeric_dtype(column) else MOST_VALUES
    if len(values) <= min(most, len(column) / FEWEST_ROWS_OF_A_VALUE):
        return codes
    is_none = column.isna() | column.eq("")
    # A cost of 0 or a ticket of "-" says that there is none too.
    usual = int(np.bincount(codes).argmax())
    if (isinstance(values[usual], str) or values[usual] == 0) and np.mean(codes == usual) >= COMMON:
        is_none |= codes == usual
    return is_none.to_numpy().astype(np.intp)


def _contingency_table(rows: Ints, columns: Ints) -> Ints:
    counts = np.zeros((rows.max() + 1, columns.max() + 1), np.intp)
    np.add.at(counts, (rows, columns), 1)
    return counts


def _error_reduction(codes: Ints, y: Ints) -> float:
    """The largest share of one-vs-rest errors that knowing the codes removes, over the classes."""
    own = _contingency_table(codes, y)
    rest = own.sum(axis=1, keepdims=True) - own
    errors, blind_errors = np.minimum(own, rest).sum(0), np.minimum(own.sum(0), rest.sum(0))
    counted = blind_errors >= FEWEST_ERRORS
    return float(np.max(1 - errors[counted] / blind_errors[counted], initial=0))


def _leaking_together(codes: dict[str, Ints], y: Ints) -> list[str]:
    """Columns that leak the target together, though none does alone."""
    codes = {name: values for name, values in codes.items() if values.any()}
    flags = {name: values for name, values in codes.items() if values.max() == 1}
    found = {name for label in np.unique(y) for name in _flags_excluding(flags, y == label)}
    # A rare flag that stands beside them is of their kind, even if it marks few faults.
    names = list(codes)
    if places := [names.index(name) for name in found]:
        block = names[max(min(places) - 1, 0) : max(places) + 2]
        found |= {n for n in block if n in flags and np.bincount(flags[n]).min() < RARE * len(y)}
    # As a fault's place and its size do, where the label names both.
    parts = [name for name in names if _is_determined_by(y, codes[name])]
    pairs = combinations([name for name in flags if name not in found][:MOST_FLAGS_PAIRED], 2)
    for group in filter(None, (parts, *pairs)):
        together = reduce(lambda a, b: pd.factorize(a * len(y) + b)[0], [codes[n] for n in group])
        is_few = (together.max() + 1) * FEWEST_ROWS_OF_A_VALUE <= len(y)
        if is_few and _error_reduction(together, y) >= NEARLY_ALL:
            found |= set(group)
    return [name for name in names if name in found]


def _flags_excluding(flags: dict[str, Ints], is_of_class: NDArray[np.bool_]) -> list[str]:
    """Flags that the class almost never raises, provided that nearly every other row raises one."""
    raised = {name: values != round(values[is_of_class].mean()) for name, values in flags.items()}
    allowed = (1 - NEARLY_ALL) * is_of_class.mean()
    marking = [name for name, up in raised.items() if is_of_class[up].mean() <= allowed]
    if not marking:
        return []
    any_raised = np.any([raised[name] for name in marking], axis=0).astype(np.intp)
    return (
        marking if _error_reduction(any_raised, is_of_class.astype(np.intp)) >= NEARLY_ALL else []
    )


def _is_determined_by(y: Ints, codes: Ints) -> bool:
    """Whether the label removes nearly all of the errors in guessing the codes."""
    counts = _contingency_table(y, codes)
    errors, blind_errors = len(y) - counts.max(axis=1).sum(), len(y) - counts.sum(axis=0).max()
    return bool(blind_errors >= FEWEST_ERRORS and errors <= (1 - NEARLY_ALL) * blind_errors)


def classes_apart(values: "pd.Series[float]", labels: Any, gap: float = 0) -> list[Any]:
    """The classes whose range of values overlaps no other class's, within the relative `gap`."""
    spans = values.groupby(labels).agg(["min", "max"]).dropna()
    low, high = spans["min"].to_numpy() * (1 - gap), spans["max"].to_numpy()
    meeting = (low[:, None] <= high) & (high[:, None] >= low)
    return spans.index[meeting.sum(axis=1) == 1].tolist() if len(spans) > 1 else []
