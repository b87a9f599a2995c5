"""Fits a model that does not go through the training loop."""

import math
import time
from collections.abc import Sequence
from statistics import fmean

from faultsearch.models import Estimator
from faultsearch.models.network import FittedNetwork
from faultsearch.search.packs import Pack
from faultsearch.search.records import Curve, Outcome
from faultsearch.specs.job import Metric
from faultsearch.training.fitness import fitness
from faultsearch.training.folds import FoldData


def fit_estimators(
    models: Sequence[Estimator | FittedNetwork],
    folds: Sequence[FoldData],
    pack: Pack,
    seed: int,
    metric: Metric,
) -> Outcome:
    losses, curves = [], []
    for model, data in zip(models, folds, strict=True):
        if isinstance(model, FittedNetwork):
            curves.append(_fit_network(model, data, pack, metric))
        else:
            x, y, weights = (each.cpu().numpy() for each in (data.x, data.y, data.class_weights))
            model.fit(x, y, weights, seed)
        losses.append(fitness(metric, *data.validated_by(model)))
    if not math.isfinite(loss := fmean(losses)):
        return Outcome(status="diverged")
    return Outcome(status="ok", loss=loss, curves=[curve for curve in curves if curve.train])


def _fit_network(model: FittedNetwork, data: FoldData, pack: Pack, metric: Metric) -> Curve:
    """Only a final fit has a curve, since each point takes a pass over the validation rows."""
    curve = Curve()
    for loss in model.to(data.x.device).fit(data.x, data.y, data.class_weights, pack.search.seed):
        if pack.final:
            curve.train.append(loss)
            curve.validation.append(fitness(metric, *data.validated_by(model)))
            if time.time() > pack.ends:
                break
    return curve
