"""The rhythm of a window's impacts, whatever their frequency: for when the geometry is unknown.

An outer race's strikes are even. An inner race's swell once a turn, which is every 5 to 9 strikes
in most bearings, and a ball's once a turn of the cage, which is more seldom.
"""

import numpy as np

from faultsearch.features.demodulation import demodulate
from faultsearch.features.machine import Machine, Parts, by_turns
from faultsearch.features.orders import TINY
from faultsearch.features.statistics import Features, Values

# Only a unit of frequency: in its orders, strikes are sought from 24 to 780 Hz.
NOMINAL, SLOWEST, FASTEST = Machine(rpm=1800), 0.8, 26
# The first harmonic counts twice, or half of the true frequency would do nearly as well.
COMB = (1, 1, 2, 3)
# The frequency of the swell, as a share of that of the strikes.
SLOWEST_SWELL, FAST_SWELL, FASTEST_SWELL = 0.04, 0.11, 0.42
STRONGEST_BINS = 20


def impact_features(windows: Values, rate: float, _: Machine) -> Features:
    return by_turns(_rhythm, windows, rate, NOMINAL)


def clearest_rhythm(features: Features) -> Values:
    return features["impact_comb"]


def _rhythm(parts: Parts) -> Features:
    envelopes, turns = demodulate(parts, COMB[-1] * FASTEST + 2), max(parts.turns, 1)
    levels = envelopes.spectrum.values
    band = np.sort(levels)[..., -STRONGEST_BINS:].mean(axis=-1).argmax(axis=1)
    spectrum = envelopes.spectrum._replace(values=levels[np.arange(len(band)), band][:, None])
    candidates = np.arange(SLOWEST, FASTEST, 1 / (2 * COMB[-1] * turns))
    combs = spectrum.comb(COMB, candidates)
    strikes, comb = candidates[combs.argmax(axis=1)], combs.max(axis=1)
    swells = np.linspace(SLOWEST_SWELL, FASTEST_SWELL, int(8 * turns))
    lines = [spectrum.at(each, strikes)[:, 0] for each in (swells, 1 - swells, 1 + swells)]
    sidebands = np.mean(lines, axis=0)
    return {
        "impact_comb": comb,
        "impact_half_orders": spectrum.at([0.5, 1.5], strikes).mean(axis=(1, 2)),
        "impact_sidebands": sidebands.max(axis=1),
        "impact_sidebands_close": sidebands[:, swells < FAST_SWELL].max(axis=1),
        "impact_sidebands_far": sidebands[:, swells >= FAST_SWELL].max(axis=1),
        "impact_sideband_share": sidebands.max(axis=1) / (comb + TINY),
        "impact_sideband_spacing": swells[sidebands.argmax(axis=1)],
        "impact_kurtosis": envelopes.log_kurtosis.max(axis=1),
    }
