"""Scores a winner on the test set once, and saves it with its predictions."""

import hashlib
import re
import time

import numpy as np
import pandas as pd
import pyarrow as pa

from faultsearch.models.model import Array
from faultsearch.search.records import Scored, SearchId
from faultsearch.serving.metrics import classification_metrics, confusion_matrix
from faultsearch.serving.predict import answers
from faultsearch.serving.rejection import row_reasons
from faultsearch.serving.samples import Samples
from faultsearch.storage import Folder, parquet_bytes
from faultsearch.training.embedding import save_embedding
from faultsearch.training.winner import Winner


def score_and_save(
    winner: Winner,
    search: SearchId,
    about: pd.DataFrame,
    samples: Samples,
    x: Array,
    y: Array,
    run: Folder,
) -> Scored:
    """`about` says which rows these are, and `samples` has what `predict` would check of them."""
    bundle, started = winner.tested, time.perf_counter()
    probabilities = bundle.probabilities(x)
    seconds = time.perf_counter() - started
    found = answers(bundle.manifest.classes, probabilities).rename(columns={"label": "predicted"})
    predictions = pd.concat([about, found], axis=1)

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
        finalists=winner.finalists,
        importance=winner.importance,
        is_over_limit=winner.is_over_limit,
        unknown=float(np.mean(row_reasons(bundle.manifest, samples, probabilities) != "")),
        embedding=save_embedding(bundle, about, x, run, f"{stem}_embedding.parquet"),
    )
    if winner.deployed:
        scored.deployed = f"{stem}_deployed.safetensors"
        run.write(scored.deployed, winner.deployed.to_bytes())
    run.write(scored.bundle, content)
    run.write(scored.predictions, parquet_bytes(pa.Table.from_pandas(predictions)))
    return scored
