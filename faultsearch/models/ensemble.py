"""The weighted mean of several models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from faultsearch.models.model import Array, Model
from faultsearch.models.onnx_builder import Graph


@dataclass(frozen=True)
class Ensemble:
    models: Sequence[Model]
    weights: Sequence[float]

    def probabilities(self, x: Array) -> Array:
        each = [model.probabilities(x) for model in self.models]
        return np.average(each, axis=0, weights=self.weights)

    def to_onnx(self) -> bytes:
        graph = Graph()
        x = graph.model_input()
        weighted = [
            graph.op("Mul", graph.inline(model.to_onnx(), x), np.float32(weight))
            for model, weight in zip(self.models, self.weights, strict=True)
        ]
        return graph.to_bytes(graph.op("Sum", *weighted), self.models[0].shape.classes)
