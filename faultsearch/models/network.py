"""The base of models that are trained by gradient descent."""

from typing import ClassVar, Self

import torch
from torch import nn

from faultsearch.models.model import Array, Model, Weights
from faultsearch.optimizers.space import Float

DROPOUT = Float(0.0, 0.5)
LEARNING_RATE = Float(1e-5, 1e-2, log=True)
ROWS_AT_ONCE = 1024


class Network(Model, nn.Module):
    """A module whose `forward` gives logits. The parameter `lr`, if any, is its learning rate."""

    # Whether every step runs the same operations without the host, so that a GPU can replay it.
    static: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # What holds for a parent's layers need not hold for other ones.
        if vars(cls).keys() & {"__init__", "forward"}:
            cls.static, cls.stack = vars(cls).get("static", False), vars(cls).get("stack")

    @torch.no_grad()
    def probabilities(self, x: Array) -> Array:
        self.eval()
        rows = torch.tensor(x, device=next(self.parameters()).device)
        logits = torch.cat([self(part) for part in rows.split(ROWS_AT_ONCE)])
        return logits.double().softmax(1).cpu().numpy()

    def weights(self) -> Weights:
        return {name: value.cpu().numpy() for name, value in self.state_dict().items()}

    def with_weights(self, weights: Weights) -> Self:
        self.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        return self
