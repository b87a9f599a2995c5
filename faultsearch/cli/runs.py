"""The commands that read a run."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

import faultsearch as fs
from faultsearch.cli.options import Format, OtherModel, RunPlace, Tested
from faultsearch.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from faultsearch.results.run import Run
    from faultsearch.results.runs import Runs
    from faultsearch.tasks.classify.run import ClassifyRun

RunPlaces = Annotated[list[str], Argument(metavar="RUN...", help="Runs, or folders of runs.")]


def status(run: RunPlace) -> None:
    """Show how far a run has come, also while it is going on."""
    from faultsearch.results.logs import local_time
    from faultsearch.specs.job import MOST_TRIALS

    opened = fs.open_run(run)
    history, progress = opened.history, opened.table("progress")
    if end := history.end:
        state = f"{end.state} at {local_time(end.time)}" + (f": {end.error}" if end.error else "")
    elif history.starts:
        last = history.starts[-1]
        state = f"unfinished; running or killed since {local_time(last.time)} on {last.driver}"
    else:
        state = "not started"
    print(f"{opened.name}: {state}")
    is_bounded = progress["budget"].lt(MOST_TRIALS).all()
    bound = f", of at most {progress['budget'].sum()}" if is_bounded else ""
    print(f"{progress['trials'].sum()} trials done{bound}\n")
    print_table(progress if is_bounded else progress.drop(columns="budget"))


def logs(
    run: RunPlace,
    trial: Annotated[int | None, Option(metavar="N", help="This trial's, in each search.")] = None,
    failed: Annotated[bool, Option("--failed", help="Those of all that failed.")] = False,
    final: Annotated[bool, Option("--final", help="Those of the final fits.")] = False,
    model: Annotated[str | None, Option(metavar="NAME", help="Only of this model.")] = None,
    optimizer: Annotated[str | None, Option(metavar="NAME", help="Only of this optimizer.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Only of this seed.")] = None,
) -> None:
    """Print the driver's log, or the output and the tracebacks of trials."""
    which = {"model": model, "optimizer": optimizer, "seed": seed}
    print(fs.open_run(run).logs(trial, failed=failed, final=final, **which), end="")


def table(
    locations: RunPlaces,
    name: Annotated[
        str,
        Option(
            help="comparison, summary, audit, trials, winners, curves, metrics, confusion, "
            "predictions, costs, tradeoff, features, progress; failures, "
            "classes, class_summary, intervals, diversity, "
            "parameter_importance; or a comparison over seeds and runs: scores, ranks, pairs."
        ),
    ] = "comparison",
    format_name: Format = "text",
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="What to compare: a test score, or the search's best_loss."),
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Who is compared: run, model or optimizer. Repeatable."),
    ] = None,
    test: Annotated[str | None, Option(metavar="NAME", help="For pairs: t or wilcoxon.")] = None,
    pool: Annotated[
        bool, Option("--pool", help="Compare across different data or splits.")
    ] = False,
) -> None:
    """Print a table of one run or of several."""
    runs = fs.open_runs(*locations)
    opened = next(iter(runs)) if len(runs) == 1 else runs
    print_table(opened.table(name, metric=metric, by=by, test=test, pool=pool), format_name)


def report(
    locations: RunPlaces,
    out: Annotated[
        str | None,
        Option(metavar="FILE", help="[default: RUN/report.html, or ./report.html for several]"),
    ] = None,
    figures: Annotated[
        str | None, Option(metavar="DIR", help="Also write each figure here, and add t-SNE.")
    ] = None,
    figure_format: Annotated[
        list[str] | None, Option(metavar="NAME", help="png (default), svg or pdf. Repeatable.")
    ] = None,
) -> None:
    """Write one self-contained HTML page about one run or several, and print where it is."""
    runs = fs.open_runs(*locations)
    print(runs.report(out, figures=figures, figure_format=figure_format or "png"))


def export(
    run: RunPlace,
    out: Annotated[str, Option(metavar="DIR", help="A folder for the files.")],
    model: OtherModel = None,
    tested: Tested = False,
    format_name: Format = "text",
) -> None:
    """Write the model as ONNX, with an example that needs neither Ray nor torch."""
    print_table(open_classifier(run).export(out, model=model, tested=tested), format_name)
    print(f"To use it: python {out}/example.py DATA", file=sys.stderr)


def print_comparison(finished: "Run | Runs") -> None:
    from faultsearch.formats import printable

    if isinstance(finished, Iterable):
        for run in finished:
            print(f"\n{run.name}")
            print_table(run.table("summary"))
        return
    snapshot = finished.snapshot()
    print_table(snapshot.table("comparison"))
    if words := snapshot.closing_words():
        print(printable(words))
    if snapshot.seeds > 1:
        print("\nOver the seeds:")
        print_table(snapshot.table("summary").drop(columns=["level", "simulated"], errors="ignore"))


def open_classifier(location: str) -> "ClassifyRun":
    if not hasattr(run := fs.open_run(location), "predict"):
        raise InputError(f"{location} is a run of a function, so it has no model of ours to use.")
    return cast("ClassifyRun", run)


def print_table(rows: "pd.DataFrame", format_name: str = "text") -> None:
    from faultsearch.formats import render

    print(render(rows, format_name), end="")
