"""The general features of `prepare`, as a plain SciPy and pandas loop over a catalog."""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import fft, io, signal, special

RATE, WINDOW = 9600, 9600
HERTZ, HANN = fft.rfftfreq(WINDOW, 1 / RATE), signal.get_window("hann", WINDOW)
EDGES = 40 * 2 ** (np.arange(13) / 3)


def shares(x):
    power = np.abs(fft.rfft((x - x.mean(1, keepdims=True)) * HANN)) ** 2
    return power / power.sum(1, keepdims=True)


def features(x):
    x = x - x.mean(1, keepdims=True)
    squares, size = x * x, np.abs(x)
    rms, peak, mean_size = np.sqrt(squares.mean(1)), size.max(1), size.mean(1)
    spectrum, envelope = shares(x), shares(np.abs(signal.hilbert(x)))
    centroid = spectrum @ HERTZ
    found = {
        "rms": rms,
        "peak": peak,
        "skewness": (squares * x).mean(1) / rms**3,
        "kurtosis": (squares * squares).mean(1) / rms**4,
        "crest_factor": peak / rms,
        "shape_factor": rms / mean_size,
        "impulse_factor": peak / mean_size,
        "spectral_centroid": centroid,
        "spectral_spread": np.sqrt(spectrum @ HERTZ**2 - centroid**2),
        "spectral_entropy": special.entr(spectrum).sum(1),
    }
    for number, band in enumerate(np.array_split(spectrum, 6, axis=1), 1):
        found[f"band_{number}"] = np.log10(band.sum(1))
    for low, high in pairwise(EDGES):
        lines = envelope[:, (low <= HERTZ) & (high > HERTZ)]
        found[f"envelope_{low:.0f}hz"] = np.log10(lines.max(1))
    return pd.DataFrame(found)


def main(catalog, out):
    tables = []
    for number, row in enumerate(pd.read_csv(catalog).itertuples()):
        x = io.loadmat(catalog.parent / row.file, variable_names=[row.channels])[row.channels][:, 0]
        x = signal.resample_poly(x, RATE, row.rate, padtype="mean")
        windows = x[: len(x) // WINDOW * WINDOW].reshape(-1, WINDOW)
        tables.append(features(windows).assign(label=row.label, unit=row.unit, recording=row.file))
        stored = pd.DataFrame({"signal": list(windows.astype(np.float32))})
        stored.to_parquet(out / f"{number}.parquet", compression=None, use_dictionary=False)
    pd.concat(tables).to_parquet(out / "rows.parquet")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
