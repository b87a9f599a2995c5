"""The bases of models that are torch modules."""

import io
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from faultsearch.errors import InputError
from faultsearch.models.model import ONNX_OPSETS, Array, Model, Weights, rows_at_once
from faultsearch.optimizers.space import Float

DROPOUT = Float(0.0, 0.5)
LEARNING_RATE = Float(1e-5, 1e-2, log=True)


@torch.no_grad()
def in_parts(layers: Callable[[Tensor], Tensor], x: Tensor, dim: int = 0) -> Tensor:
    return torch.cat([layers(part) for part in x.split(rows_at_once(x.shape))], dim)


class Network(Model, nn.Module):
    """A module whose `forward` gives logits. The parameter `lr`, if any, is its learning rate."""

    # Whether every step runs the same operations without the host, so that a GPU can replay it.
    static: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # What holds for a parent's layers need not hold for other ones.
        if vars(cls).keys() & {"__init__", "forward"}:
            cls.static, cls.stack = vars(cls).get("static", False), vars(cls).get("stack")

    def probabilities(self, x: Array) -> Array:
        self.eval()
        rows = torch.tensor(x, device=next(self.parameters()).device)
        return in_parts(self, rows).double().softmax(1).cpu().numpy()

    def weights(self) -> Weights:
        return {name: value.cpu().numpy() for name, value in self.state_dict().items()}

    def with_weights(self, weights: Weights) -> Self:
        self.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        return self

    def to_onnx(self) -> bytes:
        buffer, rows = io.BytesIO(), next(self.parameters()).new_zeros(2, *self.shape[:2])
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


class WaveformNetwork(Network):
    """Takes a window as (rows, samples, channels)."""

    inputs = ("signal",)
    reads_waveform = True


class FittedNetwork(WaveformNetwork):
    """Finds its weights by its own means, and not in the training loop."""

    @abstractmethod
    def fit(self, x: Tensor, y: Tensor, class_weights: Tensor, seed: int) -> Iterator[float]:
        """Gives its training loss now and then, and can predict at each of those times.

        `seed` is the search's, for a stage that candidates share. Torch has the candidate's.
        """
