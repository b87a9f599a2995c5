"""The bases of models that are torch modules."""

import io
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import ClassVar, Literal, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from faultsearch.errors import InputError, listing
from faultsearch.models.model import (
    ONNX_OPSETS,
    Array,
    Input,
    Model,
    Tailored,
    Weights,
    rows_at_once,
)
from faultsearch.optimizers.space import Choice, Dimension, Float, Int, Params

DROPOUT = Float(0.0, 0.5)
LEARNING_RATE = Float(1e-5, 1e-2, log=True)
WAVEFORM_LEARNING_RATE = Float(1e-4, 1e-2, log=True)
WIDE_LEARNING_RATE = Float(1e-4, 3e-2, log=True)
DEFAULT_LR = 1e-3
PLAIN_TRAINING = {"schedule": "plateau", "augmentation": 0.0}
TRAINING_HOOKS = ("augment_batch", "training_loss", "make_optimizer", "make_schedule")


@torch.no_grad()
def in_parts(layers: Callable[[Tensor], Tensor], x: Tensor, dim: int = 0) -> Tensor:
    return torch.cat([layers(part) for part in x.split(rows_at_once(x.shape))], dim)


class Network(Model, nn.Module):
    """A module whose `forward` gives logits. It may override any of `TRAINING_HOOKS`."""

    trainer_name = "faultsearch.training.networks:NetworkTrainer"
    training_space: ClassVar = {
        "lr": LEARNING_RATE,
        "weight_decay": Float(1e-6, 1.0, log=True),
        "batch_size": Int(2, 4096, log=True),
        "schedule": Choice(["plateau", "cosine"]),
        "augmentation": Float(0.0, 1.0),
    }
    # In place of those of `space` in a search with rungs, which then searches the training too.
    wide_space: ClassVar[Mapping[str, Dimension] | None] = None
    # Whether the schedule of `make_schedule` steps after each epoch, or after each batch.
    schedule_interval: ClassVar[Literal["epoch", "batch"]] = "epoch"
    # Whether every step runs the same operations without the host, so that a GPU can replay it.
    static: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # What holds for a parent's layers need not hold for other ones.
        if vars(cls).keys() & {"__init__", "forward"}:
            cls.static, cls.stack = vars(cls).get("static", False), vars(cls).get("stack")
        if cls.overrides(*TRAINING_HOOKS):
            cls.static, cls.stack = False, None
        if vars(cls).keys() & {"__init__", "space", "untuned", *TRAINING_HOOKS}:
            cls.wide_space = vars(cls).get("wide_space")

    @classmethod
    def can_pause(cls) -> bool:
        return bool(cls.training_space) and not cls.overrides("make_schedule")

    @classmethod
    def for_rungs(cls, kind: Input, batch_size: int) -> Tailored:
        if cls.wide_space is None:
            return Tailored({}, {})
        training: dict[str, Dimension] = {
            "schedule": cls.training_space["schedule"],
            "weight_decay": Float(0.0, 0.5),
            "batch_size": Choice([max(2, batch_size // 2), batch_size, 2 * batch_size]),
        }
        if kind == "signal":
            training["augmentation"] = cls.training_space["augmentation"]
        usual = cls.training_defaults(batch_size)
        return Tailored({**cls.wide_space, **training}, {name: usual[name] for name in training})

    @classmethod
    def training_defaults(cls, batch_size: int) -> Params:
        return {"lr": DEFAULT_LR, "weight_decay": 0.0, "batch_size": batch_size} | PLAIN_TRAINING

    @classmethod
    def overrides(cls, *hooks: str) -> bool:
        return any(getattr(cls, hook) is not getattr(Network, hook) for hook in hooks)

    def augment_batch(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """A training batch as it is to be learned from. `y` may become class probabilities."""
        return x, y

    def training_loss(self, x: Tensor, y: Tensor, class_weights: Tensor) -> Tensor:
        """The loss of a batch. Validation keeps to the job's metric, so that models compare."""
        return nn.functional.cross_entropy(self(x), y, class_weights)

    def make_optimizer(self) -> Optimizer:
        lr, decay = self.params.get("lr", DEFAULT_LR), self.params.get("weight_decay", 0.0)
        return torch.optim.AdamW(self.parameters(), lr, weight_decay=decay)

    def make_schedule(self, optimizer: Optimizer, steps: int) -> LRScheduler | None:
        """It is stepped at most `steps` times. Without one, a plateau halves the learning rate."""
        return None

    def last_hidden(self, x: Array) -> Array | None:
        """Of the last linear layer to be called, which need not be the last to be defined."""
        seen: dict[str, Tensor] = {}
        with ExitStack() as hooks:
            for layer in self.modules():
                if isinstance(layer, nn.Linear):
                    hook = layer.register_forward_pre_hook(lambda _, given: seen.update(x=given[0]))
                    hooks.enter_context(hook)
            parts = []
            for part in np.split(x, range(step := rows_at_once(x.shape), len(x), step)):
                self.probabilities(part)
                if not seen:
                    return None
                parts.append(seen["x"].reshape(len(part), -1).float().cpu().numpy())
        return np.concatenate(parts)

    def probabilities(self, x: Array) -> Array:
        self.eval()
        rows = torch.tensor(x, device=next(self.parameters()).device)
        return in_parts(self, rows).double().softmax(1).cpu().numpy()

    def weights(self) -> Weights:
        return {name: value.cpu().numpy() for name, value in self.state_dict().items()}

    def with_weights(self, weights: Weights) -> Self:
        # A hook may have added a module, such as a weighted loss, that a new network still lacks.
        state = {name: torch.tensor(value) for name, value in weights.items()}
        if missing := self.load_state_dict(state, strict=False).missing_keys:
            raise RuntimeError(f"There are no weights for {listing(missing)}.")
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

    trainer_name = "faultsearch.training.networks:FittedNetworkTrainer"
    training_space: ClassVar = {}

    @abstractmethod
    def fit(self, x: Tensor, y: Tensor, class_weights: Tensor, seed: int) -> Iterator[float]:
        """Gives its training loss now and then, and can predict at each of those times.

        `seed` is the search's, for a stage that candidates share. Torch has the candidate's.
        """
