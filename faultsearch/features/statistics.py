"""Time statistics of windows whose mean is removed. The last axis is time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.floating[Any]]
Features = dict[str, Values]


def ratio(top: Values, bottom: Values) -> Values:
    """`top / bottom`, or zero where `bottom` is zero, as in a silent window."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def at_unit_peak(windows: Values) -> tuple[Values, Values]:
    """The windows centred and scaled to a peak of one, and their peaks.

    At a peak of one, single precision neither overflows nor underflows in a fourth power.
    """
    x = windows - windows.mean(axis=-1, keepdims=True)
    peak = np.maximum(x.max(axis=-1), -x.min(axis=-1))
    x *= ratio(np.ones_like(peak), peak)[..., None].astype(x.dtype)
    return x, peak


def time_statistics(x: Values, peak: Values) -> dict[str, Values]:
    """RMS, peak, skewness, kurtosis and shape factors. `x` has been divided by `peak`."""
    squares, count = x * x, x.shape[-1]
    power, mean_size = squares.mean(axis=-1), np.abs(x).mean(axis=-1)
    rms, one = np.sqrt(power), np.ones_like(power)
    return {
        "rms": rms * peak,
        "peak": peak,
        "skewness": ratio(np.vecdot(squares, x) / count, power * rms),
        "kurtosis": ratio(np.vecdot(squares, squares) / count, power * power),
        "crest_factor": ratio(one, rms),
        "shape_factor": ratio(rms, mean_size),
        "impulse_factor": ratio(one, mean_size),
    }
