"""Envelopes of a whitened signal in bands, one of which holds the resonance that impacts ring."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from faultsearch.features.machine import Parts
from faultsearch.features.orders import (
    TINY,
    OrderSpectrum,
    noise_floor,
    padded_power,
    prominence,
)
from faultsearch.features.statistics import Features, Values

# Each end of a window fades over this share. Whitening would turn an abrupt end into an impact.
FADE = 0.03
WHITENING_HZ = 100
# A band reaches from its top down to this share of it. Tops are half an octave apart.
BAND_BOTTOM, LOWEST_TOP_HZ, FEWEST_BANDS = 0.4, 1400, 3
WIDE_BOTTOM, LOWEST_WIDE_TOP_HZ = 0.04, 4000
FLOOR_ORDERS = 4


class Envelopes(NamedTuple):
    """Envelope spectra by band. The first `narrow` bands are narrow, and the others wide.

    `log_kurtosis` is (windows, bands).
    """

    spectrum: OrderSpectrum
    log_kurtosis: Values
    hertz: list[tuple[float, float]]
    narrow: int

    def best(self, name: str, values: Values) -> Features:
        """Two features from (windows, bands): the maximum over narrow bands, and over wide ones."""
        narrow, wide = np.split(values, [self.narrow], axis=1)
        return {f"{name}_narrow": narrow.max(axis=1), f"{name}_wide": wide.max(axis=1)}


def whitened_spectrum(x: Values, rate: float) -> NDArray[Any]:
    """The spectrum, divided by its noise floor and with tones cut down to that floor.

    Two tones of gears or mains would otherwise beat like a fault.
    """
    samples = x.shape[-1]
    from_an_end = np.minimum(np.arange(samples), np.arange(samples)[::-1]) / (FADE * samples)
    fade = np.sin(np.pi / 2 * np.minimum(from_an_end, 1)) ** 2
    spectrum = fft.rfft(x * fade.astype(x.dtype))
    size = np.abs(spectrum)
    floor = noise_floor(size, WHITENING_HZ * samples / rate)
    return spectrum / np.maximum(size, floor)


def bands(rate: float) -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
    """Narrow and wide bands in hertz. A faster recorder has the same ones, and more above them."""
    nyquist = rate / 2
    narrow = max(FEWEST_BANDS, 1 + math.floor(2 * math.log2(nyquist / LOWEST_TOP_HZ)))
    wide = max(1, 1 + math.floor(math.log2(nyquist / LOWEST_WIDE_TOP_HZ)))
    return (
        [(BAND_BOTTOM * top, top) for top in (nyquist / 2 ** (n / 2) for n in range(narrow))],
        [(WIDE_BOTTOM * top, top) for top in (nyquist / 2**n for n in range(wide))],
    )


def demodulate(parts: Parts, highest_order: float) -> Envelopes:
    x, rate, turns, _ = parts
    spectrum, seconds = whitened_spectrum(x, rate), x.shape[-1] / rate
    lines = min(math.ceil(turns * highest_order) + 1, spectrum.shape[-1])
    narrow, wide = bands(rate)
    powers, kurtoses = [], []
    for low, high in narrow + wide:
        band = spectrum[:, int(low * seconds) : int(high * seconds) + 1]
        # A band by itself is its analytic signal, shifted down. So few samples keep `lines` whole.
        samples = fft.next_fast_len(max(band.shape[-1], lines) + lines, real=True)
        faded = int(FADE * samples)
        outline = np.abs(fft.ifft(band, samples))[:, faded : samples - faded]
        squares = outline * outline
        mean = squares.mean(axis=-1, keepdims=True) + TINY
        squares /= mean
        kurtoses.append(np.vecdot(squares, squares) / squares.shape[-1])
        outline = np.sqrt(np.sqrt(squares))  # so that one loud knock does not drown the rest
        powers.append(padded_power(outline - outline.mean(axis=-1, keepdims=True), samples, lines))
    levels = prominence(np.stack(powers, axis=1), turns, FLOOR_ORDERS)
    kurtosis = np.maximum(np.stack(kurtoses, axis=1), 1)  # only silence has less
    return Envelopes(levels, np.log(kurtosis), narrow + wide, len(narrow))
