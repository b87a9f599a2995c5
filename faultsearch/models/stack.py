"""Several small networks of one kind, trained by the same few operations."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from faultsearch.models.layers import dropout_mask

DISTINCT_MASKS = 2048


class Stack(nn.Module):
    """`forward` gives logits as (members, classes, rows). Each parameter has the members first.

    Smaller members are padded with zeros, which get no gradient and so stay zero.
    """

    def __init__(self, networks: Sequence[nn.Module], seeds: Sequence[int]) -> None:
        super().__init__()


def padded(tensors: Sequence[Tensor]) -> Tensor:
    """Stacks tensors of different sizes."""
    sizes = [max(each) for each in zip(*(tensor.shape for tensor in tensors), strict=True)]
    stacked = torch.zeros(len(tensors), *sizes)
    for member, tensor in zip(stacked, tensors, strict=True):
        member[tuple(map(slice, tensor.shape))] = tensor.detach()
    return stacked


class StackedLinear(nn.Module):
    """From (members, inputs, rows), or from (inputs, rows) that all members share."""

    def __init__(self, layers: Sequence[nn.Linear]) -> None:
        super().__init__()
        self.weight = nn.Parameter(padded([layer.weight for layer in layers]))
        self.bias = nn.Parameter(padded([layer.bias[:, None] for layer in layers]))

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim == 3:
            return torch.baddbmm(self.bias, self.weight, x)
        shared = torch.addmm(self.bias.flatten(0, 1), self.weight.flatten(0, 1), x)
        return shared.unflatten(0, self.weight.shape[:2])


class StackedDropout(nn.Module):
    """Each member goes round its own batches of masks, which meet other rows in every epoch."""

    def __init__(
        self, rates: Sequence[float], units: Sequence[int], streams: Sequence[torch.Generator]
    ) -> None:
        super().__init__()
        self._members = list(zip(rates, units, streams, strict=True))
        self._masks = self._turn = torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        if not len(self._masks):
            self._draw(x.shape[2], x.device)
        return x * self._masks.index_select(0, self._turn.add_(1) % len(self._masks))[0]

    def _draw(self, rows: int, device: torch.device) -> None:
        batches = math.ceil(DISTINCT_MASKS / rows)
        masks = [
            dropout_mask(torch.rand(batches, units, rows, generator=stream), rate)
            for rate, units, stream in self._members
        ]
        self._masks = padded(masks).transpose(0, 1).contiguous().to(device)
        self._turn = torch.zeros(1, dtype=torch.long, device=device)
