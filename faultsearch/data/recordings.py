"""Reads one recording, with all that its catalog, its file and the user say about it."""

import logging
from dataclasses import dataclass
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultsearch.data.catalog import Entry
from faultsearch.data.readers import read_contents
from faultsearch.errors import InputError, listing
from faultsearch.features.machine import Machine
from faultsearch.specs.recipe import Bearing, Reading

log = logging.getLogger(__name__)
Signal = NDArray[np.floating[Any]]
LARGEST_SAMPLE = 1e18


@dataclass(frozen=True)
class Recording:
    """A signal of shape (channels, samples), with its rate and what is known of its machine.

    With `has_gaps`, zeros stand for missing samples. `warnings` say how the rate was settled. Other
    recordings will have the same ones, so the caller logs them, with `WarnOnce`.
    """

    entry: Entry
    signal: Signal
    rate: float
    rpm: float | None = None
    bearing: Bearing | None = None
    has_gaps: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def seconds(self) -> float:
        return self.signal.shape[1] / self.rate

    @property
    def machine(self) -> Machine:
        return Machine(self.rpm, self.bearing)


def read_recording(
    path: Path, entry: Entry, given: Reading, usual: Reading | None = None
) -> Recording:
    """Reads the wanted channels of a file, and settles their rate, speed and geometry.

    `usual` is how a model's training files were read. It gives the default channels and rate.
    """
    usual = usual or Reading()
    wanted = entry.channels or given.channels
    contents = read_contents(path, wanted or usual.channels)
    if not wanted and (len(contents.channels) > 1 or len(usual.channels) > 1):
        wanted = usual.channels
    channels = contents.choose(wanted, path)
    only = next(iter(contents.channels))
    if (
        not wanted
        and usual.channels
        and not only.isdigit()
        and not contents.matching(usual.channels[0])
    ):
        log.warning("%s has only '%s', and training had '%s'.", path, only, usual.channels[0])
    if len({(len(each.samples), each.rate) for each in channels}) > 1:
        raise InputError(f"{path}: the channels {listing(wanted)} differ in length or in rate.")

    stated = entry.rate or channels[0].rate
    warnings = []
    if stated and given.source_rate and not isclose(stated, given.source_rate, rel_tol=0.01):
        warnings.append(
            f"Recordings that are stated to be at {stated:g} Hz are read so, whatever --rate."
        )
    if not stated and not given.source_rate and usual.source_rate:
        warnings.append(
            f"Recordings without a rate are read at {usual.source_rate:g} Hz, as in training."
        )
    if not (rate := stated or given.source_rate or usual.source_rate):
        raise InputError(
            f"{path} has {len(channels[0].samples)} samples, and does not state their rate. "
            "Give it in hertz with --rate, or in a catalog's 'rate' column."
        )

    with np.errstate(over="ignore"):
        signal = np.array([each.samples for each in channels], np.float32)
    extremes = [signal.min(initial=0), signal.max(initial=0)]
    if has_gaps := not (np.abs(extremes) < LARGEST_SAMPLE).all():
        signal[~(np.abs(signal) < LARGEST_SAMPLE)] = 0
    rpm = entry.rpm or given.rpm or contents.rpm
    bearing = entry.bearing or given.bearing
    return Recording(entry, signal, rate, rpm, bearing, has_gaps, tuple(warnings))


def require_sound(recording: Recording, path: Path) -> None:
    """Raises `InputError` if the recording has missing samples or a flat channel."""
    if recording.has_gaps:
        raise InputError(
            f"{path} has samples that are missing or not finite. Mend it or leave it out."
        )
    if recording.signal.size and not np.ptp(recording.signal, axis=1).all():
        raise InputError(f"{path} has a flat signal. Choose another channel or leave it out.")
