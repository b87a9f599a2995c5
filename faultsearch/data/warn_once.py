"""Warnings that many recordings would repeat."""

import logging
from threading import Lock

log = logging.getLogger(__name__)


class WarnOnce:
    """Logs each distinct warning once. Make one for each pass over a user's files."""

    def __init__(self) -> None:
        self._logged: set[str] = set()
        self._lock = Lock()

    def __call__(self, *messages: str) -> None:
        with self._lock:
            for message in messages:
                if message not in self._logged:
                    self._logged.add(message)
                    log.warning(message)
