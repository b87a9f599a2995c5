"""A candidate's loss on validation rows, and the prior adjustment of a winner.

Networks learn as if all classes were equally common, and so cry wolf where faults are rare. The
prior adjustment goes part of the way back to the classes' real shares, as far as validation says.
"""

from typing import Any

import numpy as np

from faultsearch.models.model import Array
from faultsearch.serving.metrics import auroc, confusion_matrix, decision_metrics, is_imbalanced
from faultsearch.specs.training import Metric

LEAST_PROBABILITY = 1e-7
# From even classes at 0 to their real shares at 1. The first of equals wins.
POWERS = np.array([4, 5, 3, 6, 2, 7, 1, 8, 0]) / 8


def best_prior_adjustment(metric: Metric, even: Array, y: Array, class_weights: Array) -> Array:
    """`even` are odds as under equally common classes."""
    if not is_imbalanced(class_weights):
        return np.ones_like(class_weights)
    name = "macro_f1" if metric in ("log_loss", "auroc") else metric
    adjustments = (class_weights**-power for power in POWERS)
    return max(
        adjustments,
        key=lambda adjustment: decision_metrics(confusion_matrix(y, even * adjustment))[name],
    )


def adjustment_and_scores(
    metric: Metric, even: Array, y: Array, class_weights: Array, model_is_even: bool
) -> tuple[list[float], dict[str, Any]]:
    """A model's prior adjustment, and its accuracy and macro F1 with that."""
    adjustment = best_prior_adjustment(metric, even, y, class_weights)
    if not model_is_even and not is_imbalanced(class_weights):
        adjustment = 1 / class_weights
    scores = decision_metrics(confusion_matrix(y, even * adjustment))
    adjustment = adjustment * (1 if model_is_even else class_weights)
    return (adjustment / adjustment.max()).round(12).tolist(), {
        k: scores[k] for k in ("accuracy", "macro_f1")
    }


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
    adjusted = shares * best_prior_adjustment(metric, shares, y, class_weights)
    return 1 - decision_metrics(confusion_matrix(y, adjusted))[metric]
