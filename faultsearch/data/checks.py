"""The measures of a window by which a broken sensor, or a doubtful all-clear, is noticed."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from faultsearch.data.group_split import Ints
from faultsearch.models.model import Array

PARTS_OF_A_WINDOW, SHORTEST_PART = 8, 64
SAMPLES_AT_ONCE, MOST_SAMPLES_SORTED = 1 << 18, 1 << 15
# As shares of a signal's range.
PLATEAU_WIDTHS = np.array([0.01, 0.03, 0.1])


def window_checks(windows: Array, clipped: Array | None = None) -> dict[str, Array]:
    """Level, kurtosis and clipping for each channel of (windows, channels, samples).

    A column's name ends in the number of its channel. `level` is the standard deviation, and
    `quietest` that of the window's quietest eighth. `clipped` is the share of samples at the
    recording's extremes, or else at the window's.
    """
    step = max(1, SAMPLES_AT_ONCE // windows[0].size)
    parts = [_measures(windows[at : at + step]) for at in range(0, len(windows), step)]
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if clipped is None:
        rows = windows.reshape(-1, windows.shape[-1])
        counts = [len(_at_extremes(row)) for row in rows]
        clipped = np.reshape(counts, windows.shape[:2]) / windows.shape[-1]
    found["clipped"] = clipped
    return {
        f"{name}_{channel + 1}": values[:, channel].astype(float)
        for channel in range(windows.shape[1])
        for name, values in found.items()
    }


def _measures(windows: Array) -> dict[str, Array]:
    samples = windows.shape[-1]
    # Less its first sample, a flat signal is zero exactly, whatever a mean would round to.
    x = windows - windows[..., :1]
    x -= x.mean(axis=-1, keepdims=True)
    level = np.sqrt(np.vecdot(x, x) / samples)
    count = min(PARTS_OF_A_WINDOW, max(1, samples // SHORTEST_PART))
    parts = x[..., : samples - samples % count].reshape(*x.shape[:2], count, -1)
    parts = parts - parts.mean(axis=-1, keepdims=True)
    # Scaled first, since a fourth power soon leaves the range of single precision.
    x /= np.where(level > 0, level, 1)[..., None]
    x *= x
    return {
        "level": level,
        "quietest": np.sqrt(np.vecdot(parts, parts).min(axis=-1) / parts.shape[-1]),
        "kurtosis": np.vecdot(x, x) / samples,
    }


def _at_extremes(channel: Array) -> Ints:
    """The positions of samples at the minimum or the maximum, except the first of each."""
    again = [np.flatnonzero(channel == edge)[1:] for edge in (channel.min(), channel.max())]
    return np.union1d(*again) if any(map(len, again)) else again[0]


def _on_a_plateau(channel: Array) -> Iterator[Ints]:
    """The samples that pile up near an extreme, as when noise or a filter follows the clipping."""
    sample = np.sort(channel[:: 1 + 2 * (len(channel) // MOST_SAMPLES_SORTED)])
    low, high = sample[[len(sample) // 1000, -1 - len(sample) // 1000]]
    widths = (PLATEAU_WIDTHS * (high - low)).astype(sample.dtype)
    for sign, edge, ordered in ((1, low, sample), (-1, -high, -sample[::-1])):
        outer, both = np.searchsorted(ordered, [edge + widths, edge + 2 * widths])
        # Noise has fewer samples in the outer band than in the next, and a sine 2.4 times more.
        expected = 3 * (both - outer) + len(sample) / 500
        for width in widths[outer > expected + 4 * np.sqrt(expected + 3 * outer)][:1]:
            yield np.flatnonzero(sign * channel < edge + width)


def clipped_shares(signal: Array, starts: Ints, samples: float) -> Array:
    """The share of clipped samples in each window, as (starts, channels).

    It takes the signal as it was recorded, since resampling rounds a flat top.
    """
    ends = np.minimum(starts + round(samples), signal.shape[1])
    places = [reduce(np.union1d, _on_a_plateau(each), _at_extremes(each)) for each in signal]
    counts = [np.searchsorted(each, ends) - np.searchsorted(each, starts) for each in places]
    return np.transpose(counts) / samples
