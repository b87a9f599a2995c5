"""Writes the report's page and its figures, to a disk or to S3."""

import math
import os
import re
from collections.abc import Sequence
from functools import cache

from faultsearch.errors import InputError, suggest
from faultsearch.formats import FIGURE_FORMATS
from faultsearch.results.figures.charts import Chart
from faultsearch.results.report.page import page
from faultsearch.results.snapshot import Snapshot
from faultsearch.storage import Folder, Location, open_folder

REPORT = "report.html"


def write_report(
    snapshots: Sequence[Snapshot],
    out: Location | None = None,
    figures: Location | None = None,
    figure_format: str | Sequence[str] = "png",
    deadline: float = math.inf,
) -> str:
    """Gives the page's location."""
    formats = [figure_format] if isinstance(figure_format, str) else figure_format
    for name in set(formats) - set(FIGURE_FORMATS):
        raise InputError(f"Figures cannot be '{name}'. {suggest(name, FIGURE_FORMATS)}")
    folder, file = _place(snapshots, out)
    drawn = None if figures is None else open_folder(figures)

    @cache
    def chart_of(snapshot: Snapshot, name: str) -> Chart | None:
        if name in snapshot.contents.slow_figures and not drawn:
            return None
        chart = snapshot.contents.figures[name](snapshot)
        return chart if chart.panels else None

    folder.write(file, page(snapshots, chart_of, deadline).encode(errors="backslashreplace"))
    if drawn:
        from faultsearch.results.figures.drawing import as_bytes, draw  # imports matplotlib

        for snapshot in snapshots:
            own = drawn / re.sub(r"[^\w.+=-]+", "_", snapshot.name) if len(snapshots) > 1 else drawn
            for name in snapshot.contents.figures:
                if chart := chart_of(snapshot, name):
                    figure = draw(chart)
                    for suffix in formats:
                        own.write(f"{name}.{suffix}", as_bytes(figure, suffix))
    return f"{folder}/{file}"


def _place(snapshots: Sequence[Snapshot], out: Location | None) -> tuple[Folder, str]:
    if out is None:
        return snapshots[0].folder if len(snapshots) == 1 else open_folder("."), REPORT
    parent, file = os.path.split(out)
    if not file.lower().endswith((".html", ".htm")):
        raise InputError(f"--out names an .html file, as in {REPORT}, not '{out}'.")
    return open_folder(parent), file
