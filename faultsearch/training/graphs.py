"""A training step on CUDA as a captured graph: one launch in place of hundreds."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor


class _Workshop:
    """One stream and one pool of memory for all graphs, since asking for new ones is slow."""

    def __init__(self) -> None:
        self.stream = torch.cuda.Stream()
        self.latest: torch.cuda.CUDAGraph | None = None  # a pool lives only while a graph does


_workshop = cache(_Workshop)


def release_memory() -> None:
    if torch.cuda.is_initialized():
        _workshop().latest = None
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
        workshop, graph = _workshop(), torch.cuda.CUDAGraph()
        workshop.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(workshop.stream):
            step(self._rows)
            graph.capture_begin(workshop.latest.pool() if workshop.latest else None)
            try:
                step(self._rows)
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(workshop.stream)
        workshop.latest = graph
        return graph
