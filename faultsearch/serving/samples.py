"""New data, read and cut as a model's training data was."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultsearch.data.catalog import Entry, is_catalog, read_catalog, read_classes, recordings_in
from faultsearch.data.options import Data, DataOptions, as_file
from faultsearch.data.readers import read_table_in_parts
from faultsearch.data.readers.sheet import Sheet
from faultsearch.data.recordings import read_recording
from faultsearch.data.sources import find_file
from faultsearch.data.windows import cut, describe
from faultsearch.errors import InputError, listing
from faultsearch.models.model import Array
from faultsearch.serving.bundle import BundleManifest

log = logging.getLogger(__name__)
Rows = pd.DataFrame | Array


class Samples(NamedTuple):
    """A part of a table, or the windows of one recording with the second at which each starts."""

    values: Rows
    labels: Array | None = None
    file: str | None = None
    starts: Array | None = None


def model_input(manifest: BundleManifest, values: Rows) -> Rows:
    """Windows become their features, if that is what the model takes."""
    if manifest.windows and manifest.input == "features":
        return pd.DataFrame(describe(np.asarray(values), manifest.windows))
    return values


def read_samples(
    manifest: BundleManifest, data: Data, options: DataOptions, labelled: bool = False
) -> Iterator[Samples]:
    options.refuse_those_for_training()
    label = (options.label or manifest.reading.label) if labelled else None
    with as_file(data) as path:
        if manifest.windows:
            yield from _recordings(manifest, path, options, label)
            return
        options.refuse_those_for_recordings("The model was trained on a table")
        if path.is_dir():
            raise InputError(f"{path} is a folder, and the model was trained on a table.")
        usual = manifest.reading
        known = [*manifest.columns.names, *([] if usual.label.isdigit() else [usual.label])]
        for sheet in read_table_in_parts(path, known, options.decimal, usual.decimal):
            yield _table_part(manifest, sheet, label)


def _table_part(manifest: BundleManifest, sheet: Sheet, label: str | None) -> Samples:
    columns = manifest.columns
    if missing := [name for name in columns.names if name not in sheet]:
        raise InputError(
            f"{sheet.path} lacks the model's columns {listing(map(repr, missing), 100)}. "
            f"It has {listing(sheet.columns)}."
        )
    values: dict[str, Array] = {name: sheet.numbers(name) for name in columns.numbers}
    values |= {name: sheet.text(name).to_numpy() for name in columns.categories}
    return Samples(pd.DataFrame(values), sheet.names(label).to_numpy() if label else None)


def _recordings(
    manifest: BundleManifest, path: Path, options: DataOptions, label: str | None
) -> Iterator[Samples]:
    windows = manifest.windows
    assert windows
    if options.window and abs(options.window * windows.rate - windows.samples) > 1:
        raise InputError(
            f"The model takes windows of {windows.samples / windows.rate:.4g} s. Drop --window."
        )
    for file, entry in _listed(path, label):
        recording = read_recording(file, entry, options.reading(), manifest.reading)
        if recording.rate < 0.99 * windows.rate:
            log.warning(
                "%s is at %g Hz and the model at %g Hz, so it lacks frequencies that may matter.",
                *(entry.file, recording.rate, windows.rate),
            )
        values, starts = cut(recording, windows)
        labels = np.full(len(starts), entry.label, object) if label else None
        yield Samples(values, labels, entry.file, starts / windows.rate)


def _listed(path: Path, label: str | None) -> list[tuple[Path, Entry]]:
    if path.is_dir() and label:
        return [(path / entry.file, entry) for entry in read_classes(path)]
    if path.is_dir():
        return [(file, Entry(file.relative_to(path).as_posix())) for file in recordings_in(path)]
    if is_catalog(path):
        named = [(path.parent / entry.file, entry) for entry in read_catalog(path, label)]
        if missing := [entry.file for file, entry in named if not find_file(file)]:
            raise InputError(f"{path} lists files that are not there: {listing(missing)}.")
        return [(find_file(file) or file, entry) for file, entry in named]
    if label:
        raise InputError(f"{path} has no label. Give a catalog, or a subfolder for each class.")
    return [(path, Entry(str(path)))]
