"""The one training loop: for a candidate's few epochs, a stack's, and a winner's many."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import torch
from torch import Tensor

from faultsearch.specs.training import Metric, TrainingSpec
from faultsearch.training.step import Learner, Rows
from faultsearch.training.trainer import Curve, Fit, Schedule, Status

LOWEST_LR = 1e-6
LEAST_IMPROVEMENT = 1e-4


@dataclass(frozen=True)
class Rules:
    """Epochs without improvement halve the learning rate at `plateau`, and stop at `patience`."""

    final: bool
    metric: Metric
    epochs: int
    plateau: int
    patience: float

    @classmethod
    def of(cls, spec: TrainingSpec, metric: Metric, final: bool) -> "Rules":
        if final:
            return cls(final, metric, spec.final_epochs, spec.final_plateau, spec.final_patience)
        return cls(final, metric, spec.epochs, spec.plateau, math.inf)


@dataclass
class _Track:
    """One candidate on one fold."""

    curve: Curve = field(default_factory=Curve)
    best: float = math.inf
    stale_epochs: int = 0
    end: Status | None = None

    def note(self, train: float, validation: float, rules: Rules) -> None:
        if not math.isfinite(train + validation):
            # A winner that diverges late in its long training still has its best epoch.
            self.end = "ok" if rules.final and self.curve.train else "diverged"
            return
        self.curve.train.append(train)
        self.curve.validation.append(validation)
        improved = validation < self.best - LEAST_IMPROVEMENT
        self.stale_epochs = 0 if improved else self.stale_epochs + 1
        self.best = min(self.best, validation)
        if self.stale_epochs >= rules.patience:
            self.end = "ok"


class FoldLoop:
    """All the candidates on one fold. `seed` orders the rows."""

    def __init__(self, learner: Learner, validation: Rows, rules: Rules, seed: int) -> None:
        self.learner, self._validation, self._rules = learner, validation, rules
        self.tracks = [_Track() for _ in learner.rates]
        self.best_weights: dict[str, Tensor] = {}
        self._shuffler = torch.Generator().manual_seed(seed)
        self._has_own_schedule = learner.start_schedule(rules.epochs)

    def epoch(self) -> None:
        learner, rules, rates = self.learner, self._rules, self.learner.rates
        losses = learner.epoch(self._shuffler), learner.validate(self._validation, rules.metric)
        for member, (track, train, validation) in enumerate(zip(self.tracks, *losses, strict=True)):
            if track.end:
                continue
            if rules.final and validation <= track.best and math.isfinite(train + validation):
                weights = learner.module.state_dict()
                self.best_weights = {name: value.clone() for name, value in weights.items()}
                track.curve.best_rate = rates[member]
            track.note(train, validation, rules)
            is_plateau = track.stale_epochs and track.stale_epochs % rules.plateau == 0
            if is_plateau and not self._has_own_schedule:
                rates[member] = max(rates[member] / 2, min(rates[member], LOWEST_LR))


def train(fits: Sequence[Fit], folds: Sequence[FoldLoop], rules: Rules, schedule: Schedule) -> None:
    """Fills in the fits. The folds keep in step, since a cut-off is for their mean.

    A final fit ends on its best weights.
    """
    candidates = list(zip(*(fold.tracks for fold in folds), strict=True))
    for epoch in range(rules.epochs):
        if not (going := [fold for fold in folds if not all(t.end for t in fold.tracks)]):
            break
        if time.time() > schedule.ends and (epoch or not rules.final):
            fits[0].is_cut_short = rules.final
            for track in (track for fold in going for track in fold.tracks):
                track.end = track.end or ("ok" if rules.final else "interrupted")
            break
        for fold in going:
            fold.epoch()
        for tracks in candidates:
            _judge(tracks, schedule.cutoffs[epoch] if epoch < len(schedule.cutoffs) else math.inf)
    for fold in folds:
        if fold.best_weights:
            fold.learner.module.load_state_dict(fold.best_weights)
    for fit, tracks in zip(fits, candidates, strict=True):
        fit.status, fit.curves = tracks[0].end or "ok", [track.curve for track in tracks]
        fit.loss = fmean(t.best for t in tracks) if fit.status in ("ok", "pruned") else None


def _judge(tracks: Sequence[_Track], cutoff: float) -> None:
    end: Status | None = None
    if any(track.end == "diverged" for track in tracks):
        end = "diverged"
    elif not all(track.end for track in tracks) and fmean(t.best for t in tracks) > cutoff:
        end = "pruned"
    for track in tracks:
        track.end = end or track.end
