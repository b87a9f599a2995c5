"""What a dataset's labels are: classes or a measurement, and which class is the healthy one."""

import re
from typing import Any

import numpy as np
import pandas as pd

from faultsearch.data.dataset import LabelType, source_of
from faultsearch.data.names import words_of
from faultsearch.errors import InputError

MOST_CLASSES = 1000
FAULTY = "faulty"
# Up to so many, each class may have only a row or two. A recording gives many rows.
FEW_OF_ROWS, FEW_OF_RECORDINGS = 20, 100
FEW_NUMBERS, MANY_NUMBERS = 10, 50
FAULT = r"(fault|failure|defect|damage|error|anomal(y|ie))s?"
HEALTHY = re.compile(
    rf"(healthy?|normal|ok|okay|good|baseline|nominal|intact|undamaged|none|non ?faulty|"
    rf"no ?{FAULT}|{FAULT} ?free)( ?(bearing|gear|state|condition|operation))?( ?\d+)?"
)
OF_FAULTS = re.compile(rf"\b({FAULT}|faulty|fail(ed)?|broken|defective|damaged|anomalous)\b")
NEGATED = re.compile(r"\b(no|not|non|free|without)\b")


def healthy_class(classes: list[str], recipe: dict[str, Any]) -> str | None:
    """The healthy class, if its name shows it: "normal", say, or "no" in a column `failure`."""
    if binary := recipe.get("binary"):
        return str(binary)
    plain = [name for name in classes if HEALTHY.fullmatch(words_of(name))]
    column = words_of(source_of(recipe).get("label", ""))
    if not plain and len(classes) == 2 and OF_FAULTS.search(column):
        answers = {name.casefold().removesuffix(".0"): name for name in classes}
        for no, yes in (("0", "1"), ("false", "true"), ("no", "yes")):
            if answers.keys() == {no, yes} and not NEGATED.search(column):
                return answers[no]
    return plain[0] if len(plain) == 1 else None


def about_healthy(name: str | None) -> str:
    """What a run says of its healthy class."""
    if name:
        return f"The healthy class is '{name}'."
    return (
        "No class is known to be the healthy one. Give it as --healthy, to count missed faults "
        "and to have each all-clear checked."
    )


def typed_classes(classes: list[str], kind: LabelType | None) -> list[Any]:
    """The classes in the type that the user's table had. For a text file, as pandas infers it."""
    if kind in (None, "bool") and {name.casefold() for name in classes} <= {"true", "false"}:
        return [name.casefold() == "true" for name in classes]
    if kind in (None, "int") and all(re.fullmatch(r"0|-?[1-9][0-9]*", name) for name in classes):
        return list(map(int, classes))
    is_decimal = all(re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", name) for name in classes)
    if (kind == "float" or (kind is None and is_decimal)) and FAULTY not in classes:
        return list(map(float, classes))
    return classes


def require_classes(labels: "pd.Series[Any]", origin: object, name: str, of_rows: bool) -> None:
    """Refuses labels that look like a measurement or an id."""
    counts = labels.value_counts()
    about = f"{origin}: '{name}' has {len(counts)} values in {len(labels)} rows"
    if len(counts) > FEW_NUMBERS and _is_continuous(labels):
        raise InputError(
            f"{about}, and looks continuous. A label has to name classes, so bin the values, or "
            "give another --label. If they are classes, put a letter before each."
        )
    few = FEW_OF_ROWS if of_rows else FEW_OF_RECORDINGS
    if len(counts) > min(MOST_CLASSES, max(few, len(labels) / 2)):
        raise InputError(
            f"{about}, which are too many for classes (at most {MOST_CLASSES}). "
            "Is it the right --label?"
        )


def _is_continuous(labels: "pd.Series[Any]") -> bool:
    codes, values = pd.factorize(labels)
    texts = pd.Series(values).str.replace(",", ".")
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float)
    if not np.isfinite(numbers).all():
        return False
    counts = np.bincount(codes)[np.argsort(numbers)]
    is_sparse = np.mean(counts == 1) > 0.8
    if (numbers % 1).any():
        steps = np.diff(np.sort(numbers))
        is_rounded = np.mean(np.isclose(steps, steps.min())) > 0.9
        is_unlike_codes = is_rounded or np.median(counts) < 5 or len(values) > MANY_NUMBERS
        return bool(is_sparse or (len(values) > FEW_OF_ROWS and is_unlike_codes))
    # A rounded measurement has about as many rows at each value as at the next, and thin tails.
    is_smooth = np.mean(np.diff(counts) ** 2) < counts.var() / 2
    has_tails = max(counts[0], counts[-1]) < counts.max() / 4 or len(values) > MANY_NUMBERS
    counts_down = np.mean(np.diff(numbers[codes]) < 0) > 0.8 and not is_sparse
    if counts_down or (is_smooth and has_tails):
        return len(values) > FEW_OF_ROWS
    return bool(is_sparse) and len(values) > FEW_OF_RECORDINGS
