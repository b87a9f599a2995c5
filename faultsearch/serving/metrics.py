"""Scores of probabilities against class numbers.

scikit-learn has these, but importing it takes longer than a small final fit or a prediction does.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from faultsearch.models.model import Array

Metrics = dict[str, float | None]
ALARM_METRICS = ("missed_faults", "false_alarms")
HEADLINE_METRICS = ("accuracy", "macro_f1", "auroc")
LEAST_IMBALANCE = 2


def is_imbalanced(sizes: Array) -> bool:
    """For the classes' numbers of rows, or their weights."""
    return bool(sizes.max() >= LEAST_IMBALANCE * sizes.min())


def confusion_matrix(y: Array, probabilities: Array) -> Array:
    """Rows are labels, and columns are predictions."""
    classes = probabilities.shape[1]
    pairs = y * classes + probabilities.argmax(axis=1)
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


class Counts(NamedTuple):
    """Of each class, along the last axis: rows that were right, that it has, and that got it."""

    hits: Array
    support: Array
    called: Array

    @classmethod
    def of(cls, confusion: Array) -> "Counts":
        return cls(confusion.diagonal().copy(), confusion.sum(1), confusion.sum(0))

    def by_class(self) -> dict[str, Array]:
        """A class that is never predicted has a precision of 0."""
        return {
            "precision": self.hits / np.maximum(self.called, 1),
            "recall": self.hits / np.maximum(self.support, 1),
            "f1": 2 * self.hits / np.maximum(self.support + self.called, 1),
        }

    def averages(self) -> dict[str, Array]:
        """Macro means are over the classes that have rows."""
        found, scores = {"accuracy": self.hits.sum(-1) / self.support.sum(-1)}, self.by_class()
        for kind, weights in (("macro", self.support > 0), ("weighted", self.support)):
            for name, values in scores.items():
                found[f"{kind}_{name}"] = (values * weights).sum(-1) / weights.sum(-1)
        return found


def decision_metrics(confusion: Array, support: Array | None = None) -> dict[str, float]:
    """`support` has each class's rows, if the matrix lacks those that got no answer."""
    counts = Counts.of(confusion)
    found = (counts if support is None else counts._replace(support=support)).averages()
    found["balanced_accuracy"] = found["macro_recall"]
    names = ("accuracy", "macro_f1", "balanced_accuracy", "weighted_precision", "weighted_f1")
    return {name: float(found[name]) for name in names}


def auroc(y: Array, probabilities: Array) -> float | None:
    """One class against the rest."""
    tested, support = np.unique(y, return_counts=True)
    if len(tested) < 2:
        return None
    ranks = pd.DataFrame(probabilities).rank().to_numpy()
    mean_ranks = np.array([ranks[y == label, label].mean() for label in tested])
    return float(np.mean((mean_ranks - (support + 1) / 2) / (len(y) - support)))


def classification_metrics(
    y: Array, probabilities: Array, healthy: int | None = None, is_unknown: Array | None = None
) -> Metrics:
    """Missed faults are a share of the faulty rows, and false alarms of the healthy ones."""
    answered = np.ones(len(y), bool) if is_unknown is None else ~is_unknown
    confusion = confusion_matrix(y[answered], probabilities[answered])
    found: Metrics = {"auroc": auroc(y, probabilities)}
    found |= decision_metrics(confusion, np.bincount(y, minlength=len(confusion)))
    if healthy is not None:
        alarm = probabilities.argmax(axis=1) != healthy
        mistakes = ((~alarm & answered)[y != healthy], (alarm & answered)[y == healthy])
        for name, wrong in zip(ALARM_METRICS, mistakes, strict=True):
            found[name] = float(wrong.mean()) if len(wrong) else None
    return dict.fromkeys(HEADLINE_METRICS) | found
