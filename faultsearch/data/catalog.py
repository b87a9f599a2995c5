"""Lists recordings: from a catalog, which is a table with a row for each, or from a folder."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from faultsearch.data.names import are_measures, is_same, names_a_whole
from faultsearch.data.readers import (
    RECORDING_READERS,
    TABLE_READERS,
    read_start,
    read_table,
)
from faultsearch.data.readers.sheet import Sheet
from faultsearch.errors import InputError, listing
from faultsearch.specs.recipe import Bearing

log = logging.getLogger(__name__)
ORDERS = ("bpfi", "bpfo", "bsf", "ftf")
HIDDEN = (".", "~$", "__")
PARTS_OF_A_SPLIT = {"train", "training", "test", "testing", "val", "valid", "validation"}
UNDERSTOOD = ("file", "label", "unit", "rate", "rpm", "channels", *ORDERS)


@dataclass(frozen=True)
class Entry:
    """What is known of one recording before it is read."""

    file: str
    label: str | None = None
    unit: str | None = None
    rate: float | None = None
    channels: tuple[str, ...] = ()
    rpm: float | None = None
    bearing: Bearing | None = None
    kept: dict[str, str] = field(default_factory=dict)
    is_test: bool = False


def is_catalog(path: Path, label: str | None = None) -> bool:
    """Whether a file is a catalog of recordings.

    With `label` it could also be a table of features, whose `file` column would repeat itself.
    """
    if path.suffix.lower() not in TABLE_READERS:
        return False
    cells = read_start(path, ["file", *filter(None, [label])])
    if list(cells.columns).count("file") != 1:
        return False
    if not label:  # a recording's title may have a line that starts with "File"
        return any(Path(name).suffix.lower() in RECORDING_READERS for name in cells["file"])
    return "channels" in cells or 2 * cells["file"].nunique() > len(cells)


def read_catalog(path: Path, label: str | None, unit: str | None = None) -> list[Entry]:
    """A catalog's entries. The columns `label` and `unit` are read only if they are named."""
    return _entries(read_table(path, ["file"]), label, unit)


def read_catalog_and_unit(
    path: Path, label: str | None, stated: str | None, ignored: Sequence[str]
) -> tuple[list[Entry], str | None]:
    """A catalog's entries, and its column of units: as stated, or the first named like one."""
    sheet = read_table(path, ["file"])
    unit = _unit_column(sheet, stated, ignored)
    return _entries(sheet, label, unit), unit


def _unit_column(sheet: Sheet, stated: str | None, ignored: Sequence[str]) -> str | None:
    ignored = [sheet.find(name) for name in ignored]
    if stated:
        return sheet.find(stated)
    likely = (
        name
        for name in sorted(sheet.columns, key=lambda name: not is_same(name, "unit"))
        if names_a_whole(name) and name not in ignored and not are_measures(sheet.text(name))
    )
    return next(likely, None)


def _entries(sheet: Sheet, label: str | None, unit: str | None) -> list[Entry]:
    files = sheet.text("file").str.replace("\\", "/").str.removeprefix("./")
    sheet.refuse(files == "", "file", "Fill it in, or delete the row.")
    labels = sheet.names(label) if label else None
    units = sheet.names(unit) if unit and unit in sheet and any(sheet.text(unit)) else None
    channels = sheet.text("channels") if "channels" in sheet else pd.Series("", index=files.index)
    again = pd.DataFrame({"file": files, "channels": channels}).duplicated()
    sheet.refuse(again & bool(label), "file", "An earlier row lists the same recording.")
    rates = _above_zero(sheet, "rate", "Give the sampling rate in hertz.")
    rpms = _above_zero(sheet, "rpm", "Give the shaft's turns per minute.")
    bearings = _bearings(sheet)
    kept = {c.casefold(): sheet.text(c) for c in sheet.columns if c.casefold() not in UNDERSTOOD}
    return [
        Entry(
            file=files[line],
            label=None if labels is None else labels[line],
            unit=None if units is None else units[line],
            rate=rates[row],
            channels=tuple(channels[line].split()),
            rpm=rpms[row],
            bearing=bearings[row],
            kept={name: values[line] for name, values in kept.items()},
        )
        for row, line in enumerate(files.index)
    ]


def _above_zero(sheet: Sheet, name: str, advice: str) -> list[float | None]:
    if name not in sheet:
        return [None] * len(sheet)
    numbers = sheet.numbers(name, advice)
    sheet.refuse(numbers <= 0, name, advice)
    return [None if np.isnan(number) else float(number) for number in numbers]


def _bearings(sheet: Sheet) -> list[Bearing | None]:
    advice = f"Give all of {listing(ORDERS)} or none, in orders of the shaft's speed, not in hertz."
    orders = np.array([_above_zero(sheet, name, advice) for name in ORDERS], float).T
    some, wrong = ~np.isnan(orders).all(axis=1), ~(orders < [100, 100, 100, 1])
    for name, marks in zip(ORDERS, wrong.T, strict=True):
        sheet.refuse(some & marks, name, advice)
    return [tuple(row) if given else None for row, given in zip(orders.tolist(), some, strict=True)]


def recordings_in(folder: Path) -> list[Path]:
    """The recordings under a folder, at any depth and sorted. Hidden files are left out."""
    everything = (
        Path(home, name) for home, _, files in os.walk(folder, followlinks=True) for name in files
    )
    found = [
        path
        for path in sorted(everything, key=lambda path: path.parts)
        if not any(part.startswith(HIDDEN) for part in path.relative_to(folder).parts)
    ]
    usable = [
        path
        for path in found
        if path.suffix.lower() in RECORDING_READERS and not path.stem.lower().startswith("readme")
    ]
    if others := sorted(set(found) - set(usable)):
        log.info("Not recordings, and left out: %s.", listing(others, 3))
    if not usable:
        raise InputError(f"{folder} holds no file of the types {listing(RECORDING_READERS)}.")
    return usable


def read_classes(folder: Path, classes: Mapping[str, str] | None = None) -> list[Entry]:
    """Lists a folder with a subfolder for each class. Subfolders within those are the units."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Name the sources' folder with --source.")
    visible = [each for each in sorted(folder.iterdir()) if not each.name.startswith(HIDDEN)]
    homes = classes or {each.name: each.name for each in visible if each.is_dir()}
    if not homes:
        raise InputError(
            f"{folder} has no subfolders. Put each class's recordings in one, or give a catalog: "
            "a table with the columns 'file' and 'label'."
        )
    if {name.casefold() for name in homes} <= PARTS_OF_A_SPLIT:
        raise InputError(
            f"The subfolders of {folder} are no classes. Give the one to train on as the data, "
            "and the other as --test."
        )
    loose = [each.name for each in visible if each.suffix.lower() in RECORDING_READERS]
    if loose and not classes:
        log.warning("In no class's subfolder of %s, and left out: %s.", folder, listing(loose, 5))
    files = [
        (label, path.relative_to(folder), path.relative_to(folder / home).parts)
        for label, home in homes.items()
        for path in recordings_in(folder / home)
    ]
    has_units = any(len(within) > 1 for *_, within in files)
    return [
        Entry(path.as_posix(), label, (within[0] if within[1:] else label) if has_units else None)
        for label, path, within in files
    ]
