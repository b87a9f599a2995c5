"""A candidate's loss on validation rows, and how far to lean toward the common classes.

Networks learn as if all classes were equally common, and so cry wolf where faults are rare. The
**tilt** goes part of the way back to the classes' real shares, as far as validation says is best.
"""

from typing import Any

import numpy as np

from faultsearch.models.model import Array
from faultsearch.serving.metrics import auroc, confusion_matrix, decision_metrics, is_imbalanced
from faultsearch.specs.job import Metric

LEAST_PROBABILITY = 1e-7
# From even classes at 0 to their real shares at 1. The first of equals wins.
LEANS = np.array([4, 5, 3, 6, 2, 7, 1, 8, 0]) / 8


def best_tilt(metric: Metric, even: Array, y: Array, class_weights: Array) -> Array:
    """`even` are odds as under equally common classes."""
    if not is_imbalanced(class_weights):
        return np.ones_like(class_weights)
    name = "macro_f1" if metric in ("log_loss", "auroc") else metric
    tilts = (class_weights**-lean for lean in LEANS)
    return max(tilts, key=lambda tilt: decision_metrics(confusion_matrix(y, even * tilt))[name])


def decided(
    metric: Metric, even: Array, y: Array, class_weights: Array, model_is_even: bool
) -> tuple[list[float], dict[str, Any]]:
    """The tilt for a model's own probabilities, and its accuracy and macro F1 with that."""
    tilt = best_tilt(metric, even, y, class_weights)
    if not model_is_even and not is_imbalanced(class_weights):
        tilt = 1 / class_weights
    scores = decision_metrics(confusion_matrix(y, even * tilt))
    tilt = tilt * (1 if model_is_even else class_weights)
    return (tilt / tilt.max()).round(12).tolist(), {k: scores[k] for k in ("accuracy", "macro_f1")}


def fitness(metric: Metric, even: Array, y: Array, class_weights: Array) -> float:
    """The cross-entropy under class weights, or one less the metric."""
    if not np.isfinite(even).all():
        return np.nan
    odds = np.maximum(even, LEAST_PROBABILITY) if metric == "log_loss" else even
    shares = odds / odds.sum(axis=1, keepdims=True)
    if metric == "log_loss":
        return float(np.average(-np.log(shares[np.arange(len(y)), y]), weights=class_weights[y]))
    if metric == "auroc":
        return 1 - (0.5 if (area := auroc(y, shares)) is None else area)
    tilted = shares * best_tilt(metric, shares, y, class_weights)
    return 1 - decision_metrics(confusion_matrix(y, tilted))[metric]
