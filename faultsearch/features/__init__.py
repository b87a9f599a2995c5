"""The feature sets of a window. Nothing here is fitted, so features are computed once."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from faultsearch.errors import InputError
from faultsearch.features.bearing import bearing_features, clearest_defect
from faultsearch.features.general import general_features
from faultsearch.features.impacts import clearest_rhythm, impact_features
from faultsearch.features.machine import UNKNOWN, Machine, by_turns
from faultsearch.features.plain import plain_statistics
from faultsearch.features.shaft import shaft_features
from faultsearch.features.statistics import Features, Values

# More bands give noise more chances, so a faster recording's must show a defect this much better.
CLEARLY_BETTER = 1.25


class FeatureSet(NamedTuple):
    """A function that computes features, and the fields of `Machine` that it `needs`.

    `clarity` scores how clearly features show a defect. A set that has it can describe a window at
    any rate.
    """

    describe: Callable[[Values, float, Machine], Features]
    needs: tuple[str, ...] = ()
    is_default: bool = True
    clarity: Callable[[Features], Values] | None = None


class AsRecorded(NamedTuple):
    """The same windows before they were resampled."""

    windows: Values
    rate: float


_of_bearing = partial(FeatureSet, needs=("rpm", "bearing"), clarity=clearest_defect)
FEATURE_SETS = {
    "general": FeatureSet(lambda x, rate, _: general_features(x, rate)),
    "plain": FeatureSet(lambda x, rate, _: plain_statistics(x, rate), is_default=False),
    "impacts": FeatureSet(impact_features, clarity=clearest_rhythm),
    "shaft": FeatureSet(partial(by_turns, shaft_features), needs=("rpm",)),
    "bearing": _of_bearing(partial(by_turns, bearing_features)),
    "bearing_halves": _of_bearing(partial(by_turns, bearing_features, in_halves=True)),
}
# A stored model names the version that it learned from, and is always given that one. So a released
# feature never changes: a change makes a new version, and the earlier ones keep their code.
FEATURE_VERSIONS = {1: FEATURE_SETS}


def window_features(
    windows: Values,
    rate: float,
    sets: Sequence[str] = ("general",),
    machine: Machine = UNKNOWN,
    recorded: AsRecorded | None = None,
    version: int = max(FEATURE_VERSIONS),
) -> Features:
    """A value per window for each feature of each channel of (windows, channels, samples)."""
    if version not in FEATURE_VERSIONS:
        raise InputError(f"The model takes features of version {version}. Upgrade faultsearch.")
    features: Features = {}
    for describe, *_, clarity in map(FEATURE_VERSIONS[version].__getitem__, sets):
        found = describe(windows, rate, machine)
        if recorded and clarity:
            own = describe(*recorded, machine)
            is_better = (recorded.rate < rate) | (clarity(own) > CLEARLY_BETTER * clarity(found))
            found = {name: np.where(is_better, own[name], found[name]) for name in found}
        features |= found
    channels = windows.shape[1]
    return {
        name if channels == 1 else f"{name}_{channel + 1}": values[:, channel]
        for channel in range(channels)
        for name, values in features.items()
    }


def needs_of(sets: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(need for name in sets for need in FEATURE_SETS[name].needs))


def default_sets(lacking: Iterable[str] = ()) -> list[str]:
    """The default feature sets that need nothing in `lacking`. `bearing` replaces `impacts`."""
    unknown = set(lacking)
    names = [n for n, s in FEATURE_SETS.items() if s.is_default and unknown.isdisjoint(s.needs)]
    return [name for name in names if name != "impacts" or "bearing" not in names]


def sets_of_columns(columns: Iterable[str]) -> dict[str, str]:
    """The set of each of the feature columns of recordings, with any number of channels."""
    sets = _sets_by_feature()
    return {name: sets.get(name) or sets[name.rpartition("_")[0]] for name in columns}


@cache
def _sets_by_feature() -> dict[str, str]:
    silence, machine = np.zeros((1, 1, 64)), Machine(60, (5, 3, 2, 0.4))
    return {
        feature: name
        for name, each in FEATURE_SETS.items()
        for feature in each.describe(silence, 64, machine)
    }
