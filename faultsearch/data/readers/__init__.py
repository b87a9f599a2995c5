"""A reader per file format, found by the file's extension."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultsearch.data.readers.sheet import Sheet
from faultsearch.errors import InputError, listing

# Each takes a path and the name of a column that the header is sure to hold.
TABLE_READERS = {
    ".csv": "faultsearch.data.readers.delimited:read_table",
    ".tsv": "faultsearch.data.readers.delimited:read_table",
    ".txt": "faultsearch.data.readers.delimited:read_table",
}
# Each takes a path and the names of channels, and gives an array for each.
RECORDING_READERS = {
    ".mat": "faultsearch.data.readers.mat:read_channels",
}


def read_table(path: Path, known_column: str, decimal: str | None = None) -> Sheet:
    cells = _reader(path, TABLE_READERS, "table")(path, known_column)
    return Sheet(path, cells, decimal)


def read_recording(path: Path, channels: Sequence[str]) -> NDArray[np.float64]:
    """A recording as (channels, samples)."""
    signals = _reader(path, RECORDING_READERS, "recording")(path, channels)
    if len({len(signal) for signal in signals}) > 1:
        raise InputError(f"{path}: the channels {listing(channels)} differ in length.")
    return np.array(signals, dtype=np.float64)


def _reader(path: Path, readers: Mapping[str, str], kind: str) -> Any:
    if path.suffix.lower() not in readers:
        raise InputError(f"{path}: a {kind} must be a file of one of the types {listing(readers)}.")
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    return resolve_name(readers[path.suffix.lower()])
