"""Makes the dataset that a recipe describes, unless the store has it already."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from faultsearch.data.batches import Sources, gather, in_parallel
from faultsearch.data.dataset import (
    FEATURE,
    Dataset,
    DatasetManifest,
    Part,
    Shard,
    place_in,
    write_shard,
)
from faultsearch.data.labels import FAULTY
from faultsearch.errors import InputError, listing
from faultsearch.manifests import MANIFEST
from faultsearch.specs.recipe import Recipe
from faultsearch.storage import Folder

log = logging.getLogger(__name__)

# Raise this whenever the same recipe and sources would give other rows.
PREPARATION_VERSION = 4
OLDEST_RELEASED_PREPARATION = 3
SHARD_BYTES = 32 << 20


class Receipt(BaseModel):
    """A record of a finished batch, written after its shards so that a restart can skip it."""

    shards: dict[Part, list[Shard]] = {"rows": [], "signals": []}
    classes: list[str] = []
    features: list[str] = []
    text_features: list[str] = []


def prepare(
    recipe: Recipe,
    source: Path | None,
    store: Folder,
    resumed: str | None = None,
    rebuild: bool = False,
) -> Dataset:
    """Returns the recipe's dataset from the store, and builds it first if it is not there.

    `resumed` is the fingerprint of a run's dataset, which an earlier release may have made.
    """
    sources = gather(recipe, source)
    *earlier, fingerprint = _fingerprints(recipe, sources)
    if resumed in earlier and (own := place_in(store, recipe.name, resumed)).read(MANIFEST):
        return Dataset(own)
    folder = place_in(store, recipe.name, fingerprint)
    if rebuild or folder.read(MANIFEST) is None:
        log.info("Preparing %s", recipe.name)
        folder.write(MANIFEST, _write(recipe, sources, fingerprint, folder, rebuild).to_bytes())
    return Dataset(folder)


def _without_places(recipe: Recipe) -> dict[str, Any]:
    places: Any = dict.fromkeys(["name", "url", "folder", "subfolder", "allow_missing"], True)
    places |= {"recordings": {"catalog", "test"}, "table": {"file", "test"}}
    return recipe.model_dump(mode="json", exclude=places, exclude_defaults=True)


def _fingerprints(recipe: Recipe, sources: Sources) -> list[str]:
    """The dataset's fingerprint under each preparation version, oldest first.

    It covers what the dataset holds, and not where its sources lie.
    """
    content = [_without_places(recipe), sources.digests(), [vars(e) for e in sources.entries]]
    return [
        hashlib.sha256(json.dumps([version, *content], sort_keys=True).encode()).hexdigest()[:16]
        for version in range(OLDEST_RELEASED_PREPARATION, PREPARATION_VERSION + 1)
    ]


def _write(
    recipe: Recipe, sources: Sources, fingerprint: str, folder: Folder, rebuild: bool
) -> DatasetManifest:
    batches = sources.plan()

    def receipt_for(number: int) -> Receipt:
        name = f"receipts/{number:05}.json"
        if not rebuild and (stored := folder.read(name)):
            return Receipt.model_validate_json(stored)
        pieces = batches.makers[number]()
        if recipe.binary is not None:
            pieces = (_against_the_rest(piece, recipe.binary) for piece in pieces)
        receipt = _write_batch(pieces, number, folder)
        folder.write(name, receipt.model_dump_json().encode())
        return receipt

    receipts = in_parallel(receipt_for, range(len(batches.makers)))
    classes = sorted({label for receipt in receipts for label in receipt.classes})
    if recipe.binary is not None and recipe.binary not in classes:
        raise InputError(f"'binary' names the class '{recipe.binary}', and no row has it.")
    if len(classes) < 2:
        raise InputError(f"{sources.origin} has only the class {listing(classes)}; it takes two.")
    return DatasetManifest(
        **recipe.model_dump(include={"name", "credit", "licence", "unit_name"}),
        **receipts[0].model_dump(include={"features", "text_features"}),
        fingerprint=fingerprint,
        simulated=recipe.simulated or recipe.rig is not None,
        classes=classes,
        windows=batches.windows,
        missing_files=sources.missing,
        recipe=_without_places(recipe),
        reading=batches.reading,
        findings=batches.findings,
        set_aside=batches.set_aside,
        order=batches.order,
        label_type=batches.label_type,
        shards={part: [s for r in receipts for s in r.shards[part]] for part in Receipt().shards},
    )


def _against_the_rest(rows: pa.Table, healthy: str) -> pa.Table:
    labels = pc.if_else(pc.equal(rows["label"], healthy), healthy, FAULTY)
    return rows.set_column(rows.column_names.index("label"), "label", labels)


def _write_batch(pieces: Iterable[pa.Table], number: int, folder: Folder) -> Receipt:
    receipt = Receipt()
    for place, table in enumerate(_in_shards(pieces)):
        name = f"{number:05}-{place:04}"
        if "signal" in table.column_names:
            signals, table = table.select(["signal"]), table.drop_columns("signal")
            receipt.shards["signals"].append(write_shard(folder, "signals", name, signals))
        receipt.shards["rows"].append(write_shard(folder, "rows", name, table))
        receipt.classes = sorted({*receipt.classes, *table["label"].unique().to_pylist()})
    types = {f.name[len(FEATURE) :]: f.type for f in table.schema if f.name.startswith(FEATURE)}
    receipt.features = list(types)
    receipt.text_features = [name for name, kind in types.items() if kind == pa.string()]
    return receipt


def _in_shards(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    held_bytes = 0
    for piece in pieces:
        step = max(1, len(piece) * SHARD_BYTES // piece.nbytes)
        for start in range(0, len(piece), step):
            rows = piece.slice(start, step)
            if held and held_bytes + rows.nbytes > SHARD_BYTES:
                yield pa.concat_tables(held, promote_options="default")
                held, held_bytes = [], 0
            held.append(rows)
            held_bytes += rows.nbytes
    yield pa.concat_tables(held, promote_options="default")
