"""When a job with a `time` has to stop searching, and when its final fits have to end."""

import math
from dataclasses import dataclass

from faultsearch.search.history import History

SHARE_FOR_FINAL_FITS = 0.25
# For starting Python, and at the end for scoring, writing the tables and leaving Ray.
SECONDS_KEPT = 3.0


@dataclass(frozen=True)
class Clock:
    """In Unix time."""

    search_ends: float = math.inf
    fits_end: float = math.inf

    @classmethod
    def of(cls, seconds: float | None, started: float, history: History) -> "Clock":
        """What earlier commands have spent on the run counts against `seconds`."""
        if seconds is None:
            return cls()
        for_fits = SHARE_FOR_FINAL_FITS * seconds
        for_search = max(0, seconds - for_fits - SECONDS_KEPT - history.seconds_spent)
        ends = started + max(seconds - history.seconds_spent, for_fits + 2 * SECONDS_KEPT)
        return cls(started + for_search, min(ends, started + seconds) - SECONDS_KEPT)
