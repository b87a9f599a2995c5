"""Two dense hidden layers."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn

from faultsearch.models.layers import Dropout
from faultsearch.models.model import Shape
from faultsearch.models.network import DROPOUT, LEARNING_RATE, WIDE_LEARNING_RATE, Network
from faultsearch.models.stack import Stack, StackedDropout, StackedLinear
from faultsearch.optimizers.space import Int, Params


class MlpStack(Stack):
    def __init__(self, networks: Sequence["Mlp"], seeds: Sequence[int]) -> None:
        super().__init__(networks, seeds)
        self.first = StackedLinear([each.first for each in networks])
        self.second = StackedLinear([each.second for each in networks])
        self.head = StackedLinear([each.head for each in networks])
        rates, units = ([each.params[name] for each in networks] for name in ("dropout", "units"))
        streams = [torch.Generator().manual_seed(seed + 1) for seed in seeds]
        self.first_dropout = StackedDropout(rates, units, streams)
        self.second_dropout = StackedDropout(rates, units, streams)

    def forward(self, x: Tensor) -> Tensor:
        x = self.first_dropout(self.first(x.flatten(1).T).relu())
        x = self.second_dropout(self.second(x).relu())
        return self.head(x)


class Mlp(Network):
    space: ClassVar = {"units": Int(2, 16), "dropout": DROPOUT, "lr": LEARNING_RATE}
    wide_space: ClassVar = {"units": Int(2, 256, log=True), "lr": WIDE_LEARNING_RATE}
    untuned: ClassVar = {"units": 64, "dropout": 0.1, "lr": 1e-4}
    stack = MlpStack
    static = True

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
