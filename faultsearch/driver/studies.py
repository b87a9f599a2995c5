"""Takes a study's jobs in turn. Each is a run of its own, in a subfolder of the study's."""

import logging
from collections.abc import Callable
from typing import TypeVar

from faultsearch.errors import InputError, UnavailableError, listing
from faultsearch.manifests import MANIFEST
from faultsearch.results.run import Run
from faultsearch.results.runs import Runs, open_runs
from faultsearch.specs.job import Job
from faultsearch.specs.study import Study
from faultsearch.storage import Folder

log = logging.getLogger(__name__)
T = TypeVar("T")


def place_of(variant: str, folder: Folder) -> Folder:
    return folder / variant if variant else folder


def conduct(study: Study, folder: Folder, start: Callable[[Job, Folder], None]) -> Run | Runs:
    def finish(variant: str, job: Job) -> Run:
        start(job, place := place_of(variant, folder))
        return Run(place)

    if "" in study.jobs:
        return finish("", study.jobs[""])
    if folder.read(MANIFEST):
        raise InputError(f"{folder} is a run, and this job has variants. Give another --out.")
    runs = Runs(for_each_available(study, finish))
    if any(job.report for job in study.jobs.values()):
        # Also of the variants that earlier commands have run.
        log.info("The study's report: %s", open_runs(folder.url).report(f"{folder}/report.html"))
    return runs


def for_each_available(study: Study, work: Callable[[str, Job], T]) -> list[T]:
    """A variant whose data or weights are not to be had is left out, unless all are."""
    done, left_out = [], []
    for number, (variant, job) in enumerate(study.jobs.items(), start=1):
        if variant:
            log.info("Variant %d of %d: %s", number, len(study.jobs), variant)
        try:
            done.append(work(variant, job))
        except UnavailableError as error:
            left_out.append(variant)
            if len(left_out) == len(study.jobs):
                raise
            log.warning("%s is left out. %s", variant, error)
    if left_out:
        log.warning("Not run, for want of data or weights: %s.", listing(left_out))
    return done
