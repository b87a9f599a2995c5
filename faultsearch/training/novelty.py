"""A novelty detector as an ONNX graph: how far a row is from all that a model was trained on."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from faultsearch.models.model import Array, Shape
from faultsearch.models.onnx_builder import Graph
from faultsearch.serving.runtime import OnnxModel
from faultsearch.training.folds import FoldData

MOST_REFERENCES = 256
USUAL_QUANTILE, MARGIN = 0.995, 1.2
# In scaled units. Held-out rows that all lie within the training range must not make it a wall.
LEAST_EXCESS = 0.7
FRAME, LEAST_POWER = 64, 1e-6


class Novelty:
    """A row has two scores: its distance to the nearest reference row, and the most that one of its
    columns is out of range. A window of a signal with `channels` is judged by its log spectrum.
    """

    def __init__(
        self, folds: Sequence[FoldData], shape: Shape, channels: int | None, most_bytes: float
    ) -> None:
        self._folds, self._shape, self._channels = folds, shape, channels
        self._width = channels * (self._frame // 2 + 1) if channels else shape.steps
        self._references = int(max(1, min(MOST_REFERENCES, most_bytes / (4 * self._width))))

    def fit(self, x: Array) -> OnnxModel:
        """From scaled rows to both scores over their thresholds. Above 1 is unfamiliar."""
        return self._detector(x, self._thresholds)

    @cached_property
    def _thresholds(self) -> Array:
        """1.2 times the 99.5th percentile of each score on validation rows."""
        scores = [
            self._detector(d.x, np.ones(2)).probabilities(d.validation_x) for d in self._folds
        ]
        usual = np.quantile(np.concatenate(scores), USUAL_QUANTILE, axis=0)
        return np.maximum(MARGIN * usual, LEAST_EXCESS)

    def _detector(self, x: Array, thresholds: Array) -> OnnxModel:
        rows, graph = self._described(x), Graph()
        references, given, op = _spread_out(rows, self._references), self._describe(graph), graph.op
        products = op("MatMul", given, 2 * references.T)
        nearest = op("ReduceMin", op("Sub", np.vecdot(references, references), products), axes=[1])
        distance = op(
            "Sqrt", op("Relu", op("Add", nearest, op("ReduceSumSquare", given, axes=[1])))
        )
        beyond = op("Max", op("Sub", given, rows.max(axis=0)), op("Sub", rows.min(axis=0), given))
        scores = op("Concat", distance, op("ReduceMax", beyond, axes=[1]), axis=1)
        return OnnxModel(graph.to_bytes(op("Div", scores, thresholds.astype(np.float32)), 2))

    def _described(self, x: Array) -> Array:
        if not self._channels:
            return x.reshape(len(x), -1)
        graph = Graph()
        spectra = OnnxModel(graph.to_bytes(self._describe(graph), self._width))
        return spectra.probabilities(x).astype(np.float32)

    @property
    def _samples(self) -> int:
        return self._shape.steps * self._shape.channels // (self._channels or 1)

    @property
    def _frame(self) -> int:
        return min(FRAME, self._samples)

    def _describe(self, graph: Graph) -> str:
        """The features as they are, or each channel's log amplitudes by Welch's method."""
        rows, frame, op = graph.rows(), self._frame, graph.op
        if not (channels := self._channels):
            return rows
        frames, bands = self._samples // frame, frame // 2 + 1
        whole = op("Slice", rows, [-frames * frame * channels], [self._samples * channels], [1])
        framed = op(
            "Transpose", op("Reshape", whole, [-1, frames, frame, channels]), perm=[0, 3, 1, 2]
        )
        basis = np.fft.rfft(np.diag(np.hanning(frame)), norm="ortho")
        parts = op("MatMul", framed, np.hstack([basis.real, basis.imag]).astype(np.float32))
        paired = op("Reshape", op("Mul", parts, parts), [-1, channels, 2 * frames, bands])
        power = op("Add", op("ReduceMean", paired, axes=[2]), np.float32(LEAST_POWER))
        return op("Flatten", op("Log", op("Sqrt", power)))


def _spread_out(rows: Array, count: int) -> Array:
    """k-means++ seeding, so that a rare kind of row has a reference too.

    scikit-learn has it, and takes longer to import than a small network's whole final fit.
    """
    rng = np.random.default_rng(0)
    rows = rows[:: 1 + len(rows) // (40 * count)]
    chosen, distances = [0], np.full(len(rows), np.inf)
    while len(chosen) < count:
        offsets = rows - rows[chosen[-1]]
        distances = np.minimum(distances, np.vecdot(offsets, offsets))
        if not (totals := distances.cumsum())[-1]:
            break
        chosen.append(int(totals.searchsorted(rng.random() * totals[-1], "right")))
    return rows[chosen]
