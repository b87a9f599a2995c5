"""The one training loop: for a candidate's few epochs, a stack's, and a winner's many."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import torch
from torch import Tensor

from faultsearch.models.network import Network
from faultsearch.search.packs import Pack
from faultsearch.search.records import Curve, Outcome, Status
from faultsearch.specs.job import Job, Metric
from faultsearch.training.folds import FoldData
from faultsearch.training.step import Learner

LOWEST_LR = 1e-6
LEAST_IMPROVEMENT = 1e-4


@dataclass(frozen=True)
class Schedule:
    """Epochs without improvement halve the learning rate at `plateau`, and stop at `patience`."""

    final: bool
    metric: Metric
    batch_size: int
    epochs: int
    plateau: int
    patience: float
    cutoffs: Sequence[float]
    ends: float

    @classmethod
    def of(cls, job: Job, pack: Pack) -> "Schedule":
        spec = job.training
        lengths = (spec.epochs, spec.plateau, math.inf)
        if pack.final:
            lengths = (spec.final_epochs, spec.final_plateau, spec.final_patience)
        return cls(pack.final, job.metric, spec.batch_size, *lengths, pack.cutoffs, pack.ends)


@dataclass
class _Track:
    """One candidate on one fold."""

    curve: Curve = field(default_factory=Curve)
    best: float = math.inf
    stale_epochs: int = 0
    end: Status | None = None

    def note(self, train: float, validation: float, schedule: Schedule) -> None:
        if not math.isfinite(train + validation):
            # A winner that diverges late in its long training still has its best epoch.
            self.end = "ok" if schedule.final and self.curve.train else "diverged"
            return
        self.curve.train.append(train)
        self.curve.validation.append(validation)
        improved = validation < self.best - LEAST_IMPROVEMENT
        self.stale_epochs = 0 if improved else self.stale_epochs + 1
        self.best = min(self.best, validation)
        if self.stale_epochs >= schedule.patience:
            self.end = "ok"


class _Fold:
    """All the candidates on one fold."""

    def __init__(self, learner: Learner, rows: int, schedule: Schedule, seed: int) -> None:
        self.learner, self._rows, self._schedule = learner, rows, schedule
        self.tracks = [_Track() for _ in learner.rates]
        self.best_weights: dict[str, Tensor] = {}
        self._shuffler = torch.Generator().manual_seed(seed)

    def epoch(self) -> None:
        order = torch.randperm(self._rows, generator=self._shuffler)
        schedule, rates = self._schedule, self.learner.rates
        losses = zip(*self.learner.epoch(order, schedule.batch_size), strict=True)
        for member, (track, (train, validation)) in enumerate(
            zip(self.tracks, losses, strict=True)
        ):
            if track.end:
                continue
            if schedule.final and validation <= track.best and math.isfinite(train + validation):
                weights = self.learner.module.state_dict()
                self.best_weights = {name: value.clone() for name, value in weights.items()}
            track.note(train, validation, schedule)
            if track.stale_epochs and track.stale_epochs % schedule.plateau == 0:
                rates[member] = max(rates[member] / 2, min(rates[member], LOWEST_LR))


def train(
    networks: Sequence[Sequence[Network]],
    data: Sequence[FoldData],
    schedule: Schedule,
    seed: int,
    stack_seeds: Sequence[int] | None = None,
) -> list[Outcome]:
    """Trains `networks[candidate][fold]`. Several candidates need `stack_seeds`, one each.

    `seed` orders the rows. The folds keep in step, since a cut-off is for their mean.
    A final fit ends on its best weights.
    """
    folds = [
        _Fold(Learner(members, each, schedule.metric, stack_seeds), len(each.y), schedule, seed)
        for members, each in zip(zip(*networks, strict=True), data, strict=True)
    ]
    candidates = list(zip(*(fold.tracks for fold in folds), strict=True))
    for epoch in range(schedule.epochs):
        if not (going := [fold for fold in folds if not all(t.end for t in fold.tracks)]):
            break
        if time.time() > schedule.ends and (epoch or not schedule.final):
            for track in (track for fold in going for track in fold.tracks):
                track.end = track.end or ("ok" if schedule.final else "timed_out")
            break
        for fold in going:
            fold.epoch()
        for tracks in candidates:
            _judge(tracks, schedule.cutoffs[epoch] if epoch < len(schedule.cutoffs) else math.inf)
    for fold in folds:
        if fold.best_weights:
            fold.learner.module.load_state_dict(fold.best_weights)
    return [_outcome(tracks) for tracks in candidates]


def _judge(tracks: Sequence[_Track], cutoff: float) -> None:
    end: Status | None = None
    if any(track.end == "diverged" for track in tracks):
        end = "diverged"
    elif fmean(track.best for track in tracks) > cutoff:
        end = "pruned"
    for track in tracks:
        track.end = end or track.end


def _outcome(tracks: Sequence[_Track]) -> Outcome:
    status = tracks[0].end or "ok"
    return Outcome(
        status=status,
        loss=fmean(track.best for track in tracks) if status in ("ok", "pruned") else None,
        epochs=max(len(track.curve.train) for track in tracks),
        curves=[track.curve for track in tracks],
    )
