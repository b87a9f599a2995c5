"""Where a window's power lies in frequency."""

from functools import cache
from typing import Any

import numpy as np
from scipy import fft

from faultsearch.features.statistics import Values, ratio

BANDS = 6
SMALLEST_SHARE = 1e-12


@cache
def hann(samples: int, dtype: np.dtype[Any]) -> Values:
    return np.hanning(samples + 1)[:-1].astype(dtype)


def power_shares(x: Values, rate: float) -> tuple[Values, Values]:
    """Frequencies in hertz, and each one's share of the power under a periodic Hann window."""
    spectrum = fft.rfft(x * hann(x.shape[-1], x.dtype))
    power = spectrum.real**2 + spectrum.imag**2
    total = power.sum(axis=-1, keepdims=True)
    power *= ratio(np.ones_like(total), total).astype(x.dtype)
    return fft.rfftfreq(x.shape[-1], 1 / rate).astype(x.dtype), power


def spectrum_features(x: Values, rate: float) -> dict[str, Values]:
    hertz, shares = power_shares(x, rate)
    centroid = np.vecdot(shares, hertz)
    bands = np.array_split(shares, BANDS, axis=-1)
    return {
        "spectral_centroid": centroid,
        "spectral_spread": np.sqrt(np.vecdot(shares, (hertz - centroid[..., None]) ** 2)),
        "spectral_entropy": -np.vecdot(shares, np.log(shares + SMALLEST_SHARE)),
    } | {
        f"band_{number}": np.log10(band.sum(axis=-1) + SMALLEST_SHARE)
        for number, band in enumerate(bands, start=1)
    }
