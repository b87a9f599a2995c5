"""Time, spectrum and envelope features that need to know nothing of the machine."""

import numpy as np

from faultsearch.features.envelope import envelope_features
from faultsearch.features.spectrum import spectrum_features
from faultsearch.features.statistics import Values, ratio, time_statistics


def general_features(windows: Values, rate: float) -> dict[str, Values]:
    # At a peak of one, single precision neither overflows nor underflows in a fourth power.
    x = windows - windows.mean(axis=-1, keepdims=True)
    peak = np.maximum(x.max(axis=-1), -x.min(axis=-1))
    x *= ratio(np.ones_like(peak), peak)[..., None].astype(x.dtype)
    return time_statistics(x, peak) | spectrum_features(x, rate) | envelope_features(x, rate)
