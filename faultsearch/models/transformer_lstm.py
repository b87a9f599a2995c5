"""A Transformer encoder block, then an LSTM: Table 4 of the RBSO-MRFO paper."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from faultsearch.models.layers import Dropout, Noise
from faultsearch.models.model import Shape
from faultsearch.models.network import DROPOUT, Network
from faultsearch.models.recurrent import LastLstm, recurrent_multiply_adds
from faultsearch.optimizers.space import Float, Int, Params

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
        # The key's weights are folded into the query's, and the value's into the output's. All
        # heads then attend to `x` itself, at a cost that does not grow with `key_dim`. The key's
        # bias adds the same to each score of a softmax, and so drops out.
        by_head = (self.heads, self.key_dim, -1)
        key = self.key.weight.view(by_head).transpose(1, 2) * self.key_dim**-0.5
        query, query_bias = (key @ each.view(by_head) for each in self.query.parameters())
        output = self.output.weight.T.reshape(by_head)
        mixed = (self.value.weight.view(by_head).transpose(1, 2) @ output).flatten(0, 1)

        queries = nn.functional.linear(x, query.flatten(0, 1), query_bias.flatten())
        queries = queries.reshape(-1, x.shape[1] * self.heads, WIDTH)
        attended = torch.bmm(torch.bmm(x, queries.transpose(1, 2)).softmax(1).transpose(1, 2), x)
        attended = attended.reshape(-1, x.shape[1], self.heads * WIDTH)
        return nn.functional.linear(attended, mixed.T, self.output(self.value.bias))


class TransformerLstm(Network):
    space: ClassVar = {
        "heads": Int(1, 8),
        "key_dim": Int(8, 128),
        "ffn_units": Int(8, 512),
        "units": Int(8, 256),
        "dropout": DROPOUT,
    }
    wide_space: ClassVar = {
        "key_dim": Int(8, 128, log=True),
        "ffn_units": Int(8, 512, log=True),
        "units": Int(8, 256, log=True),
        "lr": Float(1e-4, 1e-2, log=True),
    }
    untuned: ClassVar = {
        "heads": 1,
        "key_dim": 16,
        "ffn_units": 64,
        "units": 32,
        "dropout": 0.5,
        "lr": 1e-3,
    }
    static = True
    batch_overhead = 11

    def __init__(self, params: Params, shape: Shape) -> None:
        super().__init__(params, shape)
        self.embedding = nn.Linear(shape.channels, WIDTH)  # a convolution of kernel size 1
        self.noise = Noise(NOISE)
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
        self.lstm = LastLstm(WIDTH, params["units"], shape)
        self.head = nn.Sequential(
            nn.Linear(params["units"], DENSE_UNITS),
            nn.ReLU(),
            Dropout(DENSE_DROPOUT),
            nn.Linear(DENSE_UNITS, shape.classes),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.noise(self.embedding(x).relu())
        x = self.attention_norm(x + self.dropout(self.attention(x)))
        x = self.feed_forward_norm(x + self.dropout(self.feed_forward(x)))  # Equation 8
        return self.head(self.dropout(self.lstm(x)))

    @classmethod
    def multiply_adds(cls, params: Params, shape: Shape) -> float:
        attention = params["heads"] * 2 * WIDTH * (WIDTH + shape.steps)
        feed_forward = 2 * WIDTH * params["ffn_units"]
        lstm = recurrent_multiply_adds(4, WIDTH, params["units"])
        return shape.steps * (attention + feed_forward + lstm)
