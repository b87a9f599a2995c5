"""How clearly the envelope spectrum shows each of a bearing's defects."""

from typing import NamedTuple

import numpy as np

from faultsearch.features.defects import HARMONICS, SLIP, Defect, defects_of, envelopes_and_speed
from faultsearch.features.machine import Parts
from faultsearch.features.orders import TINY, OrderSpectrum, speeds_within
from faultsearch.features.statistics import Features, Values

HARMONICS_WITH_SIDEBANDS = 3
# A ball's defect meets the races only now and then, which smears its lines over this much.
SMEAR = np.outer(HARMONICS[:2], 1 + np.linspace(-0.04, 0.04, 25)).ravel()
STRONGEST_BINS, ABOVE_THE_SHAFT = 10, 1.5
SHAFT_COMB = np.arange(1, 13)
# What is left of a line that another source explains.
NOISE = 1.0


class Source(NamedTuple):
    """A source of impacts. For each window: its speed after slip, comb height and line orders."""

    speed: Values
    strength: Values
    lines: Values


def _source(spectrum: OrderSpectrum, defect: Defect, speed: Values) -> Source:
    slips = speeds_within(SLIP, spectrum.turns)
    heights = spectrum.at(np.outer(slips, defect.order * HARMONICS), speed).mean(axis=1)
    combs = heights.reshape(len(speed), len(slips), -1).mean(axis=-1)
    slipped = speed * slips[combs.argmax(axis=1)]
    centres = np.outer(slipped, defect.order * np.arange(1, 2 * len(HARMONICS) + 1))
    lines = centres[:, :, None] + np.outer(speed, defect.modulation * np.arange(-2, 3))[:, None]
    return Source(slipped, combs.max(axis=1), lines.reshape(len(speed), -1))


def bearing_features(parts: Parts) -> Features:
    """Envelope-spectrum features at each defect's harmonics and sidebands.

    A line counts only for the strongest source that explains it.
    """
    envelopes, speed = envelopes_and_speed(parts)
    spectrum, defects = envelopes.spectrum, defects_of(parts.bearing)
    sources = [_source(spectrum, defect, speed) for defect in defects.values()]
    knocks = np.outer(speed, np.arange(1, sources[0].lines.shape[1] + 1))
    sources.append(Source(speed, spectrum.at(SHAFT_COMB, speed).mean(axis=(1, 2)), knocks))
    strongest = np.argmax([source.strength for source in sources], axis=0)
    explained = np.stack([source.lines for source in sources])[strongest, np.arange(len(speed))]

    def height(number: int, orders: Values, speeds: Values) -> Values:
        gaps = np.abs(np.outer(speeds, orders)[:, :, None] - explained[:, None]).min(axis=-1)
        is_taken = (gaps * parts.turns < 1) & (strongest != number)[:, None]
        ceiling = np.where(is_taken, NOISE, np.inf)[:, None]
        return np.minimum(spectrum.at(orders, speeds), ceiling).mean(axis=-1)

    first = min(np.searchsorted(spectrum.orders, ABOVE_THE_SHAFT), len(spectrum.orders) - 1)
    tallest = np.sort(spectrum.values[..., first:])[..., -STRONGEST_BINS:].mean(axis=-1)
    any_lines = envelopes.best("strongest_lines", tallest)
    features: Features = {}
    for number, (name, defect) in enumerate(defects.items()):
        slipped = sources[number].speed
        combs = envelopes.best(f"{name}_comb", height(number, defect.order * HARMONICS, slipped))
        features |= combs
        for (key, comb), lines in zip(combs.items(), any_lines.values(), strict=True):
            features[key.replace("comb", "share")] = comb / (lines + TINY)
        sidebands = height(number, defect.sidebands(HARMONICS_WITH_SIDEBANDS), slipped)
        features |= envelopes.best(f"{name}_sidebands", sidebands)
        features |= envelopes.best(f"{name}_smear", height(number, defect.order * SMEAR, speed))
    cage = Defect(defects["ball"].modulation, 0)
    cage_comb = spectrum.at(cage.order * HARMONICS, _source(spectrum, cage, speed).speed)
    features |= envelopes.best("cage_comb", cage_comb.mean(axis=-1))
    return features | any_lines | envelopes.best("spectral_kurtosis", envelopes.log_kurtosis)


def clearest_defect(features: Features) -> Values:
    return np.max([values for name, values in features.items() if "_comb_" in name], axis=0)
