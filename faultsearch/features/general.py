"""Time, spectrum and envelope features that need to know nothing of the machine."""

from faultsearch.features.envelope import envelope_features
from faultsearch.features.spectrum import spectrum_features
from faultsearch.features.statistics import Values, at_unit_peak, time_statistics


def general_features(windows: Values, rate: float) -> dict[str, Values]:
    x, peak = at_unit_peak(windows)
    return time_statistics(x, peak) | spectrum_features(x, rate) | envelope_features(x, rate)
