"""Runs an ONNX graph."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from faultsearch.models.model import Array, rows_at_once

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


def open_session(graph: bytes) -> "InferenceSession":
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def run_session(session: "InferenceSession", inputs: dict[str, Array]) -> Array:
    sizes = next(iter(inputs.values())).shape
    step = rows_at_once(sizes)
    parts = [
        session.run(None, {name: x[at : at + step] for name, x in inputs.items()})[0]
        for at in range(0, sizes[0], step)
    ]
    return np.concatenate(parts, dtype=np.float64)


class OnnxModel:
    """A model as its ONNX graph. Importing torch would take longer than the rest of `predict`."""

    def __init__(self, graph: bytes) -> None:
        self._graph = graph

    @cached_property
    def _session(self) -> "InferenceSession":
        return open_session(self._graph)

    def probabilities(self, x: Array) -> Array:
        return run_session(self._session, {"x": x})

    def to_onnx(self) -> bytes:
        return self._graph
