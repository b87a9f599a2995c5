"""Shows the package's log on standard error while a call runs."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from faultsearch.formats import printable


class _Printer(logging.Handler):
    """Looks standard error up each time, since a live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(*map(printable, self.format(record).split("\n")), sep="\n", file=sys.stderr)


@contextmanager
def messages(quiet: bool = False) -> Iterator[None]:
    logger, printer = logging.getLogger("faultsearch"), _Printer()
    level, propagate = logger.level, logger.propagate
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    logger.propagate = False
    logger.addHandler(printer)
    try:
        yield
    finally:
        logger.removeHandler(printer)
        logger.setLevel(level)
        logger.propagate = propagate
