"""How often a window's impacts repeat: the spectrum of its envelope, in bands."""

from itertools import pairwise

import numpy as np

from faultsearch.features.spectrum import SMALLEST_SHARE, power_shares
from faultsearch.features.statistics import Values

# Third octaves over the range in which the defect frequencies of common bearings fall.
BAND_EDGES_HZ = 40 * 2 ** (np.arange(13) / 3)


def envelope(x: Values) -> Values:
    """The size of the analytic signal."""
    samples = x.shape[-1]
    spectrum = np.fft.rfft(x)
    spectrum[..., 1 : (samples + 1) // 2] *= 2
    return np.abs(np.fft.ifft(spectrum, samples))


def envelope_features(x: Values, rate: float) -> dict[str, Values]:
    """The log share of the envelope's power in each band's strongest line."""
    outline = envelope(x)
    hertz, shares = power_shares(outline - outline.mean(axis=-1, keepdims=True), rate)
    features = {}
    for low, high in pairwise(BAND_EDGES_HZ):
        lines = shares[..., (hertz >= low) & (hertz < high)]
        features[f"envelope_{low:.0f}hz"] = np.log10(lines.max(axis=-1, initial=SMALLEST_SHARE))
    return features
