"""The base of models that are trained by gradient descent."""

import io
import warnings
from typing import ClassVar, Self

import torch
from torch import nn

from faultsearch.errors import InputError
from faultsearch.models.model import ONNX_OPSETS, ROWS_AT_ONCE, Array, Model, Weights
from faultsearch.optimizers.space import Float

DROPOUT = Float(0.0, 0.5)
LEARNING_RATE = Float(1e-5, 1e-2, log=True)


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

    def to_onnx(self) -> bytes:
        buffer, rows = io.BytesIO(), torch.zeros(2, self.shape.steps, self.shape.channels)
        try:
            with warnings.catch_warnings(action="ignore"):
                torch.onnx.export(
                    nn.Sequential(self, nn.Softmax(1)).eval(),
                    (rows,),
                    buffer,  # type: ignore[arg-type]
                    input_names=["x"],
                    dynamic_axes={"x": {0: "rows"}},
                    opset_version=ONNX_OPSETS[""],
                    dynamo=False,  # the newer exporter takes seconds to import
                )
        except RuntimeError as error:
            raise InputError(f"{type(self).__name__} has no ONNX form: {error}") from None
        return buffer.getvalue()
