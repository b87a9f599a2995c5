"""A catalog is a table with a row per recording."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from faultsearch.data.readers import read_table

UNDERSTOOD = ("file", "label", "unit", "rate", "channels")


@dataclass(frozen=True)
class Entry:
    """What is known of one recording."""

    file: str
    label: str
    unit: str | None
    rate: float
    channels: tuple[str, ...]
    kept: dict[str, str]


def read_catalog(path: Path) -> list[Entry]:
    sheet = read_table(path, "file")
    files = sheet.text("file").str.replace("\\", "/").str.removeprefix("./")
    sheet.refuse(files == "", "file", "Fill it in, or delete the row.")
    rates = pd.Series(sheet.numbers("rate"), index=files.index)
    sheet.refuse(~(rates > 0), "rate", "Give the sampling rate in hertz.")
    labels = sheet.names("label")
    units = sheet.names("unit") if "unit" in sheet else None
    channels = sheet.text("channels") if "channels" in sheet else pd.Series("", index=files.index)
    again = pd.DataFrame({"file": files, "channels": channels}).duplicated()
    sheet.refuse(again, "file", "An earlier row lists the same recording.")
    kept = {c.casefold(): sheet.text(c) for c in sheet.columns if c.casefold() not in UNDERSTOOD}
    return [
        Entry(
            file=files[line],
            label=labels[line],
            unit=None if units is None else units[line],
            rate=float(rates[line]),
            channels=tuple(channels[line].split()),
            kept={name: values[line] for name, values in kept.items()},
        )
        for line in files.index
    ]
