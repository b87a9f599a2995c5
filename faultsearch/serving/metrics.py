"""Scores of probabilities against class numbers.

scikit-learn has these, but importing it takes longer than a small final fit or a prediction does.
"""

import numpy as np
import pandas as pd

from faultsearch.models.model import Array

Metrics = dict[str, float | None]
ALARM_METRICS = ("missed_faults", "false_alarms")
HEADLINE_METRICS = ("accuracy", "macro_f1", "auroc")


def confusion_matrix(y: Array, probabilities: Array) -> Array:
    """Rows are labels, and columns are predictions."""
    classes = probabilities.shape[1]
    pairs = y * classes + probabilities.argmax(axis=1)
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def decision_metrics(confusion: Array) -> dict[str, float]:
    """Macro means are over the classes that have rows."""
    tested = confusion.any(axis=1)
    hits, support, called = (
        each[tested] for each in (confusion.diagonal(), confusion.sum(1), confusion.sum(0))
    )
    f1 = 2 * hits / (support + called)
    return {
        "accuracy": float(hits.sum() / support.sum()),
        "macro_f1": float(f1.mean()),
        "balanced_accuracy": float(np.mean(hits / support)),
        "weighted_precision": float(np.average(hits / np.maximum(called, 1), weights=support)),
        "weighted_f1": float(np.average(f1, weights=support)),
    }


def auroc(y: Array, probabilities: Array) -> float | None:
    """One class against the rest."""
    tested, support = np.unique(y, return_counts=True)
    if len(tested) < 2:
        return None
    ranks = pd.DataFrame(probabilities).rank().to_numpy()
    mean_ranks = np.array([ranks[y == label, label].mean() for label in tested])
    return float(np.mean((mean_ranks - (support + 1) / 2) / (len(y) - support)))


def classification_metrics(y: Array, probabilities: Array, healthy: int | None = None) -> Metrics:
    """Missed faults are a share of the faulty rows, and false alarms of the healthy ones."""
    found: Metrics = {"auroc": auroc(y, probabilities)}
    found |= decision_metrics(confusion_matrix(y, probabilities))
    if healthy is not None:
        alarm = probabilities.argmax(axis=1) != healthy
        mistakes = (~alarm[y != healthy], alarm[y == healthy])
        for name, wrong in zip(ALARM_METRICS, mistakes, strict=True):
            found[name] = float(wrong.mean()) if len(wrong) else None
    return dict.fromkeys(HEADLINE_METRICS) | found
