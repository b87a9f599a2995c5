"""Shows how a run is going, on standard error: live on a terminal, and else as plain lines."""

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
from faultsearch.search.records import Trial
from faultsearch.search.search import best_of
from faultsearch.specs.job import MOST_TRIALS

SECONDS_BETWEEN_LINES = 10
SECONDS_BETWEEN_FRAMES = 0.25
# A final fit usually stops early, at about this share of its most epochs.
SHARE_OF_FINAL_EPOCHS = 0.4


class Progress:
    def __init__(self, plan: Plan, trials_per_final_fit: float, quiet: bool = False) -> None:
        self._plan = plan
        self._final_cost = SHARE_OF_FINAL_EPOCHS * trials_per_final_fit
        self._console = Console(stderr=True, quiet=quiet)
        is_live = self._console.is_interactive or self._console.is_jupyter
        self._live = Live(console=self._console, auto_refresh=False) if is_live else None
        self._started = time.monotonic()
        self._due = self._started
        self._best = best_of([s.best for s in plan.searches.values() if s.best])
        self._first_result: float | None = None
        self._worked = 0.0
        self._without_epochs: set[str] = set()
        self._seconds: dict[str, list[float]] = defaultdict(list)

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
        searched = [trial for trial in trials if not trial.final]
        self._best = best_of([*searched, *filter(None, [self._best])])
        for trial in searched:
            self._seconds[trial.search.model].append(trial.outcome.seconds)
            if trial.outcome.status == "ok" and not trial.outcome.epochs:
                self._without_epochs.add(trial.search.model)
        if self._first_result is None:
            self._first_result = time.monotonic()
        else:
            self._worked += sum(trial.outcome.seconds for trial in trials)

    def tick(self) -> None:
        if time.monotonic() >= self._due:
            self._show()

    def _show(self) -> None:
        pause = SECONDS_BETWEEN_FRAMES if self._live else SECONDS_BETWEEN_LINES
        self._due = time.monotonic() + pause
        if self._live:
            self._live.update(Text(self._line()), refresh=True)
        else:
            self._console.out(self._line(), highlight=False)

    def _line(self) -> str:
        plan, planned = self._plan, self._plan.planned
        done = sum(len(search.trials) for search in plan.searches.values())
        total = sum(planned.values())
        parts = [
            f"{done}/{total} trials" if total < MOST_TRIALS else f"{done} trials",
            f"{len(plan.finals)}/{len(planned)} final fits",
        ]
        if self._best:
            parts.append(f"best loss {self._best.outcome.loss:.4g} ({self._best.search.model})")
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
        means = {model: fmean(seconds) for model, seconds in self._seconds.items()}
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
            finals = 0 if search.identity in self._plan.finals else self._final_cost
            if search.identity.model in self._without_epochs:
                finals = min(finals, 1)
            work += (search.trials_left + finals) * means.get(search.identity.model, guess)
        return work * (time.monotonic() - self._first_result) / self._worked


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")
