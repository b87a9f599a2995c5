"""Layers that several networks share, written for the speed of a training step."""

import random
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

SPARE_DRAWS = 1 << 16


class Draws:
    """Random tensors as windows, at random places, of one long draw.

    On a CPU a new draw costs many times the arithmetic that uses it. A GPU draws afresh.
    """

    def __init__(self, draw: Callable[[Tensor], Tensor]) -> None:
        self._draw = draw
        self._drawn = torch.empty(0)

    def like(self, x: Tensor) -> Tensor:
        if not x.is_cpu:
            return self._draw(x)
        if len(self._drawn) < x.numel() + SPARE_DRAWS or self._drawn.dtype != x.dtype:
            self._drawn = self._draw(x.new_empty(x.numel() + SPARE_DRAWS))
        start = random.randrange(len(self._drawn) - x.numel())
        return self._drawn[start : start + x.numel()].view(x.shape)


def dropout_mask(uniform: Tensor, rate: float) -> Tensor:
    return uniform.ge_(rate).div_(1 - rate)


def _mask_like(x: Tensor, rate: float) -> Tensor:
    return dropout_mask(torch.rand_like(x), rate)


def _noise_like(x: Tensor, deviation: float) -> Tensor:
    return torch.empty_like(x).normal_(0, deviation)


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise ValueError(f"dropout must be at least 0 and under 1, not {rate}")
        self.rate = rate
        self._masks = Draws(partial(_mask_like, rate=rate))

    def forward(self, x: Tensor) -> Tensor:
        return x * self._masks.like(x) if self.training and self.rate else x


class Noise(nn.Module):
    """Adds Gaussian noise while training."""

    def __init__(self, deviation: float) -> None:
        super().__init__()
        self._noise = Draws(partial(_noise_like, deviation=deviation))

    def forward(self, x: Tensor) -> Tensor:
        return x + self._noise.like(x) if self.training else x


class Augmentation(nn.Module):
    """While training: noise, a gain for each row, and a circular shift for each batch."""

    def __init__(self, noise: float, gain: float, shift: float) -> None:
        super().__init__()
        self.noise, self.gain, self.shift = Noise(noise), gain, shift

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        gains = x.new_empty(len(x), 1, 1).uniform_(1 - self.gain, 1 + self.gain)
        steps = round(random.uniform(-self.shift, self.shift) * x.shape[1])
        return self.noise(x.roll(steps, 1) * gains)


class CausalConvolution(nn.Module):
    """A convolution over each step and the two before it, then batch normalisation and ReLU."""

    KERNEL = 3

    def __init__(self, channels: int, filters: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(channels, filters, self.KERNEL)
        self.norm = nn.BatchNorm1d(filters)

    def forward(self, x: Tensor) -> Tensor:
        # As one matrix product, which leaves the channels last, as the next layer wants them.
        steps, padded = x.shape[1], nn.functional.pad(x, (0, 0, self.KERNEL - 1, 0))
        taps = torch.cat([padded[:, tap : tap + steps] for tap in range(self.KERNEL)], dim=2)
        weight, bias = self.convolution.weight.transpose(1, 2).flatten(1), self.convolution.bias
        filtered = nn.functional.linear(taps.flatten(0, 1), weight, bias)
        return self.norm(filtered).relu_().reshape(-1, steps, len(weight))


class SignalConvolution(nn.Module):
    """A convolution, a maximum and ReLU, from and to (rows, steps, channels).

    It gives the steps over `stride` x `pool`, rounded up. As an image one pixel high, the signal
    keeps its channels last, which is where a CPU is fastest.
    """

    def __init__(
        self,
        inputs: int,
        filters: int,
        kernel: int,
        stride: int = 1,
        pool: int = 1,
        norm: bool = False,
    ) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, filters, (1, kernel), (1, stride))
        self.pool = nn.MaxPool2d((1, pool), ceil_mode=True)
        self.norm = nn.BatchNorm2d(filters) if norm else nn.Identity()
        self._padding = 0, 0, (kernel - 1) // 2, kernel // 2

    def forward(self, x: Tensor) -> Tensor:
        image = nn.functional.pad(x, self._padding)[:, None].permute(0, 3, 1, 2)
        image = self.norm(self.pool(self.convolution(image))).relu()
        return image.permute(0, 2, 3, 1).flatten(1, 2)
