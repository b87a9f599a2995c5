"""The trainer of `auto`, whose candidates are judged as members of a calibrated ensemble."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from faultsearch.models.auto import LEADERS
from faultsearch.models.ensemble import Ensemble
from faultsearch.models.model import Array
from faultsearch.optimizers.space import Params
from faultsearch.serving.bundle import Member
from faultsearch.serving.runtime import OnnxModel
from faultsearch.training.estimators import EstimatorTrainer
from faultsearch.training.folds import FoldData
from faultsearch.training.trainer import Fit, Schedule

# Candidates are compared on this many rows at most. The winner learns from all.
MOST_ROWS, FEWEST_OF_A_CLASS = 10_000, 50


class AutoTrainer(EstimatorTrainer):
    builds_ensembles = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.folds = [_sampled_fold(data) for data in self.folds]
        # The likely finalists that this worker has fitted, by their seeds.
        self._kept: dict[int, Fit] = {}

    def fit(self, candidates: Sequence[tuple[Params, int]], schedule: Schedule) -> list[Fit]:
        ((params, seed),) = candidates
        if (fit := self._kept.get(seed)) is None or fit.params != params:
            (fit,) = super().fit(candidates, schedule)
            if fit.status == "ok":
                self._keep(fit)
        return [fit]

    def refit(
        self, fits: Sequence[Fit], weights: Sequence[float], x: Array, y: Array, schedule: Schedule
    ) -> list[Member]:
        scaler, scaled = self.scaled(x)
        ensemble = Ensemble([self.fitted(fit, scaled, y, schedule) for fit in fits], weights)
        return [Member(scaler, OnnxModel(ensemble.to_onnx()), {})]

    def loss(self, fit: Fit) -> float:
        """After calibration, without which families would be ranked by how sure they sound."""
        return self.out_of_fold.served_loss(*self.out_of_fold.cross_fitted([self.predictions(fit)]))

    def _keep(self, fit: Fit) -> None:
        self._kept[fit.seed] = fit
        family = sorted(
            (each.loss, seed)
            for seed, each in self._kept.items()
            if each.params["family"] == fit.params["family"]
            and each.params not in self.resolved.defaults
        )
        for _, seed in family[LEADERS:]:
            del self._kept[seed]


def _sampled_fold(data: FoldData) -> FoldData:
    train, held = _sample(data.y), _sample(data.validation_y)
    return replace(
        data,
        x=data.x[train],
        y=data.y[train],
        validation_x=data.validation_x[held],
        validation_y=data.validation_y[held],
        groups=data.groups[held],
    )


def _sample(y: Array) -> Array | slice:
    """An even sample of rows, in which no class goes short."""
    if len(y) <= MOST_ROWS:
        return slice(None)
    order = np.random.default_rng(0).permutation(len(y))
    firsts = [order[y[order] == label][:FEWEST_OF_A_CLASS] for label in np.unique(y)]
    return np.unique(np.concatenate([order[:MOST_ROWS], *firsts]))
