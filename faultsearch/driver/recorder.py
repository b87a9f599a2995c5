"""Writes the journal and the tables from a thread, so that a slow store never idles a worker."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import pyarrow as pa

from faultsearch.results.manifest import RunManifest
from faultsearch.results.tables import TABLES, Tables
from faultsearch.search.history import History
from faultsearch.search.journal import Journal
from faultsearch.search.records import Ended, Record
from faultsearch.storage import Folder, parquet_bytes

LEAST_SECONDS_BETWEEN_TABLES = 15
MOST_SHARE_OF_TIME_FOR_TABLES = 0.02


class Recorder:
    """What finishes while one segment is being written goes into the next, in order."""

    def __init__(self, folder: Folder, manifest: RunManifest, journal: Journal) -> None:
        self._folder, self._manifest, self._journal = folder, manifest, journal
        self._queue: SimpleQueue[Sequence[Record]] = SimpleQueue()
        pool = ThreadPoolExecutor(1, "journal")
        self._writing = pool.submit(self._write_until_ended)
        pool.shutdown(wait=False)

    def record(self, records: Sequence[Record]) -> None:
        self._queue.put(records)

    def check(self) -> None:
        """Raises whatever has stopped the writing."""
        if self._writing.done():
            self._writing.result()

    def end(self, ended: Ended) -> None:
        """Returns once all is stored."""
        self._queue.put([ended])
        self._writing.result()

    def _write_until_ended(self) -> None:
        tables_due = time.monotonic() + LEAST_SECONDS_BETWEEN_TABLES
        while True:
            records = list(self._queue.get())
            while not self._queue.empty():
                records += self._queue.get()
            self._journal.append(records)
            now = time.monotonic()
            if (ended := isinstance(records[-1], Ended)) or now > tables_due:
                write_tables(self._folder, self._manifest, self._journal)
                pause = (time.monotonic() - now) / MOST_SHARE_OF_TIME_FOR_TABLES
                tables_due = now + max(LEAST_SECONDS_BETWEEN_TABLES, min(pause, 600))
            if ended:
                return


def write_tables(folder: Folder, manifest: RunManifest, journal: Journal) -> None:
    journal.write_digest()
    tables = Tables(folder, manifest, History(journal.records))
    for name, derive in TABLES.items():
        table = pa.Table.from_pandas(derive(tables), preserve_index=False)
        folder.write(f"{name}.parquet", parquet_bytes(table))
