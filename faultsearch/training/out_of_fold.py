"""Calibration and greedy ensemble selection, from out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from faultsearch.data.group_split import stratified_group_split
from faultsearch.models.model import Array
from faultsearch.serving.calibration import LEAST_PROBABILITY, Calibration
from faultsearch.specs.training import Metric
from faultsearch.training.fitness import adjustment_and_scores, fitness

COLDEST, HOTTEST, SHRINKAGE_STEPS = 0.5, 10.0, 12
MOST_MEMBERS, NEARLY_BLIND = 6, 0.7
# An ensemble must beat the default by 1 + CAUTION / degrees of freedom standard errors, and by two:
# the best of many candidates looks better than it is, and the more so on few groups.
CAUTION = 15


@dataclass(frozen=True)
class OutOfFold:
    """The validation rows of all folds.

    Probabilities are under the classes' real shares, or under even ones if `is_weighted`.
    """

    y: Array
    groups: Array
    class_weights: Array
    metric: Metric
    folds: Array | None = None
    is_weighted: bool = False

    @cached_property
    def _parts(self) -> list[NDArray[np.bool_]]:
        """The folds; or, of a single one, thirds that keep its groups whole."""
        parts = self.folds
        if parts is None or not parts.any():
            parts = stratified_group_split(
                self.y, self.groups, np.full(3, 1 / 3), (), np.random.default_rng(0)
            )
        return [parts == part for part in np.unique(parts)]

    def cross_fitted(self, predictions: Sequence[Array], defaults: int = 0) -> tuple[Array, Array]:
        """Each part's probabilities, as selected and calibrated by the other parts alone.

        The second are without shrinkage, on which a served model's answers do not depend.
        """
        calibrated, unshrunk = np.array(predictions[0]), np.array(predictions[0])
        for part in self._parts if len(self._parts) > 1 else ():
            others = replace(self, y=self.y[~part], groups=self.groups[~part], folds=None)
            weights = (
                others.ensembles([v[~part] for v in predictions], defaults)[0]
                if predictions[1:]
                else None
            )
            mean = np.average(predictions, axis=0, weights=weights)
            # The classes' shares are no secret, and the other parts may lack a class.
            calibration = others.calibration(mean[~part], self._prior)
            calibrated[part] = calibration.apply(mean[part])
            unshrunk[part] = calibration.unshrunk.apply(mean[part])
        return calibrated, unshrunk

    def scores(self, predictions: Sequence[Array], defaults: int = 0) -> dict[str, Any]:
        """The `loss`, `accuracy` and `macro_f1` of the cross-fitted probabilities."""
        calibrated, unshrunk = self.cross_fitted(predictions, defaults)
        loss = self.served_loss(calibrated, unshrunk)
        return self.adjustment_and_scores(unshrunk)[1] | {"loss": loss}

    def served_loss(self, calibrated: Array, unshrunk: Array) -> float:
        """Shrinkage counts for a metric of probabilities, and not for one of answers."""
        return self.mean_loss(calibrated if self.metric in ("log_loss", "auroc") else unshrunk)

    def mean_loss(self, probabilities: Array) -> float:
        """Over the folds, as for every other model."""
        folds = np.zeros_like(self.y) if self.folds is None else self.folds
        even = self._even(probabilities)
        own = (folds == fold for fold in np.unique(folds))
        return fmean(fitness(self.metric, even[f], self.y[f], self.class_weights) for f in own)

    def _even(self, probabilities: Array) -> Array:
        """Odds as under equally common classes."""
        return probabilities if self.is_weighted else probabilities * self.class_weights

    @cached_property
    def _prior(self) -> Array:
        if self.is_weighted:
            return np.full(len(self.class_weights), 1 / len(self.class_weights))
        return np.bincount(self.y, minlength=len(self.class_weights)) / len(self.y)

    def calibration(self, probabilities: Array, prior: Array | None = None) -> Calibration:
        """By maximum likelihood. Errors on whole units raise the shrinkage, not the temperature."""
        groups = len(np.unique(self.groups))
        prior = self._prior if prior is None else prior
        logs, blind = np.log(probabilities + LEAST_PROBABILITY), prior[self.y]
        weights = self.class_weights[self.y] if self.is_weighted else np.ones(len(self.y))
        weights /= weights.sum()
        of_label = logs[np.arange(len(logs)), self.y]

        def fitted(log_temperature: float) -> tuple[float, float]:
            power = np.exp(-log_temperature)
            sure = np.exp(power * of_label) / np.exp(power * logs).sum(axis=1)
            # By Laplace's rule, a few groups never earn certainty.
            shrinkage = least = 1 / (groups + 2)
            for _ in range(SHRINKAGE_STEPS):
                shrinkage = max(
                    least, shrinkage * weights @ (blind / (sure + shrinkage * (blind - sure)))
                )
            return -weights @ np.log(sure + shrinkage * (blind - sure)), float(shrinkage)

        bounds = np.log(COLDEST), np.log(HOTTEST if groups == len(self.y) else 1)
        best = minimize_scalar(lambda x: fitted(x)[0], bounds=bounds, options={"xatol": 0.03}).x
        return Calibration(
            temperature=np.exp(best), shrinkage=fitted(best)[1], prior=prior.tolist()
        )

    def for_serving(self, probabilities: Array) -> tuple[Calibration, list[float]]:
        """The calibration and the prior adjustment, such that shrinkage changes no answer.

        Strong shrinkage to the real shares would outweigh all the evidence for a rare class.
        """
        calibration = self.calibration(probabilities)
        adjustment, _ = self.adjustment_and_scores(calibration.unshrunk.apply(probabilities))
        odds = 1 / np.array(adjustment)
        return calibration.model_copy(update={"prior": (odds / odds.sum()).tolist()}), adjustment

    def calibrated(self, probabilities: Array) -> Array:
        return self.calibration(probabilities).apply(probabilities)

    def loss(self, probabilities: Array) -> float:
        """After calibrating on the same rows, and so only for choosing among ensembles."""
        if not np.isfinite(probabilities).all():
            return np.nan
        even = self._even(self.calibrated(probabilities))
        return fitness(self.metric, even, self.y, self.class_weights)

    def adjustment_and_scores(self, calibrated: Array) -> tuple[list[float], dict[str, Any]]:
        even = self._even(calibrated)
        return adjustment_and_scores(
            self.metric, even, self.y, self.class_weights, self.is_weighted
        )

    def squared_errors(self, probabilities: Array) -> Array:
        """Each row's Brier score, under class weights. No row can outweigh many, as in log loss."""
        even = self._even(probabilities)
        errors = even / even.sum(axis=1, keepdims=True)
        errors[np.arange(len(self.y)), self.y] -= 1
        return np.vecdot(errors, errors) * self.class_weights[self.y]

    def ensembles(self, predictions: Sequence[Array], defaults: int) -> list[Array]:
        """Weights for `predictions`, from the ensemble to prefer to the worst single model."""
        single = np.eye(len(predictions))
        if len(single) == 1:
            return list(single)

        def mean(weights: Array) -> Array:
            return np.average(predictions, axis=0, weights=weights)

        def loss(weights: Array) -> float:
            return self.loss(mean(weights))

        singles = sorted(single, key=loss)
        grown = [singles[0]]
        for _ in range(MOST_MEMBERS - 1):
            grown.append(min(grown[-1] + single, key=loss))
        best, default = min(grown, key=loss), single[:defaults].sum(axis=0)
        leaders = [best]
        if defaults:
            # One whose features say next to nothing of these classes would only add noise.
            losses, blind = np.array([*map(loss, single[:defaults])]), self._blind_loss()
            default[:defaults] = (losses < NEARLY_BLIND * blind) | (losses <= 2 * losses.min())
            is_better = loss(best) < loss(default) and self._is_clearly_better(
                mean(best), mean(default)
            )
            leaders = [best, default] if is_better else [default, *single[:defaults]]
        return [weights / weights.sum() for weights in (*leaders, *singles)]

    def _blind_loss(self) -> float:
        even = np.ones((len(self.y), len(self.class_weights)))
        return fitness(self.metric, even, self.y, self.class_weights)

    def _is_clearly_better(self, rival: Array, default: Array) -> bool:
        gains = self.squared_errors(self.calibrated(default))
        gains -= self.squared_errors(self.calibrated(rival))
        # A gain is sure as far as the groups of a class agree. One group alone proves nothing.
        groups = np.unique(self.groups, return_inverse=True)[1]
        classes = len(self.class_weights)
        counts = np.bincount(np.unique(groups * classes + self.y) % classes, minlength=classes)
        means = np.bincount(self.y, gains, classes) / np.bincount(self.y, None, classes).clip(1)
        own = counts[self.y]
        strays = (gains - means[self.y] * (own > 1)) * np.sqrt(own / np.maximum(own - 1, 1))
        error = np.linalg.norm(np.bincount(groups, strays))
        freedom = min(groups.max(), (counts - 1).clip(0).sum())
        return bool(freedom and gains.sum() > max(2, 1 + CAUTION / freedom) * error)
