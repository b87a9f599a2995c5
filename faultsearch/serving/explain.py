"""Draws a recording's envelope spectrum with its defect lines, to check a model's answer by."""

from itertools import islice
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from faultsearch.data.options import Data, DataOptions
from faultsearch.errors import InputError
from faultsearch.features.defects import HARMONICS, SLIP, Defect, defects_of, envelopes_and_speed
from faultsearch.features.machine import in_parts
from faultsearch.features.orders import OrderSpectrum, speeds_within
from faultsearch.features.statistics import Values
from faultsearch.formats import printable
from faultsearch.serving.bundle import Bundle
from faultsearch.serving.rejection import UNKNOWN, recording_reason
from faultsearch.serving.samples import Samples, model_input, read_samples

MOST_WINDOWS, CLASSES_NAMED, LONGEST_NAME = 32, 4, 70
LOOKS = {
    "inner": ("Inner race", "BPFI", "the shaft's speed", "tab:red"),
    "outer": ("Outer race", "BPFO", "the shaft's speed", "tab:green"),
    "ball": ("Ball", "2 BSF", "FTF", "tab:purple"),
}


class Evidence(NamedTuple):
    """`spectrum` is (channels, bands, bins): the mean of windows, each at its own true speed."""

    spectrum: OrderSpectrum
    bands: list[tuple[float, float]]
    rpm: float


def explain(bundle: Bundle, recording: Data, options: DataOptions) -> Figure:
    facts = bundle.manifest
    if not facts.windows:
        raise InputError("The model was trained on a table, so there is no spectrum to draw.")
    samples, *others = islice(read_samples(facts, recording, options, also=["bearing"]), 2)
    if others:
        raise InputError("That is several recordings. Give one, or a catalog of one.")
    probabilities = bundle.probabilities(model_input(facts, samples))
    chances = probabilities.mean(axis=0)
    likeliest = np.argsort(-chances, kind="stable")[:CLASSES_NAMED]
    answer = ", ".join(f"{printable(facts.classes[n])} {chances[n]:.0%}" for n in likeliest)
    if reason := recording_reason(facts, samples, probabilities):
        answer = f"{UNKNOWN}. {reason}"
    evidence = _evidence(samples, facts.windows.rate)
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure((12, 9), layout="constrained")
        figure.suptitle(f"{printable(samples.file or '')[-LONGEST_NAME:]}\nThe model: {answer}")
        panels = figure.subplots(len(LOOKS), sharex=True, sharey=True)
        defects = defects_of(samples.machine.bearing)
        for axes, (name, defect) in zip(panels, defects.items(), strict=True):
            _draw(axes, evidence, name, defect)
        highest = max(defect.order for defect in defects.values()) * HARMONICS[-1] + 1.2
        panels[-1].set(
            xlim=(0, highest),
            ylim=(0, 1.25 * panels[-1].get_ylim()[1]),
            xlabel=f"Orders of the shaft's speed: {evidence.rpm:.0f} rpm "
            f"({evidence.rpm / 60:.4g} Hz) by the signal, {samples.machine.rpm:.0f} rpm as stated",
        )
        figure.supylabel("Envelope spectrum, dB over its noise floor", fontsize="medium")
        figure.draw_without_rendering()  # labels are made now, while they are not formulas
    return figure


def _evidence(samples: Samples, rate: float) -> Evidence:
    windows, rate = samples.recorded or (np.asarray(samples.values), rate)
    windows = windows[:: -(-len(windows) // MOST_WINDOWS)].swapaxes(0, 1)
    envelopes, speeds = envelopes_and_speed(in_parts(windows, rate, samples.machine))
    spectrum = envelopes.spectrum
    aligned = spectrum.at(spectrum.orders, speeds)
    mean = aligned.reshape(len(windows), -1, *aligned.shape[1:]).mean(axis=1)
    rpm = float(np.median(speeds)) * (samples.machine.rpm or 0)
    return Evidence(spectrum._replace(values=mean), envelopes.hertz, rpm)


def _clearest(evidence: Evidence, defect: Defect) -> tuple[Values, str]:
    """The spectrum of the channel and the band that show the defect best, and which they are."""
    values, turns = evidence.spectrum
    each_alone = OrderSpectrum(values.reshape(-1, 1, values.shape[-1]), turns)
    combs = each_alone.comb(defect.order * HARMONICS, speeds_within(SLIP, turns)).max(axis=1)
    channel, band = divmod(int(combs.argmax()), len(evidence.bands))
    where = "{:.0f} to {:.0f} Hz".format(*evidence.bands[band])
    return values[channel, band], where + f" of channel {channel + 1}" * (len(values) > 1)


def _draw(axes: Axes, evidence: Evidence, name: str, defect: Defect) -> None:
    title, line, spacing, colour = LOOKS[name]
    levels, where = _clearest(evidence, defect)
    decibels = levels * 10 / np.log(10)
    axes.plot(evidence.spectrum.orders, decibels, color="black", linewidth=0.7, zorder=3)
    upright = axes.get_xaxis_transform()
    centres = defect.order * HARMONICS
    for order in centres:
        axes.axvspan(order * (1 - SLIP), order * (1 + SLIP), color=colour, alpha=0.15, linewidth=0)
    label = f"{line} and its harmonics, with slip"
    axes.vlines(centres, 0, 1, colour, transform=upright, linewidth=1, label=label)
    sidebands, label = defect.sidebands(len(HARMONICS)), f"Sidebands at {spacing}"
    axes.vlines(sidebands, 0, 0.8, colour, "dotted", transform=upright, linewidth=1, label=label)
    axes.set_title(
        f"{title}: {line} is {defect.order:.3f} orders, {defect.order * evidence.rpm / 60:.1f} Hz. "
        f"Demodulated from {where}",
        loc="left",
        fontsize="medium",
    )
    axes.legend(loc="upper right", ncols=2, fontsize="small", framealpha=1)
