"""Fits a model that has no epochs, and takes its loss as a network's is taken."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from faultsearch.models import Estimator
from faultsearch.search.records import Outcome
from faultsearch.training.folds import FoldData

LEAST_PROBABILITY = 1e-7


def fit_estimators(models: Sequence[Estimator], folds: Sequence[FoldData], seed: int) -> Outcome:
    loss = fmean(_fit(model, data, seed) for model, data in zip(models, folds, strict=True))
    return Outcome(status="ok", loss=loss) if math.isfinite(loss) else Outcome(status="diverged")


def _fit(model: Estimator, data: FoldData, seed: int) -> float:
    x, y, class_weights, validation_x, validation_y = (
        tensor.cpu().numpy()
        for tensor in (data.x, data.y, data.class_weights, data.validation_x, data.validation_y)
    )
    model.fit(x, y, class_weights, seed)
    odds = model.probabilities(validation_x) * (1 if model.uses_class_weights else class_weights)
    odds = np.maximum(odds, LEAST_PROBABILITY)
    right = odds[np.arange(len(odds)), validation_y] / odds.sum(axis=1)
    return float(np.average(-np.log(right), weights=class_weights[validation_y]))
