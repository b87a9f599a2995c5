"""Two dense hidden layers."""

from typing import ClassVar

from torch import Tensor, nn

from faultsearch.models.model import Shape
from faultsearch.models.network import DROPOUT, LEARNING_RATE, Dropout, Network
from faultsearch.optimizers.space import Int, Params


class Mlp(Network):
    space: ClassVar = {"units": Int(2, 16), "dropout": DROPOUT, "lr": LEARNING_RATE}
    untuned: ClassVar = {"units": 64, "dropout": 0.1, "lr": 1e-4}

    def __init__(self, params: Params, shape: Shape) -> None:
        super().__init__(params, shape)
        units = params["units"]
        self.first = nn.Linear(shape.steps * shape.channels, units)
        self.second = nn.Linear(units, units)
        self.dropout = Dropout(params["dropout"])
        self.head = nn.Linear(units, shape.classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.dropout(self.first(x.flatten(1)).relu())
        x = self.dropout(self.second(x).relu())
        return self.head(x)

    @classmethod
    def multiply_adds(cls, params: Params, shape: Shape) -> float:
        return params["units"] * (shape.steps * shape.channels + params["units"] + shape.classes)
