"""Spectra along an axis of orders, the multiples of the shaft's speed."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from faultsearch.features.statistics import Values

# Zero padding, so that a line between two bins loses little.
PADDING = 2
FEWEST_BINS_OF_A_FLOOR = 16
TINY = 1e-20
# How far the true speed is sought from the stated one, and what the furthest must gain to be taken.
SPEED_ERROR, COST_OF_THE_FURTHEST_SPEED = 0.05, 0.75
# Speeds are tried in steps that move this order by one line's width.
FINEST_ORDER = 32


class OrderSpectrum(NamedTuple):
    """A spectrum over shaft orders. `values` is (windows, bands, bins).

    `turns` is how many turns of the shaft a window holds, at the stated speed.
    """

    values: Values
    turns: float

    @property
    def orders(self) -> Values:
        return np.arange(self.values.shape[-1]) / (PADDING * self.turns)

    def at(self, orders: ArrayLike, speeds: Values) -> Values:
        """The values at `orders`, as (windows, bands, orders), at each window's relative speed."""
        return np.take_along_axis(self.values, self._bins(orders, speeds)[:, None], axis=-1)

    def comb(self, orders: ArrayLike, speeds: Values) -> Values:
        """The mean over the orders and the bands at each candidate speed, as (windows, speeds)."""
        return self.values.mean(axis=1)[:, self._bins(orders, speeds)].mean(axis=-1)

    def _bins(self, orders: ArrayLike, speeds: Values) -> NDArray[np.intp]:
        bins = np.rint(np.abs(np.outer(speeds, np.asarray(orders))) * (PADDING * self.turns))
        return np.minimum(bins, self.values.shape[-1] - 1).astype(np.intp)


def padded_power(x: Values, samples: int, lines: int) -> Values:
    """The power in the first `lines` lines of a transform of `samples` samples."""
    spectrum = fft.rfft(x, PADDING * samples)[..., : PADDING * lines]
    return spectrum.real**2 + spectrum.imag**2


def noise_floor(values: Values, width: float) -> Values:
    """The medians of blocks of about `width` bins, joined by straight lines."""
    bins = values.shape[-1]
    count = max(1, int(bins / max(width, FEWEST_BINS_OF_A_FLOOR)))
    size = bins // count
    blocks = values[..., : count * size].reshape(*values.shape[:-1], count, size)
    medians = np.partition(blocks, size // 2)[..., size // 2]
    place = np.clip((np.arange(bins) + 0.5) / size - 0.5, 0, count - 1)
    left, share = place.astype(np.intp), (place % 1).astype(values.dtype)
    right = np.minimum(left + 1, count - 1)
    return medians[..., left] * (1 - share) + medians[..., right] * share + TINY


def prominence(power: Values, turns: float, floor_orders: float) -> OrderSpectrum:
    """log(1 + power / floor). Noise has about 0.8, whatever its level and colour."""
    floor = noise_floor(power, PADDING * turns * floor_orders)
    return OrderSpectrum(np.log1p(power / floor), turns)


def speeds_within(error: float, turns: float) -> Values:
    """Candidate speeds relative to the stated one, centred on 1. `turns` sets their spacing."""
    step = 1 / (FINEST_ORDER * max(turns, 1))
    count = math.floor(error / step)
    return 1 + step * np.arange(-count, count + 1)


def likeliest(speeds: Values, evidence: Values) -> Values:
    """Each window's likeliest speed: the best evidence, less a penalty for the distance from 1."""
    cost = COST_OF_THE_FURTHEST_SPEED * ((speeds - 1) / SPEED_ERROR) ** 2
    return speeds[(evidence - cost).argmax(axis=-1)]
