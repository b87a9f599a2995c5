"""The tables and the report that a run leaves behind."""

import logging
import time
from collections.abc import Callable

import pyarrow as pa

from faultsearch.results.snapshot import Snapshot
from faultsearch.search.clock import Clock
from faultsearch.search.journal import Journal
from faultsearch.specs.job import Job
from faultsearch.storage import parquet_bytes

log = logging.getLogger(__name__)
LEAST_SECONDS, SECONDS_TO_EXIT = 0.5, 1.0


def write_tables(journal: Journal, snapshot: Snapshot) -> None:
    journal.write_digest()
    for name in snapshot.contents.tables:
        table = pa.Table.from_pandas(snapshot.table(name), preserve_index=False)
        snapshot.folder.write(f"{name}.parquet", parquet_bytes(table))


def leave_report(job: Job, snapshot: Callable[[], Snapshot], clock: Clock) -> None:
    """It never fails the run, and keeps to the run's time."""
    if not job.report:
        return
    try:
        from faultsearch.results.report.files import write_report

        deadline = max(clock.command_ends - SECONDS_TO_EXIT, time.time() + LEAST_SECONDS)
        log.info("Report: %s", write_report([snapshot()], deadline=deadline))
    except Exception as error:
        log.warning("The run is whole, but has no new report: %r", error)
