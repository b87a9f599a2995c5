"""Convolutions over a spectrogram, after Zhang and Deng. The sizes are ours."""

from typing import ClassVar

from torch import Tensor, nn

from faultsearch.models.layers import Dropout
from faultsearch.models.model import Shape
from faultsearch.models.network import DROPOUT, WAVEFORM_LEARNING_RATE, WaveformNetwork
from faultsearch.models.spectrogram import Spectrogram, image_layers
from faultsearch.optimizers.space import Int, Params

BANDS, FRAMES = 64, 32


class SpectrogramBranch(nn.Sequential):
    def __init__(self, shape: Shape, filters: int, units: int) -> None:
        super().__init__(
            Spectrogram(shape, BANDS, FRAMES),
            image_layers(shape.channels, filters, 2 * filters, 4 * filters, norm=True),
            nn.Flatten(),
            nn.Linear(4 * filters * BANDS * FRAMES // 64, units),
            nn.ReLU(),
        )

    @staticmethod
    def multiply_adds(shape: Shape, filters: int) -> float:
        return 9 * BANDS * FRAMES * filters * (shape.channels + filters)


class StftCnn(WaveformNetwork):
    space: ClassVar = {
        "filters": Int(4, 32),
        "units": Int(16, 128),
        "dropout": DROPOUT,
        "lr": WAVEFORM_LEARNING_RATE,
    }
    wide_space: ClassVar = {}
    untuned: ClassVar = {"filters": 8, "units": 64, "dropout": 0.3, "lr": 1e-3}

    def __init__(self, params: Params, shape: Shape) -> None:
        super().__init__(params, shape)
        self.image = SpectrogramBranch(shape, params["filters"], params["units"])
        self.dropout = Dropout(params["dropout"])
        self.head = nn.Linear(params["units"], shape.classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.dropout(self.image(x)))

    @classmethod
    def multiply_adds(cls, params: Params, shape: Shape) -> float:
        return SpectrogramBranch.multiply_adds(shape, params["filters"])
