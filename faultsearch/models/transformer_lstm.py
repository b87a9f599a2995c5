"""A Transformer encoder block, then an LSTM: Table 4 of the RBSO-MRFO paper."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from faultsearch.models.model import Shape
from faultsearch.models.network import DROPOUT, Dropout, Network, recurrent_multiply_adds
from faultsearch.optimizers.space import Int, Params

WIDTH = 64
NOISE = 0.01
DENSE_UNITS, DENSE_DROPOUT = 128, 0.2


class SelfAttention(nn.Module):
    """Equations 6 and 7. Unlike torch's own layer, a head's size is free of the model's width."""

    def __init__(self, heads: int, key_dim: int) -> None:
        super().__init__()
        self.heads, self.key_dim = heads, key_dim
        self.query = nn.Linear(WIDTH, heads * key_dim)
        self.key = nn.Linear(WIDTH, heads * key_dim)
        self.value = nn.Linear(WIDTH, heads * key_dim)
        self.output = nn.Linear(heads * key_dim, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = (
            projection(x).unflatten(2, (self.heads, self.key_dim)).transpose(1, 2)
            for projection in (self.query, self.key, self.value)
        )
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        return self.output(attended.transpose(1, 2).flatten(2))


class TransformerLstm(Network):
    space: ClassVar = {
        "heads": Int(1, 8),
        "key_dim": Int(8, 128),
        "ffn_units": Int(8, 512),
        "units": Int(8, 256),
        "dropout": DROPOUT,
    }
    untuned: ClassVar = {
        "heads": 1,
        "key_dim": 16,
        "ffn_units": 64,
        "units": 32,
        "dropout": 0.5,
        "lr": 1e-3,
    }

    def __init__(self, params: Params, shape: Shape) -> None:
        super().__init__(params, shape)
        self.embedding = nn.Linear(shape.channels, WIDTH)  # a convolution of kernel size 1
        self.dropout = Dropout(params["dropout"])
        self.attention = SelfAttention(params["heads"], params["key_dim"])
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.feed_forward = nn.Sequential(
            nn.Linear(WIDTH, params["ffn_units"]),
            nn.ReLU(),
            Dropout(params["dropout"]),
            nn.Linear(params["ffn_units"], WIDTH),
        )
        self.feed_forward_norm = nn.LayerNorm(WIDTH)
        self.lstm = nn.LSTM(WIDTH, params["units"], batch_first=True)
        self.head = nn.Sequential(
            nn.Linear(params["units"], DENSE_UNITS),
            nn.ReLU(),
            Dropout(DENSE_DROPOUT),
            nn.Linear(DENSE_UNITS, shape.classes),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.embedding(x).relu()
        if self.training:
            x = x + NOISE * torch.randn_like(x)
        x = self.attention_norm(x + self.dropout(self.attention(x)))
        x = self.feed_forward_norm(x + self.dropout(self.feed_forward(x)))  # Equation 8
        _, (last, _) = self.lstm(x)
        return self.head(self.dropout(last[0]))

    @classmethod
    def multiply_adds(cls, params: Params, shape: Shape) -> float:
        attention = params["heads"] * params["key_dim"] * (4 * WIDTH + 2 * shape.steps)
        feed_forward = 2 * WIDTH * params["ffn_units"]
        lstm = recurrent_multiply_adds(4, WIDTH, params["units"])
        return shape.steps * (attention + feed_forward + lstm)
