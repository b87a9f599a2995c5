"""The trainers of torch modules: by the training loop, or by a network's own means."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import torch

from faultsearch.models.model import Array, Model
from faultsearch.models.network import FittedNetwork, Network
from faultsearch.optimizers.space import Params
from faultsearch.serving.bundle import Member
from faultsearch.serving.preprocessing import Scaler
from faultsearch.serving.runtime import OnnxModel
from faultsearch.training.estimators import EstimatorTrainer
from faultsearch.training.folds import FoldData, class_weights
from faultsearch.training.graphs import release_memory
from faultsearch.training.loop import FoldLoop, Rules, train
from faultsearch.training.numerics import keep_freed_memory, training_numerics
from faultsearch.training.step import Rows, learner_for, training_choice
from faultsearch.training.trainer import Curve, Fit, Schedule, Trainer

log = logging.getLogger(__name__)
ROWS_COMPARED = 64
# A refit goes on from the best epoch's weights, for this share of the epochs that led there.
SHARE_OF_EPOCHS_TO_REFIT, FEWEST_EPOCHS_TO_REFIT = 0.1, 2


def has_cuda() -> bool:
    return torch.cuda.is_available()


class _TorchTrainer(Trainer):
    uses_gpu = True

    def member(self, model: Model, scaler: Scaler) -> Member:
        """A network is served as its ONNX graph, if it has one that gives the same answers."""
        network, x = cast(Network, model).cpu(), self.folds[0].x[:ROWS_COMPARED]
        try:
            served = OnnxModel(network.to_onnx())
            np.testing.assert_allclose(served.probabilities(x), network.probabilities(x), atol=1e-4)
        except Exception as error:  # a user's own network may do anything
            log.warning("%s has no ONNX form: %s", type(model).__name__, error)
            return super().member(network, scaler)
        return Member(scaler, served, network.weights())

    @contextmanager
    def _training(self) -> Iterator[None]:
        try:
            with training_numerics(self.device):
                yield
        except torch.OutOfMemoryError:
            release_memory()
            raise


class NetworkTrainer(_TorchTrainer):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        keep_freed_memory()
        self.rows = [
            (
                Rows.of(data.x, data.y, data.class_weights, self.device),
                Rows.of(data.validation_x, data.validation_y, data.class_weights, self.device),
            )
            for data in self.folds
        ]

    def fit(self, candidates: Sequence[tuple[Params, int]], schedule: Schedule) -> list[Fit]:
        with self._training():
            fits = [self.build(params, seed) for params, seed in candidates]
            # The members of a stack share their batches.
            kinds = [
                (self._batch_size(f), training_choice(cast(Network, f.models[0]), "augmentation"))
                for f in fits
            ]
            for kind in dict.fromkeys(kinds):
                alike = [fit for fit, own in zip(fits, kinds, strict=True) if own == kind]
                self._train(alike, kind[0], schedule)
        return fits

    def refit(
        self, fits: Sequence[Fit], weights: Sequence[float], x: Array, y: Array, schedule: Schedule
    ) -> list[Member]:
        """Each fold's network learns on from all the rows, at a rate that falls to nothing.

        With no rows left to validate on, a start from scratch could not tell when to stop.
        """
        (fit,), members, steps = fits, [], self.resolved.input.steps
        for trained, data, curve in zip(fit.models, self.folds, fit.curves, strict=True):
            rows = Rows.of(data.scaler.apply(x, steps), y, class_weights(y), self.device)
            best_epoch = int(np.argmin(curve.validation)) + 1
            epochs = max(FEWEST_EPOCHS_TO_REFIT, math.ceil(SHARE_OF_EPOCHS_TO_REFIT * best_epoch))
            with self._training():
                copy = self.build(fit.params, fit.seed, 1)
                network = cast(Network, copy.models[0].with_weights(trained.weights()))
                learner = learner_for([network], rows, self._batch_size(copy))
                shuffler = torch.Generator().manual_seed(fit.seed)
                for left in range(epochs, 0, -1):
                    learner.rates[0] = curve.best_rate * left / (epochs + 1)
                    (loss,) = learner.epoch(shuffler)
            members.append(self.member(network if math.isfinite(loss) else trained, data.scaler))
        return members

    def _batch_size(self, fit: Fit) -> int:
        size = fit.watched[0].get("batch_size", self.spec.batch_size)
        if type(size) is not int or size < 2:
            raise ValueError(f"batch_size must be a whole number of at least 2, not {size!r}")
        return size

    def _train(self, fits: Sequence[Fit], batch_size: int, schedule: Schedule) -> None:
        is_stack = bool(self.resolved.model.stack) and not (schedule.until or schedule.final)
        seeds = [fit.seed for fit in fits] if is_stack else []
        # A stack shares its batches, so their order cannot be any one member's.
        order_seed = schedule.seed if is_stack else fits[0].seed
        rules, folds = Rules.of(self.spec, self.metric, schedule), []
        for fold, (rows, validation) in enumerate(self.rows):
            networks = [cast(Network, fit.models[fold]) for fit in fits]
            learner = learner_for(networks, rows, batch_size, seeds)
            folds.append(FoldLoop(learner, validation, rules, order_seed))
        train(fits, folds, rules, schedule)


class FittedNetworkTrainer(_TorchTrainer, EstimatorTrainer):
    def fit(self, candidates: Sequence[tuple[Params, int]], schedule: Schedule) -> list[Fit]:
        with self._training():
            return super().fit(candidates, schedule)

    def fit_fold(self, fit: Fit, model: Model, data: FoldData, schedule: Schedule) -> None:
        """Only a final fit has a curve, since each point takes a pass over the validation rows."""
        curve = Curve()
        for loss in self._steps(model, data.x, data.y, schedule):
            if schedule.final:
                curve.train.append(loss)
                curve.validation.append(
                    self.fold_loss(model.probabilities(data.validation_x), data)
                )
                if time.time() > schedule.ends:
                    fit.is_cut_short = True
                    break
        fit.curves += [curve] if curve.train else []

    def fitted(self, fit: Fit, x: Array, y: Array, schedule: Schedule) -> Model:
        with self._training():
            (model,) = self.build(fit.params, fit.seed, 1).models
            for _ in self._steps(model, x, y, schedule):
                pass
        return model

    def _steps(self, model: Model, x: Array, y: Array, schedule: Schedule) -> Iterator[float]:
        rows = Rows.of(x, y, class_weights(y), self.device)
        return cast(FittedNetwork, model).to(self.device).fit(*rows, schedule.seed)
