"""Time statistics of windows whose mean is removed. The last axis is time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.floating[Any]]


def ratio(top: Values, bottom: Values) -> Values:
    """Zero where a silent window leaves nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def time_statistics(x: Values, peak: Values) -> dict[str, Values]:
    """`x` has been divided by `peak`."""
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
