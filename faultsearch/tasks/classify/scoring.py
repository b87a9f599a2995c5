"""Scores a winner on the test set once, and saves it with its predictions."""

import hashlib
import logging
import re
import time
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from faultsearch.models.model import Array
from faultsearch.search.records import SearchId
from faultsearch.serving.metrics import classification_metrics, confusion_matrix
from faultsearch.serving.predict import answers
from faultsearch.serving.rejection import row_reasons
from faultsearch.serving.samples import Samples
from faultsearch.storage import Folder, parquet_bytes
from faultsearch.tasks.classify.records import Finalist, Scored
from faultsearch.training.winner import Winner

log = logging.getLogger(__name__)
MOST_EMBEDDED_ROWS = 1000


class TestSet(NamedTuple):
    """`about` says which rows these are, and `samples` has what `predict` would check of them."""

    about: pd.DataFrame
    samples: Samples
    x: Array
    y: Array


def score_and_save(winner: Winner, search: SearchId, test: TestSet, run: Folder) -> Scored:
    bundle, y = winner.tested, test.y
    bundle.probabilities(test.x[:1])  # so that the time below is without the start of a runtime
    started = time.perf_counter()
    probabilities = bundle.probabilities(test.x)
    seconds = time.perf_counter() - started
    found = answers(bundle.manifest.classes, probabilities).rename(columns={"label": "predicted"})

    # Named by content, so that no retry or second driver replaces a model that has been scored.
    content = bundle.to_bytes()
    name = re.sub(r"[^\w.-]", "_", "_".join(map(str, search)))
    stem = f"models/{name}_{hashlib.sha256(content).hexdigest()[:12]}"
    scored = Scored(
        bundle=f"{stem}.safetensors",
        bundle_bytes=len(content),
        predictions=f"{stem}.parquet",
        predict_seconds_per_row=seconds / len(y),
        metrics=classification_metrics(y, probabilities, bundle.manifest.healthy_class),
        confusion=confusion_matrix(y, probabilities).tolist(),
        finalists=[Finalist(**winner.scores)],
        is_over_limit=winner.is_over_limit,
        unknown=float(np.mean(row_reasons(bundle.manifest, test.samples, probabilities) != "")),
    )
    if (embedding := _embedding(winner, test)) is not None:
        scored.embedding = f"{stem}_embedding.parquet"
        run.write(scored.embedding, _parquet(embedding))
    if winner.deployed:
        scored.deployed = f"{stem}_deployed.safetensors"
        run.write(scored.deployed, winner.deployed.to_bytes())
    run.write(scored.bundle, content)
    run.write(scored.predictions, _parquet(pd.concat([test.about, found], axis=1)))
    return scored


def _embedding(winner: Winner, test: TestSet) -> pd.DataFrame | None:
    """What a network's last linear layer takes for some test rows, for the t-SNE figure."""
    # Classes take turns, so that a rare one is not missed.
    shuffled = test.about["label"].sample(frac=1, random_state=0)
    turns = shuffled.groupby(shuffled).cumcount().sort_values(kind="stable")
    rows, facts = np.sort(turns.index[:MOST_EMBEDDED_ROWS]), winner.tested.manifest
    scaled = winner.tested.members[0].scaler.apply(test.x[rows], facts.shape.steps)
    try:
        vectors = winner.members[0].models[0].last_hidden(scaled)
    except Exception as error:  # a user's own network may do anything
        log.warning("%s has no embedding: %r", facts.model, error)
        return None
    if vectors is None:
        return None
    return test.about.iloc[rows][["row", "label"]].assign(embedding=list(vectors))


def _parquet(table: pd.DataFrame) -> bytes:
    return parquet_bytes(pa.Table.from_pandas(table, preserve_index=False))
