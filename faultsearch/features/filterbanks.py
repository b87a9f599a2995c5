"""The fixed weights that turn frames of a signal into a spectrum, and a spectrum into Mel bands."""

import numpy as np

from faultsearch.features.statistics import Values


def fourier_kernels(length: int) -> Values:
    """Cosines and then sines under a periodic Hann window, whose sum is one."""
    time, window = np.arange(length), np.hanning(length + 1)[:-1]
    angles = 2 * np.pi * np.outer(np.arange(length // 2 + 1), time) / length
    return np.vstack([np.cos(angles), np.sin(angles)]) * window / window.sum()


def mel_filters(bands: int, length: int, rate: float) -> Values:
    """Triangles of height one, as (bands, frequencies), evenly spaced in 2595 log10(1 + f/700)."""
    edges = 700 * (np.geomspace(1, 1 + rate / 2 / 700, bands + 2) - 1)
    hertz = np.fft.rfftfreq(length, 1 / rate)
    return np.array([np.interp(hertz, edges[n : n + 3], [0, 1, 0]) for n in range(bands)])
