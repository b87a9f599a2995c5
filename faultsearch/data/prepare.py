"""Makes the dataset that a recipe describes, unless the store has it already."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import pyarrow as pa

from faultsearch.data.catalog import Entry, read_catalog
from faultsearch.data.dataset import (
    FEATURE,
    Dataset,
    DatasetManifest,
    Part,
    Shard,
    Windowing,
    place_in,
    write_shard,
)
from faultsearch.data.readers import read_recording
from faultsearch.data.rig import simulate
from faultsearch.data.sources import locate_sources
from faultsearch.data.tables import table_rows
from faultsearch.data.windows import Signal, cut_recording
from faultsearch.errors import InputError, listing
from faultsearch.manifests import MANIFEST
from faultsearch.specs.job import Job
from faultsearch.specs.recipe import Recipe, Windowed, load_recipe
from faultsearch.storage import Folder, open_folder

log = logging.getLogger(__name__)

# Raise this whenever the same recipe and sources would give other rows.
PREPARATION_VERSION = 1
SHARD_BYTES = 32 << 20


@dataclass
class Sources:
    """What a dataset is made from, and how to read it as pieces of one table."""

    origin: object
    read: Callable[[], Iterable[pa.Table]]
    digests: dict[str, str] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)


def dataset_of(job: Job, source: Path | None, store: Folder) -> Dataset:
    if job.recipe_path:
        return prepare(load_recipe(job.recipe_path), source, store)
    return Dataset(open_folder(job.dataset))


def prepare(recipe: Recipe, source: Path | None, store: Folder, rebuild: bool = False) -> Dataset:
    sources = _gather(recipe, source)
    fingerprint = _fingerprint(recipe, sources)
    folder = place_in(store, recipe.name, fingerprint)
    if rebuild or folder.read(MANIFEST) is None:
        log.info("Preparing %s", recipe.name)
        folder.write(MANIFEST, _write_shards(recipe, sources, fingerprint, folder).to_bytes())
    return Dataset(folder)


def _gather(recipe: Recipe, source: Path | None) -> Sources:
    if rig := recipe.rig:
        return Sources("The rig", lambda: _cut(simulate(rig), rig))
    if table := recipe.table:
        paths = locate_sources(recipe, [table.file], source)
        path = paths[table.file]
        return Sources(path, lambda: [table_rows(path, table)], _digests(paths))
    spec = recipe.recordings
    assert spec
    listed = read_catalog(spec.catalog)
    paths = locate_sources(recipe, [entry.file for entry in listed], source)
    entries = [entry for entry in listed if entry.file in paths]
    recordings = ((entry, read_recording(paths[entry.file], entry.channels)) for entry in entries)
    missing = [entry.file for entry in listed if entry.file not in paths]
    return Sources(spec.catalog, lambda: _cut(recordings, spec), _digests(paths), entries, missing)


def _digests(paths: dict[str, Path]) -> dict[str, str]:
    digests: dict[str, str] = {}
    for name, path in paths.items():
        with path.open("rb") as file:
            digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _fingerprint(recipe: Recipe, sources: Sources) -> str:
    """Covers what the dataset holds, and not where its sources happen to lie."""
    places = {"url": True, "folder": True, "allow_missing": True, "recordings": {"catalog"}}
    content = [
        PREPARATION_VERSION,
        recipe.model_dump(mode="json", exclude=places, exclude_defaults=True),  # type: ignore[arg-type]
        sources.digests,
        [asdict(entry) for entry in sources.entries],
    ]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _cut(recordings: Iterable[tuple[Entry, Signal]], spec: Windowed) -> Iterator[pa.Table]:
    channels = None
    files_by_content: dict[bytes, str] = {}
    for entry, signal in recordings:
        channels = channels or len(signal)
        if len(signal) != channels:
            raise InputError(
                f"{entry.file} has {len(signal)} channels, and those before it have {channels}. "
                "Name as many for each in the catalog's 'channels' column."
            )
        rows = cut_recording(entry, signal, spec)
        first = files_by_content.setdefault(hashlib.sha256(signal.data).digest(), entry.file)
        if first != entry.file:
            raise InputError(
                f"{entry.file} has the same signal as {first}, so one could be tested on after "
                "training on the other. Take one of them out of the catalog."
            )
        yield rows


def _in_shards(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    held_bytes = 0
    for piece in pieces:
        step = max(1, len(piece) * SHARD_BYTES // piece.nbytes)
        for start in range(0, len(piece), step):
            rows = piece.slice(start, step)
            if held and held_bytes + rows.nbytes > SHARD_BYTES:
                yield pa.concat_tables(held)
                held, held_bytes = [], 0
            held.append(rows)
            held_bytes += rows.nbytes
    yield pa.concat_tables(held)


def _write_shards(
    recipe: Recipe, sources: Sources, fingerprint: str, folder: Folder
) -> DatasetManifest:
    shards: dict[Part, list[Shard]] = {"rows": [], "signals": []}
    classes: set[str] = set()
    windows = None
    for number, table in enumerate(_in_shards(sources.read())):
        classes.update(table["label"].unique().to_pylist())
        if spec := recipe.recordings or recipe.rig:
            channels = table["signal"].type.list_size // spec.window
            windows = Windowing(rate=spec.rate, samples=spec.window, channels=channels)
            shards["signals"].append(
                write_shard(folder, "signals", number, table.select(["signal"]))
            )
            table = table.drop_columns("signal")
        shards["rows"].append(write_shard(folder, "rows", number, table))
    if len(classes) < 2:
        raise InputError(f"{sources.origin} has only the class {listing(classes)}; it takes two.")
    return DatasetManifest(
        **recipe.model_dump(include={"name", "credit", "licence", "unit_name"}),
        fingerprint=fingerprint,
        simulated=recipe.rig is not None,
        classes=sorted(classes),
        features=[c.removeprefix(FEATURE) for c in table.column_names if c.startswith(FEATURE)],
        windows=windows,
        missing_files=sources.missing,
        shards=shards,
    )
