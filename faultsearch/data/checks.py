"""The measures of a window by which a broken sensor, or a doubtful all-clear, is noticed."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faultsearch.data.dealing import Ints

Signal = NDArray[Any]
PARTS_OF_A_WINDOW, SHORTEST_PART = 8, 64
SAMPLES_AT_ONCE = 1 << 20


def window_checks(windows: Signal, clipped: Signal | None = None) -> pd.DataFrame:
    """For (windows, channels, samples). A column's name ends in the number of its channel.

    `level` is the standard deviation, and `quietest` that of the window's quietest eighth.
    `clipped` is the share of samples at the recording's extremes, or else at the window's.
    """
    step = max(1, SAMPLES_AT_ONCE // windows[0].size)
    parts = [_measures(windows[at : at + step]) for at in range(0, len(windows), step)]
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    found["clipped"] = _at_extremes(windows).mean(axis=-1) if clipped is None else clipped
    return pd.DataFrame(
        {
            f"{name}_{channel + 1}": values[:, channel].astype(float)
            for channel in range(windows.shape[1])
            for name, values in found.items()
        }
    )


def _measures(windows: Signal) -> dict[str, Signal]:
    squares = np.square(windows - windows.mean(axis=-1, keepdims=True, dtype=float))
    power = squares.mean(axis=-1)
    count = min(PARTS_OF_A_WINDOW, max(1, windows.shape[-1] // SHORTEST_PART))
    parts = np.array_split(windows, count, axis=-1)
    return {
        "level": np.sqrt(power),
        "quietest": np.min([part.std(axis=-1, dtype=float) for part in parts], axis=0),
        "kurtosis": np.vecdot(squares, squares) / squares.shape[-1] / np.maximum(power**2, 1e-300),
    }


def _at_extremes(signal: Signal) -> Signal:
    """Every signal reaches each of its extremes once, so the first time does not count."""
    found = np.zeros(signal.shape, bool)
    for first in (signal.argmin(axis=-1, keepdims=True), signal.argmax(axis=-1, keepdims=True)):
        again = signal == np.take_along_axis(signal, first, axis=-1)
        np.put_along_axis(again, first, False, axis=-1)
        found |= again
    return found


def clipped_shares(signal: Signal, starts: Ints, samples: float) -> Signal:
    """As (starts, channels), from the signal as it was recorded: resampling rounds a flat top."""
    ends = np.minimum(starts + round(samples), signal.shape[1])
    places = [np.flatnonzero(channel) for channel in _at_extremes(signal)]
    counts = [np.searchsorted(each, ends) - np.searchsorted(each, starts) for each in places]
    return np.transpose(counts) / samples
