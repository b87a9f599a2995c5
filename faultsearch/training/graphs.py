"""A training step on CUDA as a captured graph: one launch in place of hundreds."""

from collections.abc import Callable

import torch
from torch import Tensor

# The graphs of a stream share a pool of memory, which lives only while one of them does.
_latest: dict[torch.cuda.Stream, torch.cuda.CUDAGraph] = {}


def release_memory() -> None:
    _latest.clear()
    torch.cuda.empty_cache()


class Captured:
    """Runs a step once, and replays it from then on, always on one stream that is not the default.

    The step must keep no tensor that it makes after its first run.
    """

    _graph: torch.cuda.CUDAGraph | None = None
    _inputs: list[Tensor]

    def __call__(self, step: Callable[..., None], *inputs: Tensor) -> None:
        if self._graph:
            for own, given in zip(self._inputs, inputs, strict=True):
                own.copy_(given)
            self._graph.replay()
        else:
            self._inputs = [each.clone() for each in inputs]
            step(*self._inputs)
            self._graph = self._capture(step)

    def _capture(self, step: Callable[..., None]) -> torch.cuda.CUDAGraph:
        # `torch.cuda.graph` would collect garbage and empty the cache, which outlasts a candidate.
        stream, graph = torch.cuda.current_stream(), torch.cuda.CUDAGraph()
        graph.capture_begin(_latest[stream].pool() if stream in _latest else None)
        try:
            step(*self._inputs)
        finally:
            graph.capture_end()
        _latest[stream] = graph
        return graph
