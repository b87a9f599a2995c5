"""A spectrogram through a ResNet-50 that was pretrained on ImageNet, then a linear SVM."""

from collections.abc import Iterator
from functools import cache
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from faultsearch.errors import UnavailableError
from faultsearch.models.cache import cached
from faultsearch.models.model import Array, Shape, Weights
from faultsearch.models.network import FittedNetwork, in_parts
from faultsearch.models.spectrogram import Spectrogram
from faultsearch.optimizers.space import Float, Params

# A margin of one is then taken as odds of about fifty to one.
LOGITS_PER_MARGIN = 2.0


@cache
def pretrained(name: str) -> nn.Module:
    """`name` is on the Hugging Face hub, or a folder."""
    from transformers import ResNetModel, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        backbone = ResNetModel.from_pretrained(name, use_safetensors=True)
    except (OSError, ValueError) as error:
        raise UnavailableError(
            f"Cannot load the weights '{name}': {str(error).splitlines()[0]} "
            "If you have them, give their folder as the parameter 'weights'."
        ) from None
    return nn.Module.requires_grad_(backbone, False).to(memory_format=torch.channels_last)


class ResnetSvm(FittedNetwork):
    space: ClassVar = {"c": Float(1e-4, 10.0, log=True)}
    untuned: ClassVar = {"c": 0.01, "size": 64, "weights": "microsoft/resnet-50"}
    extra = "resnet", "transformers"

    def __init__(self, params: Params, shape: Shape) -> None:
        super().__init__(params, shape)
        self.spectrogram = Spectrogram(shape, params["size"] // shape.channels, params["size"])
        self.backbone = pretrained(params["weights"])
        self.head = nn.Linear(self.backbone.config.hidden_sizes[-1], shape.classes)  # type: ignore

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self._describe(x))

    def fit(self, x: Tensor, y: Tensor, class_weights: Tensor, seed: int) -> Iterator[float]:
        from sklearn.svm import LinearSVC  # slow to import

        rows = self._described(x).double().cpu()
        mean, spread = rows.mean(0), rows.std(0).mean() + 1e-12
        weights = dict(enumerate(class_weights.tolist()))
        svm = LinearSVC(C=self.params["c"], class_weight=weights, random_state=seed)
        svm.fit(((rows - mean) / spread).numpy(), y.cpu().numpy())
        slopes, biases = torch.tensor(svm.coef_) / spread, torch.tensor(svm.intercept_)
        if self.shape.classes == 2:
            slopes, biases = torch.cat([-slopes, slopes]), torch.cat([-biases, biases])
        state = {"weight": slopes, "bias": biases - slopes @ mean}
        self.head.load_state_dict({k: LOGITS_PER_MARGIN * v for k, v in state.items()})
        return iter(())

    @torch.no_grad()
    def probabilities(self, x: Array) -> Array:
        rows = self._described(torch.tensor(x, device=self.head.weight.device))
        return self.head(rows).double().softmax(1).cpu().numpy()

    def weights(self) -> Weights:
        """The backbone's never change, and the bundle's graph has them."""
        return {name: value.cpu().numpy() for name, value in self.head.state_dict().items()}

    def with_weights(self, weights: Weights) -> Self:
        self.head.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        return self

    def _described(self, x: Tensor) -> Tensor:
        settings = self.params["weights"], self.params["size"]
        return cached(x, settings, lambda: in_parts(self._describe, x))

    def _describe(self, x: Tensor) -> Tensor:
        """Several channels lie one above the other, in a grey image."""
        grey = self.spectrogram(x).flatten(1, 2)[:, None].expand(-1, 3, -1, -1)
        images = grey.contiguous(memory_format=torch.channels_last)
        return self.backbone.eval()(images).pooler_output.flatten(1)
