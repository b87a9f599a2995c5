"""A simulated bearing rig.

A defect strikes at its own multiple of the shaft's speed, with slip, and each strike rings a
resonance of the housing. Resonance, severity and sensor gain belong to the bearing and say nothing
of its class, so only the rhythm of the strikes carries over to a bearing that was not trained on.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from faultsearch.data.catalog import Entry
from faultsearch.data.recordings import Recording, Signal
from faultsearch.specs.recipe import Rig

BALLS, BALL_TO_PITCH = 9, 0.2
CAGE_ORDER = (1 - BALL_TO_PITCH) / 2
# Strikes per turn of the shaft, and how often per turn the defect passes through the load zone.
DEFECTS = {
    "ball": ((1 - BALL_TO_PITCH**2) / BALL_TO_PITCH, CAGE_ORDER),
    "inner": (BALLS * (1 + BALL_TO_PITCH) / 2, 1.0),
    "outer": (BALLS * CAGE_ORDER, 0.0),
}
ORDERS = (DEFECTS["inner"][0], DEFECTS["outer"][0], DEFECTS["ball"][0] / 2, CAGE_ORDER)
CLASSES = ("healthy", *DEFECTS)
SLIP = 0.015
STRAY_KNOCKS_PER_SECOND = 12
RING_SECONDS = 0.01


@dataclass(frozen=True)
class Bearing:
    fault: str
    resonance_hz: float
    decay_per_second: float
    severity: float
    gain: float


def simulate(rig: Rig) -> Iterator[Recording]:
    for kind, fault in enumerate(CLASSES):
        for number in range(1, rig.bearings_per_class + 1):
            rng = np.random.default_rng([rig.seed, kind, number])
            bearing = Bearing(
                fault,
                resonance_hz=rng.uniform(2000, 4500),
                decay_per_second=rng.uniform(600, 1100),
                severity=rng.uniform(3.0, 6.0),
                gain=rng.lognormal(0, 0.3),
            )
            unit = f"{fault}-{number}"
            for load in range(rig.recordings_per_bearing):
                rpm = round(rng.uniform(1720, 1800))
                entry = Entry(f"{unit}-load{load}", fault, unit, kept={"load": str(load)})
                signal = record(bearing, rpm / 60, rig, rng)[None].astype(np.float32)
                yield Recording(entry, signal, rig.rate, rpm, ORDERS)


def record(bearing: Bearing, shaft_hz: float, rig: Rig, rng: np.random.Generator) -> Signal:
    time = np.arange(round(rig.seconds * rig.rate)) / rig.rate
    knocks = rng.random(len(time)) < STRAY_KNOCKS_PER_SECOND / rig.rate
    force = knocks * rng.normal(0, 3, len(time))
    if bearing.fault in DEFECTS:
        order, load_order = DEFECTS[bearing.fault]
        count = int(1.1 * rig.seconds * order * shaft_hz) + 1
        strikes = np.cumsum(rng.normal(1, SLIP, count)) / (order * shaft_hz)
        strikes = strikes[strikes < len(time) / rig.rate]
        load = 1 + 0.6 * np.cos(2 * np.pi * load_order * shaft_hz * strikes) * (load_order > 0)
        sizes = bearing.severity * load * rng.lognormal(0, 0.2, len(strikes))
        force[(strikes * rig.rate).astype(int)] += sizes

    ring_time = time[: round(RING_SECONDS * rig.rate)]
    ring = np.exp(-bearing.decay_per_second * ring_time)
    ring *= np.sin(2 * np.pi * bearing.resonance_hz * ring_time)
    vibration = np.convolve(force, ring)[: len(time)] + rng.normal(0, rig.noise, len(time))
    for harmonic in (1, 2, 3):
        phase = 2 * np.pi * (harmonic * shaft_hz * time + rng.random())
        vibration += rng.uniform(0.1, 0.6) / harmonic * np.sin(phase)
    return bearing.gain * vibration
