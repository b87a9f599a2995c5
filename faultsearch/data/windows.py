"""Turns a recording into rows: resampled to one rate, cut into windows, and described."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from faultsearch.data.checks import clipped_shares, window_checks
from faultsearch.data.dataset import CHECK, FEATURE, KEPT, Windowing
from faultsearch.data.group_split import Ints
from faultsearch.data.machines import kept_columns, require
from faultsearch.data.recordings import Recording, Signal
from faultsearch.errors import InputError
from faultsearch.features import AsRecorded, window_features
from faultsearch.features.machine import Machine
from faultsearch.specs.recipe import LONGEST_WINDOW, SHORTEST_WINDOW

MOST_UPSAMPLING, MOST_DOWNSAMPLING = 16, 1000
SAMPLES_DESCRIBED_AT_ONCE = 1 << 18
# Above this share of its band a recorder's own filter shows, and with it the recorder's rate.
FLAT_SHARE_OF_A_BAND = 0.8
USUAL_SECONDS, FEWEST_WINDOWS_OF_A_CLASS = 0.5, 16
# So many turns part a defect's lines from the shaft's harmonics. That is worth having few windows.
FEWEST_TURNS, FEWEST_LONG_WINDOWS_OF_A_CLASS = 20, 4
# The slowest of mixed rates is within this of the common one, and is described as in training.
SIMILAR_RATES = (0.99, 1.3)


class Extent(NamedTuple):
    label: str | None
    rate: float
    seconds: float
    rpm: float | None


def common_rate(extents: Sequence[Extent]) -> float:
    """The rate to resample to. Mixed rates go under the lowest, so all pass the same filter."""
    lowest, highest = min(each.rate for each in extents), max(each.rate for each in extents)
    if highest < 1.001 * lowest:
        return median(each.rate for each in extents)
    return float(f"{FLAT_SHARE_OF_A_BAND * lowest:.4g}")


def usual_window(extents: Sequence[Extent], rate: float, by_turns: bool) -> int:
    """The default window in samples: it fits each recording but stubs, and each class often."""
    typical = median(each.seconds for each in extents)
    shortest = min(each.seconds for each in extents if each.seconds >= typical / 8)
    of_a_class = min(
        sum(each.seconds for each in extents if each.label == label)
        for label in {each.label for each in extents}
    )
    samples = rate * min(USUAL_SECONDS, shortest, of_a_class / FEWEST_WINDOWS_OF_A_CLASS)
    window = 1 << int(math.log2(max(samples + 1e-6, SHORTEST_WINDOW)))
    if by_turns:
        slowest = min(each.rpm or math.inf for each in extents)
        wanted = 2.0 ** math.ceil(math.log2(FEWEST_TURNS * 60 / slowest))
        samples = rate * min(wanted, shortest, of_a_class / FEWEST_LONG_WINDOWS_OF_A_CLASS)
        window = max(window, fft.prev_fast_len(max(1, int(samples + 1e-6)), real=True))
    return min(window, LONGEST_WINDOW)


def resample(signal: Signal, rate: float, new_rate: float) -> Signal:
    if math.isclose(rate, new_rate, rel_tol=1e-3):
        return signal
    mean = signal.mean(axis=1, keepdims=True)  # the filter takes all beyond the ends to be zero
    return soxr.resample((signal - mean).T, rate, new_rate).T + mean


class Cut(NamedTuple):
    """Windows as (windows, channels, samples), the first sample of each, and their checks.

    If the windows leave a rest, `checks` goes on with those of one that ends with the recording.
    """

    windows: Signal
    starts: Ints
    checks: dict[str, Signal]


def cut(recording: Recording, spec: Windowing) -> Cut:
    """Resamples a recording and cuts it into windows.

    For a model of one channel, each channel of a recording gives windows of its own.
    """
    name, channels = recording.entry.file, len(recording.signal)
    if spec.channels not in (1, channels):
        raise InputError(
            f"{name} gives {channels} of the {spec.channels} channels that the model takes. "
            "Name them with --channel, or in a catalog's 'channels' column."
        )
    if not 1 / MOST_UPSAMPLING <= recording.rate / spec.rate <= MOST_DOWNSAMPLING:
        raise InputError(
            f"{name}: its rate of {recording.rate:g} Hz is too far from the {spec.rate:g} Hz that "
            "windows are cut at. Are all rates in hertz, and written as 12000?"
        )
    signal = resample(recording.signal, recording.rate, spec.rate)
    if signal.shape[1] < spec.samples:
        raise InputError(
            f"{name} lasts {recording.seconds:.3g} s, less than one window of "
            f"{spec.samples / spec.rate:.3g} s. Leave it out, or train with a shorter --window."
        )
    last = signal.shape[1] - spec.samples
    firsts, ratio = np.unique(np.r_[0 : last + 1 : spec.hop, last]), recording.rate / spec.rate
    windows = sliding_window_view(signal, spec.samples, axis=-1).swapaxes(0, 1)[firsts]
    windows = windows.reshape(-1, spec.channels, spec.samples)
    clipped = clipped_shares(
        recording.signal, (firsts * ratio).astype(np.intp), spec.samples * ratio
    )
    checks = window_checks(windows, clipped.reshape(-1, spec.channels))
    starts = np.repeat(firsts[firsts % spec.hop == 0], channels // spec.channels)
    return Cut(windows[: len(starts)], starts, checks)


def as_recorded(recording: Recording, spec: Windowing, starts: Ints) -> AsRecorded | None:
    """The windows that `cut` gave, at the recording's own rate, unless that is much the same."""
    ratio, signal = recording.rate / spec.rate, recording.signal
    if SIMILAR_RATES[0] <= ratio <= SIMILAR_RATES[1]:
        return None
    samples = min(round(spec.samples * ratio), signal.shape[1])
    firsts = np.minimum(np.unique(starts) * ratio, signal.shape[1] - samples).astype(np.intp)
    windows = sliding_window_view(signal, samples, axis=-1)[:, firsts].swapaxes(0, 1)
    return AsRecorded(windows.reshape(-1, spec.channels, samples), recording.rate)


def describe(
    windows: Signal, spec: Windowing, machine: Machine, recorded: AsRecorded | None = None
) -> dict[str, Signal]:
    def of(rows: slice) -> dict[str, Signal]:
        own = recorded and recorded._replace(windows=recorded.windows[rows])
        version = spec.features_version
        return window_features(windows[rows], spec.rate, spec.features, machine, own, version)

    step = max(1, SAMPLES_DESCRIBED_AT_ONCE // windows[0].size)
    parts = [of(slice(at, at + step)) for at in range(0, len(windows), step)]
    return {name: np.concatenate([part[name] for part in parts], dtype=float) for name in parts[0]}


def recording_rows(recording: Recording, spec: Windowing) -> pa.Table:
    windows, starts, checks = cut(recording, spec)
    entry, machine = recording.entry, recording.machine
    require(machine, spec.features, entry.file)
    numbers = {"rate": recording.rate, **kept_columns(machine)}
    kept = entry.kept | {name: f"{value:.10g}" for name, value in numbers.items() if value}
    about = {"label": entry.label, "unit": entry.unit, "recording": entry.file}
    about |= {KEPT + name: value for name, value in kept.items()}
    signal = pa.list_(pa.field("element", pa.float32(), nullable=False), windows[0].size)
    return pa.table(
        {name: pa.repeat(pa.scalar(each, pa.string()), len(starts)) for name, each in about.items()}
        | {"position": starts, "is_test": np.full(len(starts), entry.is_test)}
        | {FEATURE + name: values for name, values in describe(windows, spec, machine).items()}
        | {CHECK + name: values[: len(starts)] for name, values in checks.items()}
        | {"signal": pa.FixedSizeListArray.from_arrays(windows.ravel(), type=signal)}
    )
