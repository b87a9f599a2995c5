"""When a job with a `time` has to stop searching, and when its final fits have to end."""

import math
from dataclasses import dataclass

# For starting Python, and at the end for scoring, writing the tables and leaving Ray.
SECONDS_KEPT, MOST_SHARE_KEPT = 3.0, 1 / 4


@dataclass(frozen=True)
class Clock:
    """Three deadlines, in Unix time."""

    search_ends: float = math.inf
    fits_end: float = math.inf
    command_ends: float = math.inf

    @classmethod
    def of(cls, seconds: float | None, final_share: float, started: float, spent: float) -> "Clock":
        """What earlier commands have `spent` on the run counts against its time."""
        if seconds is None:
            return cls()
        for_fits, kept = seconds * final_share, min(SECONDS_KEPT, seconds * MOST_SHARE_KEPT)
        for_search = max(0, seconds - for_fits - kept - spent)
        ends = started + min(max(seconds - spent, for_fits + 2 * kept), seconds)
        return cls(started + for_search, ends - kept, ends)
