"""What trains the candidates of one model. Each kind of model names its own subclass."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from faultsearch.models.model import Array, Model
from faultsearch.optimizers.space import Params
from faultsearch.parameters import WatchedParams
from faultsearch.process import seed_everything
from faultsearch.serving.bundle import Member
from faultsearch.serving.preprocessing import Scaler
from faultsearch.specs.training import Metric, TrainingSpec
from faultsearch.training.folds import FoldData
from faultsearch.training.out_of_fold import OutOfFold
from faultsearch.training.resolved import ResolvedModel

Status = Literal["ok", "paused", "pruned", "diverged", "interrupted"]


class Schedule(NamedTuple):
    """How far a fit goes. `seed` is the search's, for what its candidates share."""

    seed: int
    final: bool = False
    # For each epoch, the loss above which a candidate is pruned.
    cutoffs: Sequence[float] = ()
    # The Unix time after which no epoch is begun.
    ends: float = math.inf
    # With rungs, the epoch after which a candidate pauses, and what it goes on from.
    until: int | None = None
    checkpoint: bytes | None = None


@dataclass
class Curve:
    """One fold's losses by epoch, and the learning rate of its best epoch."""

    train: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    best_rate: float = 0.0


@dataclass
class Fit:
    """A candidate with its model for each fold, and what its training came to."""

    params: Params
    seed: int
    models: list[Model]
    watched: list[WatchedParams]
    status: Status = "ok"
    loss: float | None = None
    curves: list[Curve] = field(default_factory=list)
    is_cut_short: bool = False
    seconds: float = 0.0
    checkpoint: bytes | None = None
    # For the validation rows of all folds, once they have been needed.
    predictions: Array | None = None

    @property
    def unread(self) -> list[str]:
        return sorted(self.params.keys() - {name for each in self.watched for name in each.read})


class Trainer(ABC):
    # Whether the winner is an ensemble of several candidates. That is fitted anew for the test.
    builds_ensembles: ClassVar[bool] = False
    uses_gpu: ClassVar[bool] = False

    def __init__(
        self,
        resolved: ResolvedModel,
        folds: Sequence[FoldData],
        spec: TrainingSpec,
        metric: Metric,
        device: str,
    ) -> None:
        self.resolved, self.folds, self.spec, self.metric = resolved, folds, spec, metric
        self.device = device if self.uses_gpu else "cpu"

    @abstractmethod
    def fit(self, candidates: Sequence[tuple[Params, int]], schedule: Schedule) -> list[Fit]:
        """Cross-validates candidates, each with its seed. There are several only for a stack."""

    @abstractmethod
    def refit(
        self, fits: Sequence[Fit], weights: Sequence[float], x: Array, y: Array, schedule: Schedule
    ) -> list[Member]:
        """The members of a winner that has learned from all these rows, which are not scaled."""

    def member(self, model: Model, scaler: Scaler) -> Member:
        """A fitted model as it is stored and served."""
        return Member(scaler, model, model.weights())

    @cached_property
    def out_of_fold(self) -> OutOfFold:
        folds = self.folds
        return OutOfFold(
            np.concatenate([data.validation_y for data in folds]),
            np.concatenate([data.groups for data in folds]),
            np.mean([data.class_weights.tolist() for data in folds], axis=0),
            self.metric,
            np.repeat(np.arange(len(folds)), [len(data.validation_y) for data in folds]),
            self.resolved.model.uses_class_weights,
        )

    def predictions(self, fit: Fit) -> Array:
        """Each fold's model's probabilities for its validation rows."""
        if fit.predictions is None:
            pairs = zip(fit.models, self.folds, strict=True)
            fit.predictions = np.concatenate([m.probabilities(d.validation_x) for m, d in pairs])
        return fit.predictions

    def build(self, params: Params, seed: int, count: int | None = None) -> Fit:
        """A candidate's models before any training: by default one for each fold."""
        resolved = self.resolved
        seed_everything(seed, self.device)
        watched = [WatchedParams(resolved.values | params) for _ in range(count or len(self.folds))]
        return Fit(
            params, seed, [resolved.model(each, resolved.shape) for each in watched], watched
        )

    def scaled(self, x: Array) -> tuple[Scaler, Array]:
        """A scaler that is fitted to these rows, and the rows as it gives them."""
        spec = self.resolved.input
        scaler = Scaler.fit(spec.scaling, x, spec.paired)
        return scaler, np.ascontiguousarray(scaler.apply(x, spec.steps))
