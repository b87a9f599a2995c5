"""What counts of a value that an objective reads, when a run compares it with that of before."""

import hashlib
import sys
import tempfile
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from faultsearch.redaction import SECRET_NAME

MOST_VALUES_HASHED = 1 << 20
# `LABEL_KEY` holds a column's name, and `SERVICE_KEY` something longer.
SHORTEST_KEY = 16


def is_secret(name: str, value: Any) -> bool:
    """A key may be rotated, and even its hash does not belong in a run."""
    if callable(value) or isinstance(value, bool | int | float):
        return False
    found = SECRET_NAME.search(name)
    return bool(found and (found[0].lower() != "_key" or len(str(value)) >= SHORTEST_KEY))


def portable(text: str) -> str:
    """Of an absolute path the last part, and of a temporary folder nothing."""
    if not text.startswith("/") or "\n" in text:
        return text
    path = PurePath(text)
    return "" if path.is_relative_to(tempfile.gettempdir()) and not path.suffix else path.name


def data_digest(value: Any) -> str | None:
    """Of bytes, an array, a table or a tensor. Of a large one, a regular sample is taken."""
    if isinstance(value, bytes | bytearray):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, pd.DataFrame | pd.Series):
        rows = pd.DataFrame(value).iloc[:: 1 + value.size // MOST_VALUES_HASHED]
        # A cell may hold a list, which pandas cannot hash.
        rows = rows.astype(str) if (rows.dtypes == np.dtype(object)).any() else rows
        return f"{value.shape} {list(rows.columns)} {pd.util.hash_pandas_object(rows).sum()}"
    torch, xgboost = sys.modules.get("torch"), sys.modules.get("xgboost")
    if torch and isinstance(value, torch.Tensor):
        flat = (value.coalesce().values() if value.is_sparse else value).detach().flatten()
        return data_digest(flat[:: 1 + len(flat) // MOST_VALUES_HASHED].cpu().double().numpy())
    if xgboost and isinstance(value, xgboost.DMatrix):  # which cannot be pickled
        return f"{value.num_row()} {value.num_col()} {data_digest(value.get_label())}"
    if not isinstance(value, np.ndarray):
        return None
    sample = value.flat[:: 1 + value.size // MOST_VALUES_HASHED]
    content = sample.astype(str) if sample.dtype == object else sample
    return f"{value.shape} {hashlib.sha256(content.tobytes()).hexdigest()}"
