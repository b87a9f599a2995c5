"""A causal convolution, then an LSTM in each direction."""

from typing import ClassVar

from torch import Tensor, nn

from faultsearch.models.layers import CausalConvolution, Dropout
from faultsearch.models.model import Shape
from faultsearch.models.network import DROPOUT, LEARNING_RATE, WIDE_LEARNING_RATE, Network
from faultsearch.models.recurrent import LastLstm, recurrent_multiply_adds
from faultsearch.optimizers.space import Int, Params


class CnnBilstm(Network):
    space: ClassVar = {
        "filters": Int(16, 128),
        "units": Int(8, 128),
        "dropout": DROPOUT,
        "lr": LEARNING_RATE,
    }
    wide_space: ClassVar = {
        "filters": Int(8, 128, log=True),
        "units": Int(8, 128, log=True),
        "lr": WIDE_LEARNING_RATE,
    }
    untuned: ClassVar = {"filters": 64, "units": 64, "dropout": 0.2, "lr": 1e-3}
    static = True
    batch_overhead = 7

    def __init__(self, params: Params, shape: Shape) -> None:
        super().__init__(params, shape)
        self.convolution = CausalConvolution(shape.channels, params["filters"])
        self.lstm = LastLstm(params["filters"], params["units"], shape, bidirectional=True)
        self.dropout = Dropout(params["dropout"])
        self.head = nn.Linear(2 * params["units"], shape.classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.dropout(self.lstm(self.convolution(x))))

    @classmethod
    def multiply_adds(cls, params: Params, shape: Shape) -> float:
        return 2 * shape.steps * recurrent_multiply_adds(4, params["filters"], params["units"])
