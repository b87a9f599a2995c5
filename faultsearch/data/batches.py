"""A recipe's sources as batches of rows, each of which can be made by itself."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import pandas as pd
import pyarrow as pa

from faultsearch.data.catalog import Entry, read_catalog, read_catalog_and_unit, read_classes
from faultsearch.data.class_tables import SELF_CONVOLVED, class_rows
from faultsearch.data.dataset import Finding, LabelType, Windowing
from faultsearch.data.labels import require_classes
from faultsearch.data.machines import first_lacking, what_is_missed
from faultsearch.data.recording_cache import RecordingCache
from faultsearch.data.recordings import Recording, read_recording, require_sound
from faultsearch.data.rig import ORDERS, simulate
from faultsearch.data.sources import locate_sources
from faultsearch.data.tables import table_rows
from faultsearch.data.warn_once import WarnOnce
from faultsearch.data.windows import Extent, common_rate, recording_rows, usual_window
from faultsearch.errors import InputError
from faultsearch.features import FEATURE_VERSIONS, default_sets, needs_of
from faultsearch.specs.recipe import LONGEST_WINDOW, SHORTEST_WINDOW, Reading, Recipe, Recordings

T = TypeVar("T")
U = TypeVar("U")
SOURCE_BYTES_IN_A_BATCH = 16 << 20
MOST_THREADS = 8
TEST_PREFIX = "test:"


@dataclass
class Batches:
    makers: Sequence[Callable[[], Iterable[pa.Table]]]
    reading: Reading
    windows: Windowing | None = None
    findings: list[Finding] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    order: str | None = None
    label_type: LabelType | None = None


@dataclass
class Sources:
    """A recipe's source files. `plan` is called only if the store lacks the dataset."""

    origin: object
    plan: Callable[[], Batches]
    paths: dict[str, Path] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)

    def digests(self) -> dict[str, str]:
        return dict(zip(self.paths, in_parallel(_digest, self.paths.values()), strict=True))


def in_parallel(work: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """Maps `work` over threads. Unpacking, filtering, transforms and hashing release the GIL."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
        return list(pool.map(work, items))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def gather(recipe: Recipe, source: Path | None) -> Sources:
    if rig := recipe.rig:
        windows = _windowing(rig.rate, rig.window, rig.overlap, 1, rig.features or default_sets())
        rows = (recording_rows(each, windows) for each in simulate(rig))
        return Sources("The rig", lambda: Batches([lambda: rows], Reading(bearing=ORDERS), windows))
    if source and recipe.subfolder and (source / recipe.subfolder).is_dir():
        source /= recipe.subfolder
    whole = recipe.model_copy(update={"allow_missing": False})
    if tables := recipe.tables:
        found = locate_sources(whole, list(tables.files.values()), source)
        paths = {label: found[file] for label, file in tables.files.items()}
        notes = [SELF_CONVOLVED] * tables.self_convolved
        batches = Batches([partial(class_rows, paths, tables)], Reading(), findings=notes)
        return Sources("The tables", lambda: batches, paths)
    if table := recipe.table:
        files = [table.file, *filter(None, [table.test])]
        found = locate_sources(whole, files, source)
        paths = dict(zip(["file", "test"], map(found.__getitem__, files), strict=False))

        def plan() -> Batches:
            rows, facts = table_rows(list(paths.values()), table)
            return Batches([lambda: [rows]], **facts._asdict())

        return Sources(paths["file"], plan, paths)
    assert recipe.recordings
    return _gather_recordings(recipe, recipe.recordings, source)


def _gather_recordings(recipe: Recipe, spec: Recordings, source: Path | None) -> Sources:
    origin = spec.catalog or source or recipe.folder
    if _is_a_file(origin):
        listed, unit = read_catalog_and_unit(origin, spec.label, spec.unit, spec.ignore)
    else:
        # A folder has no columns, but the catalog that tests it may.
        listed, unit = read_classes(origin, spec.classes), spec.unit or "unit"
    listed = _with_speeds(listed, spec)
    require_classes(pd.Series([e.label for e in listed]), origin, spec.label, of_rows=False)
    paths = locate_sources(recipe, [entry.file for entry in listed], source)
    entries = [entry for entry in listed if entry.file in paths]
    missing = [entry.file for entry in listed if entry.file not in paths]
    if spec.test:
        is_listed = _is_a_file(spec.test)
        tested = read_catalog(spec.test, spec.label, unit) if is_listed else read_classes(spec.test)
        tested = _with_speeds(tested, spec)
        home = spec.test if spec.test.is_dir() else spec.test.parent
        found = locate_sources(recipe, [entry.file for entry in tested], home)
        paths |= {TEST_PREFIX + file: path for file, path in found.items()}
        tested = [replace(each, file=TEST_PREFIX + each.file, is_test=True) for each in tested]
        entries += [entry for entry in tested if entry.file in paths]
    return Sources(origin, partial(_plan_recordings, entries, paths, spec), paths, entries, missing)


def _is_a_file(place: Path) -> bool:
    return bool(place.suffix) and not place.is_dir()


def _with_speeds(entries: list[Entry], spec: Recordings) -> list[Entry]:
    return [_with_speed_of_name(each) for each in entries] if spec.named_by_shaft_hz else entries


def _with_speed_of_name(entry: Entry) -> Entry:
    if not re.fullmatch(r"\d+\.?\d*", hertz := Path(entry.file).stem):
        raise InputError(f"{entry.file} is not named by its shaft's speed in hertz.")
    return replace(entry, rpm=60 * float(hertz))


def _plan_recordings(entries: list[Entry], paths: dict[str, Path], spec: Recordings) -> Batches:
    warn_once = WarnOnce()

    def read(entry: Entry) -> Recording:
        recording = read_recording(paths[entry.file], entry, spec)
        warn_once(*recording.warnings)
        require_sound(recording, paths[entry.file])
        if not spec.resample and spec.rate:
            recording = replace(recording, rate=spec.rate)
        if spec.first_seconds:
            samples = round(spec.first_seconds * recording.rate)
            # A view would keep the whole signal in memory.
            recording = replace(recording, signal=recording.signal[:, :samples].copy())
        return recording

    cache = RecordingCache(read)

    def extent(entry: Entry) -> Extent:
        recording = cache.read_and_keep(entry)
        return Extent(entry.label, recording.rate, recording.seconds, recording.rpm)

    own = [entry for entry in entries if not entry.is_test]
    is_settled = spec.rate and (spec.window or spec.seconds)
    extents = [] if is_settled else in_parallel(extent, own)
    measured = {entry.file: each for entry, each in zip(own, extents, strict=False)}

    def speed_in_file(entry: Entry) -> float | None:
        return (measured.get(entry.file) or extent(entry)).rpm

    lacking = {} if spec.features else first_lacking(entries, spec, speed_in_file)
    sets = spec.features or default_sets(lacking)
    rate = spec.rate or common_rate(extents)
    samples = spec.window or (
        round(spec.seconds * rate)
        if spec.seconds
        else usual_window(extents, rate, "rpm" in needs_of(sets))
    )
    if not SHORTEST_WINDOW <= samples <= LONGEST_WINDOW:
        raise InputError(
            f"A window of {spec.seconds} s has {samples} samples at {rate:g} Hz. It takes from "
            f"{SHORTEST_WINDOW} to {LONGEST_WINDOW}. --window is in seconds."
        )
    counts = {len(entry.channels or spec.channels) or 1 for entry in own}
    windows = _windowing(rate, samples, spec.overlap, min(counts) if len(counts) == 1 else 1, sets)

    def rows(batch: list[Entry]) -> Iterator[pa.Table]:
        return (recording_rows(cache.take(entry), windows) for entry in batch)

    batches: list[list[Entry]] = []
    room = 0
    for entry in entries:
        if room <= 0:
            batches.append([])
            room = SOURCE_BYTES_IN_A_BATCH
        batches[-1].append(entry)
        room -= paths[entry.file].stat().st_size
    makers = [partial(rows, batch) for batch in batches]
    return Batches(makers, _usual_reading(own, spec), windows, what_is_missed(lacking))


def _windowing(
    rate: float, samples: int, overlap: float, channels: int, sets: list[str]
) -> Windowing:
    hop = round(samples * (1 - overlap))
    return Windowing(
        rate=rate,
        samples=samples,
        hop=hop,
        channels=channels,
        features=sets,
        features_version=max(FEATURE_VERSIONS),
    )


def _usual_reading(entries: list[Entry], spec: Recordings) -> Reading:
    """The settings that hold for every recording, from the options or from the catalog."""
    usual = spec.model_dump(include=set(Reading.model_fields))
    for name, column in (("channels", "channels"), ("source_rate", "rate"), ("bearing", "bearing")):
        values = {getattr(entry, column) or None for entry in entries}
        if len(values) == 1 and None not in values:
            usual[name] = values.pop()
    return Reading(**usual)
