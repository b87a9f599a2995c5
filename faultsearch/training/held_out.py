"""What the validation rows say: how sure a model may be, and which models to average."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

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

    def calibration(self, probabilities: Array) -> Calibration:
        """The likeliest. A model that is wrong on a whole unit is met with doubt, not with heat."""
        groups = len(np.unique(self.groups))
        prior = np.bincount(self.y, minlength=len(self.class_weights)) / len(self.y)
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
        if not np.isfinite(probabilities).all():
            return np.nan
        even = self.calibrated(probabilities) * self.class_weights
        return fitness(self.metric, even, self.y, self.class_weights)

    def decided(self, probabilities: Array) -> tuple[list[float], dict[str, Any]]:
        even = self.calibrated(probabilities) * self.class_weights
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
