"""What the validation rows say: how sure a model may be, and which models to average."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from faultsearch.data.group_split import stratified_group_split
from faultsearch.models.blend import LEAST_PROBABILITY, Calibration
from faultsearch.models.model import Array
from faultsearch.specs.job import Metric
from faultsearch.training.fitness import decided, fitness

COLDEST, HOTTEST, DOUBT_STEPS = 0.5, 10.0, 12
MOST_VOTES, NEARLY_BLIND = 6, 0.7
# A blend must beat the default by 1 + CAUTION / degrees of freedom standard errors, and by two:
# the best of many candidates looks better than it is, and the more so on few groups.
CAUTION = 15


@dataclass(frozen=True)
class HeldOut:
    """The validation rows of all folds. Probabilities are under the classes' real shares."""

    y: Array
    groups: Array
    class_weights: Array
    metric: Metric
    folds: Array | None = None

    @cached_property
    def _parts(self) -> list[NDArray[np.bool_]]:
        """The folds; or, of a single one, thirds that keep its groups whole."""
        parts = self.folds
        if parts is None or not parts.any():
            parts = stratified_group_split(
                self.y, self.groups, np.full(3, 1 / 3), (), np.random.default_rng(0)
            )
        return [parts == part for part in np.unique(parts)]

    def cross_fitted(self, votes: Sequence[Array], defaults: int = 0) -> Array:
        """Each part's probabilities, as blended and calibrated by the other parts alone."""
        found = np.array(votes[0])
        for part in self._parts if len(self._parts) > 1 else ():
            others = HeldOut(self.y[~part], self.groups[~part], self.class_weights, self.metric)
            shares = others.blends([v[~part] for v in votes], defaults)[0] if votes[1:] else None
            mean = np.average(votes, axis=0, weights=shares)
            # The classes' shares are no secret, and the other parts may lack a class.
            found[part] = others.calibration(mean[~part], self._prior).apply(mean[part])
        return found

    def mean_loss(self, probabilities: Array) -> float:
        """Over the folds, as for every other model."""
        folds = np.zeros_like(self.y) if self.folds is None else self.folds
        even = probabilities * self.class_weights
        own = (folds == fold for fold in np.unique(folds))
        return fmean(fitness(self.metric, even[f], self.y[f], self.class_weights) for f in own)

    @cached_property
    def _prior(self) -> Array:
        return np.bincount(self.y, minlength=len(self.class_weights)) / len(self.y)

    def calibration(self, probabilities: Array, prior: Array | None = None) -> Calibration:
        """The likeliest. A model that is wrong on a whole unit is met with doubt, not with heat."""
        groups = len(np.unique(self.groups))
        prior = self._prior if prior is None else prior
        logs, blind = np.log(probabilities + LEAST_PROBABILITY), prior[self.y]
        of_label = logs[np.arange(len(logs)), self.y]

        def fitted(log_temperature: float) -> tuple[float, float]:
            power = np.exp(-log_temperature)
            sure = np.exp(power * of_label) / np.exp(power * logs).sum(axis=1)
            # By Laplace's rule, a few groups never earn certainty.
            doubt = least = 1 / (groups + 2)
            for _ in range(DOUBT_STEPS):
                doubt = max(least, doubt * np.mean(blind / (sure + doubt * (blind - sure))))
            return -np.log(sure + doubt * (blind - sure)).sum(), float(doubt)

        bounds = np.log(COLDEST), np.log(HOTTEST if groups == len(self.y) else 1)
        best = minimize_scalar(lambda x: fitted(x)[0], bounds=bounds, options={"xatol": 0.03}).x
        return Calibration(float(np.exp(best)), fitted(best)[1], prior)

    def calibrated(self, probabilities: Array) -> Array:
        return self.calibration(probabilities).apply(probabilities)

    def loss(self, probabilities: Array) -> float:
        """After calibrating on the same rows, and so only for choosing among blends."""
        if not np.isfinite(probabilities).all():
            return np.nan
        even = self.calibrated(probabilities) * self.class_weights
        return fitness(self.metric, even, self.y, self.class_weights)

    def decided(self, calibrated: Array) -> tuple[list[float], dict[str, Any]]:
        even = calibrated * self.class_weights
        return decided(self.metric, even, self.y, self.class_weights, model_is_even=False)

    def squared_errors(self, probabilities: Array) -> Array:
        """Each row's Brier score, under class weights. No row can outweigh many, as in log loss."""
        even = probabilities * self.class_weights
        errors = even / even.sum(axis=1, keepdims=True)
        errors[np.arange(len(self.y)), self.y] -= 1
        return np.vecdot(errors, errors) * self.class_weights[self.y]

    def blends(self, votes: Sequence[Array], defaults: int) -> list[Array]:
        """Shares for each of `votes`, from the blend to prefer down to the worst single model."""
        single = np.eye(len(votes))

        def mean(shares: Array) -> Array:
            return np.average(votes, axis=0, weights=shares)

        def loss(shares: Array) -> float:
            return self.loss(mean(shares))

        singles = sorted(single, key=loss)
        grown = [singles[0]]
        for _ in range(MOST_VOTES - 1):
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
        return [shares / shares.sum() for shares in (*leaders, *singles)]

    def _blind_loss(self) -> float:
        even = np.ones((len(self.y), len(self.class_weights)))
        return fitness(self.metric, even, self.y, self.class_weights)

    def _is_clearly_better(self, rival: Array, default: Array) -> bool:
        gains = self.squared_errors(self.calibrated(default))
        gains -= self.squared_errors(self.calibrated(rival))
        # A gain is sure as far as the groups of a class agree. A class of one group is all doubt.
        groups = np.unique(self.groups, return_inverse=True)[1]
        classes = len(self.class_weights)
        counts = np.bincount(np.unique(groups * classes + self.y) % classes, minlength=classes)
        means = np.bincount(self.y, gains, classes) / np.bincount(self.y, None, classes).clip(1)
        own = counts[self.y]
        strays = (gains - means[self.y] * (own > 1)) * np.sqrt(own / np.maximum(own - 1, 1))
        error = np.linalg.norm(np.bincount(groups, strays))
        freedom = min(groups.max(), (counts - 1).clip(0).sum())
        return bool(freedom and gains.sum() > max(2, 1 + CAUTION / freedom) * error)
