"""How often a window's impacts repeat: the spectrum of its envelope, in bands."""

from itertools import pairwise

import numpy as np
from scipy import fft

from faultsearch.features.spectrum import SMALLEST_SHARE, power_shares
from faultsearch.features.statistics import Values

# Third octaves over the range in which the defect frequencies of common bearings fall.
BAND_EDGES_HZ = 40 * 2 ** (np.arange(13) / 3)


def envelope(x: Values) -> Values:
    """The Hilbert envelope: the magnitude of the analytic signal."""
    # The inverse of a real transform drops what this leaves at zero and at the highest frequency.
    shifted = fft.irfft(fft.rfft(x) * -1j, x.shape[-1])
    return np.sqrt(x * x + shifted * shifted)


def envelope_features(x: Values, rate: float) -> dict[str, Values]:
    """The log share of the envelope's power in each band's strongest line."""
    outline = envelope(x)
    hertz, shares = power_shares(outline - outline.mean(axis=-1, keepdims=True), rate)
    features = {}
    edges = pairwise(np.searchsorted(hertz, BAND_EDGES_HZ))
    for low, (first, end) in zip(BAND_EDGES_HZ, edges, strict=False):
        lines = shares[..., first:end]
        features[f"envelope_{low:.0f}hz"] = np.log10(lines.max(axis=-1, initial=SMALLEST_SHARE))
    return features
