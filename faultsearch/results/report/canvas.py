"""Where the ticks and the points of a panel of lines go in the page's SVG."""

import math
from dataclasses import dataclass

import numpy as np

from faultsearch.arrays import Array
from faultsearch.results.figures.charts import Lines, Series

WIDTH, HEIGHT = 340, 224
LEFT, RIGHT, TOP, BOTTOM = 54, 326, 8, 186
MOST_TICKS = 6


@dataclass(frozen=True)
class Axis:
    """Maps the values from `low` to `high` to the pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    is_log: bool
    is_whole: bool

    @classmethod
    def over(
        cls, values: Array, start: float, end: float, is_log: bool = False, is_whole: bool = False
    ) -> "Axis":
        values = np.log10(values) if is_log else values
        low, high = float(values.min()), float(values.max())
        margin = 0.03 * (high - low) if high - low > 1e-5 * abs(high) else 0.1 * abs(high) or 0.5
        return cls(low - margin, high + margin, start, end, is_log, is_whole)

    def place(self, values: Array) -> Array:
        share = ((np.log10(values) if self.is_log else values) - self.low) / (self.high - self.low)
        return np.round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        least = (self.high - self.low) / MOST_TICKS
        if self.is_log:
            powers = 10.0 ** np.arange(math.floor(self.low), self.high, math.ceil(least))
            values = np.outer(powers, [1, 2, 5] if least < 0.4 else [1]).ravel()
            values = values[(np.log10(values) >= self.low) & (np.log10(values) <= self.high)]
        else:
            power = 10.0 ** math.floor(math.log10(least))
            step = next(power * each for each in (1, 2, 5, 10) if power * each >= least)
            step = max(step, self.is_whole)
            values = step * np.arange(math.ceil(self.low / step), self.high // step + 1)
        return [(at, f"{value:g}") for at, value in zip(self.place(values), values, strict=True)]


class Canvas:
    width, height, left, right, top, bottom = WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM

    def __init__(self, panel: Lines) -> None:
        x = np.concatenate([each.x for each in panel.series])
        left, bottom = (TOP, HEIGHT - TOP) if panel.dots else (LEFT, BOTTOM)
        self.x = Axis.over(x, left, RIGHT, is_whole=panel.counts_along_x)
        self.y = Axis.over(panel.heights, bottom, TOP, is_log=panel.is_log)

    def line(self, series: Series) -> str:
        return "M" + " ".join(self._points(series.x, series.y))

    def dots(self, series: Series) -> str:
        """Lines of no length, whose round caps are the dots."""
        return "".join(f"M{point}h0" for point in self._points(series.x, series.y))

    def band(self, series: Series) -> str:
        low, high = (self._points(series.x, y) for y in series.band or ())
        return "M" + " ".join(low + high[::-1])

    def _points(self, x: Array, y: Array) -> list[str]:
        pairs = zip(self.x.place(x).tolist(), self.y.place(y).tolist(), strict=True)
        return [f"{across:g},{down:g}" for across, down in pairs]
