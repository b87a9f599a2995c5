"""The commands that read a run."""

import sys
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import faultsearch as fs
from faultsearch.cli.options import Format, OtherModel, RunPlace, Tested

if TYPE_CHECKING:
    import pandas as pd

    from faultsearch.results.run import Run, Runs


def status(run: RunPlace) -> None:
    """Show how far a run has come, also while it is going on."""
    opened = fs.open_run(run)
    history, progress = opened.history, opened.table("progress")
    if end := history.end:
        state = f"{end.state} at {_clock(end.time)}" + (f": {end.error}" if end.error else "")
    elif history.starts:
        last = history.starts[-1]
        state = f"unfinished; running or killed since {_clock(last.time)} on {last.driver}"
    else:
        state = "not started"
    print(f"{opened.name}: {state}")
    print(f"{progress['trials'].sum()} trials done, of at most {progress['budget'].sum()}\n")
    print_table(progress)


def table(
    locations: Annotated[list[str], Argument(metavar="RUN...", help="Runs, or folders of runs.")],
    name: Annotated[
        str,
        Option(
            help="comparison, summary, audit, trials, winners, curves, metrics, confusion, "
            "predictions, costs or progress."
        ),
    ] = "comparison",
    format_name: Format = "text",
) -> None:
    """Print a table of one run or of several."""
    runs = fs.open_runs(*locations)
    print_table((next(iter(runs)) if len(runs) == 1 else runs).table(name), format_name)


def export(
    run: RunPlace,
    out: Annotated[str, Option(metavar="DIR", help="A folder for the files.")],
    model: OtherModel = None,
    tested: Tested = False,
    format_name: Format = "text",
) -> None:
    """Write the model as ONNX, with an example that needs neither Ray nor torch."""
    print_table(fs.open_run(run).export(out, model=model, tested=tested), format_name)
    print(f"To use it: python {out}/example.py DATA", file=sys.stderr)


def print_comparison(finished: "Run | Runs") -> None:
    if isinstance(finished, Iterable):
        for run in finished:
            print(f"\n{run.name}")
            print_table(run.table("summary"))
        return
    print_table(finished.table("comparison"))
    if finished.manifest.job["repeats"] > 1:
        print("\nOver the seeds:")
        print_table(finished.table("summary").drop(columns=["level", "simulated"]))


def print_table(rows: "pd.DataFrame", format_name: str = "text") -> None:
    from faultsearch.formats import render

    print(render(rows, format_name), end="")


def _clock(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
