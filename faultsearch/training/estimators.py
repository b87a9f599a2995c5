"""The trainer of models that are fitted in one call."""

import math
import time
from collections.abc import Sequence
from statistics import fmean
from typing import cast

import numpy as np

from faultsearch.models.model import Array, Estimator, Model
from faultsearch.optimizers.space import Params
from faultsearch.serving.bundle import Member
from faultsearch.training.fitness import fitness
from faultsearch.training.folds import FoldData, class_weights
from faultsearch.training.trainer import Fit, Schedule, Trainer


class EstimatorTrainer(Trainer):
    def fit(self, candidates: Sequence[tuple[Params, int]], schedule: Schedule) -> list[Fit]:
        ((params, seed),), started = candidates, time.time()
        fit = self.build(params, seed)
        for model, data in zip(fit.models, self.folds, strict=True):
            self.fit_fold(fit, model, data, schedule)
        loss = self.loss(fit) if np.isfinite(self.predictions(fit)).all() else math.nan
        fit.status, fit.loss = ("ok", loss) if math.isfinite(loss) else ("diverged", None)
        fit.seconds = time.time() - started
        return [fit]

    def refit(
        self, fits: Sequence[Fit], weights: Sequence[float], x: Array, y: Array, schedule: Schedule
    ) -> list[Member]:
        (fit,), (scaler, scaled) = fits, self.scaled(x)
        return [self.member(self.fitted(fit, scaled, y, schedule), scaler)]

    def fit_fold(self, fit: Fit, model: Model, data: FoldData, schedule: Schedule) -> None:
        cast(Estimator, model).fit(data.x, data.y, data.class_weights, fit.seed)

    def fitted(self, fit: Fit, x: Array, y: Array, schedule: Schedule) -> Model:
        """A new model of the same candidate."""
        (model,) = self.build(fit.params, fit.seed, 1).models
        cast(Estimator, model).fit(x, y, class_weights(y), fit.seed)
        return model

    def loss(self, fit: Fit) -> float:
        """The mean over the folds."""
        ends = np.cumsum([len(data.validation_y) for data in self.folds])
        return fmean(map(self.fold_loss, np.split(self.predictions(fit), ends[:-1]), self.folds))

    def fold_loss(self, probabilities: Array, data: FoldData) -> float:
        weights = data.class_weights
        even = probabilities * (1 if self.resolved.model.uses_class_weights else weights)
        return fitness(self.metric, even, data.validation_y, weights)
