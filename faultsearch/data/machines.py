"""Speed and geometry: asking for them, and finding them again in a dataset."""

from collections.abc import Iterable, Sequence

import pandas as pd

from faultsearch.data.catalog import ORDERS
from faultsearch.data.dataset import KEPT, Finding
from faultsearch.errors import InputError, listing
from faultsearch.features import needs_of
from faultsearch.features.machine import Machine

WHAT = {"rpm": "the shaft's speed", "bearing": "the bearing's geometry"}
OPTIONS = {"rpm": "--rpm", "bearing": "--bearing BPFI,BPFO,BSF,FTF"}
COLUMNS = {"rpm": ("rpm",), "bearing": ORDERS}


def _how_to_give(needs: Sequence[str]) -> str:
    columns = [f"'{column}'" for need in needs for column in COLUMNS[need]]
    return (
        f"Give {' and '.join(map(OPTIONS.__getitem__, needs))}, or a catalog's {listing(columns)}"
    )


def require(machine: Machine, sets: Iterable[str], file: str) -> None:
    if lacking := machine.lacks(needs_of(sets)):
        raise InputError(
            f"Nothing states {' or '.join(map(WHAT.__getitem__, lacking))} for {file}, and the "
            f"lines of its spectrum cannot be found without. {_how_to_give(lacking)}."
        )


def what_is_missed(machines: Sequence[Machine]) -> list[Finding]:
    counts = {need: sum(bool(each.lacks([need])) for each in machines) for need in WHAT}
    if not (lacking := [need for need in WHAT if counts[need]]):
        return []
    gaps = [f"{WHAT[need]} for {counts[need]}" for need in lacking]
    gain = "a bearing's defect frequencies"
    if "rpm" in lacking:
        gain = f"the shaft's harmonics and {gain}"
    return [
        Finding(
            check="no physics",
            found=f"Nothing states {' or '.join(gaps)} of the {len(machines)} recordings.",
            action=f"{_how_to_give(lacking)}, to add features at {gain}. They carry over to "
            "unseen bearings and machines far better than general ones.",
        )
    ]


def kept_columns(machine: Machine) -> dict[str, float | None]:
    return {"rpm": machine.rpm, **dict(zip(ORDERS, machine.bearing or (), strict=False))}


def machines_in(index: pd.DataFrame) -> list[Machine]:
    """That of each row of a dataset."""
    numbers = index.reindex(columns=[KEPT + name for name in ("rpm", *ORDERS)]).astype(float)
    return [
        Machine(rpm or None, tuple(orders) if all(orders) else None)
        for rpm, *orders in numbers.fillna(0).to_numpy().tolist()
    ]
