"""The one way from a search's finalists to a model that can be served."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from faultsearch.data.group_split import Ints
from faultsearch.models.ensemble import Ensemble
from faultsearch.models.model import Array
from faultsearch.models.pairs import pair_names
from faultsearch.optimizers.space import Params
from faultsearch.serving.bundle import Bundle, BundleManifest, Member
from faultsearch.serving.calibration import Calibration
from faultsearch.serving.costs import Cost, cost_of
from faultsearch.serving.runtime import OnnxModel
from faultsearch.specs.training import Limits
from faultsearch.training.importance import permutation_importance
from faultsearch.training.novelty import Novelty
from faultsearch.training.trainer import Fit, Schedule, Trainer

# Of a final fit's time, against a clock. The rest is for fitting the ensemble twice.
SHARE_FOR_FINALISTS = 0.3
# Over the time of fitting, for the graphs and for the importance of the features.
MARGIN_OF_TIME = 1.5


class FinalRows(NamedTuple):
    """A dataset before scaling, with the rows that the tested and the deployed model learn from."""

    x: Array
    y: Array
    tested: Ints
    deployed: Ints | None


@dataclass
class Winner:
    """`weights` has one for each of `fits`, and `scores` those of the winner on validation rows."""

    fits: Sequence[Fit]
    weights: Array
    tested: Bundle
    deployed: Bundle | None
    is_cut_short: bool
    is_over_limit: bool = False
    scores: dict[str, Any] = field(default_factory=dict)

    @property
    def members(self) -> list[Fit]:
        return [fit for fit, weight in zip(self.fits, self.weights, strict=True) if weight]


class WinnerMaker:
    """`manifest` has all but what only a fitted model can say."""

    def __init__(self, trainer: Trainer, manifest: BundleManifest, limits: Limits) -> None:
        self._trainer, self._manifest, self._limits = trainer, manifest, limits
        channels = manifest.windows.channels if manifest.windows else None
        # Its reference rows take a quarter of a limit on the size at most.
        room = 1000 * (limits.size_kb or math.inf) / 4
        is_signal = manifest.input == "signal"
        self._novelty = Novelty(
            trainer.folds, manifest.shape, channels if is_signal else None, room
        )

    def fit_finalists(
        self, candidates: Sequence[tuple[Params, int]], schedule: Schedule
    ) -> list[Fit]:
        """The first of them, and as many more as there is time for."""
        fits: list[Fit] = []
        now = time.time()
        for candidate in candidates:
            if fits and time.time() > now + SHARE_FOR_FINALISTS * (schedule.ends - now):
                break
            fits += self._trainer.fit([candidate], schedule)
        return fits

    def make(
        self, fits: Sequence[Fit], rows: FinalRows, schedule: Schedule, measures: bool
    ) -> Winner:
        """Selects the best ensemble that is within the limits, then calibrates and refits it.

        If none is, the last one that was tried is marked as over them. Without limits, its size and
        latency are taken only if `measures` is set.
        """
        trainer, out_of_fold = self._trainer, self._trainer.out_of_fold
        predictions = [trainer.predictions(fit) for fit in fits]
        defaults = sum(fit.params in trainer.resolved.defaults for fit in fits)
        ensembles = out_of_fold.ensembles(predictions, defaults)
        learned = len(rows.tested) + (0 if rows.deployed is None else len(rows.deployed))
        passes = learned / sum(len(data.y) for data in trainer.folds)
        seconds = MARGIN_OF_TIME * passes * np.array([fit.seconds for fit in fits])
        # Against a clock, those that there is time for come first, and then the quickest.
        left = schedule.ends - time.time()
        in_order = sorted(ensembles, key=lambda weights: max(left, seconds @ (weights > 0)))
        for weights in in_order:
            winner = self._winner(fits, weights, rows, schedule)
            cost = (
                self._cost(winner.deployed or winner.tested) if measures or self._limits else None
            )
            if not self._is_over(cost):
                break
        else:
            # Fewer rows may make a smaller model.
            if winner.deployed and not self._is_over(smaller := self._cost(winner.tested)):
                winner.deployed, cost = None, smaller
            winner.is_over_limit = self._is_over(cost)
        winner.is_cut_short |= in_order[0] is not ensembles[0]
        # An ensemble that was picked for its loss on these rows must be picked anew without them.
        is_picked = weights is ensembles[0] and weights[defaults:].any()
        mean = np.average(predictions, axis=0, weights=weights)
        judged = (predictions, defaults) if is_picked else ([mean], 0)
        winner.scores = out_of_fold.scores(*judged) | (cost._asdict() if cost else {})
        return winner

    def scores_alone(self, fit: Fit) -> dict[str, Any]:
        """A finalist's validation scores and its cost, were it the only one."""
        scores = self._trainer.out_of_fold.scores([self._trainer.predictions(fit)])
        return scores | self.cost_of_candidate(fit)._asdict()

    def cost_of_candidate(self, fit: Fit) -> Cost:
        """Of its folds' models as they would be exported; or of one, if it would be fitted anew."""
        pairs = list(zip(self._trainer.folds, fit.models, strict=True))
        kept = pairs[:1] if self._trainer.builds_ensembles else pairs
        members = [Member(data.scaler, model, {}) for data, model in kept]
        # Any calibration adds the same to the graph.
        prior = self._manifest.prior_adjustment
        calibration = Calibration(temperature=2, shrinkage=1 / 3, prior=prior)
        manifest = self._manifest.model_copy(update={"calibration": calibration})
        return cost_of(Bundle(manifest, members, self._first_novelty))

    def importance(self, winner: Winner) -> dict[str, float]:
        """Of each feature that the winner takes. A model of signals has none."""
        if self._manifest.input != "features":
            return {}
        trainer, columns = self._trainer, self._manifest.columns
        pairs = pair_names(columns.numbers[: self._manifest.paired])
        features = columns.places | {name: [n] for n, name in enumerate(pairs, columns.width)}
        used = {column for fit in winner.members for column in fit.models[0].columns_used()}
        features = {name: places for name, places in features.items() if used & set(places)}
        weights = winner.weights[winner.weights > 0].tolist()
        mean = np.average(list(map(trainer.predictions, winner.members)), axis=0, weights=weights)
        calibration = trainer.out_of_fold.calibration(mean)
        by_fold = zip(*(fit.models for fit in winner.members), strict=True)
        models = [_calibrated(Ensemble(own, weights), calibration) for own in by_fold]
        inputs = [data.validation_x for data in trainer.folds]
        return permutation_importance(models, inputs, trainer.out_of_fold, features)

    def _winner(
        self, fits: Sequence[Fit], weights: Array, rows: FinalRows, schedule: Schedule
    ) -> Winner:
        trainer, out_of_fold = self._trainer, self._trainer.out_of_fold
        chosen = [fit for fit, weight in zip(fits, weights, strict=True) if weight]
        shares = weights[weights > 0].tolist()
        mean = np.average([trainer.predictions(fit) for fit in chosen], axis=0, weights=shares)
        calibration, adjustment = out_of_fold.for_serving(mean)
        params = trainer.resolved.values | chosen[0].params
        if trainer.builds_ensembles:
            params = {"members": [fit.params for fit in chosen], "shares": shares}
        facts = {"params": params, "calibration": calibration, "prior_adjustment": adjustment}

        def bundle(members: list[Member], x: Array) -> Bundle:
            manifest = self._manifest.model_copy(update=facts | {"members": len(members)})
            scaled = members[0].scaler.apply(x, manifest.shape.steps)
            return Bundle(manifest, members, self._novelty.fit(scaled))

        def refitted(learned: Ints) -> Bundle:
            x = rows.x[learned]
            return bundle(trainer.refit(chosen, shares, x, rows.y[learned], schedule), x)

        if trainer.builds_ensembles:
            tested = refitted(rows.tested)
        else:
            pairs = zip(chosen[0].models, trainer.folds, strict=True)
            tested = bundle([trainer.member(m, d.scaler) for m, d in pairs], rows.x[rows.tested])
        is_late = rows.deployed is not None and time.time() > schedule.ends
        deployed = None if rows.deployed is None or is_late else refitted(rows.deployed)
        return Winner(fits, weights, tested, deployed, is_late or chosen[0].is_cut_short)

    def _cost(self, bundle: Bundle) -> Cost | None:
        with suppress(Exception):  # a user's own model need have no ONNX form, and may do anything
            return cost_of(bundle)
        return None

    def _is_over(self, cost: Cost | None) -> bool:
        return bool(cost and self._limits.excess(*cost))

    @cached_property
    def _first_novelty(self) -> OnnxModel:
        return self._novelty.fit(self._trainer.folds[0].x)


def _calibrated(ensemble: Ensemble, calibration: Calibration) -> Callable[[Array], Array]:
    return lambda x: calibration.apply(ensemble.probabilities(x))
