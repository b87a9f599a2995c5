"""What is stated of a machine, and windows measured in turns of its shaft."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from faultsearch.features.statistics import Features, Values, at_unit_peak

# BPFI, BPFO, BSF and FTF, in orders of the shaft's speed.
Orders = tuple[float, float, float, float]
# Over many more turns than this, a wandering speed smears the lines.
TURNS_OF_A_PART = 64
FEWEST_SAMPLES_OF_A_PART = 64


class Machine(NamedTuple):
    rpm: float | None = None
    bearing: Orders | None = None

    def lacks(self, needs: Iterable[str]) -> list[str]:
        return [name for name in needs if not getattr(self, name)]


UNKNOWN = Machine()


class Parts(NamedTuple):
    """Segments of windows. `x` is (parts, samples), each scaled to a peak of one.

    `turns` is how many turns of the shaft a part holds, at the stated speed.
    """

    x: Values
    rate: float
    turns: float
    bearing: Orders | None


def in_parts(windows: Values, rate: float, machine: Machine, in_halves: bool = False) -> Parts:
    """Cuts windows into parts: each channel, or its halves, and more if it has very many turns."""
    assert machine.rpm
    samples, turns_a_sample = windows.shape[-1], min(machine.rpm / 60 / rate, 1)
    count = min(samples * turns_a_sample // TURNS_OF_A_PART, samples // FEWEST_SAMPLES_OF_A_PART)
    count = max(1, int(count)) * (1 + in_halves)
    size = samples // count
    x, _ = at_unit_peak(windows[..., : count * size].reshape(-1, size))
    return Parts(x, rate, size * turns_a_sample, machine.bearing)


def by_turns(
    describe: Callable[[Parts], Features],
    windows: Values,
    rate: float,
    machine: Machine,
    in_halves: bool = False,
) -> Features:
    """The mean of each feature over a window's parts."""
    return {
        name + "_halves" * in_halves: values.reshape(*windows.shape[:-1], -1).mean(axis=-1)
        for name, values in describe(in_parts(windows, rate, machine, in_halves)).items()
    }
