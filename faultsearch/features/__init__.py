"""Windows in, named numbers out. Nothing here is fitted, so all of it is computed once."""

from collections.abc import Sequence

from faultsearch.features.general import general_features
from faultsearch.features.plain import plain_statistics
from faultsearch.features.statistics import Values

FEATURE_SETS = {"general": general_features, "plain": plain_statistics}


def window_features(
    windows: Values, rate: float, sets: Sequence[str] = ("general",)
) -> dict[str, Values]:
    """A value per window for each feature of each channel of (windows, channels, samples)."""
    features = {k: v for name in sets for k, v in FEATURE_SETS[name](windows, rate).items()}
    channels = windows.shape[1]
    return {
        name if channels == 1 else f"{name}_{channel + 1}": values[:, channel]
        for channel in range(channels)
        for name, values in features.items()
    }
