"""Windows in, named numbers out. Nothing here is fitted, so all of it is computed once."""

import numpy as np

from faultsearch.features.envelope import envelope_features
from faultsearch.features.spectrum import spectrum_features
from faultsearch.features.statistics import Values, time_statistics


def window_features(windows: Values, rate: float) -> dict[str, Values]:
    """A value per window for each feature of each channel of (windows, channels, samples)."""
    centred = windows - windows.mean(axis=-1, keepdims=True, dtype=np.float64)
    features = (
        time_statistics(centred)
        | spectrum_features(centred, rate)
        | envelope_features(centred, rate)
    )
    channels = windows.shape[1]
    return {
        name if channels == 1 else f"{name}_{channel + 1}": values[:, channel]
        for channel in range(channels)
        for name, values in features.items()
    }
