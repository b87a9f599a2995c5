"""Shows how a run is going, on standard error: live on a terminal, and else as plain lines."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from statistics import fmean
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from faultsearch.search.plan import Plan
from faultsearch.search.records import FAILURES, Trial, best_of
from faultsearch.specs.job import MOST_TRIALS, Job

SECONDS_BETWEEN_LINES = 10
SECONDS_BETWEEN_FRAMES = 0.25
# Each new cause of failure is logged, up to so many. After that, each time that the count doubles.
MOST_CAUSES_LOGGED = 10
log = logging.getLogger(__name__)


class Progress:
    def __init__(self, plan: Plan, job: Job, quiet: bool = False) -> None:
        self._plan, self._job = plan, job
        self._console = Console(stderr=True, quiet=quiet)
        # A live display would write over a debugger's prompt.
        is_live = (self._console.is_interactive or self._console.is_jupyter) and job.workers != 0
        self._live = Live(console=self._console, auto_refresh=False) if is_live else None
        self._started = time.monotonic()
        self._due = self._started
        self._first_result: float | None = None
        self._worked = 0.0
        self._failed = 0
        self._causes: set[tuple[str, str | None]] = set()
        self._seconds: dict[str, dict[object, float]] = defaultdict(lambda: defaultdict(float))

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(
        self, *details: type[BaseException] | BaseException | TracebackType | None
    ) -> None:
        self._show()
        if self._live:
            self._live.stop()

    def note(self, trials: Sequence[Trial]) -> None:
        for trial in (each for each in trials if not each.final):
            self._seconds[trial.search.model][trial.search, trial.number] += trial.outcome.seconds
        for trial in trials:
            if trial.outcome.status in FAILURES:
                self._note_failure(trial)
        if self._first_result is None:
            self._first_result = time.monotonic()
        else:
            self._worked += sum(trial.outcome.seconds for trial in trials if not trial.shared_from)

    def _note_failure(self, trial: Trial) -> None:
        self._failed += 1
        cause = trial.outcome.status, trial.outcome.error
        is_new = cause not in self._causes and len(self._causes) < MOST_CAUSES_LOGGED
        if is_new:
            self._causes.add(cause)
        if is_new or self._failed.bit_count() == 1:
            described = trial.outcome.describe().partition("\n")[0]
            log.warning("%s %s [%d failed so far]", trial.title, described, self._failed)

    def tick(self) -> None:
        if time.monotonic() >= self._due:
            self._show()

    def _show(self) -> None:
        pause = SECONDS_BETWEEN_FRAMES if self._live else SECONDS_BETWEEN_LINES
        self._due = time.monotonic() + pause
        if self._live:
            self._live.update(Text(self.line()), refresh=True)
        else:
            self._console.out(self.line(), highlight=False)

    def line(self) -> str:
        plan, planned = self._plan, self._plan.planned
        done = sum(search.trials_done for search in plan.searches.values())
        total = sum(planned.values())
        parts = [f"{done}/{total} trials" if total < MOST_TRIALS else f"{done} trials"]
        if self._failed:
            parts.append(f"{self._failed} failed")
        if fits := len(plan.baselines) + sum(
            bool(s.problem.final_fit) for s in plan.searches.values()
        ):
            parts.append(f"{len(plan.finals)}/{fits} final fits")
        if best := best_of([search.best for search in plan.searches.values() if search.best]):
            source = best.search.model if fits else best.search.optimizer
            parts.append(f"best {self._job.describe_loss(best.outcome.loss or 0)} ({source})")
        parts.append(f"{_clock(time.monotonic() - self._started)} gone")
        if plan.width and (left := self._seconds_left()) is not None:
            left = max(0, min(left, plan.clock.fits_end - time.time()))
            parts.append(f"about {_clock(left)} left")
        return ", ".join(parts)

    def _seconds_left(self) -> float | None:
        """Trials left, at each model's mean so far, over the workers that have been busy."""
        if not self._seconds or not self._worked or self._first_result is None:
            return None
        searches = self._plan.searches.values()
        means = {model: fmean(seconds.values()) for model, seconds in self._seconds.items()}
        # A model that has not started is scaled from the others by its estimated work.
        paces = [
            means[each.identity.model] / each.typical_work
            for each in searches
            if each.identity.model in means and 0 < each.typical_work < math.inf
        ]
        work = 0.0
        for search in searches:
            scaled = fmean(paces or [math.inf]) * search.typical_work
            guess = scaled if math.isfinite(scaled) else fmean(means.values())
            final_fit = None if search.identity in self._plan.finals else search.problem.final_fit
            finals = final_fit.trials_worth if final_fit else 0
            work += (search.trials_left + finals) * means.get(search.identity.model, guess)
        return work * (time.monotonic() - self._first_result) / self._worked


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")
