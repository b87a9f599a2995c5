"""A trained network with its preprocessing, as one torch module."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from faultsearch.data.columns import spelled_as
from faultsearch.data.options import Data, DataOptions
from faultsearch.errors import InputError, listing
from faultsearch.models import Model, load_model
from faultsearch.serving.bundle import Bundle
from faultsearch.serving.preprocessing import Scaler
from faultsearch.serving.samples import model_input, read_samples


class Scaling(nn.Module):
    """`Scaler.apply`, for tensors. It works in the precision of its input."""

    centre: Tensor
    spread: Tensor
    typical: Tensor
    like_weights: Tensor

    def __init__(self, scaler: Scaler, steps: int) -> None:
        super().__init__()
        self.is_robust, self.steps = scaler.method == "robust", steps
        for name in ("centre", "spread", "typical"):
            self.register_buffer(name, torch.tensor(getattr(scaler, name)))
        self.register_buffer("like_weights", torch.empty(0), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        values = x if x.ndim == 2 else x.transpose(1, 2)
        values = torch.where(values.isnan(), self.typical.to(x.dtype), values)
        values = (values - self.centre.to(x.dtype)) / self.spread.to(x.dtype)
        values = (values.asinh() if self.is_robust else values).to(self.like_weights.dtype)
        if x.ndim == 2:
            return values[..., None]
        padded = nn.functional.pad(values, (0, 0, -x.shape[2] % self.steps, 0))
        return padded.reshape(len(x), self.steps, -1)


def _require_same_answers(network: Model, bundle: Bundle) -> None:
    """The weights would also fit code that has, say, another activation. Their graph does not."""
    x = np.random.default_rng(0).standard_normal((8, *bundle.manifest.shape[:2]), np.float32)
    if not np.allclose(network.probabilities(x), bundle.members[0].model.probabilities(x), 0, 1e-3):
        raise RuntimeError("It no longer gives the stored model's answers.")


class TrainedModel(nn.Module):
    """From raw features as (rows, features), or signals as (rows, channels, samples), to logits.

    `networks` has one network for each fold, and they are averaged. In evaluation mode the softmax
    of its logits is what `predict` gives. In training mode they are not calibrated, since that
    would flatten the gradient of the rows that it has most to learn from.
    """

    def __init__(self, bundle: Bundle) -> None:
        super().__init__()
        # Without its ONNX sessions, which `torch.save` could not store.
        self._bundle, facts = replace(bundle, members=[], novelty=None), bundle.manifest
        if not issubclass(kind := load_model(facts.model), nn.Module):
            raise InputError(
                f"'{facts.model}' is no torch network. 'predict', 'export' and 'bundle' serve it."
            )
        self.classes = facts.classes
        self.scalers = nn.ModuleList(Scaling(m.scaler, facts.shape.steps) for m in bundle.members)
        try:
            networks = [
                kind(dict(facts.params), facts.shape).with_weights(each.weights)
                for each in bundle.members
            ]
            _require_same_answers(networks[0], bundle)
        except RuntimeError as error:
            raise InputError(
                f"The code of '{facts.model}' has changed since it was trained. {error} Put it "
                "back, or resume the run with --retry, which trains the model again."
            ) from None
        self.networks = nn.ModuleList(cast(list[nn.Module], networks))
        self.eval()

    def forward(self, x: Tensor) -> Tensor:
        x, facts = x if x.is_floating_point() else x.double(), self._bundle.manifest
        pairs = zip(self.scalers, self.networks, strict=True)
        logs = torch.stack([network(scale(x)).log_softmax(1) for scale, network in pairs])
        mean = logs.logsumexp(0).log_softmax(1)
        if self.training:
            return mean
        if facts.calibration:
            mean = facts.calibration.apply(
                mean.exp(), mean.new_tensor(facts.calibration.prior)
            ).log()
        return (mean + mean.new_tensor(facts.prior_adjustment).log()).log_softmax(1)

    def inputs(self, data: Data, **options: Any) -> Tensor:
        """Its input for anything that `predict` takes: a row for each row, or for each window."""
        return self._read(data, options, labelled=False)[0]

    def labelled(self, data: Data, **options: Any) -> tuple[Tensor, Tensor]:
        """The same for anything that `evaluate` takes, with each row's place in `classes`."""
        x, labels = self._read(data, options, labelled=True)
        names = spelled_as(pd.Series(labels, dtype="str"), self.classes)
        if unknown := sorted(set(names) - set(self.classes)):
            raise InputError(
                f"The model knows {listing(self.classes)}, and not {listing(unknown)}."
            )
        return x, torch.tensor(pd.Index(self.classes).get_indexer(pd.Index(names)))

    def _read(
        self, data: Data, options: dict[str, Any], labelled: bool
    ) -> tuple[Tensor, list[str]]:
        facts, parts, labels = self._bundle.manifest, [], []
        for samples in read_samples(facts, data, DataOptions.of(**options), labelled):
            parts.append(self._bundle.encoded(model_input(facts, samples)))
            labels += [] if samples.labels is None else list(samples.labels)
        return torch.tensor(np.concatenate(parts)), labels
