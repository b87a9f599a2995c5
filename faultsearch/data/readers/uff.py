"""The Universal File Format's data set 58. Only time signals count, and spectra do not."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyuff

from faultsearch.data.readers.contents import Channel, Contents
from faultsearch.errors import InputError

FUNCTIONS, TIME_RESPONSE, TIME_AXIS, EVENLY = 58, 1, 17, 1


def read_contents(path: Path, channels: Sequence[str]) -> Contents:
    if not path.read_bytes().rstrip().endswith(b"    -1"):
        raise EOFError("its last data set has no end")
    file = pyuff.UFF(str(path))
    sets = [file.read_sets(int(n)) for n in np.flatnonzero(file.get_set_types() == FUNCTIONS)]
    signals = [
        each
        for each in sets
        if each["func_type"] == TIME_RESPONSE or each["abscissa_spec_data_type"] == TIME_AXIS
    ]
    if sets and not signals:
        raise InputError(f"{path} holds spectra or other functions, and no time signal.")
    titles = [each["id1"].strip() for each in signals]
    found = {}
    for number, (title, each) in enumerate(zip(titles, signals, strict=True), 1):
        name = title if titles.count(title) == 1 and title not in ("", "NONE") else str(number)
        step = each["abscissa_inc"] if each["abscissa_spacing"] == EVENLY else 0
        # The step is written with six digits.
        found[name] = Channel(each["data"], float(f"{1 / step:.5g}") if step > 0 else None)
    return Contents(found)
