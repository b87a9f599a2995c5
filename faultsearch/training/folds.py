"""A fold's rows, scaled once and kept on the worker's device for every candidate."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from faultsearch.data.splits import Fold
from faultsearch.models.model import Array
from faultsearch.serving.preprocessing import Scaler


@dataclass(frozen=True)
class FoldData:
    scaler: Scaler
    x: Tensor
    y: Tensor
    validation_x: Tensor
    validation_y: Tensor
    class_weights: Tensor

    @classmethod
    def load(cls, x: Array, y: Array, fold: Fold, scaling: str, device: str) -> "FoldData":
        scaler = Scaler.fit(scaling, x[fold.train])
        counts = np.bincount(y[fold.train])
        arrays = (
            scaler.apply(x[fold.train]),
            y[fold.train],
            scaler.apply(x[fold.validation]),
            y[fold.validation],
            (counts.mean() / counts).astype(np.float32),
        )
        return cls(scaler, *(torch.tensor(array, device=device).contiguous() for array in arrays))
