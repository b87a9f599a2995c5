"""From a final fit's models to their bundle, with what is known of it before the test."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from faultsearch.models.model import Model
from faultsearch.models.network import Network
from faultsearch.search.records import Finalist
from faultsearch.serving.bundle import Bundle, BundleManifest, Member
from faultsearch.serving.costs import cost_of
from faultsearch.serving.runtime import Traced
from faultsearch.specs.job import Job
from faultsearch.training.fitness import decided
from faultsearch.training.folds import FoldData

log = logging.getLogger(__name__)
ROWS_COMPARED = 64


@dataclass(frozen=True)
class Winner:
    """`deployed` has learned from the test rows too. The first finalist is the winner itself."""

    tested: Bundle
    finalists: list[Finalist]
    deployed: Bundle | None = None
    importance: dict[str, float] = field(default_factory=dict)
    is_over_limit: bool = False


def winner_of(
    models: Sequence[Model],
    folds: Sequence[FoldData],
    loss: float,
    manifest: BundleManifest,
    job: Job,
) -> Winner:
    weights = np.mean([data.class_weights.tolist() for data in folds], axis=0)
    validated = [data.validated_by(model) for model, data in zip(models, folds, strict=True)]
    even, y, _ = map(np.concatenate, zip(*validated, strict=True))
    tilt, scores = decided(job.metric, even, y, weights, models[0].uses_class_weights)
    manifest = manifest.model_copy(update={"params": models[0].params, "tilt": tilt})
    bundle = Bundle(manifest, list(map(member_of, models, folds)))
    itself, is_over_limit = Finalist(loss=loss, **scores), False
    with suppress(Exception):  # a user's own model need have no ONNX form, and may do anything
        itself.size_bytes, itself.latency_ms = cost = cost_of(bundle)
        is_over_limit = bool(job.limits.excess(*cost))
    return Winner(bundle, [itself], is_over_limit=is_over_limit)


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
