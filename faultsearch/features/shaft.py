"""The shaft's own harmonics: imbalance raises the first, misalignment the next, looseness many."""

import numpy as np

from faultsearch.features.machine import Parts
from faultsearch.features.orders import (
    SPEED_ERROR,
    TINY,
    OrderSpectrum,
    likeliest,
    padded_power,
    prominence,
    speeds_within,
)
from faultsearch.features.spectrum import hann
from faultsearch.features.statistics import Features

HARMONICS, NAMED_HARMONICS = np.arange(1, 11), 4
FLOOR_ORDERS = 2


def low_spectrum(parts: Parts) -> tuple[OrderSpectrum, OrderSpectrum]:
    """The power up to the shaft's last harmonic, and its prominence."""
    x, turns = parts.x, parts.turns
    samples, lines = x.shape[-1], int(turns * (HARMONICS[-1] + FLOOR_ORDERS)) + 1
    power = padded_power(x * hann(samples, x.dtype), samples, lines)[:, None]
    return OrderSpectrum(power, turns), prominence(power, turns, FLOOR_ORDERS)


def shaft_features(parts: Parts) -> Features:
    power, levels = low_spectrum(parts)
    speeds = speeds_within(SPEED_ERROR, parts.turns)
    # The first harmonics are often the only ones, and would be lost in a mean of ten.
    speed = likeliest(speeds, levels.comb(HARMONICS, speeds) + levels.comb([1, 2], speeds))
    heights = levels.at(HARMONICS, speed)[:, 0]
    lines = power.at(HARMONICS, speed)[:, 0] + TINY
    shares = np.log10(lines / lines.sum(axis=1, keepdims=True))
    return {
        **{f"shaft_{n + 1}x": heights[:, n] for n in range(NAMED_HARMONICS)},
        **{f"shaft_{n + 1}x_share": shares[:, n] for n in range(NAMED_HARMONICS)},
        "shaft_2x_over_1x": shares[:, 1] - shares[:, 0],
        "shaft_high_harmonics": heights[:, NAMED_HARMONICS:].mean(axis=1),
        "shaft_half_orders": levels.at(HARMONICS[:NAMED_HARMONICS] - 0.5, speed).mean(axis=(1, 2)),
    }
