"""Where a bearing's defects put lines in the envelope spectrum, and the speed that they imply."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from faultsearch.features.demodulation import Envelopes, demodulate
from faultsearch.features.machine import Orders, Parts
from faultsearch.features.orders import SPEED_ERROR, likeliest, speeds_within
from faultsearch.features.shaft import HARMONICS as SHAFT_HARMONICS
from faultsearch.features.shaft import low_spectrum
from faultsearch.features.statistics import Values

HARMONICS = np.arange(1, 6)
# How far rolling elements slip from what the geometry says, and what the most slip must gain.
SLIP, COST_OF_THE_MOST_SLIP = 0.015, 0.5


class Defect(NamedTuple):
    """Strikes per turn of the shaft, and how often per turn their strength rises and falls."""

    order: float
    modulation: float

    def sidebands(self, harmonics: int) -> Values:
        centres = self.order * HARMONICS[:harmonics]
        return np.concatenate([centres - self.modulation, centres + self.modulation])


def defects_of(bearing: Orders | None) -> dict[str, Defect]:
    """The inner-race, outer-race and ball defects of a bearing.

    A ball strikes both races as it spins. An outer race has sidebands only if it is loose.
    """
    assert bearing
    bpfi, bpfo, bsf, ftf = bearing
    return {"inner": Defect(bpfi, 1), "outer": Defect(bpfo, 1), "ball": Defect(2 * bsf, ftf)}


def envelopes_and_speed(parts: Parts) -> tuple[Envelopes, Values]:
    """The envelope spectra, and each part's estimated speed as a share of the stated one.

    The estimate uses the shaft's harmonics and the best defect's together. Alone, a defect could be
    moved onto another's lines or the shaft's, and the shaft of a smooth machine may not show at
    all.
    """
    orders = [defect.order for defect in defects_of(parts.bearing).values()]
    highest = (1 + SPEED_ERROR + SLIP) * (HARMONICS[-1] * max(orders) + 2)
    envelopes = demodulate(parts, highest)
    speeds, slips = speeds_within(SPEED_ERROR, parts.turns), speeds_within(SLIP, parts.turns)
    combs = np.max([envelopes.spectrum.comb(each * HARMONICS, speeds) for each in orders], axis=0)
    padded = np.pad(combs, [(0, 0), (len(slips) // 2,) * 2])
    cost = COST_OF_THE_MOST_SLIP * np.abs(slips - 1) / SLIP
    defect = (sliding_window_view(padded, len(slips), axis=1) - cost).max(axis=-1)
    modulation = envelopes.spectrum.comb(SHAFT_HARMONICS[:3], speeds)
    shaft = low_spectrum(parts)[1].comb(SHAFT_HARMONICS, speeds)
    return envelopes, likeliest(speeds, defect + shaft + modulation / 2)
