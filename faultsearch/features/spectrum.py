"""Where a window's power lies in frequency."""

import numpy as np

from faultsearch.features.statistics import Values, ratio

BANDS = 6
SMALLEST_SHARE = 1e-12


def power_shares(x: Values, rate: float) -> tuple[Values, Values]:
    """Frequencies in hertz, and each one's share of the power under a periodic Hann window."""
    samples = x.shape[-1]
    power = np.abs(np.fft.rfft(x * np.hanning(samples + 1)[:-1])) ** 2
    return np.fft.rfftfreq(samples, 1 / rate), ratio(power, power.sum(axis=-1, keepdims=True))


def spectrum_features(x: Values, rate: float) -> dict[str, Values]:
    hertz, shares = power_shares(x, rate)
    centroid = (shares * hertz).sum(axis=-1)
    bands = np.array_split(shares, BANDS, axis=-1)
    return {
        "spectral_centroid": centroid,
        "spectral_spread": np.sqrt((shares * (hertz - centroid[..., None]) ** 2).sum(axis=-1)),
        "spectral_entropy": -(shares * np.log(shares + SMALLEST_SHARE)).sum(axis=-1),
    } | {
        f"band_{number}": np.log10(band.sum(axis=-1) + SMALLEST_SHARE)
        for number, band in enumerate(bands, start=1)
    }
