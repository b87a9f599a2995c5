"""The commands that take a job or a recipe."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import faultsearch as fs
from faultsearch.cli.options import (
    Changes,
    JobFile,
    Out,
    Quick,
    Retry,
    Source,
    Store,
    Variant,
    Workers,
    parse_changes,
)
from faultsearch.cli.runs import print_comparison


def demo(
    out: Out = None, store: Store = None, changes: Changes = None, workers: Workers = None
) -> None:
    """Tune a network on a simulated bearing rig. Needs no data."""
    from faultsearch.api.jobs import DEMO_JOB

    print_comparison(fs.run(DEMO_JOB, store=store, out=out, set=parse_changes(changes, workers)))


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


def run(
    context: typer.Context,
    job: JobFile,
    source: Source = None,
    store: Store = None,
    out: Out = None,
    changes: Changes = None,
    workers: Workers = None,
    variant: Variant = None,
    quick: Quick = False,
    retry: Retry = False,
) -> None:
    """Run a job and print its comparison. The same command resumes; a larger one extends."""
    print_comparison(fs.run(**_options(context)))


def submit(
    context: typer.Context,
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
    variant: Variant = None,
    quick: Quick = False,
    retry: Retry = False,
) -> None:
    """Run a job on a cluster through the Ray Jobs API, and follow its log."""
    print_comparison(fs.submit(**_options(context)))


def k8s(
    context: typer.Context,
    job: JobFile,
    source: Source = None,
    store: Store = None,
    out: Out = None,
    changes: Changes = None,
    workers: Workers = None,
    variant: Variant = None,
    quick: Quick = False,
    retry: Retry = False,
    gpu: Annotated[bool, typer.Option("--gpu", help="Use GPUs, if the job does not say.")] = False,
    image: Annotated[
        str | None, typer.Option(help="An image built from cluster/Dockerfile.")
    ] = None,
) -> None:
    """Print a KubeRay RayJob that is sized for a job."""
    print(fs.k8s(**_options(context)), end="")


def _options(context: typer.Context) -> dict[str, Any]:
    given = dict(context.params)
    return {"set": parse_changes(given.pop("changes"), given.pop("workers"))} | given
