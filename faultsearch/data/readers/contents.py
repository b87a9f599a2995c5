"""What a recording's file holds, and which of it is meant."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from faultsearch.errors import InputError, listing

RATE_NAME = re.compile(r"(fs|sr|f_?samp|samp(le|ling)?[_ ]?(rate|freq(uency)?))([_ ]?hz)?")
TIME_AXIS = re.compile(r"(t|time|timestamp|seconds|zeit)[ _]*[(\[]?(s|sec|seconds|ms|us|µs)?[)\]]?")
SECONDS_PER = {"ms": 1e-3, "us": 1e-6, "µs": 1e-6}
# A time without a unit that gives a rate under this is more likely not in seconds.
LOWEST_LIKELY_RATE = 100
FEWEST_SAMPLES, MOST_COLUMNS = 5, 256


class Channel(NamedTuple):
    samples: NDArray[Any]
    rate: float | None = None


@dataclass(frozen=True)
class Contents:
    channels: dict[str, Channel]
    rpm: float | None = None

    @classmethod
    def of_variables(cls, variables: Mapping[str, NDArray[Any]]) -> "Contents":
        """Sorts a file's named arrays into signals, a rate and a speed.

        Vectors and a matrix's columns are signals. A time axis or a number may give the rate.
        """
        numbers, vectors = {}, {}
        for name, given in variables.items():
            value = np.squeeze(given)
            if value.dtype.kind not in "fiu":
                continue
            if value.size == 1:
                numbers[name] = float(value)
            elif value.ndim == 1 and len(value) >= FEWEST_SAMPLES:
                vectors[name or "1"] = value
            elif (
                value.ndim == 2
                and min(value.shape) <= MOST_COLUMNS
                and max(value.shape) >= FEWEST_SAMPLES
            ):
                columns = value.T if len(value) >= value.shape[1] else value
                vectors |= {f"{name}.{n}".lstrip("."): c for n, c in enumerate(columns, 1)}

        if not vectors and len(numbers) > MOST_COLUMNS:  # a recording saved as one row
            vectors, numbers = {"1": np.array(list(numbers.values()))}, {}
        axes = {name for name, value in vectors.items() if _is_time_axis(name, value)}
        axes = axes if len(axes) < len(vectors) else set()
        rates = {value for name, value in numbers.items() if RATE_NAME.fullmatch(_last(name))}
        rates = rates or {_rate_of(name, vectors[name]) for name in axes} - {0.0}
        # A bare `rate` is as often the shaft's.
        bare = {v for name, v in numbers.items() if _last(name) == "rate" and v >= 1000}
        rate = _only(rates or bare)
        return cls(
            {name: Channel(value, rate) for name, value in vectors.items() if name not in axes},
            _only({value for name, value in numbers.items() if _last(name).endswith("rpm")}),
        )

    def matching(self, wanted: str) -> list[str]:
        """The channels that match by name, pattern (`*_DE_time`), word (`DE`) or number."""
        folded = wanted.casefold()
        word = rf"(^|[\W_]){re.escape(folded)}($|[\W_])"
        names = list(self.channels)
        return (
            [name for name in names if name == wanted]
            or [name for name in names if name.casefold() == folded]
            or [name for name in names if fnmatchcase(name.casefold(), folded)]
            or [name for name in names if re.search(word, name.casefold()) and not wanted.isdigit()]
            or [
                name
                for number, name in enumerate(names, 1)
                if str(number) == wanted and not name.isdigit()
            ]
        )

    def choose(self, wanted: Sequence[str], origin: object) -> list[Channel]:
        if not self.channels:
            raise InputError(f"{origin} holds no time signal.")
        held = f"{origin} holds the signals {listing(self.channels)}"
        advice = "with --channel, or in a catalog's 'channels' column."
        matches = [self.matching(name) for name in wanted] or [list(self.channels)]
        for place, names in enumerate(matches):
            if not names:
                raise InputError(f"{held}, not {wanted[place]}. Name one of them {advice}")
            if len(names) > 1:
                several = f", and several match '{wanted[place]}'" if wanted else ""
                raise InputError(f"{held}{several}. Say which to use {advice}")
        return [self.channels[name] for (name,) in matches]


def _last(name: str) -> str:
    return name.rpartition(".")[2].casefold()


def _only(values: set[float]) -> float | None:
    return value if len(values) == 1 and 0 < (value := next(iter(values))) < np.inf else None


def _is_time_axis(name: str, values: NDArray[Any]) -> bool:
    """Whether a vector is a time axis: it only rises, which no vibration does."""
    if TIME_AXIS.fullmatch(_last(name)):
        return bool(values[-1] > values[0] and (values[1:] >= values[:-1]).all())
    return bool((values[1:64] > values[:-1][:63]).all() and (values[1:] > values[:-1]).all())


def _rate_of(name: str, times: NDArray[Any]) -> float:
    """The sampling rate from a time axis, or 0 unless it is named as one and evenly spaced."""
    if not (named := TIME_AXIS.fullmatch(_last(name))):
        return 0.0
    step = (float(times[-1]) - float(times[0])) / (len(times) - 1)
    drift = np.abs(times - times[0] - step * np.arange(len(times))).max()
    rate = 1 / (step * SECONDS_PER.get(named[2], 1))
    # Times are rounded as they are written, so they may be off by a few steps.
    if drift > max(2, len(times) / 1000) * step or (not named[2] and rate < LOWEST_LIKELY_RATE):
        return 0.0
    slack = rate * 2 * drift / (step * len(times)) + 1e-6
    return next(
        near for digits in range(-2, 7) if abs((near := round(rate, digits)) - rate) <= slack
    )
