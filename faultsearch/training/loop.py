"""The one training loop: for a candidate, a stack and a winner, from the start or a checkpoint."""

import io
import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from faultsearch.process import seed_everything
from faultsearch.specs.training import Metric, TrainingSpec
from faultsearch.training.step import Learner, Rows
from faultsearch.training.trainer import Curve, Fit, Schedule, Status

LOWEST_LR = 1e-6
LEAST_IMPROVEMENT = 1e-4
# A cosine schedule takes all of a short training, and of a long one this share of its most epochs.
COSINE_SHARE = 1 / 5


@dataclass(frozen=True)
class Rules:
    """Epochs without improvement halve the learning rate at `plateau`, and stop at `patience`."""

    converges: bool
    metric: Metric
    epochs: int
    plateau: int
    patience: float
    cosine_epochs: int

    @classmethod
    def of(cls, spec: TrainingSpec, metric: Metric, schedule: Schedule) -> "Rules":
        if not (schedule.final or schedule.until):
            return cls(False, metric, spec.epochs, spec.plateau, math.inf, spec.epochs)
        most = spec.final_epochs
        cosine = min(most, max(spec.epochs, round(COSINE_SHARE * most)))
        return cls(True, metric, most, spec.final_plateau, spec.final_patience, cosine)


@dataclass
class _Track:
    """One candidate on one fold."""

    curve: Curve = field(default_factory=Curve)
    best: float = math.inf
    stale_epochs: int = 0
    end: Status | None = None

    def note(self, train: float, validation: float, rules: Rules) -> None:
        if not math.isfinite(train + validation):
            # One that diverges late in a long training still has its best epoch.
            self.end = "ok" if rules.converges and self.curve.train else "diverged"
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
        self._schedules, self._first_rates = learner.start_schedule(rules.epochs), [*learner.rates]

    def epoch(self) -> None:
        learner, rules, rates = self.learner, self._rules, self.learner.rates
        losses = learner.epoch(self._shuffler), learner.validate(self._validation, rules.metric)
        for member, (track, train, validation) in enumerate(zip(self.tracks, *losses, strict=True)):
            if track.end:
                continue
            is_best = validation <= track.best and math.isfinite(train + validation)
            if is_best and rules.converges:
                weights = learner.module.state_dict()
                self.best_weights = {name: value.clone() for name, value in weights.items()}
                track.curve.best_rate = rates[member]
            track.note(train, validation, rules)
            is_plateau = track.stale_epochs and track.stale_epochs % rules.plateau == 0
            if self._schedules[member] == "cosine":
                done = min(1, len(track.curve.train) / rules.cosine_epochs)
                rates[member] = self._first_rates[member] * (1 + math.cos(math.pi * done)) / 2
                track.end = track.end or ("ok" if done == 1 and rules.converges else None)
            elif self._schedules[member] == "plateau" and is_plateau:
                rates[member] = max(rates[member] / 2, min(rates[member], LOWEST_LR))

    def saved(self) -> dict[str, Any]:
        """Tensors and plain data, from which `restore` goes on."""
        (track,), is_over = self.tracks, bool(self.tracks[0].end)
        return {
            "track": asdict(track),
            "rates": self.learner.rates,
            "tensors": [] if is_over else self.learner.state,
            "best_weights": self.best_weights,
            "shuffler": self._shuffler.get_state(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self.tracks = [_Track(**saved["track"] | {"curve": Curve(**saved["track"]["curve"])})]
        self.learner.rates[:], self.best_weights = saved["rates"], saved["best_weights"]
        for own, tensor in zip(self.learner.state or (), saved["tensors"], strict=False):
            own.copy_(tensor)
        self._shuffler.set_state(saved["shuffler"])


def train(fits: Sequence[Fit], folds: Sequence[FoldLoop], rules: Rules, schedule: Schedule) -> None:
    """Fills in the fits. The folds keep in step, since a cut-off is for their mean.

    One that trains to convergence ends on its best weights.
    """
    if schedule.checkpoint:
        saved = torch.load(io.BytesIO(schedule.checkpoint), "cpu", weights_only=True)
        for fold, each in zip(folds, saved, strict=True):
            fold.restore(each)
    candidates = list(zip(*(fold.tracks for fold in folds), strict=True))
    first, last = max(len(t.curve.train) for t in candidates[0]), schedule.until or rules.epochs
    if first:  # or it would draw the dropout masks of its first epochs again
        seed_everything((fits[0].seed + first) % 2**32, folds[0].learner.device)
    for epoch in range(first, last):
        if not (going := [fold for fold in folds if not all(t.end for t in fold.tracks)]):
            break
        if time.time() > schedule.ends and (epoch or not schedule.final):
            fits[0].is_cut_short = schedule.final
            for track in (track for fold in going for track in fold.tracks):
                track.end = track.end or ("ok" if schedule.final else "interrupted")
            break
        for fold in going:
            fold.epoch()
        for tracks in candidates:
            _judge(tracks, schedule.cutoffs[epoch] if epoch < len(schedule.cutoffs) else math.inf)
    for fit, tracks in zip(fits, candidates, strict=True):
        ends: set[Status] = {
            track.end or ("paused" if last < rules.epochs else "ok") for track in tracks
        }
        fit.status = next(iter(ends - {"ok"}), "ok")
        fit.curves = [track.curve for track in tracks]
        has_loss = fit.status in ("ok", "paused", "pruned")
        fit.loss = fmean(track.best for track in tracks) if has_loss else None
    if schedule.until and fits[0].loss is not None and folds[0].learner.state:
        torch.save([fold.saved() for fold in folds], buffer := io.BytesIO())
        fits[0].checkpoint = buffer.getvalue()
    for fold in folds:
        if fold.best_weights:
            fold.learner.module.load_state_dict(fold.best_weights)


def _judge(tracks: Sequence[_Track], cutoff: float) -> None:
    end: Status | None = None
    if any(track.end == "diverged" for track in tracks):
        end = "diverged"
    elif not all(track.end for track in tracks) and fmean(t.best for t in tracks) > cutoff:
        end = "pruned"
    for track in tracks:
        track.end = end or track.end
