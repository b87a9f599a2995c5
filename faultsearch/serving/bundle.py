"""A model bundle: weights, preprocessing and class names in one safetensors file."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import safetensors.numpy
from numpy.typing import ArrayLike

from faultsearch.data.dataset import Windowing
from faultsearch.errors import InputError, listing
from faultsearch.manifests import Manifest, parse_manifest
from faultsearch.models import Model, Shape, load_model
from faultsearch.models.model import Array, Input
from faultsearch.serving.preprocessing import Scaler

SCALER_ARRAYS = ("centre", "spread", "typical")


class BundleManifest(Manifest):
    kind: Literal["model"] = "model"
    model: str
    params: dict[str, Any]
    input: Input
    shape: Shape
    scaling: str
    members: int
    classes: list[str]
    features: list[str]
    windows: Windowing | None


@dataclass(frozen=True)
class Bundle:
    """One member per validation fold, each with its best epoch's weights. They are averaged."""

    manifest: BundleManifest
    members: list[tuple[Scaler, Model]]

    def probabilities(self, rows: ArrayLike) -> Array:
        """For a DataFrame or an array of features, or signals as (rows, channels, samples)."""
        facts = self.manifest
        expected: tuple[int, ...] = (len(facts.features),)
        if facts.input == "signal" and facts.windows:
            expected = (facts.windows.channels, facts.windows.samples)
        elif isinstance(rows, pd.DataFrame):
            if missing := [name for name in facts.features if name not in rows]:
                raise InputError(f"The model needs the columns {listing(missing)}.")
            rows = rows[facts.features]
        x = np.asarray(rows, np.float64 if facts.input == "features" else np.float32)
        if x.shape[1:] != expected:
            raise InputError(f"The model takes rows of the shape {expected}, not {x.shape[1:]}.")
        return np.mean([model.probabilities(scaler.apply(x)) for scaler, model in self.members], 0)

    def to_bytes(self) -> bytes:
        arrays = {"manifest": np.frombuffer(self.manifest.to_bytes(), np.uint8)}
        for number, (scaler, model) in enumerate(self.members):
            arrays |= {f"{number}/scaler/{name}": getattr(scaler, name) for name in SCALER_ARRAYS}
            arrays |= {f"{number}/model/{name}": value for name, value in model.weights().items()}
        return safetensors.numpy.save({name: np.array(a, order="C") for name, a in arrays.items()})

    @classmethod
    def from_bytes(cls, content: bytes, origin: str) -> "Bundle":
        try:
            arrays = safetensors.numpy.load(content)
            manifest = parse_manifest(arrays["manifest"].tobytes(), BundleManifest, origin)
        except (safetensors.SafetensorError, KeyError):
            raise InputError(f"{origin} is damaged, or is not a faultsearch model.") from None

        def under(prefix: str) -> dict[str, Array]:
            return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

        model = load_model(manifest.model)
        members = [
            (
                Scaler(manifest.scaling, **under(f"{number}/scaler/")),
                model(manifest.params, manifest.shape).with_weights(under(f"{number}/model/")),
            )
            for number in range(manifest.members)
        ]
        return cls(manifest, members)
