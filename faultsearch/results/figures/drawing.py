"""Draws charts with matplotlib, for files and notebooks."""

import io
import math
import textwrap
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from faultsearch.errors import InputError, suggest
from faultsearch.formats import printable
from faultsearch.results.figures.charts import PALETTE, Bars, Chart, Lines, Matrix, Panel, short
from faultsearch.results.snapshot import Snapshot

STYLE: dict[Any, Any] = {"text.usetex": False, "text.parse_math": True}
STYLE |= {"font.size": 9, "axes.titlesize": 10}
STYLE |= {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
# Journals refuse Type 3 fonts, and an SVG's text should stay editable.
SAVING: dict[Any, Any] = {"pdf.fonttype": 42, "svg.fonttype": "none"}
SHADES = LinearSegmentedColormap.from_list("shades", ["white", PALETTE[0]])
LETTERS_PER_INCH = 15


class ShownFigure(Figure):
    """A notebook shows it although pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        return as_bytes(self, "png", 100)


def plot(snapshot: Snapshot, name: str) -> Figure:
    if name not in (figures := snapshot.contents.figures):
        raise InputError(f"There is no figure '{name}'. {suggest(name, figures)}")
    chart = figures[name](snapshot)
    if not chart.panels:
        raise InputError(
            f"{snapshot.name} has nothing to draw in '{name}'. It shows: {chart.caption}"
        )
    return draw(chart)


def as_bytes(figure: Figure, format_name: str, dpi: int = 200) -> bytes:
    buffer = io.BytesIO()
    with rc_context(SAVING):
        figure.savefig(buffer, format=format_name, dpi=dpi)
    return buffer.getvalue()


def draw(chart: Chart) -> Figure:
    count = len(chart.panels)
    across = 2 if count == 4 else min(count, 3 if count < 10 else 4)
    down = math.ceil(count / across)
    width, height = np.max([_inches(panel) for panel in chart.panels], axis=0)
    longest = max((len(short(name)) for name in chart.legend), default=0)
    width = across * width + (0.6 + longest / 14 if chart.legend else 0)
    caption = textwrap.wrap(_text(f"{chart.title}. {chart.caption}"), int(width * LETTERS_PER_INCH))
    with rc_context(STYLE):
        figure = ShownFigure((width, down * height + 0.15 * len(caption)), layout="constrained")
        for place, panel in enumerate(chart.panels, 1):
            axes = figure.add_subplot(down, across, place)
            axes.set_title(_text(panel.title))
            match panel:
                case Lines():
                    _lines(axes, panel, chart)
                case Bars():
                    _bars(axes, panel, chart)
                case Matrix():
                    _matrix(axes, panel)
        if chart.legend:
            marks = [Patch(color=colour) for colour in chart.legend.values()]
            figure.legend(marks, list(map(_name, chart.legend)), loc="outside right upper")
        figure.supxlabel("\n".join(caption), fontsize=8, color="#555")
    return figure


def _inches(panel: Panel) -> tuple[float, float]:
    match panel:
        case Lines():
            return 4.0, 3.6 if panel.dots else 3.0
        case Bars():
            longest = max(len(short(bar.name)) for bar in panel.bars)
            return 3 + longest / 14, 0.9 + 0.26 * len(panel.bars)
        case Matrix():
            side = 1.6 + 0.36 * len(panel.names) + max(len(short(n)) for n in panel.names) / 14
            return side, side


def _lines(axes: Axes, panel: Lines, chart: Chart) -> None:
    for name, x, y, band in panel.series:
        colour = chart.colour(name)
        if panel.dots or len(x) == 1:
            axes.scatter(x, y, s=9, color=colour, linewidths=0)
        else:
            axes.plot(x, y, color=colour, linewidth=1.4)
        if band:
            axes.fill_between(x, *band, color=colour, alpha=0.15, linewidth=0)
    axes.set(
        xlabel=panel.x_label,
        ylabel=_text(panel.y_label),
        yscale="log" if panel.is_log else "linear",
    )
    axes.grid(color="#e6e9ed")
    if panel.dots:
        axes.set(xticks=[], yticks=[])
    if panel.counts_along_x:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _bars(axes: Axes, panel: Bars, chart: Chart) -> None:
    names, groups, values, spreads = zip(*panel.bars, strict=True)
    places, errors = range(len(names)), np.nan_to_num(spreads)
    colours = list(map(chart.colour, groups))
    bars = axes.barh(places, values, 0.7, xerr=errors if errors.any() else None, color=colours)
    axes.bar_label(bars, [format(value, panel.style) for value in values], padding=3, fontsize=8)
    axes.set_yticks(places, list(map(_name, names)))
    axes.set(xlim=(0, 1.2 * panel.end), ylim=(len(names) - 0.4, -0.6))
    if panel.style.endswith("%"):
        axes.set_xticks(np.linspace(0, 1, 5))
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))


def _matrix(axes: Axes, panel: Matrix) -> None:
    names, shares = list(map(_name, panel.names)), panel.shares
    axes.imshow(shares, cmap=SHADES, vmin=0, vmax=1)
    for row, column in np.argwhere(panel.counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        count = str(panel.counts[row, column])
        size = 8 if len(count) < 5 else 6
        axes.text(column, row, count, ha="center", va="center", color=colour, fontsize=size)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Predicted", ylabel="True")
    axes.spines[:].set_visible(True)


def _name(name: str) -> str:
    return _text(short(name))


def _text(text: str) -> str:
    """Between two dollar signs, matplotlib would see a formula."""
    return printable(text).replace("$", r"\$")
