"""A two-way LSTM on the signal and convolutions on its spectrogram, joined by a residual block.

After Fu and others. The sizes are ours.
"""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn

from faultsearch.models.layers import Dropout
from faultsearch.models.model import Shape
from faultsearch.models.network import WaveformNetwork
from faultsearch.models.recurrent import LastLstm, recurrent_multiply_adds
from faultsearch.models.stft_cnn import SpectrogramBranch, StftCnn
from faultsearch.optimizers.space import Params

LSTM_STEPS = 32


class ResCnnBilstm(WaveformNetwork):
    space: ClassVar = StftCnn.space
    wide_space: ClassVar = {}
    untuned: ClassVar = StftCnn.untuned | {"units": 32}

    def __init__(self, params: Params, shape: Shape) -> None:
        super().__init__(params, shape)
        units, self.frame = params["units"], _frame(shape)
        self.image = SpectrogramBranch(shape, params["filters"], units)
        self.lstm = LastLstm(
            self.frame, units, shape._replace(channels=self.frame), bidirectional=True
        )
        self.residual = nn.Sequential(
            nn.Linear(3 * units, 3 * units),
            nn.BatchNorm1d(3 * units),
            nn.ReLU(),
            nn.Linear(3 * units, 3 * units),
        )
        self.dropout = Dropout(params["dropout"])
        self.head = nn.Linear(3 * units, shape.classes)

    def forward(self, x: Tensor) -> Tensor:
        frames = nn.functional.pad(x, (0, 0, -self.shape.steps % LSTM_STEPS, 0))
        over_time = self.lstm(frames.reshape(-1, LSTM_STEPS, self.frame))
        joined = torch.cat([self.image(x), over_time], dim=1)
        return self.head(self.dropout((joined + self.residual(joined)).relu()))

    @classmethod
    def multiply_adds(cls, params: Params, shape: Shape) -> float:
        lstm = 2 * LSTM_STEPS * recurrent_multiply_adds(4, _frame(shape), params["units"])
        return lstm + SpectrogramBranch.multiply_adds(shape, params["filters"])


def _frame(shape: Shape) -> int:
    return math.ceil(shape.steps / LSTM_STEPS) * shape.channels
