"""MATLAB files of versions 4 to 7.3. A struct's field is named as in `bearing.gs`."""

import io
import re
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.io.matlab import loadmat, matfile_version

from faultsearch.data.readers.contents import TIME_AXIS, Contents

HEADER_BYTES, PACKED, NUMERIC_CLASSES = 128, 15, range(6, 16)
NUMERIC_TYPE = rb"double|single|u?int\d+"


def read_contents(path: Path, channels: Sequence[str]) -> Contents:
    version, _ = matfile_version(path)
    if version == 2:
        return Contents.of_variables(_read_hdf5(path))
    source: Any = io.BytesIO(_without_other_signals(path, channels)) if version == 1 else path
    return Contents.of_variables(dict(_flattened(loadmat(source, simplify_cells=True))))


def _flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for name, value in fields.items():
        if isinstance(value, list):
            value = {str(number): each for number, each in enumerate(value, 1)}
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            yield prefix + name, np.asarray(value)


def _without_other_signals(path: Path, channels: Sequence[str]) -> bytes:
    """The bytes of a MAT file without the signals that are not wanted.

    SciPy's own skipping unpacks much of what it skips, and does not notice a cut there.
    """
    content = path.read_bytes()
    order = "<" if content[:HEADER_BYTES].endswith(b"IM") else ">"
    variables, start = [], HEADER_BYTES
    while start < len(content):
        kind, size = struct.unpack_from(f"{order}II", content, start)
        if len(whole := memoryview(content)[start : (start := start + 8 + size)]) < 8 + size:
            raise EOFError("it ends in the middle of a variable")
        head = zlib.decompressobj().decompress(whole[8:1024], 512) if kind == PACKED else whole
        variables.append((_name_of_signal(bytes(head[:512]), order), whole))
    names = [name for name, _ in variables if name and not TIME_AXIS.fullmatch(name)]
    found = [[name for name in names if wanted.casefold() in name] for wanted in channels]
    if not channels or not all(found) or any(wanted.isdigit() for wanted in channels):
        return content
    others = set(names).difference(*found)
    return b"".join([content[:HEADER_BYTES], *(w for name, w in variables if name not in others)])


def _name_of_signal(head: bytes, order: str) -> str | None:
    """A variable's name in lower case, from its first bytes, if it holds several numbers."""
    *_, flags, _, _, size_bytes, rows, columns, name_tag = struct.unpack_from(f"{order}11I", head)
    if flags & 0xFF not in NUMERIC_CLASSES or size_bytes != 8 or rows * columns <= 1:
        return None
    # A name of up to four letters lies within its tag.
    name = (
        head[44:48]
        if name_tag >> 16
        else head[48 : 48 + struct.unpack_from(f"{order}I", head, 44)[0]]
    )
    return name.rstrip(b"\0").decode("latin-1").casefold()


def _read_hdf5(path: Path) -> dict[str, NDArray[Any]]:
    import h5py

    variables = {}

    def take(name: str, item: Any) -> None:
        is_other = not re.fullmatch(NUMERIC_TYPE, bytes(item.attrs.get("MATLAB_class", b"double")))
        is_void = "MATLAB_empty" in item.attrs or "MATLAB_sparse" in item.parent.attrs
        if isinstance(item, h5py.Dataset) and not (name.startswith("#") or is_other or is_void):
            variables[name.replace("/", ".")] = np.asarray(item[()]).T

    with h5py.File(path) as file:
        file.visititems(take)
    return variables
