"""MATLAB files of versions 4 to 7."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from faultsearch.errors import InputError, listing


def read_channels(path: Path, channels: Sequence[str]) -> list[NDArray[Any]]:
    try:
        variables = loadmat(path, squeeze_me=True)
    except (MatReadError, OSError, ValueError, TypeError, IndexError, zlib.error) as error:
        raise InputError(f"{path} is not a whole MAT file: {error}.") from None
    except NotImplementedError:
        raise InputError(f"{path} is a MAT 7.3 file. Save it with '-v7'.") from None
    signals = {
        name: value
        for name, value in variables.items()
        if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "fiu"
    }
    if not channels and len(signals) == 1:
        return list(signals.values())
    if not channels or any(name not in signals for name in channels):
        wanted = f", not {listing(channels)}" if channels else ""
        raise InputError(
            f"{path} holds the signals {listing(signals) or '(none)'}{wanted}. "
            "Name the ones to use in the catalog's 'channels' column. Each must be a vector."
        )
    return [signals[name] for name in channels]
