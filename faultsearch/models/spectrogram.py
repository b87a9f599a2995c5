"""A window as an image of its log power. It is a layer, so that it is exported with its network."""

import torch
from torch import Tensor, nn

from faultsearch.features.filterbanks import fourier_kernels, mel_filters
from faultsearch.models.model import Shape

LEAST_POWER = 1e-8
# These bring the log power of a signal of unit variance to about -2 to 2.
USUAL_LOG_POWER, LOG_POWER_SPREAD = -8.0, 3.0


class Spectrogram(nn.Module):
    """From (rows, samples, channels) to (rows, channels, bands, frames).

    A window that holds more frames than are wanted has the power of neighbours averaged.
    """

    kernels: Tensor
    filters: Tensor

    def __init__(self, shape: Shape, bands: int, frames: int, mel: bool = False) -> None:
        super().__init__()
        # The lowest Mel bands are narrow, and each needs a line of the spectrum.
        self.length = bands * (4 if mel else 2)
        self.hop = min(max(1, (shape.steps - self.length) // (frames - 1)), self.length // 2)
        self.averaged = max(1, ((shape.steps - self.length) // self.hop + 1) // frames)
        self.padding = (frames * self.averaged - 1) * self.hop + self.length - shape.steps
        self.size = shape.channels, bands, frames
        filters = mel_filters(bands, self.length, shape.rate) if mel else torch.eye(bands + 1)[1:]
        for name, values in (("kernels", fourier_kernels(self.length)), ("filters", filters)):
            self.register_buffer(name, torch.as_tensor(values).float(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        power = self.power(x).contiguous(memory_format=torch.channels_last)
        return ((power + LEAST_POWER).log() - USUAL_LOG_POWER) / LOG_POWER_SPREAD

    def power(self, x: Tensor) -> Tensor:
        signals = nn.functional.pad(x.transpose(1, 2), (0, self.padding)).flatten(0, 1)
        if torch.onnx.is_in_onnx_export():  # which has no complex numbers
            parts = nn.functional.conv1d(signals[:, None], self.kernels[:, None], stride=self.hop)
            real, imaginary = parts.transpose(1, 2).chunk(2, dim=2)
        else:
            lines = torch.fft.rfft(signals.unfold(1, self.length, self.hop) * self.kernels[0])
            real, imaginary = lines.real, lines.imag
        power = real * real + imaginary * imaginary
        power = power.reshape(-1, self.size[2], self.averaged, power.shape[2]).mean(2)
        return (power @ self.filters.T).transpose(1, 2).reshape(-1, *self.size)


def image_layers(channels: int, *filters: int, norm: bool = False) -> nn.Sequential:
    """A 3 x 3 convolution, a 2 x 2 maximum and ReLU for each number of filters."""
    layers = nn.Sequential()
    for inputs, outputs in zip((channels, *filters), filters, strict=False):
        # The maximum comes first: the result is the same, and what follows has a quarter to do.
        layers.extend([nn.Conv2d(inputs, outputs, 3, padding=1), ImagePool()])
        layers.extend([nn.BatchNorm2d(outputs), nn.ReLU()] if norm else [nn.ReLU()])
    return layers


class ImagePool(nn.Module):
    """With the channels last in memory, a CPU pools several times as fast."""

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.max_pool2d(x.contiguous(memory_format=torch.channels_last), 2)
