"""From stored rows to a model's input. All that is fitted here sees training rows only."""

import math
import warnings
from dataclasses import dataclass

import numpy as np

from faultsearch.data.columns import Columns
from faultsearch.data.dataset import DatasetManifest
from faultsearch.models.model import Array, Input, Shape
from faultsearch.models.pairs import with_pairs

SIGNAL_STEPS = 32


def input_shape(kind: Input, waveform: bool, dataset: DatasetManifest, columns: Columns) -> Shape:
    """Features are steps of one channel. A signal is folded into 32 steps, unless a waveform."""
    if kind == "features":
        return Shape(columns.width, 1, len(dataset.classes))
    assert dataset.windows
    samples, channels = dataset.windows.samples, dataset.windows.channels
    if waveform:
        return Shape(samples, channels, len(dataset.classes), dataset.windows.rate)
    return Shape(SIGNAL_STEPS, math.ceil(samples / SIGNAL_STEPS) * channels, len(dataset.classes))


@dataclass(frozen=True)
class Scaler:
    """Scales each feature of (rows, features), or each channel of (rows, channels, samples).

    `robust` centres on the median, divides by the spread of the middle half, and compresses the
    tails with asinh: features such as kurtosis span orders of magnitude.
    """

    method: str
    centre: Array
    spread: Array
    typical: Array
    paired: int = 0  # how many of the first columns are also taken in pairs

    @classmethod
    def fit(cls, method: str, x: Array, paired: int = 0) -> "Scaler":
        values = with_pairs(x, paired) if x.ndim == 2 else x.swapaxes(1, 2).reshape(-1, x.shape[1])
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # an empty column
            low, lower, median, upper, high = np.nanquantile(
                values, [0, 0.25, 0.5, 0.75, 1], axis=0
            )
            mean, deviation = np.nanmean(values, 0, float), np.nanstd(values, 0, float)
        centre, spread = {
            "robust": (median, np.where(upper > lower, (upper - lower) / 2, deviation)),
            "standard": (mean, deviation),
            "minmax": (low, high - low),
        }[method]
        return cls(
            method,
            np.nan_to_num(centre),
            np.where(high > low, spread, 1.0),
            np.nan_to_num(median),
            paired,
        )

    def apply(self, x: Array, steps: int = SIGNAL_STEPS) -> Array:
        """The model's input, as (rows, steps, channels). A missing value becomes the median."""
        values = with_pairs(x, self.paired) if x.ndim == 2 else x.swapaxes(1, 2)
        values = np.where(np.isnan(values), self.typical.astype(x.dtype), values)
        values = (values - self.centre.astype(x.dtype)) / self.spread.astype(x.dtype)
        values = (np.arcsinh(values) if self.method == "robust" else values).astype(np.float32)
        if x.ndim == 2:
            return values[..., None]
        padded = np.pad(values, [(0, 0), (-x.shape[2] % steps, 0), (0, 0)])
        return padded.reshape(len(x), steps, -1)
