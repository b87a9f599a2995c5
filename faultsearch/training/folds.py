"""A fold's rows, scaled once and kept on the worker's device for every candidate."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from faultsearch.data.splits import Fold
from faultsearch.models.model import Array, Model
from faultsearch.search.setups import Form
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
    def load(cls, x: Array, y: Array, fold: Fold, form: Form, device: str) -> "FoldData":
        scaler = Scaler.fit(form.scaling, x[fold.train], form.paired)
        counts = np.bincount(y[fold.train])
        arrays = (
            scaler.apply(x[fold.train], form.steps),
            y[fold.train],
            scaler.apply(x[fold.validation], form.steps),
            y[fold.validation],
            (counts.mean() / counts).astype(np.float32),
        )
        return cls(scaler, *(torch.tensor(array, device=device).contiguous() for array in arrays))

    def validated_by(self, model: Model) -> tuple[Array, Array, Array]:
        """The model's odds as under equally common classes, the labels, and the class weights."""
        x, y, weights = (
            each.cpu().numpy()
            for each in (self.validation_x, self.validation_y, self.class_weights)
        )
        return model.probabilities(x) * (1 if model.uses_class_weights else weights), y, weights
