"""Turns one recording into rows: resampled to one rate, cut into windows, and described."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from faultsearch.data.catalog import Entry
from faultsearch.data.dataset import FEATURE, KEPT
from faultsearch.errors import InputError
from faultsearch.features import window_features
from faultsearch.specs.recipe import Windowed

Signal = NDArray[np.float64]
MOST_UPSAMPLING, MOST_DOWNSAMPLING = 16, 1000
SAMPLES_DESCRIBED_AT_ONCE = 1 << 18


def resample(signal: Signal, rate: float, new_rate: float) -> Signal:
    if rate == new_rate:
        return signal
    from scipy.signal import resample_poly  # a second to import, and often not needed

    ratio = Fraction(new_rate / rate).limit_denominator(10 * MOST_DOWNSAMPLING)
    return resample_poly(signal, ratio.numerator, ratio.denominator, axis=-1, padtype="mean")


def cut_recording(entry: Entry, signal: Signal, spec: Windowed) -> pa.Table:
    """A row per window of a (channels, samples) signal. `position` is its first sample."""
    _check(entry, signal, spec)
    signal = resample(signal, entry.rate, spec.rate).astype(np.float32)
    windows = sliding_window_view(signal, spec.window, axis=-1)[:, :: spec.hop].swapaxes(0, 1)
    count = len(windows)
    step = max(1, SAMPLES_DESCRIBED_AT_ONCE // windows[0].size)
    parts = [window_features(windows[at : at + step], spec.rate) for at in range(0, count, step)]
    about = {"label": entry.label, "unit": entry.unit, "recording": entry.file}
    about |= {KEPT + name: value for name, value in entry.kept.items()}
    return pa.table(
        {name: pa.repeat(pa.scalar(value, pa.string()), count) for name, value in about.items()}
        | {"position": np.arange(count) * spec.hop}
        | {FEATURE + name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        | {"signal": pa.FixedSizeListArray.from_arrays(windows.ravel(), windows[0].size)}
    )


def _check(entry: Entry, signal: Signal, spec: Windowed) -> None:
    if not 1 / MOST_UPSAMPLING <= entry.rate / spec.rate <= MOST_DOWNSAMPLING:
        raise InputError(
            f"{entry.file}: its rate of {entry.rate:g} Hz is too far from the recipe's "
            f"{spec.rate:g} Hz. Are both in hertz, and written as 12000?"
        )
    seconds, window_seconds = signal.shape[1] / entry.rate, spec.window / spec.rate
    if seconds < window_seconds:
        raise InputError(
            f"{entry.file} lasts {seconds:.3g} s, less than one window of {window_seconds:.3g} s. "
            "Shorten the recipe's 'window', or leave the file out."
        )
    if not np.isfinite(signal).all():
        raise InputError(f"{entry.file} has samples that are not finite. Mend it or leave it out.")
    if (np.ptp(signal, axis=1) == 0).any():
        raise InputError(f"{entry.file} has a flat signal. Choose another channel or leave it out.")
