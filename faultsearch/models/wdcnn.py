"""The deep convolutional network with a wide first kernel, of Zhang and others (2017)."""

import math
from typing import ClassVar

from torch import Tensor, nn

from faultsearch.models.layers import Dropout, SignalConvolution
from faultsearch.models.model import Shape
from faultsearch.models.network import DROPOUT, WAVEFORM_LEARNING_RATE, WaveformNetwork
from faultsearch.optimizers.space import Choice, Int, Params

STRIDE, DENSE_UNITS = 16, 100
WIDTHS = (1, 2, 4, 4, 4)


class Wdcnn(WaveformNetwork):
    space: ClassVar = {
        "kernel": Choice([32, 64, 128]),
        "filters": Int(8, 32),
        "dropout": DROPOUT,
        "lr": WAVEFORM_LEARNING_RATE,
    }
    wide_space: ClassVar = {}
    untuned: ClassVar = {"kernel": 64, "filters": 16, "dropout": 0.0, "lr": 1e-3}
    batch_overhead = 10

    def __init__(self, params: Params, shape: Shape) -> None:
        super().__init__(params, shape)
        self.layers = nn.Sequential()
        inputs, kernel, stride, steps = shape.channels, params["kernel"], STRIDE, shape.steps
        for filters in (width * params["filters"] for width in WIDTHS):
            self.layers.append(SignalConvolution(inputs, filters, kernel, stride, 2, norm=True))
            inputs, kernel, stride, steps = filters, 3, 1, math.ceil(steps / (2 * stride))
        self.head = nn.Sequential(
            nn.Linear(steps * inputs, DENSE_UNITS),
            nn.BatchNorm1d(DENSE_UNITS),
            nn.ReLU(),
            Dropout(params["dropout"]),
            nn.Linear(DENSE_UNITS, shape.classes),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.layers(x).flatten(1))

    @classmethod
    def multiply_adds(cls, params: Params, shape: Shape) -> float:
        first = params["kernel"] * shape.channels
        return shape.steps / STRIDE * params["filters"] * (first + 18 * params["filters"])
