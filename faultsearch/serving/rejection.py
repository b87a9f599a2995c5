"""The reject option: why a model's answer for a row or a window cannot be vouched for."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faultsearch.data.columns import category_of
from faultsearch.data.machines import too_few_turns
from faultsearch.errors import listing
from faultsearch.features import needs_of
from faultsearch.models.model import Array
from faultsearch.serving.bundle import BundleManifest
from faultsearch.serving.ranges import TrainingRanges
from faultsearch.serving.samples import Samples, sets_taken

log = logging.getLogger(__name__)
UNKNOWN = "unknown"
Marks = NDArray[np.bool_]
# How far beyond training's lowest or highest a window must be, as a factor.
DEAD, QUIET, LOUD, IMPULSIVE = 30, 4, 2, 1.5
LEAST_CLIPPED_SHARE = 0.005
# The same for a table's number, in widths of its range.
BEYOND = 0.5
ERROR_CODES = (0, -1, 999, -999, 9999, -9999, 99999, -99999, 32767, -32768, 65535)
FEWEST_STUCK_ROWS, LEAST_STUCK_SHARE = 10, 0.2
FEWEST_FAULTY_WINDOWS, CLEARLY_FAULTY = 3, 0.2


class Reasons(NamedTuple):
    """A text for each row, empty where all is well: against any answer, and against "healthy"."""

    against_any: Array
    against_healthy: Array


def row_reasons(manifest: BundleManifest, samples: Samples, probabilities: Array) -> Array:
    """For each row of a table, or each window of a recording."""
    count = len(probabilities)
    against_any, against_healthy = (each[:count] for each in _reasons(manifest, samples))
    is_healthy = probabilities.argmax(axis=1) == manifest.healthy_class
    return np.where(is_healthy & (against_any == ""), against_healthy, against_any)


def recording_reason(manifest: BundleManifest, samples: Samples, probabilities: Array) -> str:
    """`probabilities` are its windows'. One doubtful part is enough: a mean would hide it."""
    against_any, against_healthy = _reasons(manifest, samples)
    healthy = manifest.healthy_class
    if (against_any != "").any() or probabilities.mean(axis=0).argmax() != healthy:
        return _first_of_a_recording(against_any, samples)
    assert samples.starts is not None
    by_time = pd.Series(probabilities[:, healthy]).groupby(samples.starts).min()
    faulty = (by_time < CLEARLY_FAULTY).rolling(FEWEST_FAULTY_WINDOWS).sum()
    ends = np.flatnonzero(faulty == FEWEST_FAULTY_WINDOWS)
    if len(ends) and not (against_healthy != "").any():
        start = by_time.index[ends[0] + 1 - FEWEST_FAULTY_WINDOWS]
        return f"The part from {start:.3g} s on looks faulty, though most of it does not."
    return _first_of_a_recording(against_healthy, samples)


def _first_of_a_recording(reasons: Array, samples: Samples) -> str:
    assert samples.starts is not None
    if not len(marked := np.flatnonzero(reasons != "")):
        return ""
    if len(marked) == len(reasons):
        return str(reasons[0])
    is_a_window = marked[0] < len(samples.starts)
    where = f"At {samples.starts[marked[0]]:.3g} s" if is_a_window else "At its end"
    return f"{where}: {reasons[marked[0]]}"


def _reasons(manifest: BundleManifest, samples: Samples) -> Reasons:
    ranges = manifest.ranges or TrainingRanges()
    if (checks := samples.checks) is not None:
        return Reasons(
            _first(len(checks), _broken_signals(manifest, ranges, samples, checks)),
            _first(len(checks), _unlike_healthy_signals(ranges, checks)),
        )
    assert isinstance(samples.values, pd.DataFrame)
    rows = samples.values[manifest.columns.names]
    return Reasons(
        _first(len(rows), _broken_rows(manifest, ranges, rows)),
        _first(len(rows), _unlike_healthy_rows(ranges, rows)),
    )


Found = Iterator[tuple[Marks, str | list[str]]]


def _first(count: int, found: Found) -> Array:
    """Each of `found` marks rows, and has one text for them all or one for each."""
    reasons = np.full(count, "", object)
    for marks, texts in reversed(list(found)):
        reasons[np.asarray(marks)] = texts
    return reasons


def _channels(checks: pd.DataFrame) -> Iterator[tuple[str, str]]:
    numbers = [name.removeprefix("level_") for name in checks.filter(regex="^level_").columns]
    return ((n, f" of channel {n}" if len(numbers) > 1 else "") for n in numbers)


def _broken_signals(
    manifest: BundleManifest, ranges: TrainingRanges, samples: Samples, checks: pd.DataFrame
) -> Found:
    everything = np.ones(len(checks), bool)
    if samples.has_gaps:
        yield everything, "Samples are missing or not finite."
    for number, of_channel in _channels(checks):
        quietest, level, clipped = (
            checks[f"{n}_{number}"] for n in ("quietest", "level", "clipped")
        )
        least, lowest = (
            ranges.overall.get(f"{n}_{number}", (0, 0))[0] for n in ("quietest", "level")
        )
        is_dead = (quietest < least / DEAD) | (level <= lowest / DEAD)
        yield is_dead.to_numpy(), f"The sensor{of_channel} is dead: its signal is all but flat."
        most = 2 * ranges.overall.get(f"clipped_{number}", (0, 0))[1]
        marks = (clipped > max(LEAST_CLIPPED_SHARE, most)).to_numpy()
        text = "The sensor{} is clipped: {:.1%} of its samples are at a limit."
        yield marks, [text.format(of_channel, share) for share in clipped[marks]]
    rpm, slowest = samples.machine.rpm, ranges.slowest_rpm
    if rpm and slowest and rpm < slowest / 2 and "rpm" in needs_of(sets_taken(manifest)):
        assert manifest.windows
        yield everything, too_few_turns(rpm, manifest.windows)


def _unlike_healthy_signals(ranges: TrainingRanges, checks: pd.DataFrame) -> Found:
    text = "The {} is {:.3g} times the {} in healthy training data."
    for number, of_channel in _channels(checks) if ranges.healthy else ():
        level, kurtosis = (checks[f"{name}_{number}"].to_numpy() for name in ("level", "kurtosis"))
        lowest, highest = ranges.healthy[f"level_{number}"]
        flattest, sharpest = ranges.healthy[f"kurtosis_{number}"]
        # The more impulsive a healthy signal is, the more its kurtosis varies. Noise has 3.
        most = max(IMPULSIVE * sharpest, 3 * (sharpest - 3) + 3 * IMPULSIVE)
        for title, values, marks, side, edge in (
            ("level", level, level > LOUD * highest, "highest", highest),
            ("impulsiveness (kurtosis)", kurtosis, kurtosis > most, "highest", sharpest),
            ("level", level, level < lowest / QUIET, "lowest", lowest),
            ("kurtosis", kurtosis, kurtosis < min(flattest, 3) / IMPULSIVE, "lowest", flattest),
        ):
            yield marks, [text.format(title + of_channel, v / edge, side) for v in values[marks]]


def _broken_rows(manifest: BundleManifest, ranges: TrainingRanges, rows: pd.DataFrame) -> Found:
    columns = manifest.columns
    numbers = rows[columns.numbers]
    texts = {name: columns.category(rows, name) for name in columns.categories}
    gaps = numbers.isna().join(pd.DataFrame(texts, rows.index) == "")
    yield gaps.all(axis=1).to_numpy(), "The row is empty."
    gaps = gaps[ranges.complete]
    for name in gaps.columns[gaps.any()]:
        yield gaps[name].to_numpy(), f"'{name}' is missing, and never was in training."
    for name, values in texts.items():
        marks = (~values.isin([*columns.categories[name], ""])).to_numpy()
        if name in ranges.closed:
            yield (
                marks,
                [f"'{name}' is '{v}', which training never had." for v in rows[name][marks]],
            )
        elif marks.any():
            new = listing(map(repr, category_of(rows[name][marks]).unique()), 5)
            log.warning("The model does not know %s in '%s', and goes by the rest.", new, name)
    yield from _dead_columns(ranges, numbers)


def _dead_columns(ranges: TrainingRanges, numbers: pd.DataFrame) -> Found:
    """A dead sensor reads zero or an error code, or sticks. A clipped one piles up at its limit."""
    continuous = set(ranges.continuous)
    is_a_code = numbers.isin(ERROR_CODES)
    for name in numbers.columns[is_a_code.any()].intersection(list(ranges.overall)):
        low, high = ranges.overall[name]
        margin = 0 if name in continuous else BEYOND * (high - low)
        marks = (is_a_code[name] & ~numbers[name].between(low - margin, high + margin)).to_numpy()
        text = "The sensor '{}' is dead: it reads {:g}, outside all training data."
        if high > low:
            yield marks, [text.format(name, value) for value in numbers[name][marks]]
    values = numbers[ranges.continuous].to_numpy()
    # Copies of whole rows, here and there, are no fault of a sensor.
    ordered = np.sort(pd.DataFrame(values).drop_duplicates().to_numpy(), axis=0)
    piled = _in_runs(ordered, max(FEWEST_STUCK_ROWS, int(LEAST_STUCK_SHARE * len(ordered))))
    stuck = _in_runs(values, FEWEST_STUCK_ROWS)
    for place in np.flatnonzero(piled.any(axis=0) | stuck.any(axis=0)):
        column, name = values[:, place], ranges.continuous[place]
        marks = stuck[:, place] | np.isin(column, ordered[piled[:, place], place])
        text = "The sensor '{}' is stuck or clipped: it reads {:g} again and again."
        yield marks, [text.format(name, value) for value in column[marks]]


def _in_runs(values: Array, length: int) -> Marks:
    """The cells that are among so many equal ones in a row, down their column."""
    starts = np.ones(values.shape, bool)
    starts[1:] = values[1:] != values[:-1]
    runs = np.cumsum(starts.T).reshape(values.T.shape).T
    return np.bincount(runs.ravel())[runs] >= length


def _unlike_healthy_rows(ranges: TrainingRanges, rows: pd.DataFrame) -> Found:
    names = list(ranges.healthy)
    values = rows[names].to_numpy(float)
    (lows, highs), (least, most) = (
        np.reshape([each[name] for name in names], (-1, 2)).T
        for each in (ranges.healthy, ranges.overall)
    )
    margins = BEYOND * np.where(highs > lows, highs - lows, most - least)
    beyond = (values < lows - margins) | (values > highs + margins)
    for place in np.flatnonzero(beyond.any(axis=0)):
        usual = f"and healthy training data had {lows[place]:.4g} to {highs[place]:.4g}."
        marks = beyond[:, place]
        yield marks, [f"'{names[place]}' is {v:.4g}, {usual}" for v in values[marks, place]]
