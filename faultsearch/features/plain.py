"""The ten statistics of Table 3 of Bensaoucha and others. The window keeps its mean."""

import numpy as np

from faultsearch.features.statistics import Values, ratio


def plain_statistics(windows: Values, rate: float) -> dict[str, Values]:
    x = windows.astype(np.float64)
    low, high, mean = x.min(axis=-1), x.max(axis=-1), x.mean(axis=-1)
    squares = (x - mean[..., None]) ** 2
    variance, peak = squares.mean(axis=-1), np.maximum(high, -low)
    rms = np.sqrt(variance + mean**2)
    return {
        "plain_min": low,
        "plain_max": high,
        "plain_mean": mean,
        "plain_median": np.median(x, axis=-1),
        "plain_rms": rms,
        "plain_std": np.sqrt(variance),
        "plain_kurtosis": ratio(np.vecdot(squares, squares) / x.shape[-1], variance**2),
        "plain_peak": peak,
        "plain_crest_factor": ratio(peak, rms),
        "plain_impulse_factor": ratio(peak, np.abs(x).mean(axis=-1)),
    }
