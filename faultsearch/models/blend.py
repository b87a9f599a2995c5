"""The weighted mean of several models, sharpened or softened by a temperature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from faultsearch.models.model import Array, Model
from faultsearch.models.onnx_builder import Graph

LEAST_PROBABILITY = 1e-6


def tempered(probabilities: Array, temperature: float) -> Array:
    odds = (probabilities + LEAST_PROBABILITY) ** (1 / temperature)
    return odds / odds.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Blend:
    models: Sequence[Model]
    shares: Sequence[float]
    temperature: float

    def probabilities(self, x: Array) -> Array:
        votes = [model.probabilities(x) for model in self.models]
        return tempered(np.average(votes, axis=0, weights=self.shares), self.temperature)

    def to_onnx(self) -> bytes:
        graph = Graph()
        x = graph.model_input()
        votes = [
            graph.op("Mul", graph.inline(model.to_onnx(), x), np.float32(share))
            for model, share in zip(self.models, self.shares, strict=True)
        ]
        mean = graph.op("Sum", *votes, np.float32(LEAST_PROBABILITY))
        odds = graph.op("Pow", mean, np.float32(1 / self.temperature))
        return graph.to_bytes(graph.shares(odds), self.models[0].shape.classes)
