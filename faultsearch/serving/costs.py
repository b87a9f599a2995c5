"""What a model costs where it is deployed: the size of its ONNX file, and its time for one row."""

import timeit
from typing import NamedTuple

import numpy as np

from faultsearch.serving.bundle import Bundle
from faultsearch.serving.onnx_graph import whole_graph
from faultsearch.serving.runtime import open_session

BLANKS = {"signal": np.float32(0), "numbers": 0.0, "text": np.array("", object)}
MOST_TIMINGS, SECONDS_OF_TIMING = 51, 0.05


class Cost(NamedTuple):
    size_bytes: int
    latency_ms: float


def cost_of(bundle: Bundle) -> Cost:
    return cost_of_graph(whole_graph(bundle, [each.model.to_onnx() for each in bundle.members]))


def cost_of_graph(graph: bytes) -> Cost:
    """The median time on one thread of this machine."""
    session = open_session(graph)
    row = {
        each.name: np.full([1, *each.shape[1:]], BLANKS[each.name]) for each in session.get_inputs()
    }
    timer = timeit.Timer(lambda: session.run(None, row))
    count = int(np.clip(SECONDS_OF_TIMING / timer.timeit(1), 3, MOST_TIMINGS))
    return Cost(len(graph), 1000 * float(np.median(timer.repeat(count, 1))))
