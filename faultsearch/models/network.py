"""The base of models that are trained by gradient descent, and the layers that they share."""

from typing import Self

import torch
from torch import Tensor, nn

from faultsearch.models.model import Array, Model, Weights
from faultsearch.optimizers.space import Float

DROPOUT = Float(0.0, 0.5)
LEARNING_RATE = Float(1e-5, 1e-2, log=True)
ROWS_AT_ONCE = 1024


class Network(Model, nn.Module):
    """A module whose `forward` gives logits. The parameter `lr`, if any, is its learning rate."""

    @torch.no_grad()
    def logits(self, x: Tensor) -> Tensor:
        self.eval()
        return torch.cat([self(rows) for rows in x.split(ROWS_AT_ONCE)])

    def probabilities(self, x: Array) -> Array:
        device = next(self.parameters()).device
        return self.logits(torch.tensor(x, device=device)).double().softmax(1).cpu().numpy()

    def weights(self) -> Weights:
        return {name: value.cpu().numpy() for name, value in self.state_dict().items()}

    def with_weights(self, weights: Weights) -> Self:
        self.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        return self


class Dropout(nn.Module):
    """Dropout by a uniform draw, which on a CPU costs well under half of a Bernoulli one."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise ValueError(f"dropout must be at least 0 and under 1, not {rate}")
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        return x * torch.rand_like(x).ge_(self.rate).div_(1 - self.rate)


class CausalConvolution(nn.Module):
    """A convolution over each step and the two before it, then batch normalisation and ReLU."""

    KERNEL = 3

    def __init__(self, channels: int, filters: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(channels, filters, self.KERNEL)
        self.norm = nn.BatchNorm1d(filters)

    def forward(self, x: Tensor) -> Tensor:
        padded = nn.functional.pad(x.mT, (self.KERNEL - 1, 0))
        return torch.relu(self.norm(self.convolution(padded))).mT


def recurrent_multiply_adds(gates: int, inputs: int, units: int) -> int:
    return gates * units * (inputs + units)
