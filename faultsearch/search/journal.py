"""The journal: numbered segments of records, each written once and only if its name is free."""

import gzip
import itertools
import zlib
from collections.abc import Sequence

from pydantic import BaseModel, TypeAdapter

from faultsearch.errors import FaultsearchError, InputError
from faultsearch.search.records import Record
from faultsearch.storage import Folder

DIGEST = "digest.json.gz"
SEGMENTS_READ_AT_ONCE = 32
_RECORDS = TypeAdapter(list[Record])


class AnotherDriverError(FaultsearchError):
    """Two drivers were started on one run, and this is the one that gives way."""


class _Digest(BaseModel):
    """A copy of the first segments in one file, which spares a reader thousands of requests."""

    segments: int = 0
    records: list[Record] = []


def _name(number: int) -> str:
    return f"{number:08}.json"


class Journal:
    def __init__(self, run: Folder) -> None:
        self._run = run
        self._folder = run / "journal"
        digest = self._read_digest()
        self.records, self.segments = digest.records, digest.segments
        self._digested = self.segments
        self.catch_up()

    def catch_up(self) -> None:
        """Reads the segments that have been written since."""
        for doublings in itertools.count():
            count = min(1 << doublings, SEGMENTS_READ_AT_ONCE)
            names = [_name(self.segments + ahead) for ahead in range(count)]
            for name, content in zip(names, self._folder.read_many(names), strict=True):
                if content is None:
                    return
                try:
                    self.records += _RECORDS.validate_json(content)
                except ValueError:
                    raise InputError(f"The journal's {self._folder}/{name} is damaged.") from None
                self.segments += 1

    def check_whole(self) -> None:
        """Refuses a journal with a gap, which a writer would fill with another history."""
        last = max((name for name in self._folder.names() if name[:8].isdigit()), default="")
        self.catch_up()
        if last >= _name(self.segments):
            raise InputError(
                f"The journal's {self._folder}/{_name(self.segments)} is missing. Restore it, "
                "or delete the segments after it to run those trials again."
            )

    def append(self, records: Sequence[Record]) -> None:
        if not self._folder.create(
            _name(self.segments), _RECORDS.dump_json(list(records), exclude_none=True)
        ):
            raise AnotherDriverError(
                f"Another driver is writing to {self._run}, so this one stops. The run is whole."
            )
        self.records += records
        self.segments += 1
        # A digest takes time in proportion to the run, and is written that much less often.
        if self.segments - self._digested >= max(SEGMENTS_READ_AT_ONCE, len(self.records) // 50):
            self.write_digest()

    def write_digest(self) -> None:
        digest = _Digest.model_construct(segments=self.segments, records=self.records)
        self._folder.write(
            DIGEST, gzip.compress(digest.model_dump_json(exclude_none=True).encode(), 1)
        )
        self._digested = self.segments

    def _read_digest(self) -> _Digest:
        try:
            return _Digest.model_validate_json(gzip.decompress(self._folder.read(DIGEST) or b""))
        except (ValueError, OSError, EOFError, zlib.error):
            return _Digest()
