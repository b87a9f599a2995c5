"""One LSTM layer, read at its last step."""

from typing import ClassVar

from torch import Tensor, nn

from faultsearch.models.layers import Dropout
from faultsearch.models.model import Shape
from faultsearch.models.network import DROPOUT, LEARNING_RATE, Network
from faultsearch.models.recurrent import LastLstm, recurrent_multiply_adds
from faultsearch.optimizers.space import Float, Int, Params


class Lstm(Network):
    space: ClassVar = {"units": Int(8, 128), "dropout": DROPOUT, "lr": LEARNING_RATE}
    wide_space: ClassVar = {"units": Int(4, 128, log=True), "lr": Float(3e-4, 0.1, log=True)}
    untuned: ClassVar = {"units": 4, "dropout": 0.5, "lr": 0.1}
    static = True
    batch_overhead = 3

    def __init__(self, params: Params, shape: Shape) -> None:
        super().__init__(params, shape)
        self.lstm = LastLstm(shape.channels, params["units"], shape)
        self.dropout = Dropout(params["dropout"])
        self.head = nn.Linear(params["units"], shape.classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.dropout(self.lstm(x)))

    @classmethod
    def multiply_adds(cls, params: Params, shape: Shape) -> float:
        return shape.steps * recurrent_multiply_adds(4, shape.channels, params["units"])
