"""Scores a winner on the test set, once, and saves it with its predictions."""

import hashlib
import re
import time

import numpy as np
import pyarrow as pa

from faultsearch.models.model import Array
from faultsearch.search.records import Scored, SearchId
from faultsearch.serving.bundle import Bundle
from faultsearch.storage import Folder, parquet_bytes


def classification_metrics(y: Array, probabilities: Array) -> dict[str, float | None]:
    """Macro means are over the classes that have test rows; `auroc` is one against the rest."""
    from sklearn import metrics  # slow to import, and only final fits need it

    predicted, tested = probabilities.argmax(axis=1), np.unique(y)
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        y, predicted, labels=tested, zero_division=0
    )
    areas = [metrics.roc_auc_score(y == c, probabilities[:, c]) for c in tested if len(tested) > 1]
    return {
        "accuracy": float(np.mean(predicted == y)),
        "macro_f1": float(f1.mean()),
        "auroc": float(np.mean(areas)) if areas else None,
        "balanced_accuracy": float(recall.mean()),
        "weighted_precision": float(np.average(precision, weights=support)),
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
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (y, predicted), 1)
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
        confusion=confusion.tolist(),
    )
    run.write(scored.bundle, content)
    run.write(scored.predictions, parquet_bytes(predictions))
    return scored
