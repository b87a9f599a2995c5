"""A model bundle: weights, preprocessing and class names in one safetensors file."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import safetensors.numpy
from numpy.typing import ArrayLike
from pydantic import AliasChoices, Field

from faultsearch.data.columns import Columns
from faultsearch.data.dataset import LabelType, Windowing
from faultsearch.errors import InputError, listing
from faultsearch.manifests import Manifest, parse_manifest
from faultsearch.models import Model, Shape, load_model
from faultsearch.models.model import Array, Input, Weights
from faultsearch.serving.calibration import Calibration
from faultsearch.serving.preprocessing import Scaler
from faultsearch.serving.ranges import TrainingRanges
from faultsearch.serving.runtime import OnnxModel
from faultsearch.specs.recipe import Reading

SCALER_ARRAYS = ("centre", "spread", "typical")


class BundleManifest(Manifest):
    kind: Literal["model"] = "model"
    model: str
    params: dict[str, Any]
    input: Input
    shape: Shape
    scaling: str
    paired: int = 0
    members: int
    classes: list[str]
    healthy: str | None
    # Of the members' mean. In formats 1 and 2, only `auto` had one, within its graph.
    calibration: Calibration | None = None
    # What each class's probability is then multiplied by. All are 1 unless some classes are rare.
    prior_adjustment: list[float] = Field(validation_alias=AliasChoices("prior_adjustment", "tilt"))
    columns: Columns
    windows: Windowing | None
    reading: Reading
    label_type: LabelType | None = None
    ranges: TrainingRanges | None = None

    @property
    def healthy_class(self) -> int | None:
        name = self.ranges.healthy_class if self.ranges else self.healthy
        return None if name is None else self.classes.index(name)


class Member(NamedTuple):
    scaler: Scaler
    model: Model | OnnxModel
    weights: Weights


@dataclass(frozen=True)
class Bundle:
    """A model with all that it needs. Its members, such as one for each fold, are averaged."""

    manifest: BundleManifest
    members: list[Member]
    # From the first member's input to scores that are above 1 for an unfamiliar row.
    novelty: OnnxModel | None = None

    def probabilities(self, rows: ArrayLike) -> Array:
        """For a DataFrame or an array of features, or signals as (rows, channels, samples)."""
        return self._probabilities(self._scaled(rows))

    def outputs(self, rows: ArrayLike) -> list[Array]:
        """As the exported graph gives them: the probabilities and, if known, `unfamiliar`."""
        found = [self._probabilities(scaled := self._scaled(rows))]
        if self.novelty:
            found.append(self.novelty.probabilities(scaled[0]).max(axis=1) > 1)
        return found

    def _scaled(self, rows: ArrayLike) -> list[Array]:
        x = self.encoded(rows)
        return [member.scaler.apply(x, self.manifest.shape.steps) for member in self.members]

    def _probabilities(self, scaled: list[Array]) -> Array:
        each = [m.model.probabilities(x) for m, x in zip(self.members, scaled, strict=True)]
        mean, facts = np.mean(each, axis=0), self.manifest
        odds = (
            facts.calibration.apply(mean) if facts.calibration else mean
        ) * facts.prior_adjustment
        return odds / odds.sum(axis=1, keepdims=True)

    def with_ranges(self, ranges: TrainingRanges) -> "Bundle":
        return replace(self, manifest=self.manifest.model_copy(update={"ranges": ranges}))

    def encoded(self, rows: ArrayLike) -> Array:
        """The rows as numbers, with a flag for each category."""
        facts = self.manifest
        expected: tuple[int, ...] = (facts.columns.width,)
        if facts.input == "signal" and facts.windows:
            expected = (facts.windows.channels, facts.windows.samples)
        elif isinstance(rows, pd.DataFrame):
            if missing := [name for name in facts.columns.names if name not in rows]:
                raise InputError(f"The model needs the columns {listing(missing)}.")
            rows = facts.columns.encode(rows)
        x = np.asarray(rows, np.float64 if facts.input == "features" else np.float32)
        if x.shape[1:] != expected:
            raise InputError(f"The model takes rows of the shape {expected}, not {x.shape[1:]}.")
        return x

    def to_bytes(self) -> bytes:
        arrays = {"manifest": np.frombuffer(self.manifest.to_bytes(), np.uint8)}
        for number, (scaler, model, weights) in enumerate(self.members):
            arrays |= {f"{number}/scaler/{name}": getattr(scaler, name) for name in SCALER_ARRAYS}
            arrays |= {f"{number}/model/{name}": value for name, value in weights.items()}
            if isinstance(model, OnnxModel):
                arrays[f"{number}/graph"] = np.frombuffer(model.to_onnx(), np.uint8)
        if self.novelty:
            arrays["novelty"] = np.frombuffer(self.novelty.to_onnx(), np.uint8)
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

        def member(number: int) -> Member:
            scaler = Scaler(manifest.scaling, paired=manifest.paired, **under(f"{number}/scaler/"))
            weights = under(f"{number}/model/")
            if (graph := arrays.get(f"{number}/graph")) is not None:
                return Member(scaler, OnnxModel(graph.tobytes()), weights)
            model = load_model(manifest.model)(manifest.params, manifest.shape)
            return Member(scaler, model.with_weights(weights), weights)

        novelty = OnnxModel(arrays["novelty"].tobytes()) if "novelty" in arrays else None
        return cls(manifest, [member(number) for number in range(manifest.members)], novelty)
