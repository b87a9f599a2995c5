"""New data, read and cut as a model's training data was."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultsearch.data.catalog import Entry, is_catalog, read_catalog, read_classes, recordings_in
from faultsearch.data.columns import TRUTHS
from faultsearch.data.dataset import Dataset
from faultsearch.data.group_split import Ints
from faultsearch.data.machines import WHAT, machines_in, require
from faultsearch.data.options import Data, DataOptions, as_file
from faultsearch.data.readers import read_table_in_parts
from faultsearch.data.readers.sheet import Sheet
from faultsearch.data.recordings import read_recording
from faultsearch.data.sources import find_file
from faultsearch.data.warn_once import WarnOnce
from faultsearch.data.windows import as_recorded, cut, describe
from faultsearch.errors import InputError, listing
from faultsearch.features import FEATURE_SETS, AsRecorded, needs_of, sets_of_columns
from faultsearch.features.machine import UNKNOWN, Machine
from faultsearch.models.model import Array
from faultsearch.serving.bundle import BundleManifest
from faultsearch.specs.recipe import Reading

log = logging.getLogger(__name__)
Rows = pd.DataFrame | Array


class Samples(NamedTuple):
    """A part of a table, or the windows of one recording with the second at which each starts."""

    values: Rows
    labels: Array | None = None
    file: str | None = None
    starts: Array | None = None
    machine: Machine = UNKNOWN
    recorded: AsRecorded | None = None
    checks: pd.DataFrame | None = None
    has_gaps: bool = False


def sets_taken(manifest: BundleManifest) -> list[str]:
    """Those of its dataset's feature sets that a model of recordings reads."""
    names = manifest.columns.names if manifest.input == "features" else []
    return list(dict.fromkeys(sets_of_columns(names).values()))


def model_input(manifest: BundleManifest, samples: Samples) -> Rows:
    """Windows become their features, if that is what the model takes."""
    if manifest.windows and manifest.input == "features":
        spec = manifest.windows.model_copy(update={"features": sets_taken(manifest)})
        windows = np.asarray(samples.values)
        return pd.DataFrame(describe(windows, spec, samples.machine, samples.recorded))
    return samples.values


def stored_samples(dataset: Dataset, rows: Ints) -> Iterator[Samples]:
    """These rows of a prepared dataset."""
    index = dataset.index()
    labels = index["label"].to_numpy()
    if not dataset.manifest.windows:
        yield Samples(dataset.features().iloc[rows], labels[rows])
        return
    for own, windows in dataset.windows(rows):
        machines = machines_in(index.iloc[own])
        for machine in dict.fromkeys(machines):
            same = np.array([each == machine for each in machines])
            checks = dataset.checks.iloc[own[same]]
            yield Samples(windows[same], labels[own[same]], machine=machine, checks=checks)


def read_samples(
    manifest: BundleManifest,
    data: Data,
    options: DataOptions,
    labelled: bool = False,
    also: Sequence[str] = (),
) -> Iterator[Samples]:
    """Recordings must have what the model's feature sets need, and the sets in `also`."""
    options.refuse_those_for_training()
    label = (options.label or manifest.reading.label) if labelled else None
    with as_file(data) as path:
        if manifest.windows:
            yield from _recordings(manifest, path, options, label, [*sets_taken(manifest), *also])
            return
        options.refuse_those_for_recordings("The model was trained on a table")
        if path.is_dir():
            raise InputError(f"{path} is a folder, and the model was trained on a table.")
        usual = manifest.reading
        known = [*manifest.columns.names, *([] if usual.label.isdigit() else [usual.label])]
        for sheet in read_table_in_parts(path, known, options.decimal, usual.decimal, not label):
            yield _table_part(manifest, sheet, label)


def _table_part(manifest: BundleManifest, sheet: Sheet, label: str | None) -> Samples:
    columns = manifest.columns
    if missing := [name for name in columns.names if name not in sheet]:
        raise InputError(
            f"{sheet.path} lacks the model's columns {listing(map(repr, missing), 100)}. "
            f"It has {listing(sheet.columns)}."
        )
    values: dict[str, Array] = {name: _numbers(sheet, name) for name in columns.numbers}
    values |= {name: sheet.text(name).to_numpy() for name in columns.categories}
    return Samples(pd.DataFrame(values), sheet.names(label).to_numpy() if label else None)


def _numbers(sheet: Sheet, name: str) -> Array:
    """A column that training had as 1 and 0 may come as True and False."""
    try:
        return sheet.numbers(name)
    except InputError:
        text = sheet.text(name).str.lower().replace(TRUTHS)
        if not text.isin(["0", "1", ""]).all():
            raise
        return text.replace("", None).to_numpy(float, na_value=np.nan)


def _recordings(
    manifest: BundleManifest, path: Path, options: DataOptions, label: str | None, sets: list[str]
) -> Iterator[Samples]:
    windows = manifest.windows
    assert windows
    if options.window and abs(options.window * windows.rate - windows.samples) > 1:
        raise InputError(
            f"The model takes windows of {windows.samples / windows.rate:.4g} s. Drop --window."
        )
    warn_once = WarnOnce()
    for file, entry in _listed(path, label):
        recording = read_recording(file, entry, options.reading(), manifest.reading)
        warn_once(*recording.warnings)
        if recording.rate < 0.99 * windows.rate:
            log.warning(
                "%s is at %g Hz and the model at %g Hz, so it lacks frequencies that may matter.",
                *(entry.file, recording.rate, windows.rate),
            )
        machine = _as_in_training(recording.machine, manifest.reading, needs_of(sets), warn_once)
        require(machine, sets, entry.file)
        values, starts, measures = cut(recording, windows)
        takes_any_rate = any(FEATURE_SETS[name].clarity for name in sets)
        recorded = as_recorded(recording, windows, starts) if takes_any_rate else None
        labels = np.full(len(starts), entry.label, object) if label else None
        seconds, checks = starts / windows.rate, pd.DataFrame(measures)
        yield Samples(
            values, labels, entry.file, seconds, machine, recorded, checks, recording.has_gaps
        )


def _as_in_training(
    machine: Machine, usual: Reading, needs: list[str], warn_once: WarnOnce
) -> Machine:
    """Fills in a missing speed or geometry with the one that all training recordings had."""
    taken = {need: value for need in machine.lacks(needs) if (value := getattr(usual, need))}
    for need in sorted(taken):
        option = f"--{need} " + ",".join(f"{each:g}" for each in np.ravel(taken[need]))
        warn_once(f"Where nothing states {WHAT[need]}, it is taken to be as in training: {option}.")
    return machine._replace(**taken)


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
