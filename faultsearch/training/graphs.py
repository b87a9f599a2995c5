"""A training step on CUDA as a captured graph: one launch in place of hundreds."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor


class _CapturePool:
    """One stream and one pool of memory for all graphs, since asking for new ones is slow."""

    def __init__(self) -> None:
        self.stream = torch.cuda.Stream()
        self.latest: torch.cuda.CUDAGraph | None = None  # a pool lives only while a graph does


_capture_pool = cache(_CapturePool)


def release_memory() -> None:
    if torch.cuda.is_initialized():
        _capture_pool().latest = None
        torch.cuda.empty_cache()


class Captured:
    """Runs a step once, and replays it from then on. The step must keep no tensor that it makes."""

    _graph: torch.cuda.CUDAGraph | None = None
    _rows: Tensor

    def run(self, step: Callable[[Tensor], None], rows: Tensor) -> None:
        if self._graph:
            self._rows.copy_(rows)
            self._graph.replay()
        else:
            self._rows = rows.clone()
            self._graph = self._run_and_capture(step)

    def _run_and_capture(self, step: Callable[[Tensor], None]) -> torch.cuda.CUDAGraph:
        # `torch.cuda.graph` would collect garbage and empty the cache, which outlasts a candidate.
        pool, graph = _capture_pool(), torch.cuda.CUDAGraph()
        pool.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(pool.stream):
            step(self._rows)
            graph.capture_begin(pool.latest.pool() if pool.latest else None)
            try:
                step(self._rows)
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(pool.stream)
        pool.latest = graph
        return graph
