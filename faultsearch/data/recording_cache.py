"""Keeps recordings in memory between choosing the rate and window and cutting the windows."""

from collections.abc import Callable
from threading import Lock

from faultsearch.data.catalog import Entry
from faultsearch.data.recordings import Recording

CACHE_BYTES = 256 << 20


class RecordingCache:
    """Holds up to `CACHE_BYTES` of samples. A recording that does not fit is read again.

    Nothing is evicted: both passes go in the same order, so an LRU cache would never be hit.
    """

    def __init__(self, read: Callable[[Entry], Recording]) -> None:
        self._read = read
        self._room, self._lock = CACHE_BYTES, Lock()
        # By the entry's identity, since a catalog may list a file once for each channel.
        self._held: dict[int, Recording] = {}

    def read_and_keep(self, entry: Entry) -> Recording:
        recording = self._read(entry)
        with self._lock:
            if recording.signal.nbytes <= self._room:
                self._room -= recording.signal.nbytes
                self._held[id(entry)] = recording
        return recording

    def take(self, entry: Entry) -> Recording:
        """Removes the recording from the cache and returns it, or reads it if it is not there."""
        return self._held.pop(id(entry), None) or self._read(entry)
