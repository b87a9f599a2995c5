"""A log-Mel image, a convolutional autoencoder, and a classifier whose weights FOX finds.

The layers are those of Table 1 of Siddique and others. The untuned values are a reduced form, since
a swarm cannot search the 67 million weights of theirs.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn

from faultsearch.models.adam import Adam
from faultsearch.models.cache import cached
from faultsearch.models.model import Shape
from faultsearch.models.network import FittedNetwork, in_parts
from faultsearch.models.spectrogram import Spectrogram, image_layers
from faultsearch.models.swarm_weights import hunt, squared_errors
from faultsearch.optimizers.space import Choice, Float, Int, Params

FILTERS, SHRINKING = (32, 64, 128), 8
BATCH_SIZE, LR, REPORTS = 16, 1e-3, 20


def coloured(levels: Tensor) -> Tensor:
    """Three colours that sum to one, as the softmax that ends the decoder needs them to."""
    warm, cold = levels.sigmoid(), (-levels).sigmoid()
    return torch.stack([warm * warm, 2 * warm * cold, cold * cold], dim=1)


def decoder() -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in pairwise((FILTERS[-1], *reversed(FILTERS))):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        layers.extend([convolution, nn.ReLU(), nn.Upsample(scale_factor=2)])
    return layers.extend([nn.Conv2d(FILTERS[0], 3, 3, padding=1), nn.Softmax(1)])


class CaeFox(FittedNetwork):
    space: ClassVar = {
        "components": Int(4, 48),
        "agents": Int(10, 60),
        "generations": Int(200, 3000, log=True),
        "bound": Float(1.0, 30.0, log=True),
    }
    untuned: ClassVar = {
        **{"image": "mel", "size": 32, "autoencoder_epochs": 3, "components": 24, "hidden": []},
        **{"head": "fox", "agents": 40, "generations": 1500, "bound": 10.0},
    }
    choices: ClassVar = {"image": Choice(["mel", "linear"]), "head": Choice(["fox", "backprop"])}
    centre: Tensor
    axes: Tensor

    def __init__(self, params: Params, shape: Shape) -> None:
        """With `components` the code is averaged over time, and whitened along that many axes."""
        super().__init__(params, shape)
        size, components = params["size"], params["components"]
        if size < SHRINKING or size % SHRINKING:
            raise ValueError(f"size must be a multiple of {SHRINKING}, not {size}")
        for name, choice in self.choices.items():
            choice.code(params[name])
        self.spectrogram = Spectrogram(shape, size, size, mel=params["image"] == "mel")
        self.encoder = image_layers(3, *FILTERS)
        width = FILTERS[-1] * shape.channels * (size // SHRINKING) ** (1 if components else 2)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("axes", torch.zeros(width, components))
        widths = (components or width, *params["hidden"], shape.classes)
        self.dense = [nn.Linear(*sizes) for sizes in pairwise(widths)]
        self.head = nn.Sequential(*(each for d in self.dense for each in (d, nn.ReLU())))[:-1]

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self._reduced(self._code(self._images(x))))

    def fit(self, x: Tensor, y: Tensor, class_weights: Tensor, seed: int) -> Iterator[float]:
        params = self.params
        settings = [params[name] for name in ("image", "size", "autoencoder_epochs")]
        key = (*settings, bool(params["components"]), self.shape.rate, seed)
        weights, codes = cached(x, key, lambda: self._autoencode(x, seed))
        self.encoder.load_state_dict(weights)
        if params["components"]:
            self._find_axes(codes)
        inputs = self._reduced(codes)
        if params["head"] == "fox":
            sizes = params["agents"], params["generations"], params["bound"]
            return hunt(self.dense, inputs, y, class_weights, *sizes, REPORTS)
        return self._backpropagate(inputs, y, class_weights)

    def _images(self, x: Tensor) -> Tensor:
        """Several channels lie one above the other."""
        return coloured(self.spectrogram(x).flatten(1, 2))

    def _code(self, images: Tensor) -> Tensor:
        code = self.encoder(images)
        return (code.mean(3) if self.params["components"] else code).flatten(1)

    def _reduced(self, codes: Tensor) -> Tensor:
        return (codes - self.centre) @ self.axes if self.params["components"] else codes

    def _autoencode(self, x: Tensor, seed: int) -> tuple[dict[str, Tensor], Tensor]:
        images = in_parts(self._images, x)
        # A stream of its own, so that the result is the same whichever candidate comes first.
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            network = nn.Sequential(image_layers(3, *FILTERS), decoder()).to(x.device)
            adam = Adam(network.parameters(), [LR])
            for _ in range(self.params["autoencoder_epochs"]):
                for rows in torch.randperm(len(x)).split(BATCH_SIZE):
                    adam.descend(nn.functional.mse_loss(network(images[rows]), images[rows]))
        self.encoder.load_state_dict(weights := network[0].state_dict())
        return weights, in_parts(self._code, images)

    def _find_axes(self, codes: Tensor) -> None:
        self.centre = codes.mean(0)
        variances, axes = torch.linalg.eigh(codes.T.double().cov().cpu())
        count = self.params["components"]
        variances, axes = variances.flip(0)[:count], axes.flip(1)[:, :count]
        # Whitening an axis that holds only rounding errors would make noise of them.
        spreads = variances.clamp(min=1e-5 * float(variances[0]) + 1e-12).sqrt()
        self.axes = (axes / spreads).to(codes)

    def _backpropagate(self, x: Tensor, y: Tensor, class_weights: Tensor) -> Iterator[float]:
        """The control: the same head and error, with a step of Adam for each generation."""
        steps = self.params["generations"]
        adam = Adam(self.head.parameters(), [min(1e-2, 1 / x.shape[1])])
        for left in reversed(range(steps)):
            (error,) = squared_errors(self.head(x).T[None], y, class_weights)
            adam.descend(error)
            if left % math.ceil(steps / REPORTS) == 0:
                yield float(error.detach())
