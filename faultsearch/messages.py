"""Shows the package's log on standard error while a call runs."""

import logging
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from faultsearch.formats import printable


class _Printer(logging.Handler):
    """Looks standard error up each time, since a live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(*map(printable, self.format(record).split("\n")), sep="\n", file=sys.stderr)


@contextmanager
def handled_by(handler: logging.Handler) -> Iterator[None]:
    """Gives the package's log to a handler."""
    logger = logging.getLogger("faultsearch")
    level, propagate = logger.level, logger.propagate
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


def messages(quiet: bool = False) -> AbstractContextManager[None]:
    return handled_by(_Printer(logging.WARNING if quiet else logging.INFO))
