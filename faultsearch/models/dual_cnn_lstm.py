"""The signal through convolutions and an LSTM, beside its spectrogram through convolutions.

Sizes are those of Table 3.1 of Parihar and Shivhare, who give none for pooling or augmentation.
"""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn

from faultsearch.models.layers import Augmentation, Dropout, SignalConvolution
from faultsearch.models.model import Shape
from faultsearch.models.network import DROPOUT, WAVEFORM_LEARNING_RATE, WaveformNetwork
from faultsearch.models.recurrent import LastLstm, recurrent_multiply_adds
from faultsearch.models.spectrogram import Spectrogram, image_layers
from faultsearch.optimizers.space import Int, Params

FIRST_POOL, LSTM_STEPS = 8, 32
BANDS, FRAMES = 64, 16
TIME_UNITS, FREQUENCY_UNITS = 64, 32


class DualCnnLstm(WaveformNetwork):
    space: ClassVar = {
        "filters": Int(8, 48),
        "units": Int(16, 128),
        "dropout": DROPOUT,
        "lr": WAVEFORM_LEARNING_RATE,
    }
    wide_space: ClassVar = {}
    untuned: ClassVar = {
        **{"filters": 32, "units": 64, "dropout": 0.3, "lr": 1e-3},
        **{"noise": 0.05, "gain": 0.1, "shift": 0.1},
    }

    def __init__(self, params: Params, shape: Shape) -> None:
        super().__init__(params, shape)
        filters, dropout = params["filters"], params["dropout"]
        self.augmentation = Augmentation(params["noise"], params["gain"], params["shift"])
        second_pool = math.ceil(shape.steps / FIRST_POOL / LSTM_STEPS)
        self.time = nn.Sequential(
            SignalConvolution(shape.channels, filters, 16, pool=FIRST_POOL),
            SignalConvolution(filters, 2 * filters, 8, pool=second_pool),
            Dropout(dropout),
            LastLstm(2 * filters, params["units"], shape._replace(channels=2 * filters)),
            nn.Linear(params["units"], TIME_UNITS),
            nn.ReLU(),
        )
        self.frequency = nn.Sequential(
            Spectrogram(shape, BANDS, FRAMES),
            image_layers(shape.channels, 16, 32),
            nn.Flatten(),
            nn.Linear(32 * BANDS * FRAMES // 16, FREQUENCY_UNITS),
            nn.ReLU(),
        )
        self.dropout = Dropout(dropout)
        self.head = nn.Linear(TIME_UNITS + FREQUENCY_UNITS, shape.classes)

    def forward(self, x: Tensor) -> Tensor:
        signals = x.transpose(1, 2).contiguous()
        z_scores = nn.functional.layer_norm(signals, (self.shape.steps,))  # Equation 1
        x = self.augmentation(z_scores.transpose(1, 2))
        return self.head(self.dropout(torch.cat([self.time(x), self.frequency(x)], dim=1)))

    @classmethod
    def multiply_adds(cls, params: Params, shape: Shape) -> float:
        filters = params["filters"]
        convolutions = shape.steps * filters * (16 * shape.channels + 16 * filters / FIRST_POOL)
        return convolutions + LSTM_STEPS * recurrent_multiply_adds(4, 2 * filters, params["units"])
