"""The vote of the nearest training rows."""

from typing import ClassVar

import numpy as np

from faultsearch.models.model import Array, Estimator
from faultsearch.models.onnx_builder import Graph
from faultsearch.optimizers.space import Int

DISTANCES_AT_ONCE = 1 << 22
# Each class has this much of a vote to begin with, so that no probability is zero.
PRIOR_VOTE = 0.01
# Of rows that are equally near, the earliest wins here as it does in the exported graph.
TIE_BREAK = 1e-9


class Knn(Estimator):
    space: ClassVar = {"neighbours": Int(1, 50, log=True)}
    untuned: ClassVar = {"neighbours": 5}
    inputs = ("features",)
    uses_class_weights = False

    def fit(self, x: Array, y: Array, class_weights: Array, seed: int) -> None:
        self.learned = {"rows": x.reshape(len(x), -1), "labels": y}

    def probabilities(self, x: Array) -> Array:
        axes, offsets, votes, count = self._operands()
        rows, step, found = x.reshape(len(x), -1), max(1, DISTANCES_AT_ONCE // len(offsets)), []
        for at in range(0, len(rows), step):
            nearness = rows[at : at + step] @ axes
            nearness -= offsets
            found.append(votes[np.argpartition(nearness, -count)[:, -count:]].sum(axis=1))
        odds = np.concatenate(found, dtype=float)
        return odds / odds.sum(axis=1, keepdims=True)

    def to_onnx(self) -> bytes:
        graph, (axes, offsets, votes, count) = Graph(), self._operands()
        products = graph.op("MatMul", graph.cast(graph.rows(), np.float64), axes)
        _, nearest = graph.largest(graph.op("Sub", products, offsets), count)
        odds = graph.op("ReduceSum", graph.op("Gather", votes, nearest), [1], keepdims=0)
        return graph.to_bytes(graph.shares(odds), self.shape.classes)

    def _operands(self) -> tuple[Array, Array, Array, int]:
        """Less half the squared distance is x . row - |row|^2 / 2, but for a constant."""
        rows, labels = self.learned["rows"].astype(float), self.learned["labels"]
        count = min(self.params["neighbours"], len(rows))
        offsets = np.vecdot(rows, rows) / 2 + TIE_BREAK * np.arange(len(rows)) / len(rows)
        votes = (labels[:, None] == np.arange(self.shape.classes)) + PRIOR_VOTE / count
        return rows.T, offsets, votes.astype(np.float32), count
