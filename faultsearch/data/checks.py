"""The measures of a window by which a broken sensor, or a doubtful all-clear, is noticed."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faultsearch.data.dealing import Ints

Signal = NDArray[Any]
PARTS_OF_A_WINDOW, SHORTEST_PART = 8, 64
SAMPLES_AT_ONCE, MOST_SAMPLES_SORTED = 1 << 20, 1 << 16
# As shares of a signal's range.
PLATEAU_WIDTHS = np.array([0.01, 0.03, 0.1])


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


def _on_a_plateau(channel: Signal) -> Signal:
    """The samples that pile up near an extreme, as when noise or a filter follows the clipping."""
    sample = np.sort(channel[:: 1 + 2 * (len(channel) // MOST_SAMPLES_SORTED)])
    low, high = sample[[len(sample) // 1000, -1 - len(sample) // 1000]]
    found = np.zeros(len(channel), bool)
    for sign, edge, ordered in ((1, low, sample), (-1, -high, -sample[::-1])):
        for width in PLATEAU_WIDTHS * (high - low):
            outer, both = np.searchsorted(ordered, [edge + width, edge + 2 * width])
            # Noise has fewer samples in the outer band than in the next, and a sine 2.4 times more.
            expected = 3 * (both - outer) + len(sample) / 500
            if outer > expected + 4 * np.sqrt(expected + 3 * outer):
                found |= sign * channel < edge + width
                break
    return found


def clipped_shares(signal: Signal, starts: Ints, samples: float) -> Signal:
    """As (starts, channels), from the signal as it was recorded: resampling rounds a flat top."""
    ends = np.minimum(starts + round(samples), signal.shape[1])
    marks = _at_extremes(signal) | np.array([_on_a_plateau(channel) for channel in signal])
    places = [np.flatnonzero(channel) for channel in marks]
    counts = [np.searchsorted(each, ends) - np.searchsorted(each, starts) for each in places]
    return np.transpose(counts) / samples
