"""Windows in, named numbers out. Nothing here is fitted, so all of it is computed once."""

import numpy as np

from faultsearch.features.envelope import envelope_features
from faultsearch.features.spectrum import spectrum_features
from faultsearch.features.statistics import Values, ratio, time_statistics


def window_features(windows: Values, rate: float) -> dict[str, Values]:
    """A value per window for each feature of each channel of (windows, channels, samples)."""
    # At a peak of one, single precision neither overflows nor underflows in a fourth power.
    x = windows - windows.mean(axis=-1, keepdims=True)
    peak = np.maximum(x.max(axis=-1), -x.min(axis=-1))
    x *= ratio(np.ones_like(peak), peak)[..., None].astype(x.dtype)
    features = time_statistics(x, peak) | spectrum_features(x, rate) | envelope_features(x, rate)
    channels = windows.shape[1]
    return {
        name if channels == 1 else f"{name}_{channel + 1}": values[:, channel]
        for channel in range(channels)
        for name, values in features.items()
    }
