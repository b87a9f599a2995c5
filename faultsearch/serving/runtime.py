"""Runs an ONNX graph."""

from typing import TYPE_CHECKING

import numpy as np

from faultsearch.models.model import ROWS_AT_ONCE, Array

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


def open_session(graph: bytes) -> "InferenceSession":
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def run_session(session: "InferenceSession", inputs: dict[str, Array]) -> Array:
    count = len(next(iter(inputs.values())))
    parts = [
        session.run(None, {name: x[at : at + ROWS_AT_ONCE] for name, x in inputs.items()})[0]
        for at in range(0, count, ROWS_AT_ONCE)
    ]
    return np.concatenate(parts, dtype=np.float64)


class Traced:
    """A network as its graph. Importing torch would take longer than all the rest of `predict`."""

    def __init__(self, graph: bytes) -> None:
        self._graph, self._session = graph, open_session(graph)

    def probabilities(self, x: Array) -> Array:
        return run_session(self._session, {"x": x})

    def to_onnx(self) -> bytes:
        return self._graph
