"""What a figure shows, apart from how it is drawn.

matplotlib draws a chart for files and notebooks. The report draws it as HTML, which fits any
screen and takes a small part of the time.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import ClassVar, NamedTuple

import numpy as np

from faultsearch.arrays import Array
from faultsearch.formats import printable

PALETTE = (
    *("#1f6fb2", "#e8833a", "#2a9d78", "#c9444d", "#8262b8"),
    *("#8c5a44", "#d977b5", "#a8a326", "#39b5cc", "#2f3a4a"),
)
LONGEST_NAME = 36


class Series(NamedTuple):
    """`band` is a lower and an upper `y`."""

    name: str
    x: Array
    y: Array
    band: tuple[Array, Array] | None = None


@dataclass(frozen=True)
class Lines:
    """With `dots`, points that are not joined, on axes without a meaning."""

    kind: ClassVar = "lines"
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    may_be_log: bool = False
    dots: bool = False

    @property
    def heights(self) -> Array:
        return np.concatenate([y for each in self.series for y in each.band or [each.y]])

    @property
    def is_log(self) -> bool:
        return self.may_be_log and bool(0 < 10 * self.heights.min() < self.heights.max())

    @property
    def counts_along_x(self) -> bool:
        return all(each.x.dtype.kind == "i" for each in self.series)


class Bar(NamedTuple):
    """`group` is its entry in the legend."""

    name: str
    group: str
    value: float
    spread: float = np.nan


@dataclass(frozen=True)
class Bars:
    kind: ClassVar = "bars"
    title: str
    bars: Sequence[Bar]
    style: str = ".1%"

    @property
    def end(self) -> float:
        """Bars start at zero, and shares run to 100%."""
        ends = [bar.value + np.nan_to_num(bar.spread) for bar in self.bars]
        return float(max(*ends, self.style.endswith("%")) or 1)


@dataclass(frozen=True)
class Matrix:
    """Labels down, and predictions across."""

    kind: ClassVar = "matrix"
    title: str
    names: Sequence[str]
    counts: Array

    @property
    def shares(self) -> Array:
        return self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)


Panel = Lines | Bars | Matrix


@dataclass(frozen=True)
class Chart:
    """It has no panels if the run has nothing to show in it."""

    title: str
    caption: str
    panels: Sequence[Panel]
    legend: dict[str, str] = field(default_factory=dict)

    def colour(self, name: str) -> str:
        return self.legend.get(name, PALETTE[0])


def colours(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(names), cycle(PALETTE)))


def short(name: str) -> str:
    """Long names tend to differ at their ends, so the middle goes."""
    name, half = printable(name), LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
