"""Fits a model that has no epochs."""

import math
from collections.abc import Sequence
from statistics import fmean

from faultsearch.models import Estimator
from faultsearch.search.records import Outcome
from faultsearch.specs.job import Metric
from faultsearch.training.fitness import fitness
from faultsearch.training.folds import FoldData


def fit_estimators(
    models: Sequence[Estimator], folds: Sequence[FoldData], seed: int, metric: Metric
) -> Outcome:
    losses = []
    for model, data in zip(models, folds, strict=True):
        x, y, class_weights = (each.cpu().numpy() for each in (data.x, data.y, data.class_weights))
        model.fit(x, y, class_weights, seed)
        losses.append(fitness(metric, *data.validated_by(model)))
    loss = fmean(losses)
    return Outcome(status="ok", loss=loss) if math.isfinite(loss) else Outcome(status="diverged")
