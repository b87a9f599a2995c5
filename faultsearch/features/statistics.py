"""Time statistics of windows whose mean is removed. The last axis is time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.floating[Any]]


def ratio(top: Values, bottom: Values) -> Values:
    """Zero where a silent window leaves nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def time_statistics(x: Values) -> dict[str, Values]:
    size, squares = np.abs(x), x * x
    power, peak, mean_size = squares.mean(axis=-1), size.max(axis=-1), size.mean(axis=-1)
    rms = np.sqrt(power)
    return {
        "rms": rms,
        "peak": peak,
        "skewness": ratio((squares * x).mean(axis=-1), power * rms),
        "kurtosis": ratio((squares * squares).mean(axis=-1), power * power),
        "crest_factor": ratio(peak, rms),
        "shape_factor": ratio(rms, mean_size),
        "impulse_factor": ratio(peak, mean_size),
    }
