"""Fills the templates: the whole page, and the card by which runs show themselves in a notebook."""

import math
import shlex
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from faultsearch.errors import FaultsearchError
from faultsearch.formats import Typeset, printable, typeset
from faultsearch.results.contents import Table
from faultsearch.results.figures.charts import Chart, short
from faultsearch.results.report.canvas import Canvas
from faultsearch.results.snapshot import Snapshot

MOST_ROWS, MOST_OVERVIEW_ROWS = 100, 2000
TOO_LATE = "Left out to keep to the run's time. 'faultsearch report' makes the whole page."
ChartOf = Callable[[Snapshot, str], Chart | None]


class Listing(NamedTuple):
    title: str
    caption: str
    table: Typeset

    @classmethod
    def of(cls, rows: pd.DataFrame, title: str, caption: str, most: int = MOST_ROWS) -> "Listing":
        table = typeset(rows.head(most))
        cut = f"The first {most} of {len(rows):,} rows." if len(rows) > most else ""
        return cls(title, " ".join(filter(None, [caption, cut, table.caption])), table)


Block = Chart | Listing | str


def page(snapshots: Sequence[Snapshot], chart_of: ChartOf, deadline: float = math.inf) -> str:
    """After `deadline`, in Unix time, no further table or figure is begun."""
    runs = [
        {
            "snapshot": snapshot,
            "verdict": snapshot.contents.verdict(snapshot),
            "sections": _sections(snapshot, chart_of, deadline),
            **_recipe(snapshot),
        }
        for snapshot in snapshots
    ]
    written = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")
    overview = _overview(snapshots) if len(snapshots) > 1 else None
    return (
        _templates().get_template("page.html").render(runs=runs, overview=overview, written=written)
    )


def card(snapshots: Sequence[Snapshot]) -> str:
    if len(snapshots) > 1:
        verdict, listing = None, _overview(snapshots)
    else:
        verdict = snapshots[0].contents.verdict(snapshots[0])
        listing = Listing.of(snapshots[0].table("comparison"), "", "", most=20)
    return _templates().get_template("card.html").render(verdict=verdict, listing=listing)


def _overview(snapshots: Sequence[Snapshot]) -> Listing:
    parts = []
    for snapshot in snapshots:
        basis, summary = snapshot.overview()
        marks = "".join(f" {each}" for each in snapshot.warnings())
        about = {"run": snapshot.name, "tested": basis + marks}
        if summary.empty:
            summary = summary.astype({"seeds": "Int64"}).reindex([0])
        parts.append(summary.assign(**about)[[*about, *summary.columns]])
    caption = (
        "Mean ± standard deviation over seeds, with each run's chosen model first. Runs are not "
        "pooled: their data and splits may differ."
    )
    return Listing.of(pd.concat(parts), "", caption, MOST_OVERVIEW_ROWS)


def _sections(
    snapshot: Snapshot, chart_of: ChartOf, deadline: float
) -> dict[str, list[list[Block]]]:
    """Each section's blocks. Charts that follow one another share a list, and so a row."""
    sections = {}
    for title, items in snapshot.contents.sections.items():
        found = (
            _block(snapshot, i, chart_of) if time.time() < deadline else TOO_LATE for i in items
        )
        blocks = [block for block in found if block]
        runs = (list(same) for _, same in groupby(blocks, type))
        sections[title] = [list(dict.fromkeys(r)) if isinstance(r[0], str) else r for r in runs]
    return {title: rows for title, rows in sections.items() if rows}


def _block(snapshot: Snapshot, item: Table | str, chart_of: ChartOf) -> Block | None:
    try:
        if isinstance(item, str):
            return chart_of(snapshot, item)
        rows = item.source(snapshot)
    except FaultsearchError as error:  # a file of the run is gone, and the rest is still good
        return f"Left out: {error}"
    return Listing.of(rows, item.title, item.caption) if len(rows) else item.otherwise


def _recipe(snapshot: Snapshot) -> dict[str, Any]:
    """How to repeat the run."""
    folder, starts = snapshot.folder, snapshot.history.starts
    command = ["faultsearch", "run", f"{folder}/job.yaml", "--out", "again"]
    return {
        "command": shlex.join(command) if snapshot.is_repeatable else None,
        "job": (folder.read("job.yaml") or b"").decode(),
        "libraries": starts[-1].libraries if starts else snapshot.manifest.libraries,
    }


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"Canvas": Canvas, "zip": zip, "format": format}
    environment.filters |= {"short": short, "printable": printable}
    return environment
