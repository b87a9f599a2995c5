"""When a job with a `time` has to stop searching, and when its final fits have to end."""

import math
from dataclasses import dataclass

from faultsearch.search.history import History
from faultsearch.specs.job import Job

SHARE_FOR_FINAL_FITS, SHARE_FOR_A_BLEND = 1 / 4, 1 / 3
# For starting Python, and at the end for scoring, writing the tables and leaving Ray.
SECONDS_KEPT = 3.0


@dataclass(frozen=True)
class Clock:
    """In Unix time."""

    search_ends: float = math.inf
    fits_end: float = math.inf

    @classmethod
    def of(cls, job: Job, started: float, history: History) -> "Clock":
        """What earlier commands have spent on the run counts against its time."""
        if (seconds := job.time) is None:
            return cls()
        for_fits = seconds * (SHARE_FOR_A_BLEND if job.has_auto else SHARE_FOR_FINAL_FITS)
        for_search = max(0, seconds - for_fits - SECONDS_KEPT - history.seconds_spent)
        ends = started + max(seconds - history.seconds_spent, for_fits + 2 * SECONDS_KEPT)
        return cls(started + for_search, min(ends, started + seconds) - SECONDS_KEPT)
