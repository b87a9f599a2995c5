"""Writes a run from a thread, so that a slow store never idles a worker."""

import hashlib
import json
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor
from concurrent.futures import wait as wait_for
from queue import SimpleQueue

from faultsearch.driver.reporting import write_tables
from faultsearch.redaction import redacted
from faultsearch.results.snapshot import Snapshot
from faultsearch.search.journal import Journal
from faultsearch.search.records import Ended, Logged, Outcome, Record, Trial
from faultsearch.storage import Folder

LEAST_SECONDS_BETWEEN_TABLES = 15
MOST_SHARE_OF_TIME_FOR_TABLES = 0.02


class Recorder:
    """What finishes while one segment is being written goes into the next, in order."""

    def __init__(self, folder: Folder, journal: Journal, snapshot: Callable[[], Snapshot]) -> None:
        self._folder, self._journal, self._snapshot = folder, journal, snapshot
        self._queue: SimpleQueue[tuple[Sequence[Record], Future[None]]] = SimpleQueue()
        self._latest: Future[None] | None = None
        pool = ThreadPoolExecutor(1, "journal")
        self._writing = pool.submit(self._write_until_ended)
        pool.shutdown(wait=False)

    def record(self, records: Sequence[Record]) -> None:
        stored: Future[None] = Future()
        self._latest = stored
        self._queue.put((records, stored))

    def log(self, text: str) -> None:
        self.record([Logged(time=time.time(), text=redacted(text))])

    def check(self, wait: bool = False) -> None:
        """Raises whatever has stopped the writing. With `wait`, all so far is then stored."""
        if wait and self._latest:
            wait_for([self._latest, self._writing], return_when=FIRST_COMPLETED)
        if self._writing.done():
            self._writing.result()

    def end(self, ended: Ended) -> None:
        """Returns once all is stored."""
        text = ended.state.title() + (f": {ended.error}" if ended.error else ".")
        self.record([Logged(time=ended.time, text=text), ended])
        self._writing.result()

    def _write_until_ended(self) -> None:
        tables_due = time.monotonic() + LEAST_SECONDS_BETWEEN_TABLES
        while True:
            batches = [self._queue.get()]
            while not self._queue.empty():
                batches.append(self._queue.get())
            records = [record for batch, _ in batches for record in batch]
            self._store_files([each.outcome for each in records if isinstance(each, Trial)])
            self._journal.append(records)
            for _, stored in batches:
                stored.set_result(None)
            now, has_ended = time.monotonic(), any(isinstance(each, Ended) for each in records)
            if has_ended or now > tables_due:
                write_tables(self._journal, self._snapshot())
                pause = (time.monotonic() - now) / MOST_SHARE_OF_TIME_FOR_TABLES
                tables_due = now + max(LEAST_SECONDS_BETWEEN_TABLES, min(pause, 600))
            if has_ended:
                return

    def _store_files(self, outcomes: Sequence[Outcome]) -> None:
        """These are apart from the journal, which every reader loads whole."""
        if printed := [each for each in outcomes if each.output]:
            file = self._write(
                "logs/{}.json", json.dumps([each.output for each in printed]).encode()
            )
            for place, outcome in enumerate(printed):
                outcome.log, outcome.output = (file, place), ""
        for outcome in outcomes:
            if state := outcome.state:
                outcome.state_file, outcome.state = self._write("states/{}.pickle", state), None
            if outcome.checkpoint and outcome.checkpoint_file:
                self._folder.write(outcome.checkpoint_file, outcome.checkpoint)
                outcome.checkpoint = None

    def _write(self, pattern: str, content: bytes) -> str:
        """Named by its content, so that no second driver replaces it with another."""
        self._folder.write(
            name := pattern.format(hashlib.sha256(content).hexdigest()[:16]), content
        )
        return name


class RunLog(logging.Handler):
    """Puts the driver's log in the journal. What comes before there is a recorder waits for it."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting: list[Logged] = []
        self._recorder: Recorder | None = None

    def send_to(self, recorder: Recorder) -> None:
        self._recorder = recorder
        recorder.record(self._waiting)

    def emit(self, record: logging.LogRecord) -> None:
        if self._recorder:
            self._recorder.log(self.format(record))
        else:
            self._waiting.append(Logged(time=record.created, text=redacted(self.format(record))))
