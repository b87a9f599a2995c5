"""Takes a job file's variants in turn. Each is a run of its own, in a subfolder."""

import logging
from collections.abc import Callable
from typing import TypeVar

from faultsearch.driver.job_files import JobFile
from faultsearch.driver.runs import open_runs, run_in
from faultsearch.errors import InputError, UnavailableError, listing
from faultsearch.manifests import MANIFEST
from faultsearch.results.run import Run
from faultsearch.results.runs import Runs
from faultsearch.specs.job import Job
from faultsearch.storage import Folder

log = logging.getLogger(__name__)
T = TypeVar("T")


def place_of(variant: str, folder: Folder) -> Folder:
    return folder / variant if variant else folder


def run_variants(
    file: JobFile, folder: Folder, start: Callable[[Job, Folder], object]
) -> Run | Runs:
    def finish(variant: str, job: Job) -> Run:
        start(job, place := place_of(variant, folder))
        return run_in(place)

    if "" in file.jobs:
        return finish("", file.jobs[""])
    if folder.read(MANIFEST):
        raise InputError(f"{folder} is a run, and this job has variants. Give another --out.")
    runs = Runs(for_each_available(file, finish))
    if any(job.report for job in file.jobs.values()):
        # Also of the variants that earlier commands have run.
        log.info(
            "The report of all variants: %s", open_runs(folder.url).report(f"{folder}/report.html")
        )
    return runs


def for_each_available(file: JobFile, work: Callable[[str, Job], T]) -> list[T]:
    """A variant whose data or weights are not to be had is left out, unless all are."""
    done, left_out = [], []
    for number, (variant, job) in enumerate(file.jobs.items(), start=1):
        if variant:
            log.info("Variant %d of %d: %s", number, len(file.jobs), variant)
        try:
            done.append(work(variant, job))
        except UnavailableError as error:
            left_out.append(variant)
            if len(left_out) == len(file.jobs):
                raise
            log.warning("%s is left out. %s", variant, error)
    if left_out:
        log.warning("Not run, for want of data or weights: %s.", listing(left_out))
    return done
