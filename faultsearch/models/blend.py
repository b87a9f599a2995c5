"""The weighted mean of several models, calibrated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from faultsearch.models.model import Array, Model
from faultsearch.models.onnx_builder import Graph

LEAST_PROBABILITY = 1e-6


class Calibration(NamedTuple):
    """A temperature sharpens or softens. `doubt` is the share of rows that are then given the
    classes' sizes for an answer, since nothing that was learned holds for them."""

    temperature: float
    doubt: float
    prior: Array

    def apply(self, probabilities: Array) -> Array:
        odds = (probabilities + LEAST_PROBABILITY) ** (1 / self.temperature)
        return (1 - self.doubt) * odds / odds.sum(axis=1, keepdims=True) + self.doubt * self.prior

    def in_onnx(self, graph: Graph, probabilities: str) -> str:
        floored = graph.op("Add", probabilities, np.float32(LEAST_PROBABILITY))
        shares = graph.shares(graph.op("Pow", floored, np.float32(1 / self.temperature)))
        sure = graph.op("Mul", shares, np.float32(1 - self.doubt))
        return graph.op("Add", sure, (self.doubt * self.prior).astype(np.float32))


@dataclass(frozen=True)
class Blend:
    models: Sequence[Model]
    shares: Sequence[float]
    calibration: Calibration

    def probabilities(self, x: Array) -> Array:
        votes = [model.probabilities(x) for model in self.models]
        return self.calibration.apply(np.average(votes, axis=0, weights=self.shares))

    def to_onnx(self) -> bytes:
        graph = Graph()
        x = graph.model_input()
        votes = [
            graph.op("Mul", graph.inline(model.to_onnx(), x), np.float32(share))
            for model, share in zip(self.models, self.shares, strict=True)
        ]
        calibrated = self.calibration.in_onnx(graph, graph.op("Sum", *votes))
        return graph.to_bytes(calibrated, self.models[0].shape.classes)
