"""The calls that take a job file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from faultsearch.api.options import OUT_VARIABLE, STORE_VARIABLE, local_path, places
from faultsearch.driver.execution import execute
from faultsearch.driver.job_files import BUNDLED, load_job_file
from faultsearch.driver.variants import for_each_available, place_of, run_variants
from faultsearch.messages import messages
from faultsearch.remote.kubernetes import ray_job
from faultsearch.remote.shipping import require_remote, ship
from faultsearch.remote.submitting import submitter
from faultsearch.results.run import Run
from faultsearch.results.runs import Runs
from faultsearch.specs.files import to_yaml
from faultsearch.specs.job import Job
from faultsearch.storage import Folder, Location, open_folder
from faultsearch.tasks import task_class
from faultsearch.tasks.task import Task

DEMO_JOB = BUNDLED / "jobs/demo.yaml"


def run(
    job: Location,
    *,
    source: Location | None = None,
    store: Location | None = None,
    out: Location | None = None,
    set: Mapping[str, Any] | None = None,
    variant: str | Sequence[str] | None = None,
    quick: bool = False,
    retry: bool = False,
    quiet: bool = False,
) -> Run | Runs:
    """Runs a job file to its end, resuming whatever `out` already holds.

    `set` replaces the job's values by dotted keys, as in `{"trials": 336, "training.epochs": 10}`.
    A file with variants gives `Runs`, one for each of those that `variant` names, or for all.
    `retry` takes changed code for a fix, and runs the failed trials again.
    """
    file = load_job_file(Path(job), set, variant or (), quick)
    datasets, folder = places(file.name, store, out)

    with messages(quiet):
        return run_variants(
            file,
            folder,
            lambda spec, out: execute(_task(spec, datasets, source), out, quiet, retry),
        )


def submit(
    job: Location,
    *,
    address: str,
    source: Location | None = None,
    store: Location | None = None,
    out: Location | None = None,
    set: Mapping[str, Any] | None = None,
    variant: str | Sequence[str] | None = None,
    quick: bool = False,
    retry: bool = False,
    quiet: bool = False,
) -> Run | Runs:
    """`run`, on the cluster whose dashboard is at `address`. The store has to be on S3."""
    file = load_job_file(Path(job), set, variant or (), quick)
    datasets, folder = places(file.name, store, out)
    send = submitter(address, datasets, folder, quiet, retry)
    with messages(quiet):
        return run_variants(
            file, folder, lambda spec, out: send(_task(spec, datasets, source), out)
        )


def k8s(
    job: Location,
    *,
    source: Location | None = None,
    store: Location | None = None,
    out: Location | None = None,
    set: Mapping[str, Any] | None = None,
    variant: str | Sequence[str] | None = None,
    quick: bool = False,
    retry: bool = False,
    gpu: bool = False,
    image: str | None = None,
) -> str:
    """A RayJob for each job of a file, as YAML. Without `store` they use the cluster's own."""
    file = load_job_file(Path(job), set, variant or (), quick)
    store = store or os.environ.get(STORE_VARIABLE)
    datasets = require_remote(open_folder(store), "--store") if store else None
    folder = require_remote(open_folder(out), "--out") if out else None

    def manifest(name: str, spec: Job) -> str:
        known = {STORE_VARIABLE: datasets, OUT_VARIABLE: folder and place_of(name, folder)}
        urls = {variable: place.url for variable, place in known.items() if place}
        files = ship(_task(spec, datasets or folder, source))
        return to_yaml(ray_job(spec, files, urls, gpu, image, retry)).decode()

    with messages(quiet=False):
        return "---\n".join(for_each_available(file, manifest))


def _task(job: Job, store: Folder | None, source: Location | None) -> Task:
    return task_class(job.task)(job, store, local_path(source))
