"""Scores a winner on the test set, once, and saves it with its predictions."""

import hashlib
import re
import time

import numpy as np
import pandas as pd
import pyarrow as pa

from faultsearch.models.model import Array
from faultsearch.search.records import Scored, SearchId
from faultsearch.serving.bundle import Bundle
from faultsearch.storage import Folder, parquet_bytes


def confusion_matrix(y: Array, probabilities: Array) -> Array:
    """Rows are labels, and columns are predictions."""
    counts = np.zeros((probabilities.shape[1],) * 2, int)
    np.add.at(counts, (y, probabilities.argmax(axis=1)), 1)
    return counts


def classification_metrics(y: Array, probabilities: Array) -> dict[str, float | None]:
    """Macro means are over the classes that have test rows; `auroc` is one against the rest.

    scikit-learn has these, but importing it takes a worker longer than a small final fit does.
    """
    confusion, tested = confusion_matrix(y, probabilities), np.unique(y)
    hits, support, called = (
        each[tested] for each in (confusion.diagonal(), confusion.sum(1), confusion.sum(0))
    )
    f1 = 2 * hits / (support + called)
    auroc = None
    if len(tested) > 1:
        ranks = pd.DataFrame(probabilities).rank().to_numpy()
        mean_ranks = np.array([ranks[y == label, label].mean() for label in tested])
        auroc = float(np.mean((mean_ranks - (support + 1) / 2) / (len(y) - support)))
    return {
        "accuracy": float(hits.sum() / len(y)),
        "macro_f1": float(f1.mean()),
        "auroc": auroc,
        "balanced_accuracy": float(np.mean(hits / support)),
        "weighted_precision": float(np.average(hits / np.maximum(called, 1), weights=support)),
        "weighted_f1": float(np.average(f1, weights=support)),
    }


def score_and_save(
    bundle: Bundle, search: SearchId, rows: Array, x: Array, y: Array, run: Folder
) -> Scored:
    started = time.perf_counter()
    probabilities = bundle.probabilities(x)
    seconds = time.perf_counter() - started
    predicted = probabilities.argmax(axis=1)
    classes = np.array(bundle.manifest.classes, dtype=object)
    predictions = pa.table(
        {"row": rows, "label": classes[y], "predicted": classes[predicted]}
        | {f"p_{name}": probabilities[:, column] for column, name in enumerate(classes)}
    )

    # Named by content, so that no retry or second driver replaces a model that has been scored.
    content = bundle.to_bytes()
    name = re.sub(r"[^\w.-]", "_", "_".join(map(str, search)))
    stem = f"models/{name}_{hashlib.sha256(content).hexdigest()[:12]}"
    scored = Scored(
        bundle=f"{stem}.safetensors",
        bundle_bytes=len(content),
        predictions=f"{stem}.parquet",
        predict_seconds_per_row=seconds / len(rows),
        metrics=classification_metrics(y, probabilities),
        confusion=confusion_matrix(y, probabilities).tolist(),
    )
    run.write(scored.bundle, content)
    run.write(scored.predictions, parquet_bytes(predictions))
    return scored
