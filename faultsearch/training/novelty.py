"""Builds the graph that says how far a row is from all that a model was trained on."""

from collections.abc import Sequence

import numpy as np

from faultsearch.models.model import Array
from faultsearch.models.onnx_builder import Graph
from faultsearch.serving.runtime import Traced

MOST_REFERENCES = 256
USUAL_QUANTILE, MARGIN = 0.995, 1.2
# In scaled units. Held-out rows that all lie within the training range must not make it a wall.
LEAST_EXCESS = 0.7


def usual_limits(folds: Sequence[tuple[Array, Array]], references: int) -> Array:
    """The distance and the excess that held-out rows seldom pass. A fold is (trained, held)."""
    scores = [Traced(_graph(train, references)).probabilities(held) for train, held in folds]
    limits = MARGIN * np.quantile(np.concatenate(scores), USUAL_QUANTILE, axis=0)
    return np.maximum(limits, LEAST_EXCESS)


def novelty_graph(x: Array, references: int, limits: Array) -> Traced:
    """From scaled rows to those two over their limits. A row with either above 1 is unfamiliar."""
    return Traced(_graph(x, references, limits))


def _graph(x: Array, count: int, limits: Array | None = None) -> bytes:
    """The distance to the nearest reference, and the most that a column is out of its range."""
    rows, graph = x.reshape(len(x), -1), Graph()
    references, given, op = _spread_out(rows, count), graph.rows(), graph.op
    nearness = op("Sub", np.vecdot(references, references), op("MatMul", given, 2 * references.T))
    squared = op("Add", op("ReduceMin", nearness, axes=[1]), op("ReduceSumSquare", given, axes=[1]))
    beyond = op("Max", op("Sub", given, rows.max(axis=0)), op("Sub", rows.min(axis=0), given))
    scores = op(
        "Concat", op("Sqrt", op("Relu", squared)), op("ReduceMax", beyond, axes=[1]), axis=1
    )
    return graph.to_bytes(scores if limits is None else op("Div", scores, np.float32(limits)), 2)


def _spread_out(rows: Array, count: int) -> Array:
    """Drawn as k-means++ draws them, so that a rare kind of row has a reference too."""
    rng = np.random.default_rng(0)
    rows = rows[:: 1 + len(rows) // (40 * count)]
    chosen, distances = [0], np.full(len(rows), np.inf)
    while len(chosen) < count:
        offsets = rows - rows[chosen[-1]]
        distances = np.minimum(distances, np.vecdot(offsets, offsets))
        if not distances.any():
            break
        chosen.append(rng.choice(len(rows), p=distances / distances.sum()))
    return rows[chosen]
