"""Speed and geometry: asking for them, and finding them again in a dataset."""

from collections.abc import Callable, Iterable, Sequence

import pandas as pd

from faultsearch.data.catalog import ORDERS, Entry
from faultsearch.data.dataset import KEPT, Finding, Windowing
from faultsearch.errors import InputError, listing
from faultsearch.features import needs_of
from faultsearch.features.machine import Machine
from faultsearch.specs.recipe import Reading

WHAT = {"rpm": "the shaft's speed", "bearing": "the bearing's geometry"}
OPTIONS = {"rpm": "--rpm", "bearing": "--bearing BPFI,BPFO,BSF,FTF"}
FEWEST_USABLE_TURNS, MOST_HERTZ = 8, 200
COLUMNS = {"rpm": ("rpm",), "bearing": ORDERS}


def _how_to_give(needs: Sequence[str]) -> str:
    columns = [f"'{column}'" for need in needs for column in COLUMNS[need]]
    options = " and ".join(OPTIONS[need] for need in needs)
    return f"Give {options}, or a catalog's {listing(columns)}"


def require(machine: Machine, sets: Iterable[str], file: str) -> None:
    if lacking := machine.lacks(needs_of(sets)):
        raise InputError(
            f"Nothing states {' or '.join(WHAT[need] for need in lacking)} for {file}, and the "
            f"lines of its spectrum cannot be found without. {_how_to_give(lacking)}."
        )


def first_lacking(
    entries: Sequence[Entry], given: Reading, speed_in_file: Callable[[Entry], float | None]
) -> dict[str, str]:
    """The first recording without a speed, and the first without a geometry, if there are any.

    Files are read only until one is found.
    """
    lacking = {
        "rpm": (e.file for e in entries if not (e.rpm or given.rpm or speed_in_file(e))),
        "bearing": (e.file for e in entries if not (e.bearing or given.bearing)),
    }
    return {need: file for need, files in lacking.items() if (file := next(files, None))}


def what_is_missed(lacking: dict[str, str]) -> list[Finding]:
    if not lacking:
        return []
    gaps = " or ".join(f"{WHAT[need]} (as for {file})" for need, file in lacking.items())
    gain = "the shaft's harmonics and " * ("rpm" in lacking) + "the bearing's defect frequencies"
    action = (
        f"{_how_to_give(list(lacking))}, to add features at {gain}. These carry over to unseen "
        "bearings and machines far better than the others, and 'explain' can then draw them."
    )
    return [Finding(check="no physics", found=f"Not every recording has {gaps}.", action=action)]


def too_few_turns(rpm: float, windows: Windowing) -> str:
    """A message if a window holds too few turns of the shaft, or else an empty string."""
    if (turns := rpm / 60 * windows.samples / windows.rate) >= FEWEST_USABLE_TURNS:
        return ""
    found = f"At {rpm:g} rpm a window holds only {turns:.2g} turns of the shaft."
    if rpm < MOST_HERTZ:
        found += f" Is that speed in hertz? {rpm:g} Hz is {60 * rpm:g} rpm."
    return found


def kept_columns(machine: Machine) -> dict[str, float | None]:
    return {"rpm": machine.rpm, **dict(zip(ORDERS, machine.bearing or (), strict=False))}


def machines_in(index: pd.DataFrame) -> list[Machine]:
    """The speed and geometry of each row of a dataset's index."""
    numbers = index.reindex(columns=[KEPT + name for name in ("rpm", *ORDERS)]).astype(float)
    return [
        Machine(rpm or None, tuple(orders) if all(orders) else None)
        for rpm, *orders in numbers.fillna(0).to_numpy().tolist()
    ]
