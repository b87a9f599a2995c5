"""Temperature scaling, followed by shrinkage to the prior."""

from typing import Any

import numpy as np
from pydantic import BaseModel

from faultsearch.models.onnx_builder import Graph

LEAST_PROBABILITY = 1e-6


class Calibration(BaseModel):
    """`shrinkage` is the share of rows for which nothing that was learned holds."""

    temperature: float
    shrinkage: float
    prior: list[float]

    @property
    def unshrunk(self) -> "Calibration":
        return self.model_copy(update={"shrinkage": 0.0})

    def apply(self, probabilities: Any, prior: Any = None) -> Any:
        """For an array; or for a tensor, with `prior` as one too."""
        odds = (probabilities + LEAST_PROBABILITY) ** (1 / self.temperature)
        blind = np.array(self.prior) if prior is None else prior
        return (1 - self.shrinkage) * odds / odds.sum(1)[:, None] + self.shrinkage * blind

    def in_onnx(self, graph: Graph, probabilities: str) -> str:
        floored = graph.op("Add", probabilities, np.float32(LEAST_PROBABILITY))
        scaled = graph.shares(graph.op("Pow", floored, np.float32(1 / self.temperature)))
        kept = graph.op("Mul", scaled, np.float32(1 - self.shrinkage))
        return graph.op("Add", kept, np.float32(self.shrinkage) * np.array(self.prior, np.float32))
