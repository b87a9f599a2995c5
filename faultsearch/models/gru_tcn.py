"""A causal convolution, then a GRU."""

from typing import ClassVar

from torch import Tensor, nn

from faultsearch.models.layers import CausalConvolution, Dropout
from faultsearch.models.model import Shape
from faultsearch.models.network import DROPOUT, LEARNING_RATE, WIDE_LEARNING_RATE, Network
from faultsearch.models.recurrent import LastGru, recurrent_multiply_adds
from faultsearch.optimizers.space import Int, Params


class GruTcn(Network):
    space: ClassVar = {
        "units": Int(8, 256),
        "filters": Int(16, 64),
        "dropout": DROPOUT,
        "lr": LEARNING_RATE,
    }
    wide_space: ClassVar = {
        "units": Int(8, 256, log=True),
        "filters": Int(8, 64, log=True),
        "lr": WIDE_LEARNING_RATE,
    }
    untuned: ClassVar = {"units": 128, "filters": 64, "dropout": 0.2, "lr": 1e-3}
    static = True
    batch_overhead = 5

    def __init__(self, params: Params, shape: Shape) -> None:
        super().__init__(params, shape)
        self.convolution = CausalConvolution(shape.channels, params["filters"])
        self.gru = LastGru(params["filters"], params["units"], shape)
        self.dropout = Dropout(params["dropout"])
        self.head = nn.Linear(params["units"], shape.classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.dropout(self.gru(self.convolution(x))))

    @classmethod
    def multiply_adds(cls, params: Params, shape: Shape) -> float:
        return shape.steps * recurrent_multiply_adds(3, params["filters"], params["units"])
