"""The Python calls that do work. The commands are thin over these."""

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from faultsearch.data import prepare as preparing
from faultsearch.data.dataset import Dataset
from faultsearch.driver.execution import execute
from faultsearch.results.run import Run
from faultsearch.specs.job import load_job
from faultsearch.specs.recipe import load_recipe
from faultsearch.storage import Location, open_folder

DEFAULT_STORE = "store"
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
        folder = open_folder(store or DEFAULT_STORE)
        return preparing.prepare(load_recipe(Path(recipe)), _path(source), folder, rebuild)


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
    folder = open_folder(out) if out else open_folder(store or DEFAULT_STORE) / f"runs/{spec.name}"
    # Workers that are given a run on S3 may see nothing else.
    datasets = folder if folder.is_remote and not store else open_folder(store or DEFAULT_STORE)
    with _messages(quiet):
        execute(spec, _path(source), datasets, folder, quiet)
    return Run(folder)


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
