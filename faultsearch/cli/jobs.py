"""The commands that take a job or a recipe."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import faultsearch as fs
from faultsearch.cli.options import Changes, JobFile, Out, Source, Store, Workers, parse_changes
from faultsearch.cli.runs import print_comparison


def demo(
    out: Out = None, store: Store = None, changes: Changes = None, workers: Workers = None
) -> None:
    """Tune a network on a simulated bearing rig. Needs no data."""
    from faultsearch.api import DEMO_JOB

    run(DEMO_JOB, None, store, out, changes, workers)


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
    job: JobFile,
    source: Source = None,
    store: Store = None,
    out: Out = None,
    changes: Changes = None,
    workers: Workers = None,
) -> None:
    """Run a job and print its comparison. The same command resumes; a larger budget extends."""
    values = parse_changes(changes, workers)
    print_comparison(fs.run(job, source=source, store=store, out=out, set=values))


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
    values = parse_changes(changes, workers)
    print_comparison(
        fs.submit(job, address=address, source=source, store=store, out=out, set=values)
    )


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
    values = parse_changes(changes, workers)
    print(
        fs.k8s(job, source=source, store=store, out=out, set=values, gpu=gpu, image=image), end=""
    )
