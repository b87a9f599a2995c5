"""Trains candidates side by side on one GPU, each on a CUDA stream of its own.

A small network's kernels use a fraction of a card. Unlike the members of a stack, candidates on
streams need agree in nothing: not in their layers, their batches or how far they have come.
"""

from collections import deque
from collections.abc import Generator, Sequence
from typing import TypeVar

import torch

MOST_STREAMS = 16
Result = TypeVar("Result")
# Work that yields where it would otherwise wait for the device.
Pending = Generator[None, None, Result]


class _Stream:
    """With its own random numbers, so that no candidate's depend on those beside it."""

    def __init__(self) -> None:
        self.cuda = torch.cuda.Stream()
        self._generator = torch.cuda.default_generators[self.cuda.device_index]
        self._state = self._generator.clone_state()

    def advance(self, work: Pending[None]) -> bool:
        """Gives whether there is more to do."""
        before = self._generator.graphsafe_get_state()
        self._generator.graphsafe_set_state(self._state)
        try:
            with torch.cuda.stream(self.cuda):
                return next(work, False) is None
        finally:
            self._generator.graphsafe_set_state(before)


# They are kept, since each has memory of its own that is slow to ask for anew.
_streams: list[_Stream] = []


def complete(works: Sequence[Pending[None]], device: str) -> None:
    """On a CPU one after another, and on a GPU side by side. The first are begun first."""
    if device != "cuda":
        for work in works:
            deque(work, maxlen=0)
        return
    waiting = deque(works)
    running: dict[_Stream, Pending[None]] = {}
    torch.cuda.synchronize()
    try:
        while waiting or running:
            if waiting and (stream := _free_stream(running)):
                running[stream] = waiting.popleft()
            for stream, work in list(running.items()):
                if stream.cuda.query() and not stream.advance(work):
                    del running[stream]
    finally:
        torch.cuda.synchronize()


def _free_stream(running: dict[_Stream, Pending[None]]) -> _Stream | None:
    if len(running) == len(_streams) < MOST_STREAMS:
        free, total = torch.cuda.mem_get_info()
        if not _streams or free > total / 2:
            _streams.append(_Stream())
    return next((each for each in _streams if each not in running), None)
