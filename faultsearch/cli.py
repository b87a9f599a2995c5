"""The commands. Each imports what it needs when it runs, so that help and errors come at once."""

import gc
import signal
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import faultsearch as fs
from faultsearch.errors import FaultsearchError, InputError

if TYPE_CHECKING:
    from faultsearch.results.run import Run

app = typer.Typer(
    help="Hyperparameter search for machine fault diagnosis.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

JobFile = Annotated[Path, typer.Argument(metavar="JOB.yaml")]
Source = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Read the sources from here; do not download.")
]
Store = Annotated[
    str | None, typer.Option(metavar="URL", help="A folder or s3:// URL.  [default: ./store]")
]
Out = Annotated[
    str | None,
    typer.Option(metavar="RUN", help="A folder or s3:// URL.  [default: STORE/runs/NAME]"),
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Replace a value, as in training.epochs=10."),
]
Workers = Annotated[int | None, typer.Option(metavar="N", help="The most trials to run at once.")]


@app.command()
def demo(
    out: Out = None, store: Store = None, changes: Changes = None, workers: Workers = None
) -> None:
    """Tune a network on a simulated bearing rig. Needs no data."""
    from faultsearch.api import DEMO_JOB

    run(DEMO_JOB, None, store, out, changes, workers)


@app.command()
def prepare(
    recipe: Annotated[Path, typer.Argument(metavar="RECIPE.yaml")],
    source: Source = None,
    store: Store = None,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Write the shards again.")] = False,
) -> None:
    """Turn a recipe's sources into Parquet shards, and print where they are."""
    dataset = fs.prepare(recipe, source=source, store=store, rebuild=rebuild)
    facts = dataset.manifest
    summary = f"{facts.rows} rows, {len(facts.features)} features, {len(facts.classes)} classes"
    print(f"{facts.name}{' (simulated)' if facts.simulated else ''}: {summary}", file=sys.stderr)
    print(dataset.folder)


@app.command()
def run(
    job: JobFile,
    source: Source = None,
    store: Store = None,
    out: Out = None,
    changes: Changes = None,
    workers: Workers = None,
) -> None:
    """Run a job and print its comparison. The same command resumes; a larger budget extends."""
    values = _parse_changes(changes, workers)
    _print_comparison(fs.run(job, source=source, store=store, out=out, set=values))


@app.command()
def submit(
    job: JobFile,
    address: Annotated[
        str,
        typer.Option(
            metavar="URL", envvar="RAY_API_SERVER_ADDRESS", help="The cluster's dashboard."
        ),
    ],
    source: Source = None,
    store: Store = None,
    out: Out = None,
    changes: Changes = None,
    workers: Workers = None,
) -> None:
    """Run a job on a cluster through the Ray Jobs API, and follow its log."""
    values = _parse_changes(changes, workers)
    _print_comparison(
        fs.submit(job, address=address, source=source, store=store, out=out, set=values)
    )


@app.command()
def k8s(
    job: JobFile,
    source: Source = None,
    store: Store = None,
    out: Out = None,
    changes: Changes = None,
    workers: Workers = None,
    gpu: Annotated[bool, typer.Option("--gpu", help="Use GPUs, if the job does not say.")] = False,
    image: Annotated[
        str | None, typer.Option(help="An image built from cluster/Dockerfile.")
    ] = None,
) -> None:
    """Print a KubeRay RayJob that is sized for a job."""
    values = _parse_changes(changes, workers)
    print(
        fs.k8s(job, source=source, store=store, out=out, set=values, gpu=gpu, image=image), end=""
    )


@app.command()
def status(location: Annotated[str, typer.Argument(metavar="RUN")]) -> None:
    """Show how far a run has come, also while it is going on."""
    from faultsearch.results.formats import render

    opened = fs.open_run(location)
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
    print(render(progress), end="")


@app.command()
def table(
    locations: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Runs, or folders of runs.")
    ],
    name: Annotated[
        str,
        typer.Option(
            help="comparison, trials, winners, curves, metrics, confusion, predictions, costs "
            "or progress."
        ),
    ] = "comparison",
    format_name: Annotated[str, typer.Option("--format", help="text, csv or json.")] = "text",
) -> None:
    """Print a table of one run or of several."""
    from faultsearch.results.formats import render

    runs = fs.open_runs(*locations)
    print(render((next(iter(runs)) if len(runs) == 1 else runs).table(name), format_name), end="")


def _print_comparison(finished: "Run") -> None:
    from faultsearch.results.formats import render

    print(render(finished.table("comparison")), end="")


def _parse_changes(changes: list[str] | None, workers: int | None) -> dict[str, Any]:
    from faultsearch.specs.files import parse_yaml

    values = {} if workers is None else {"workers": workers}
    for change in changes or []:
        key, has_value, value = change.partition("=")
        if not has_value:
            raise InputError(f"--set takes KEY=VALUE, as in trials=336, not '{change}'.")
        values[key.strip()] = parse_yaml(value, f"--set {key}")
    return values


def _clock(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (FaultsearchError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
    finally:
        gc.freeze()  # collecting torch's and Ray's objects on the way out takes half a second
