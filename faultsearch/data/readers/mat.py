"""MATLAB files of versions 4 to 7.3. A struct's field is named as in `bearing.gs`."""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.io.matlab import loadmat, matfile_version, whosmat

from faultsearch.data.readers.contents import Contents

HEADER_BYTES = 128
NUMERIC_CLASS = rb"double|single|u?int\d+"


def read_contents(path: Path, channels: Sequence[str]) -> Contents:
    version, _ = matfile_version(path)
    if version == 2:
        return Contents.of_variables(_read_hdf5(path))
    if version == 1:
        _require_whole(path)
    # Unpacking a signal takes most of the time, so those that are not wanted are skipped.
    shapes = {name: shape for name, shape, _ in whosmat(path)}
    needed = None
    if channels and shapes.keys() >= set(channels):
        small = [name for name, shape in shapes.items() if max(shape, default=1) == 1]
        needed = [*channels, *small, *(name for name in shapes if name.lower() in ("t", "time"))]
    variables = loadmat(path, variable_names=needed, simplify_cells=True)
    return Contents.of_variables(dict(_flattened(variables)))


def _flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for name, value in fields.items():
        if isinstance(value, list):
            value = {str(number): each for number, each in enumerate(value, 1)}
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            yield prefix + name, np.asarray(value)


def _require_whole(path: Path) -> None:
    """SciPy does not notice a cut in a variable that it skips."""
    with path.open("rb") as file:
        order = "<" if file.read(HEADER_BYTES).endswith(b"IM") else ">"
        while tag := file.read(8):
            if file.seek(struct.unpack(f"{order}II", tag)[1], 1) > path.stat().st_size:
                raise EOFError("it ends in the middle of a variable")


def _read_hdf5(path: Path) -> dict[str, NDArray[Any]]:
    import h5py

    variables = {}

    def take(name: str, item: Any) -> None:
        is_other = not re.fullmatch(NUMERIC_CLASS, bytes(item.attrs.get("MATLAB_class", b"double")))
        is_void = "MATLAB_empty" in item.attrs or "MATLAB_sparse" in item.parent.attrs
        if isinstance(item, h5py.Dataset) and not (name.startswith("#") or is_other or is_void):
            variables[name.replace("/", ".")] = np.asarray(item[()]).T

    with h5py.File(path) as file:
        file.visititems(take)
    return variables
