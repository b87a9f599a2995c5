"""WAV and FLAC. Whole-number samples are scaled so that full scale is 1."""

import struct
from collections.abc import Sequence
from pathlib import Path

import soundfile

from faultsearch.data.readers.contents import Channel, Contents

# Where each kind of file states its own size, and in which form.
SIZE_FIELDS = {b"RIFF": (4, "<I"), b"RIFX": (4, ">I"), b"RF64": (20, "<Q")}
UNKNOWN_SIZE = 0x7FFF0000  # or more, as a recorder writes that cannot go back to fill it in


def read_contents(path: Path, channels: Sequence[str]) -> Contents:
    with path.open("rb") as file:
        start = file.read(28)
    # The library would give the part that is there, without a word.
    if start[:4] in SIZE_FIELDS:
        offset, form = SIZE_FIELDS[start[:4]]
        if path.stat().st_size < struct.unpack_from(form, start, offset)[0] < UNKNOWN_SIZE:
            raise EOFError("it is shorter than its header says")
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return Contents({str(n): Channel(column, rate) for n, column in enumerate(samples.T, 1)})
