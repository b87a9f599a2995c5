"""Makes a winner's bundle, scores it on the test set once, and saves it with its predictions."""

import hashlib
import logging
import re
import time
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from faultsearch.models.model import Array, Model
from faultsearch.models.network import Network
from faultsearch.search.records import Scored, SearchId
from faultsearch.serving.bundle import Bundle, Member
from faultsearch.serving.metrics import classification_metrics, confusion_matrix
from faultsearch.serving.predict import answers
from faultsearch.serving.runtime import Traced
from faultsearch.specs.job import Metric
from faultsearch.storage import Folder, parquet_bytes
from faultsearch.training.fitness import best_tilt, is_imbalanced
from faultsearch.training.folds import FoldData

log = logging.getLogger(__name__)
ROWS_COMPARED = 64


def member_of(model: Model, data: FoldData) -> Member:
    """A network is served as its graph, if it has one that gives the same answers."""
    served: Model | Traced = model
    if isinstance(model, Network):
        x = data.x[:ROWS_COMPARED].cpu().numpy()
        try:
            traced = Traced(model.cpu().to_onnx())
            np.testing.assert_allclose(traced.probabilities(x), model.probabilities(x), atol=1e-4)
            served = traced
        except Exception as error:  # a user's own network may do anything
            log.info("%s has no ONNX form: %s", type(model).__name__, error)
    return Member(data.scaler, served, model.weights())


def tilt_of(models: Sequence[Model], folds: Sequence[FoldData], metric: Metric) -> list[float]:
    weights = np.mean([data.class_weights.tolist() for data in folds], axis=0)
    if not is_imbalanced(weights):
        return [1.0] * len(weights)
    validated = [data.validated_by(model) for model, data in zip(models, folds, strict=True)]
    even, y, _ = map(np.concatenate, zip(*validated, strict=True))
    tilt = best_tilt(metric, even, y, weights) * (1 if models[0].uses_class_weights else weights)
    return list((tilt / tilt.max()).tolist())


def score_and_save(
    bundle: Bundle, search: SearchId, about: pd.DataFrame, x: Array, y: Array, run: Folder
) -> Scored:
    """`about` says which rows these are."""
    started = time.perf_counter()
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
    )
    run.write(scored.bundle, content)
    run.write(scored.predictions, parquet_bytes(pa.Table.from_pandas(predictions)))
    return scored
