"""The report that a run leaves behind. It never fails the run, and keeps to the run's time."""

import logging
import time

from faultsearch.results.analysis.snapshot import Snapshot
from faultsearch.results.manifest import RunManifest
from faultsearch.results.tables import Tables
from faultsearch.search.clock import SECONDS_KEPT, Clock
from faultsearch.search.history import History
from faultsearch.search.journal import Journal
from faultsearch.specs.job import Job
from faultsearch.storage import Folder

log = logging.getLogger(__name__)
LEAST_SECONDS, SECONDS_TO_EXIT = 0.5, 1.0


def leave_report(
    job: Job, folder: Folder, manifest: RunManifest, journal: Journal, clock: Clock
) -> None:
    if not job.report:
        return
    try:
        from faultsearch.results.report.files import write_report

        snapshot = Snapshot(folder.name, Tables(folder, manifest, History(journal.records)))
        deadline = max(clock.fits_end + SECONDS_KEPT - SECONDS_TO_EXIT, time.time() + LEAST_SECONDS)
        log.info("Report: %s", write_report([snapshot], deadline=deadline))
    except Exception as error:
        log.warning("The run is whole, but has no new report: %r", error)
