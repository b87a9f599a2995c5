"""A fold's rows, scaled once and kept for every candidate."""

from dataclasses import dataclass

import numpy as np

from faultsearch.data.splits import Fold
from faultsearch.models.model import Array
from faultsearch.serving.preprocessing import Scaler
from faultsearch.training.resolved import InputSpec


@dataclass(frozen=True)
class FoldData:
    """`groups` has the unit, or else the recording, of each validation row."""

    scaler: Scaler
    x: Array
    y: Array
    validation_x: Array
    validation_y: Array
    groups: Array
    class_weights: Array

    @classmethod
    def load(cls, x: Array, y: Array, groups: Array, fold: Fold, spec: InputSpec) -> "FoldData":
        scaler, train, held = (
            Scaler.fit(spec.scaling, x[fold.train], spec.paired),
            fold.train,
            fold.validation,
        )
        scaled = [np.ascontiguousarray(scaler.apply(x[rows], spec.steps)) for rows in (train, held)]
        return cls(
            scaler, scaled[0], y[train], scaled[1], y[held], groups[held], class_weights(y[train])
        )


def class_weights(y: Array) -> Array:
    """Those under which all classes count alike."""
    counts = np.bincount(y)
    return (counts.mean() / counts).astype(np.float32)
