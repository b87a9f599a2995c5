"""The Python calls that do work. The commands are thin over these."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from faultsearch.data import prepare as preparing
from faultsearch.data.dataset import Dataset
from faultsearch.driver.execution import execute
from faultsearch.remote.kubernetes import ray_job
from faultsearch.remote.shipping import JOB_FILE, require_remote, ship
from faultsearch.results.run import Run
from faultsearch.specs.files import to_yaml
from faultsearch.specs.job import Job, load_job
from faultsearch.specs.recipe import load_recipe
from faultsearch.storage import Folder, Location, open_folder

DEFAULT_STORE = "store"
STORE_VARIABLE, OUT_VARIABLE = "FAULTSEARCH_STORE", "FAULTSEARCH_OUT"
DEMO_JOB = Path(__file__).parent / "bundled" / "jobs" / "demo.yaml"


def prepare(
    recipe: Location,
    *,
    source: Location | None = None,
    store: Location | None = None,
    rebuild: bool = False,
    quiet: bool = False,
) -> Dataset:
    """Turns a recipe's sources into Parquet shards in the store, unless they are there already."""
    with _messages(quiet):
        return preparing.prepare(load_recipe(Path(recipe)), _path(source), _store(store), rebuild)


def run(
    job: Location,
    *,
    source: Location | None = None,
    store: Location | None = None,
    out: Location | None = None,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Run:
    """Runs a job file to its end, resuming whatever `out` already holds.

    `set` replaces the job's values by dotted keys, as in `{"trials": 336, "training.epochs": 10}`.
    """
    spec = load_job(Path(job), set)
    datasets, folder = _places(spec, store, out)
    with _messages(quiet):
        execute(spec, _path(source), datasets, folder, quiet)
    return Run(folder)


def submit(
    job: Location,
    *,
    address: str,
    source: Location | None = None,
    store: Location | None = None,
    out: Location | None = None,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Run:
    """`run`, on the cluster whose dashboard is at `address`. The store has to be on S3."""
    from faultsearch.tune.submission import Submitter  # imports Ray

    spec = load_job(Path(job), set)
    datasets, folder = _places(spec, store, out)
    for place, option in ((datasets, "--store"), (folder, "--out")):
        require_remote(place, option).names()  # wrong credentials are better found here
    submitter = Submitter(address)
    with _messages(quiet):
        files = ship(spec, _path(source), datasets)
        command = ["faultsearch", "run", JOB_FILE, "--store", datasets.url, "--out", folder.url]
        submitter.run(command, files, quiet)
    return Run(folder)


def k8s(
    job: Location,
    *,
    source: Location | None = None,
    store: Location | None = None,
    out: Location | None = None,
    set: Mapping[str, Any] | None = None,
    gpu: bool = False,
    image: str | None = None,
) -> str:
    """A RayJob for a job file, as YAML. Without `store` it uses the cluster's own."""
    spec = load_job(Path(job), set)
    store = store or os.environ.get(STORE_VARIABLE)
    datasets = require_remote(open_folder(store), "--store") if store else None
    folder = require_remote(open_folder(out), "--out") if out else None
    variables = {STORE_VARIABLE: datasets, OUT_VARIABLE: folder}
    urls = {name: place.url for name, place in variables.items() if place}
    with _messages(quiet=False):
        files = ship(spec, _path(source), datasets or folder)
    return to_yaml(ray_job(spec, files, urls, gpu, image)).decode()


def _store(store: Location | None) -> Folder:
    return open_folder(store or os.environ.get(STORE_VARIABLE) or DEFAULT_STORE)


def _places(job: Job, store: Location | None, out: Location | None) -> tuple[Folder, Folder]:
    """Where the datasets go, and where the run does."""
    datasets = _store(store)
    out = out or os.environ.get(OUT_VARIABLE)
    folder = open_folder(out) if out else datasets / f"runs/{job.name}"
    # Workers that are given a run on S3 may see nothing else.
    return (folder if folder.is_remote and not (store or datasets.is_remote) else datasets), folder


def _path(location: Location | None) -> Path | None:
    return None if location is None else Path(location).expanduser()


class _Printer(logging.Handler):
    """Looks standard error up each time, since a live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


@contextmanager
def _messages(quiet: bool) -> Iterator[None]:
    logger, printer = logging.getLogger("faultsearch"), _Printer()
    level, propagate = logger.level, logger.propagate
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    logger.propagate = False
    logger.addHandler(printer)
    try:
        yield
    finally:
        logger.removeHandler(printer)
        logger.setLevel(level)
        logger.propagate = propagate
